from collections import Counter
from unittest.mock import Mock

import numpy as np
import pytest
from hypothesis import given
from hypothesis import settings as hypothesis_settings
from hypothesis import strategies as st
from scipy import ndimage

torch = pytest.importorskip("torch")
pytest.importorskip("timm")

from radiopipe.errors import InputError  # noqa: E402
from radiopipe.networks.augment import FOURFOLD, augment, epoch_order  # noqa: E402
from radiopipe.networks.folds import Dataset, FoldJob, plan_folds  # noqa: E402
from radiopipe.networks.network import Task  # noqa: E402
from radiopipe.networks.settings import AugmentSettings, NetworkSettings, TrainingSettings  # noqa: E402
from radiopipe.networks.space_squeeze import SpaceSqueeze  # noqa: E402
from radiopipe.networks.trainer import Trainer, learning_rate  # noqa: E402
from radiopipe.settings import validate  # noqa: E402


def dataset(patients=40, samples=1, signal=0.5):
    labels = np.repeat(np.arange(patients) % 2, samples)
    images = np.random.default_rng(0).random((len(labels), 2, 8, 8), np.float32)
    images[:, 0] += signal * labels[:, None, None]
    names = np.repeat([f"p{number}" for number in range(patients)], samples)
    return Dataset({"image": images}, labels, names, np.zeros(len(labels), bool), ["no", "yes"])


def job(work, data=None, seed=0, training=(), **options):
    data = data or dataset()
    training = {"epochs": 6, "learning_rate": 0.02, **dict(training)}
    settings = NetworkSettings(architecture={"type": "space_squeeze"}, training=training, **options)
    fold = plan_folds(data, dict.fromkeys(data.patients, "train"), settings, 0)[0]
    return FoldJob("net", data, fold, settings, seed, work)


def same(first, second):
    return all(torch.equal(first[key], second[key]) for key in first)


@pytest.mark.parametrize("optimiser", ["adam", "sgd"])
def test_an_interrupted_run_resumes_to_the_very_same_weights(tmp_path, monkeypatch, optimiser):
    options = {
        "training": {"optimiser": optimiser, "cosine": True, "checkpoint": "last"},
        "augment": {"rotate": 0.5, "noise": 0.5, "fourfold": True},
    }
    whole, outcome = job(tmp_path / "whole", **options).run()
    epochs, train_epoch = [], Trainer.train_epoch

    def stop_once(self, epoch):
        epochs.append(epoch)
        if len(epochs) == 4:
            raise KeyboardInterrupt
        return train_epoch(self, epoch)

    monkeypatch.setattr(Trainer, "train_epoch", stop_once)
    monkeypatch.setattr("radiopipe.networks.trainer.SAVE_SHARE", np.inf)
    with pytest.raises(KeyboardInterrupt):
        job(tmp_path / "cut", **options).run()
    resumed, again = job(tmp_path / "cut", **options).run()
    assert epochs == [0, 1, 2, 3, 3, 4, 5]
    assert same(whole, resumed)
    assert outcome["history"] == again["history"]
    assert not same(whole, job(tmp_path / "other", seed=1, **options).run()[0])


def test_early_stopping_keeps_the_weights_of_the_best_epoch(tmp_path):
    noise = dataset(signal=0)
    weights, outcome = job(tmp_path / "a", noise, training={"epochs": 200, "patience": 3}).run()
    history = outcome["history"]
    assert history.kept == np.argmin(history.validation_loss) == len(history.validation_loss) - 4
    until_best = job(tmp_path / "b", noise, training={"epochs": history.kept + 1, "checkpoint": "last"})
    assert same(weights, until_best.run()[0])


def test_the_labels_and_images_of_held_out_patients_change_nothing(tmp_path):
    first = job(tmp_path / "a")
    changed = dataset()
    rows = changed.rows(first.fold.held_out)
    changed.labels[rows] ^= 1
    changed.arrays["image"][rows] -= 100
    second = FoldJob("net", changed, first.fold, first.settings, 0, tmp_path / "b")
    assert same(first.run()[0], second.run()[0])


@hypothesis_settings(max_examples=25)
@given(st.integers(14, 60), st.integers(1, 3), st.integers(2, 5), st.integers(0, 1000))
def test_folds_keep_patients_apart_and_hold_each_out_once(patients, samples, folds, seed):
    data = dataset(patients, samples)
    split = dict.fromkeys(data.patients, "train") | {"p0": "validation"}
    plan = plan_folds(data, split, NetworkSettings(folds=folds), seed)
    train = sorted(set(split) - {"p0"})
    assert sorted(patient for fold in plan for patient in fold.held_out) == train
    for fold in plan:
        assert fold.stopped_on
        assert sorted(fold.trained_on + fold.stopped_on + fold.held_out) == train


@pytest.mark.parametrize("search_folds", [1, 2])
def test_the_search_takes_the_lowest_loss_and_passes_over_divergence(tmp_path, monkeypatch, search_folds):
    def ruin(self, rate):
        self.head.weight.mul_(np.nan if rate == 5 else 1)

    monkeypatch.setattr(SpaceSqueeze, "after_step", ruin)
    search = {"training.learning_rate": [1e-9, 5, 0.02]}
    weights, outcome = job(tmp_path / "a", search=search, search_folds=search_folds).run()
    assert outcome["trials"][1].loss is None
    assert outcome["choice"] == {"training.learning_rate": 0.02}
    assert same(weights, job(tmp_path / "b").run()[0])
    with pytest.raises(InputError, match="Lower the learning rate"):
        job(tmp_path / "c", training={"learning_rate": 5}).run()


def test_a_mistyped_search_key_suggests_the_nearest():
    with pytest.raises(InputError, match=r"Did you mean 'training\.batch_size'"):
        validate(NetworkSettings, {"search": {"training.batchsize": [8]}}, "pipeline")


def test_the_schedule_is_torchs_step_decay_times_its_cosine():
    settings = TrainingSettings(epochs=20, learning_rate=0.01, step_epochs=6, step_factor=0.5, cosine=True)
    optimiser = torch.optim.SGD([torch.zeros(1, requires_grad=True)], 0.01)
    schedulers = torch.optim.lr_scheduler
    both = [schedulers.StepLR(optimiser, 6, 0.5), schedulers.CosineAnnealingLR(optimiser, 20)]
    for epoch in range(20):
        assert learning_rate(settings, epoch) == pytest.approx(optimiser.param_groups[0]["lr"])
        for stepper in optimiser, *both:
            stepper.step()


def test_fourfold_balances_classes_with_distinct_variants():
    labels = np.repeat([0, 1], [400, 100])
    positions, variants = epoch_order(labels, AugmentSettings(fourfold=True), np.random.default_rng(0))
    assert np.bincount(labels[positions]).tolist() == [400, 400]
    assert max(Counter(zip(positions, variants, strict=True)).values()) == 1
    assert np.bincount(variants[labels[positions] == 0]).min() > 70  # being upside down tells no class
    shown = torch.arange(4.0).view(1, 1, 2, 2).repeat(4, 1, 1, 1)
    augment(shown, np.arange(4), AugmentSettings(), np.random.default_rng(0))
    assert shown.flatten(1).tolist() == [[0, 1, 2, 3], [1, 0, 3, 2], [3, 2, 1, 0], [2, 3, 0, 1]]


@pytest.mark.parametrize("threads", [1, 3])
def test_each_image_of_a_batch_turns_by_its_own_angle_as_in_scipy(monkeypatch, threads):
    monkeypatch.setattr(torch, "get_num_threads", lambda: threads)
    images = np.random.default_rng(0).random((5, 3, 21, 21), np.float32)
    variants, angles = np.array([0, 1, 2, 3, 1]), [17, -5, 0, 11, -18]
    dice = Mock(
        random=Mock(side_effect=[np.full(7, 0.1 if angle else 0.9) for angle in angles]),
        uniform=Mock(side_effect=filter(None, angles)),
    )
    batch = torch.tensor(images)
    augment(batch, variants, AugmentSettings(rotate=0.5), dice)
    for image, variant, angle, shown in zip(images, variants, angles, batch, strict=True):
        turned = ndimage.rotate(image, angle, (-1, -2), reshape=False, order=1, mode="grid-constant")
        np.testing.assert_allclose(shown, np.flip(turned, FOURFOLD[variant]), atol=1e-5)


@pytest.mark.parametrize(
    "change", ["flip_horizontal", "flip_vertical", "quarter_turn", "rotate", "sharpen", "noise", "contrast"]
)
def test_augmentation_reaches_the_network_and_leaves_the_stored_images_alone(change):
    data, rows = dataset(patients=4), np.arange(4)
    settings = NetworkSettings(architecture={"type": "space_squeeze"}, augment={change: 1})
    network = SpaceSqueeze(settings.architecture, Task(data.shapes, 2))
    trainer, shown = Trainer(network, settings, data.arrays, data.labels, rows, rows, seed=0), []
    with network.spectral.register_forward_pre_hook(lambda _, inputs: shown.extend(inputs[0].clone())):
        trainer.train_epoch(0)
    stored = dataset(patients=4).arrays["image"]
    assert len(shown) == 4
    assert not any(np.array_equal(seen, image) for seen in shown for image in stored)
    np.testing.assert_array_equal(trainer.arrays["image"], stored)
