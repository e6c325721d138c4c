"""The default steps as separate scikit-learn estimators, for use in pipelines of your own.

They call the same functions as the search, which only shares work between them.
"""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.feature_selection import SelectKBest, SelectorMixin
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.validation import check_is_fitted, validate_data

from radiopipe.modelling.cleaning import clean, filled, medians, without_overflow
from radiopipe.modelling.ranking import anova_f
from radiopipe.modelling.redundancy import cosine_filter
from radiopipe.modelling.settings import Order


class _Filter(SelectorMixin, BaseEstimator):
    support_: NDArray

    def _get_support_mask(self) -> NDArray:
        check_is_fitted(self)
        return self.support_


class MedianImputer(_Filter):
    """Drops constant and mostly missing columns, and fills other gaps and overflows with the median."""

    def __init__(self, max_missing: float = 0.5) -> None:
        self.max_missing = max_missing

    def fit(self, X: ArrayLike, y: object = None) -> Self:
        values = without_overflow(validate_data(self, X, dtype=float, ensure_all_finite=False))
        self.support_ = clean(values.copy(), self.max_missing).usable
        self.medians_ = medians(values[:, self.support_])
        return self

    def transform(self, X: ArrayLike) -> NDArray:
        support = self.get_support()
        values = validate_data(self, X, dtype=float, reset=False, ensure_all_finite=False)
        return filled(without_overflow(values[:, support]), self.medians_)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


class UnitNormScaler(OneToOneFeatureMixin, TransformerMixin, BaseEstimator):
    """Scales each feature to unit L2 norm over the training cases, after centring it if `center`."""

    def __init__(self, center: bool = True) -> None:
        self.center = center

    def fit(self, X: ArrayLike, y: object = None) -> Self:
        values = validate_data(self, X, dtype=float, copy=True)
        self.origin_, unit = clean(values).scaling("l2", self.center, np.arange(values.shape[1]))
        self.norm_ = unit * np.sqrt(len(values))
        return self

    def transform(self, X: ArrayLike) -> NDArray:
        check_is_fitted(self)
        return (validate_data(self, X, dtype=float, reset=False) - self.origin_) / self.norm_


class CosineFilter(_Filter):
    """Drops one of each pair of columns, as they are given, whose |cosine| is above `threshold`."""

    def __init__(self, threshold: float = 0.86, order: Order = "f") -> None:
        self.threshold = threshold
        self.order = order

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        values, labels = validate_data(self, X, y, dtype=float, copy=True, ensure_min_samples=2)
        cleaned, names = clean(values), getattr(self, "feature_names_in_", None)
        strength = anova_f(cleaned.z, labels)
        kept = cosine_filter(cleaned, strength, self.threshold, center=False, order=self.order, names=names)
        self.support_ = np.isin(np.arange(len(strength)), kept)
        return self

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags


def default_pipeline(count: int = 10, *, center: bool = True, order: Order = "f") -> Pipeline:
    """The default steps for one feature count, which is the parameter `anova__k`."""
    return Pipeline(
        [
            ("impute", MedianImputer()),
            ("scale", UnitNormScaler(center)),
            ("cosine", CosineFilter(order=order)),
            ("anova", SelectKBest(k=count)),
            ("standardise", StandardScaler()),
            ("logistic", LogisticRegression(C=0.1)),
        ]
    )
