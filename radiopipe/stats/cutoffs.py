"""Choosing a cutoff. A case is called positive when its score is at or above it."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from radiopipe.stats.auc import counts_above
from radiopipe.stats.settings import CutoffRule, TargetSensitivity


def choose_cutoff(truth: ArrayLike, scores: ArrayLike, rule: CutoffRule = "youden") -> float:
    """The cutoff that `rule` asks for, midway between two observed scores.

    Youden's maximises sensitivity + specificity - 1; of equal ones, the most sensitive is taken.
    """
    if isinstance(rule, int | float):
        return float(rule)
    levels, hits, alarms = counts_above(np.asarray(truth), np.asarray(scores, float))
    if isinstance(rule, TargetSensitivity):
        return _just_below(levels, int(np.argmax(hits / hits[-1] >= rule.sensitivity)))
    # Whole numbers keep ties exact. Calling everyone positive is no rule, so the last level is left out.
    gain = (hits * alarms[-1] - alarms * hits[-1])[: max(len(levels) - 1, 1)]
    return _just_below(levels, int(np.flatnonzero(gain == gain.max())[-1]))


def find_cutoffs(labels: NDArray, scores: NDArray, rule: CutoffRule) -> NDArray:
    """A cutoff for each column of `scores`: class 1's if it is alone, or each class's against the rest."""
    codes = [1] if scores.shape[1] == 1 else range(scores.shape[1])
    return np.array(
        [choose_cutoff(labels == k, column, rule) for k, column in zip(codes, scores.T, strict=True)]
    )


def _just_below(levels: NDArray, index: int) -> float:
    if index == len(levels) - 1:
        return float(levels[index])
    middle = levels[index] / 2 + levels[index + 1] / 2
    return float(
        middle if middle > levels[index + 1] else levels[index]
    )  # neighbouring floats have no middle
