import numpy as np
import pytest

torch = pytest.importorskip("torch")

from radiopipe.cohort.manifest import read_manifest  # noqa: E402
from radiopipe.networks.network import Task  # noqa: E402
from radiopipe.networks.particle_space_time import shrink_rows  # noqa: E402
from radiopipe.networks.registry import build_inputs, build_network  # noqa: E402
from radiopipe.networks.settings import NetworkSettings  # noqa: E402
from radiopipe.networks.trainer import Trainer  # noqa: E402
from radiopipe.providers.case import Case  # noqa: E402
from radiopipe.study.pipeline import load_pipeline  # noqa: E402
from radiopipe.synthetic.ceus import write_ceus_study  # noqa: E402

SMALL = {
    "type": "particle_space_time",
    "widths": [4],
    "feature_width": 8,
    "lstm_widths": [8],
    "fusion_width": 16,
}


@pytest.fixture(scope="module")
def case(tmp_path_factory):
    manifest = write_ceus_study(tmp_path_factory.mktemp("ceus"), patients=1, frames=110, size=48)
    return Case(read_manifest(manifest).rows[0])


def trainer_for(settings, arrays):
    torch.manual_seed(0)
    network = build_network(settings.architecture, Task({k: v.shape[1:] for k, v in arrays.items()}, 2))
    rows = np.array([0])
    network.calibrate(arrays, rows)
    return Trainer(network, settings, arrays, np.array([1]), rows, rows, 0)


def small(case, architecture):
    settings = NetworkSettings(
        input={"type": "ceus", "frames": 4, "pairs": 4, "size": 16, "flow_size": 16},
        architecture=architecture,
        training={"learning_rate": 0.01},
    )
    return trainer_for(settings, build_inputs(settings.input).prepare(case).arrays)


def test_the_proximal_step_is_the_closed_form_and_minimises_its_objective():
    rows = torch.tensor([[3.0, 4.0], [0.6, -0.8], [0.3, 0.1], [0.0, 0.0]])
    torch.testing.assert_close(shrink_rows(rows, 1.0), torch.tensor([[2.4, 3.2], [0, 0], [0, 0], [0, 0]]))
    assert torch.equal(shrink_rows(rows, 0.0), rows)
    rivals = shrink_rows(rows, 1.0) + 0.1 * torch.randn(500, 4, 2, generator=torch.Generator().manual_seed(0))

    def objective(v):
        return ((v - rows) ** 2).sum(dim=-1) / 2 + v.norm(dim=-1)

    assert (objective(rivals) >= objective(shrink_rows(rows, 1.0))).all()


def test_training_zeroes_whole_rows_of_the_fusion_layer(case):
    plain, penalised = (small(case, {**SMALL, "lambda2": factor}) for factor in (0, 58))
    for trainer in (plain, penalised):
        trainer.train_epoch(0)
    free, shrunk = plain.network.fusion.weight.detach(), penalised.network.fusion.weight.detach()
    dead = (shrunk == 0).all(dim=1)
    assert 0 < dead.sum() < 16 and (shrunk[~dead] != 0).all()
    assert torch.equal(dead, free.norm(dim=1) <= 0.58)


@pytest.mark.parametrize("architecture", [SMALL, {"type": "i3d", "width": 8}])
@pytest.mark.parametrize("streams", ["both", "frames", "flow"])
def test_a_network_sees_just_its_streams(case, architecture, streams):
    trainer = small(case, {**architecture, "streams": streams})
    network, batch = trainer.network.eval(), trainer.network.batch_of(trainer.arrays)
    for name in ("frames", "flow"):
        changed = network({**batch, name: batch[name].flip(1)})
        assert torch.equal(changed, network(batch)) == (streams not in ("both", name))


@pytest.mark.parametrize("name", ["combined", "i3d"])
def test_the_full_size_network_takes_a_training_step(case, name):
    settings = load_pipeline("ceus-particle-space-time").networks[name]
    arrays = build_inputs(settings.input).prepare(case).arrays
    assert arrays["frames"].shape == (1, 100, 1, 128, 128) and arrays["flow"].shape == (1, 50, 2, 32, 32)
    assert arrays["frames"][0, 50, 0, 48:80, 48:80].any() and not arrays["frames"][..., :8, :8].any()
    trainer = trainer_for(settings, arrays)
    before = [parameter.detach().clone() for parameter in trainer.network.parameters()]
    assert np.isfinite(trainer.train_epoch(0))
    for old, new in zip(before, trainer.network.parameters(), strict=True):
        assert new.grad.any() and new.isfinite().all() and not torch.equal(old, new)
