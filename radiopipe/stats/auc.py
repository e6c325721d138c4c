"""The area under the ROC curve, and the curve itself.

`truth` is true (or 1) for a positive case, and a higher score speaks for the positive class.
"""

import numpy as np
from numpy.typing import ArrayLike, NDArray


def midranks(scores: NDArray) -> NDArray:
    """Ranks from 1 along the last axis, with ties sharing their mean."""
    order = np.argsort(scores, axis=-1)
    ordered = np.take_along_axis(scores, order, -1)
    place = np.arange(scores.shape[-1])
    starts = np.ones(scores.shape, bool)
    starts[..., 1:] = ordered[..., 1:] != ordered[..., :-1]
    ends = np.roll(starts, -1, axis=-1)
    first = np.maximum.accumulate(np.where(starts, place, 0), axis=-1)
    last = np.minimum.accumulate(np.where(ends, place, len(place))[..., ::-1], axis=-1)[..., ::-1]
    ranks = np.empty(scores.shape)
    np.put_along_axis(ranks, order, (first + last) / 2 + 1, -1)
    return ranks


def auc(truth: ArrayLike, scores: ArrayLike) -> float:
    """The chance that a positive case outscores a negative one, with ties counting half."""
    return float(auc_rows(truth, scores))


def auc_rows(truth: ArrayLike, scores: ArrayLike) -> NDArray:
    """The AUC of many models at once: `scores` is (..., cases), and the result is (...)."""
    truth, scores = np.asarray(truth, bool), np.asarray(scores, float)
    positives, negatives = truth.sum(), (~truth).sum()
    if not positives or not negatives:
        raise ValueError("An AUC needs cases of both classes.")
    if np.isnan(scores).any():
        raise ValueError("An AUC needs a score for every case.")
    wins = midranks(scores)[..., truth].sum(-1) - positives * (positives + 1) / 2
    return wins / (positives * negatives)


def counts_above(truth: NDArray, scores: NDArray, weights: NDArray | None = None) -> tuple[NDArray, ...]:
    """The distinct scores, descending, and the positive and negative cases at or above each.

    With `weights` (resamples, cases), the counts are (resamples, distinct scores).
    """
    order = np.argsort(-scores, kind="stable")
    ordered, positive = scores[order], truth[order].astype(bool)
    last = np.flatnonzero(np.append(ordered[1:] != ordered[:-1], True))
    weight = np.ones(len(scores), int) if weights is None else weights[..., order]
    hits = np.cumsum(weight * positive, axis=-1)[..., last]
    return ordered[last], hits, np.cumsum(weight, axis=-1)[..., last] - hits


def roc_curve(truth: NDArray, scores: NDArray) -> tuple[NDArray, NDArray]:
    """1 - specificity and sensitivity at every cutoff, from (0, 0) to (1, 1)."""
    _, hits, alarms = counts_above(truth, scores)
    return np.append(0, alarms / alarms[-1]), np.append(0, hits / hits[-1])


def weighted_auc(truth: NDArray, scores: NDArray, weights: NDArray) -> NDArray:
    """The AUC of each resample in `weights` (resamples, cases). NaN where one lacks a class."""
    _, hits, alarms = counts_above(truth, scores, weights)
    wins = np.diff(alarms, axis=-1, prepend=0) * (hits - np.diff(hits, axis=-1, prepend=0) / 2)
    with np.errstate(invalid="ignore"):
        return wins.sum(-1) / (hits[..., -1] * alarms[..., -1])


def average_precision(truth: NDArray, scores: NDArray, weights: NDArray | None = None) -> NDArray:
    """The sum over cutoffs of precision times the gain in recall, for the cases or for each resample."""
    _, hits, alarms = counts_above(truth, scores, weights)
    precision = np.divide(hits, hits + alarms, out=np.zeros(hits.shape), where=hits > 0)
    return (np.diff(hits, axis=-1, prepend=0) * precision).sum(-1) / hits[..., -1]
