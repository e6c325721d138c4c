"""Cutoffs, and the nested cross-validation that judges a learner together with its choice of them."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from radiopipe.modelling.fusion import Learner
from radiopipe.stats.cutoffs import find_cutoffs
from radiopipe.stats.settings import CutoffRule


@dataclass(frozen=True)
class Nested:
    """Each training row's probabilities and cutoffs (rows, scores), made without that row's fold."""

    probabilities: NDArray
    cutoffs: NDArray
    frequency: dict[str, float]  # the share of outer folds that picked each feature, highest first


def cross_validate(learner: Learner, labels: NDArray, folds: NDArray, rule: CutoffRule) -> Nested:
    """Tune, fit and choose a cutoff without each fold in turn, and predict that fold."""
    tuned = {fold: learner.tune(fold) for fold in np.unique(folds).tolist()}
    probabilities, cutoffs = np.empty((2, *tuned[folds[0]].probabilities.shape))
    for fold, each in tuned.items():
        held = folds == fold
        probabilities[held] = each.probabilities[held]
        cutoffs[held] = find_cutoffs(labels[~held], each.probabilities[~held], rule)
    picks = Counter(name for each in tuned.values() for name in each.features)
    return Nested(probabilities, cutoffs, {name: count / len(tuned) for name, count in picks.most_common()})
