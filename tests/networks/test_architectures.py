from math import log

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

torch = pytest.importorskip("torch")
timm = pytest.importorskip("timm")

from safetensors.torch import save_file  # noqa: E402

from radiopipe.errors import InputError  # noqa: E402
from radiopipe.networks.gradcam import gradcam  # noqa: E402
from radiopipe.networks.network import Task  # noqa: E402
from radiopipe.networks.registry import build_network  # noqa: E402
from radiopipe.networks.settings import NetworkSettings  # noqa: E402
from radiopipe.networks.space_squeeze import virtual_class_loss  # noqa: E402
from radiopipe.networks.trainer import Trainer  # noqa: E402


def build(shape=(11, 32, 32), classes=3, load=False, **architecture):
    torch.manual_seed(0)
    chosen = NetworkSettings(architecture=architecture).architecture
    return build_network(chosen, Task({"image": shape}, classes, pretrained=load))


def test_space_squeeze_has_the_papers_size_and_only_real_classes():
    network = build((11, 176, 176), type="space_squeeze")
    assert round(sum(parameter.numel() for parameter in network.parameters()), -3) == 6000
    assert [tuple(kernel.shape[2:]) for kernel in network.decayed()] == [(1, 1), (3, 3), (3, 3)]
    assert network.attention.fc1.weight.shape[:2] == (4, 11)
    assert network.head.bias is None
    assert network({"image": torch.rand(2, 11, 176, 176)}).shape == (2, 3)


def test_the_energies_are_mixed_by_a_1_x_1_convolution():
    mixing, images = build(type="space_squeeze", widths=[7, 8, 9]).spectral[0], torch.rand(3, 11, 5, 6)
    torch.testing.assert_close(mixing(images), torch.nn.functional.conv2d(images, mixing.weight))


@settings(max_examples=40)
@given(st.integers(0, 2**32 - 1), st.floats(0.01, 30))
def test_virtual_class_loss_is_its_formula_and_never_below_log_2(seed, scale):
    rng = np.random.default_rng(seed)
    features, weights, labels = (
        scale * rng.normal(size=(5, 4)),
        rng.normal(size=(3, 4)),
        rng.integers(3, size=5),
    )
    expected = [
        np.logaddexp.reduce([*(weights @ x), np.linalg.norm(weights[y]) * np.linalg.norm(x)]) - weights[y] @ x
        for x, y in zip(features, labels, strict=True)
    ]
    loss = virtual_class_loss(*map(torch.tensor, (features, weights, labels))).item()
    assert loss == pytest.approx(np.mean(expected))
    assert loss >= log(2)


def test_virtual_class_loss_reaches_log_2_when_features_lie_along_their_weights():
    assert virtual_class_loss(50 * torch.eye(3), torch.eye(3), torch.arange(3)).item() == pytest.approx(
        log(2)
    )


def test_normalisation_ignores_the_background_and_rows_outside_training():
    network = build((2, 2, 2), type="space_squeeze")
    images = np.random.default_rng(0).normal(50, 20, (3, 2, 2, 2)).astype(np.float32)
    images[:, :, 0, 0], images[2, :, 1] = np.nan, -900
    network.calibrate({"image": images}, np.array([0, 1]))
    expected = np.nan_to_num((images - np.nanmin(images[:2])) / np.nanstd(images[:2]))
    np.testing.assert_allclose(network.normalise({"image": images})["image"], expected, rtol=1e-5)


def test_repvgg_loads_a_checkpoint_and_reparameterises_to_equal_outputs(tmp_path):
    published = timm.create_model("repvgg_a0")
    save_file(published.state_dict(), tmp_path / "a0.safetensors")
    network = build((3, 64, 64), 2, load=True, type="repvgg_cbam", weights=tmp_path / "a0.safetensors")
    ours = network.backbone.state_dict()
    for key, value in published.state_dict().items():
        assert key.startswith("head.") or torch.equal(ours[key], value)
    assert {key.split(".attn.")[0] for key in ours if ".attn." in key} == {"stem", "stages.3.0"}

    batch = {"image": torch.rand(4, 3, 64, 64)}
    with torch.no_grad():
        for _ in range(3):
            network(batch)  # moves the batch norms' statistics off their start
        before = network.eval().embed(batch)
        network.simplify()
        torch.testing.assert_close(network.embed(batch), before, rtol=1e-4, atol=1e-5)
    assert before.std() > 1e-3
    assert all(".attn." in key or ".reparam_conv." in key for key in network.backbone.state_dict())


@pytest.mark.parametrize("classes", [2, 3])
def test_a_linear_probe_starts_the_head_and_training_leaves_batch_norms_alone(classes):
    network = build((1, 32, 32), classes, model="test_resnet", pretrained=False, linear_probe=True)
    rows, labels = np.arange(30), np.arange(30) % classes
    arrays = {"image": np.random.default_rng(0).random((30, 1, 32, 32)) + labels[:, None, None, None]}
    network.calibrate(arrays, rows)
    network.warm_start(arrays, labels, rows)
    assert network(network.batch_of(arrays)).argmax(dim=1).tolist() == labels.tolist()
    before = [buffer.clone() for buffer in network.buffers()]
    Trainer(network, NetworkSettings(), arrays, labels, rows, rows, seed=0).train_epoch(0)
    assert all(map(torch.equal, before, network.buffers()))


def test_the_wrong_checkpoint_is_an_error_and_not_a_random_start(tmp_path):
    save_file({"conv1.weight": torch.zeros(4, 3, 3, 3)}, tmp_path / "other.safetensors")
    with pytest.raises(InputError, match=r"other\.safetensors"):
        build(load=True, type="repvgg_cbam", weights=tmp_path / "other.safetensors")


@pytest.mark.parametrize("model", ["vgg16", "vgg19", "resnet50", "densenet121"])
def test_baselines_take_a_training_step_on_eleven_energies(model):
    network = build(model=model, pretrained=False)
    first = next(network.parameters())
    before = first.detach().clone()
    arrays = {"image": np.random.default_rng(0).random((3, 11, 32, 32), np.float32)}
    rows = np.arange(3)
    chosen = NetworkSettings(training={"optimiser": "sgd", "momentum": 0, "learning_rate": 0.1})
    assert np.isfinite(Trainer(network, chosen, arrays, rows, rows, rows, seed=0).train_epoch(0))
    assert not torch.equal(first, before)


def test_gradcam_is_the_class_activation_map_where_the_head_is_linear():
    network = build(type="space_squeeze").eval()
    arrays = {"image": np.random.default_rng(0).random((1, 11, 32, 32), np.float32)}
    maps = []
    with network.tap.register_forward_hook(lambda module, inputs, output: maps.append(output)):
        network(network.batch_of(arrays))
    for target, weights in enumerate(network.head.weight - network.head.weight.mean(dim=0)):
        small = torch.einsum("c,ncyx->nyx", weights / 64, maps[0])
        expected = torch.nn.functional.interpolate(small[None], 224, mode="bilinear")[0, 0].relu()
        np.testing.assert_allclose(gradcam(network, arrays, target), expected.detach(), atol=1e-6)


@pytest.mark.parametrize("model", ["test_resnet", "test_vit", "test_mambaout"])
def test_gradcam_works_for_each_layout_of_features(model):
    network = build((1, 64, 64), 2, model=model, pretrained=False).eval().requires_grad_(False)
    arrays = {"image": np.random.default_rng(0).random((1, 1, 64, 64), np.float32)}
    assert (gradcam(network, arrays, 0) + gradcam(network, arrays, 1)).std() > 0
