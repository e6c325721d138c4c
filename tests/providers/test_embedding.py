import json

import numpy as np
import pandas as pd
import pytest
from PIL import Image as Picture

import radiopipe
from radiopipe.cohort.sheets import write_sheet
from radiopipe.errors import InputError
from radiopipe.imaging.image import Grid
from radiopipe.imaging.itk import write_image
from radiopipe.networks.backbones import load_backbone
from radiopipe.providers.case import Case
from radiopipe.providers.registry import build_provider

torch, timm = pytest.importorskip("torch"), pytest.importorskip("timm")
safetensors = pytest.importorskip("safetensors.torch")


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    """A folder, as Hugging Face stores it, for each of two small models with random weights."""
    root = tmp_path_factory.mktemp("models")
    torch.manual_seed(0)
    for name in ("test_convnext", "test_vit"):
        model = timm.create_model(name)
        (root / name).mkdir()
        safetensors.save_file(model.state_dict(), root / name / "model.safetensors")
        config = {"architecture": name, "pretrained_cfg": model.pretrained_cfg}
        (root / name / "config.json").write_text(json.dumps(config))
    return root


def embed(folder, array, model, **settings):
    grid = Grid(array.shape[-3:])
    write_image(folder / "image.nii", array, grid)
    write_image(folder / "mask.nii", np.ones(grid.shape, np.uint8), grid)
    provider = build_provider("embedding", {"model": str(model), "size": 32, **settings})
    return provider.extract(Case.from_cells({"image": "image.nii", "mask": "mask.nii"}, folder))


def values(features):
    return np.array(list(features.values()))


def test_the_default_is_pretrained_resnet18_on_the_masked_box(tmp_path):
    rng = np.random.default_rng(0)
    image, mask = rng.integers(0, 256, (300, 300), np.uint8), np.zeros((300, 300), np.uint8)
    mask[50:210, 60:220] = 1  # 160 pixels and 20% on each side make 224, so nothing is resampled
    Picture.fromarray(image).save(tmp_path / "image.png")
    Picture.fromarray(mask).save(tmp_path / "mask.png")
    case = Case.from_cells({"image": "image.png", "mask": "mask.png"}, tmp_path)
    grey = torch.tensor((image * mask)[18:242, 28:252] / 255)
    colours = [(grey - mean) / sd for mean, sd in [(0.485, 0.229), (0.456, 0.224), (0.406, 0.225)]]
    with torch.no_grad():
        network = timm.create_model("resnet18.a1_in1k", pretrained=True, num_classes=0).eval()
        expected = network(torch.stack(colours)[None].float())[0].numpy()
    np.testing.assert_allclose(values(build_provider("embedding", {}).extract(case)), expected, atol=1e-4)


def test_slices_phases_and_clips_are_made_of_the_single_pictures(tiny, tmp_path):
    model, planes = (
        tiny / "test_convnext",
        np.random.default_rng(0).integers(0, 256, (3, 1, 20, 20), np.uint8),
    )
    each = np.array([values(embed(tmp_path, plane, model)) for plane in planes])
    assert np.abs(each[0] - each[1]).max() > 1e-3
    for array, settings, expected in [
        (planes[:, 0], {"slices": "pooled"}, each.mean(axis=0)),
        (planes[:, 0], {"slices": "pooled", "pooling": "max"}, each.max(axis=0)),
        (planes, {"clip_frames": 8}, each.mean(axis=0)),
        (planes, {"frame": "last"}, each[2]),
        (planes, {"frame": [2, 0]}, each[[2, 0]].ravel()),
    ]:
        np.testing.assert_allclose(values(embed(tmp_path, array, model, **settings)), expected, atol=1e-6)
    assert {"frame_0_f0", "frame_last_f0"} <= set(embed(tmp_path, planes, model, frame=[0, "last"]))
    rough = values(embed(tmp_path, planes[0], model, precision="bfloat16"))
    assert 0 < np.linalg.norm(rough - each[0]) < 0.1 * np.linalg.norm(each[0])


def test_a_case_s_values_do_not_depend_on_its_batch_or_the_workers(tiny, tmp_path):
    rng = np.random.default_rng(0)
    for number in range(11):
        Picture.fromarray(rng.integers(0, 256, (40, 50), np.uint8)).save(tmp_path / f"{number}.png")
    entry = {"type": "embedding", "model": str(tiny / "test_vit"), "mask": None, "crop": "whole", "size": 64}
    write_sheet(tmp_path / "all.csv", ["case_id", "image"], [[n, f"{n}.png"] for n in range(11)])
    radiopipe.extract(tmp_path / "all.csv", tmp_path / "features.csv", {"providers": {"cnn": entry}}, jobs=1)
    table = pd.read_csv(tmp_path / "features.csv", index_col=0, dtype=str)
    provider = build_provider("cnn", entry)
    for number in range(11):
        alone = provider.extract(Case.from_cells({"image": f"{number}.png"}, tmp_path))
        assert table.iloc[number][[f"cnn.{name}" for name in alone]].map(float).tolist() == list(
            alone.values()
        )


def test_a_checkpoint_loads_whatever_its_head(tmp_path):
    source = timm.create_model("test_resnet", num_classes=3)
    torch.save(source.state_dict(), tmp_path / "weights.pth")
    loaded = load_backbone("test_resnet", tmp_path / "weights.pth", classes=2)
    assert loaded.get_classifier().out_features == 2
    stored = loaded.state_dict()
    assert all(torch.equal(stored[k], v) for k, v in source.state_dict().items() if not k.startswith("fc."))


def test_weights_that_do_not_fit_are_never_a_random_start(tiny, tmp_path):
    state = timm.create_model("test_resnet").state_dict()
    del state["bn1.running_mean"]
    safetensors.save_file(state, tmp_path / "partial.safetensors")
    safetensors.save_file({}, tmp_path / "empty.safetensors")
    (tmp_path / "cut.safetensors").write_bytes((tmp_path / "partial.safetensors").read_bytes()[:999])
    for name in ("partial", "empty", "cut", "absent"):
        with pytest.raises(InputError, match=f"{name}.safetensors"):
            load_backbone("test_resnet", tmp_path / f"{name}.safetensors")
    for model, weights, message in [
        ("test_resnet", tiny / "test_vit", "cannot load 'test_resnet'"),
        ("resnet18d_typo", None, "Did you mean 'resnet18d'"),
        ("resnet18.no_such_tag", None, "Cannot load"),
        (str(tmp_path), None, "config.json"),
    ]:
        with pytest.raises(InputError, match=message):
            load_backbone(model, weights)


def test_damaged_weights_stop_the_whole_command(tmp_path):
    Picture.new("L", (40, 40)).save(tmp_path / "a.png")
    (tmp_path / "weights.safetensors").write_bytes(b"not weights")
    write_sheet(tmp_path / "m.csv", ["case_id", "image"], [["a", "a.png"]])
    entry = {"weights": str(tmp_path / "weights.safetensors"), "mask": None, "crop": "whole"}
    with pytest.raises(InputError, match=r"weights\.safetensors: cannot load"):
        radiopipe.extract(tmp_path / "m.csv", tmp_path / "f.csv", {"providers": {"embedding": entry}})
    assert not (tmp_path / "f.csv").exists()


@pytest.mark.parametrize(
    "settings", [{"mask": None}, {"frame": 0, "clip_frames": 3}, {"frame": [1, 1]}, {"window": [5, 1]}]
)
def test_contradictory_settings_are_refused(settings):
    with pytest.raises(InputError, match=next(iter(settings))):
        build_provider("embedding", settings)
