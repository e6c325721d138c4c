"""Intervals for an AUC, and DeLong's paired test of two."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import nan

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtr, stdtrit

from radiopipe.stats.auc import auc, midranks, weighted_auc
from radiopipe.stats.estimate import TAILS, Estimate, Z, logit_wald, wald
from radiopipe.stats.sample import Sample, stratified_error


@dataclass
class Area:
    """An AUC, or the mean of several, with what its interval needs.

    `truth` and `scores` are (cases, columns). Columns are averaged (macro) or else `pooled` (micro).
    """

    truth: NDArray
    scores: NDArray
    pooled: bool = False

    @classmethod
    def of(cls, truth: NDArray, scores: NDArray) -> "Area":
        """The plain AUC of one score."""
        return cls(np.asarray(truth, bool)[:, None], np.asarray(scores, float)[:, None])

    def _problems(self) -> list[tuple[NDArray, NDArray]]:
        if self.pooled:
            return [(self.truth.ravel(), self.scores.ravel())]
        return list(zip(self.truth.T, self.scores.T, strict=True))

    @property
    def value(self) -> float:
        """The AUC of the cases as they are."""
        return float(np.mean([auc(*problem) for problem in self._problems()]))

    def resampled(self, weights: NDArray) -> NDArray:
        """The AUC of each resample."""
        weights = np.repeat(weights, self.truth.shape[1], axis=1) if self.pooled else weights
        return np.mean([weighted_auc(*problem, weights) for problem in self._problems()], axis=0)

    def influence(self) -> NDArray:
        """Each case's pull on the AUC."""
        pulls = np.mean([_influence(*problem) for problem in self._problems()], axis=0)
        return pulls.reshape(len(self.truth), -1).sum(axis=1)


@dataclass
class Difference:
    """One AUC minus another, on the same cases. z and p are NaN where the difference has no variance."""

    difference: Estimate
    z: float
    p: float


def auc_estimate(sample: Sample, area: Area, default: str = "logit") -> Estimate:
    """The AUC with the interval that the settings name, or else `default`. It never has zero width."""
    method, value = sample.settings.auc_interval or default, area.value
    # A method that the user names is left as its textbook has it.
    is_resampled_default = not sample.settings.auc_interval and (sample.clustered or method == "bca")
    widen = _widening(sample, area) if is_resampled_default else 1
    if 0 < value < 1:
        if method == "percentile":
            found = sample.percentile(value, area.resampled)
        elif method == "bca":
            found = sample.bca(value, area.resampled, area.influence(), widen)
        else:
            found = (logit_wald if method == "logit" else wald)(value, widen * _error(sample, area))
        if found.high - found.low > 1e-9:
            return Estimate(value, max(found.low, 0.0), min(found.high, 1.0))
    rarest = area.truth[:, area.truth.sum(axis=0).argmin()]
    return _score_interval(value, sample.effective_size(rarest), sample.effective_size(~rarest))


def paired_test(sample: Sample, first: Area, second: Area) -> Difference:
    """DeLong's test. With several cases for a patient, the variance comes from resampling patients."""
    difference = first.value - second.value
    error = _error(sample, first, second)
    z = difference / error if error > 1e-12 else (0.0 if difference == 0 else nan)
    return Difference(wald(difference, error), z, float(2 * ndtr(-abs(z))))


def corrected(p_values: Sequence[float], method: str) -> list[float]:
    """p values corrected for their number, by `holm`, `bonferroni` or `none`. NaN stays NaN."""
    p = np.array(p_values, float)
    if method == "holm":
        order = np.argsort(p)
        p[order] = np.maximum.accumulate(p[order] * np.arange(len(p), 0, -1))
    elif method == "bonferroni":
        p *= len(p)
    return np.minimum(p, 1).tolist()


def _influence(truth: NDArray, scores: NDArray) -> NDArray:
    """(placement - AUC) / size of the case's class. A placement is the share of the other class it beats."""
    ranks, pulls = midranks(scores), np.empty(len(scores))
    for group, sign in (truth, 1), (~truth, -1):
        beaten = ranks[group] - midranks(scores[group])
        pulls[group] = sign * (beaten - beaten.mean()) / (truth.sum() * (~truth).sum())
    return pulls


def _error(sample: Sample, area: Area, minus: Area | None = None) -> float:
    """The standard error of an AUC, or of its difference from another."""
    if sample.clustered:
        return sample.error(lambda w: area.resampled(w) - (minus.resampled(w) if minus else 0))
    pulls = area.influence() - (minus.influence() if minus else 0)
    return stratified_error(pulls, area.truth[:, 0] if area.truth.shape[1] == 1 else sample.labels)


def _widening(sample: Sample, area: Area) -> float:
    """Student's quantile over the normal one, for the patients on the smaller side of a single AUC.

    With 11 patients of a class, resampled intervals cover only about 92% without it.
    """
    if area.truth.shape[1] > 1:
        return 1
    fewest = min(len(set(sample.patients[side])) for side in (area.truth[:, 0], ~area.truth[:, 0]))
    return stdtrit(max(fewest - 1, 4), TAILS[1]) / Z


def _score_interval(value: float, positives: float, negatives: float) -> Estimate:
    """Newcombe's interval, which needs no variance from the data: every true AUC within 1.96 SD of ours."""
    true = np.linspace(0, 1, 200_001)
    shared = ((positives + negatives) / 2 - 1) * ((1 - true) / (2 - true) + true / (1 + true))
    variance = true * (1 - true) * (1 + shared) / (positives * negatives)
    inside = true[np.abs(true - value) <= Z * np.sqrt(variance) + true[1]]
    return Estimate(value, float(inside[0]), float(inside[-1]))
