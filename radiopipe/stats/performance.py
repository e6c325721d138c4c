"""Every figure for one model on one set of cases."""

from dataclasses import dataclass, field
from functools import partial

import numpy as np
from numpy.typing import NDArray

from radiopipe.stats.auc import average_precision
from radiopipe.stats.calibration import calibration
from radiopipe.stats.delong import Area, auc_estimate
from radiopipe.stats.estimate import Estimate, clopper_pearson
from radiopipe.stats.rates import proportion, rates
from radiopipe.stats.sample import Sample


@dataclass
class Performance:
    """Named estimates. Past two classes, `auc` is the macro mean, and `classes` has each against the rest."""

    estimates: dict[str, Estimate]
    confusion: NDArray  # (true class, called class)
    classes: dict[int, "Performance"] = field(default_factory=dict)

    def __getitem__(self, name: str) -> Estimate:
        return self.estimates[name]


def binary_performance(
    sample: Sample,
    truth: NDArray,
    scores: NDArray,
    calls: NDArray,
    probability: bool,
    interval: str = "logit",
) -> Performance:
    """Judge scores and their calls. Calibration is judged only if the scores are a `probability`."""
    estimates = {"auc": auc_estimate(sample, Area.of(truth, scores), interval), **rates(sample, truth, calls)}
    estimates["precision"] = estimates["ppv"]
    estimates["average_precision"] = _average_precision(sample, truth, scores)
    if probability:
        estimates |= calibration(sample, truth, scores)
    return Performance(estimates, _confusion(truth, calls, 2))


def multiclass_performance(
    sample: Sample, scores: NDArray, cutoffs: NDArray, probability: bool
) -> Performance:
    """Judge `scores` (cases, classes). A class with no case is left out of the per-class and mean figures."""
    labels, calls = sample.labels, scores.argmax(axis=1)
    macro = auc_estimate(sample, one_vs_rest(labels, scores), "bca")
    estimates = {
        "auc": macro,
        "macro_auc": macro,
        "micro_auc": auc_estimate(sample, one_vs_rest(labels, scores, pooled=True), "bca"),
        "accuracy": proportion(sample, calls == labels),
    }
    classes = {
        k: binary_performance(
            sample, labels == k, scores[:, k], scores[:, k] >= cutoffs[:, k], probability, "bca"
        )
        for k in np.unique(labels).tolist()
    }
    return Performance(estimates, _confusion(labels, calls, scores.shape[1]), classes)


def one_vs_rest(labels: NDArray, scores: NDArray, pooled: bool = False) -> Area:
    """The AUC of one score or, for several, of each class that is present against the rest."""
    if scores.ndim == 1:
        return Area.of(labels == 1, scores)
    present = np.unique(labels)
    return Area(labels[:, None] == present, scores[:, present], pooled)


def blind_micro_auc(labels: NDArray) -> float:
    """The micro AUC of giving every case the classes' sizes as its scores: 0.5 only if they are equal."""
    return one_vs_rest(labels, np.tile(np.bincount(labels), (len(labels), 1)), pooled=True).value


def _average_precision(sample: Sample, truth: NDArray, scores: NDArray) -> Estimate:
    value = min(float(average_precision(truth, scores)), 1.0)
    if sample.settings.rate_interval == "percentile" and value < 1 - 1e-12:
        return sample.percentile(value, partial(average_precision, truth, scores))
    # It is a mean over the positive cases of values from 0 to 1, so a binomial interval suits it.
    return clopper_pearson(value, sample.effective_size(truth))


def _confusion(labels: NDArray, calls: NDArray, classes: int) -> NDArray:
    return np.bincount(labels.astype(int) * classes + calls, minlength=classes**2).reshape(classes, classes)
