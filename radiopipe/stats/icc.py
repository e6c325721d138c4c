"""Intraclass correlation, in the forms of Shrout and Fleiss."""

from typing import Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

IccForm = Literal["ICC(1,1)", "ICC(2,1)", "ICC(3,1)", "ICC(1,k)", "ICC(2,k)", "ICC(3,k)"]


def icc(ratings: ArrayLike, form: IccForm = "ICC(2,1)") -> NDArray:
    """The ICC of each feature. `ratings` is (subjects, raters) or (subjects, raters, features).

    A subject with a missing rating is left out, for that feature alone. The result is NaN where the ICC is
    undefined: fewer than two complete subjects, or one value throughout.
    """
    ratings = np.asarray(ratings, float)
    k = ratings.shape[1]
    with np.errstate(invalid="ignore", divide="ignore"):
        n, subjects, raters, error = _mean_squares(ratings)
        if form[4] == "1":  # one-way: the raters' effect is part of the error
            error = (raters + (n - 1) * error) / n
        bias = (raters - error) / n if form[4] == "2" else 0  # counts against absolute agreement
        total = subjects + bias if form[6] == "k" else subjects + (k - 1) * error + k * bias
        return (subjects - error) / total


def _mean_squares(ratings: NDArray) -> tuple[NDArray, ...]:
    """Complete subjects, and the two-way ANOVA's mean squares for subjects, raters and error."""
    k = ratings.shape[1]
    complete = np.isfinite(ratings).all(axis=1, keepdims=True)
    n = complete.sum(axis=(0, 1))
    # The ICC ignores shift and scale. Values from 0 to 1 cannot overflow, and a constant becomes 0 / 0.
    shifted = np.where(complete, ratings - np.where(complete, ratings, np.inf).min(axis=(0, 1)), 0)
    values = shifted / shifted.max(axis=(0, 1))
    values = (values - values.sum(axis=(0, 1)) / (n * k)) * complete
    by_subject = values.mean(axis=1, keepdims=True)
    by_rater = values.sum(axis=0, keepdims=True) / n
    residual = (values - by_subject - by_rater) * complete
    return (
        n,
        k * (by_subject**2).sum(axis=(0, 1)) / (n - 1),
        n * (by_rater**2).sum(axis=(0, 1)) / (k - 1),
        (residual**2).sum(axis=(0, 1)) / ((n - 1) * (k - 1)),
    )
