"""Every step fitted to one set of training rows, with the work that recipes have in common done once."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from radiopipe.modelling.classifiers import Linear, fit_classifiers
from radiopipe.modelling.cleaning import Cleaned, clean, filled, medians
from radiopipe.modelling.portable import Portable
from radiopipe.modelling.ranking import SELECTORS, anova_f
from radiopipe.modelling.recipes import SEES_SCALER, Recipe
from radiopipe.modelling.redundancy import cosine_filter


@dataclass(frozen=True)
class Data:
    """Labelled cases. `values` is NaN where missing, and `labels` count from 0."""

    values: NDArray
    labels: NDArray
    classes: int
    features: NDArray  # the columns' names
    sites: NDArray | None = None  # given only for ComBat

    def take(self, rows: NDArray) -> "Data":
        """A copy with some of the cases."""
        sites = None if self.sites is None else self.sites[rows]
        return replace(self, values=self.values[rows], labels=self.labels[rows], sites=sites)


@dataclass(frozen=True)
class Projection:
    """What a classifier sees of clean raw values: (x - origin) / unit, then @ components if there are any."""

    origin: NDArray
    unit: NDArray
    components: NDArray | None = None

    def apply(self, x: NDArray) -> NDArray:
        scaled = (x - self.origin) / self.unit
        return scaled if self.components is None else scaled @ self.components


@dataclass(frozen=True)
class Path:
    """One recipe's classifiers, one for each count, and the table's columns that they read, best first."""

    columns: NDArray
    projection: Projection
    classifiers: Sequence[Linear | Portable]


class Fold:
    """The steps, fitted to `rows` of the data and to nothing else."""

    def __init__(self, data: Data, rows: NDArray, max_missing: float, seed: int) -> None:
        self.data, self.rows, self.seed = data, rows, seed
        training = data.take(rows)
        self.labels = training.labels
        self.cleaned = clean(training.values, max_missing, training.sites)
        self._survivors: dict[tuple[object, ...], NDArray] = {}
        self._rankings: dict[tuple[object, ...], NDArray] = {}
        self._components: dict[tuple[object, ...], tuple[Cleaned, NDArray]] = {}

    @cached_property
    def strength(self) -> NDArray:
        """Each column's ANOVA F."""
        return anova_f(self.cleaned.z, self.labels)

    def survivors(self, recipe: Recipe, enough: int | None = None) -> NDArray:
        """The columns that pass the cosine filter, by descending F: all, or at least the first `enough`."""
        key = (recipe.cosine, recipe.center, recipe.order, enough if recipe.order == "f" else None)
        if key not in self._survivors:
            self._survivors[key] = cosine_filter(
                self.cleaned,
                self.strength,
                recipe.cosine,
                center=recipe.center,
                order=recipe.order,
                names=self.data.features,
                enough=enough,
            )
        return self._survivors[key]

    def fit(self, recipe: Recipe, counts: Sequence[int], depth: int) -> Path:
        """Classifiers on the best `counts` features, from a ranking of the best `depth`."""
        if recipe.pca_variance and self.cleaned.usable.any():
            columns, projection, x = self._best_components(recipe, depth)
        else:
            columns = self.survivors(recipe, depth if recipe.selector == "anova" else None)
            columns = columns[self._rank(self.cleaned, columns, recipe, depth)]
            projection = Projection(*self.cleaned.scaling(recipe.scaler, recipe.center, columns))
            x = self.cleaned.scaled(recipe.scaler, recipe.center, columns)
        classifiers = fit_classifiers(recipe, x, self.labels, self.data.classes, counts, self.seed)
        return Path(columns, projection, classifiers)

    def fill(self, columns: NDArray) -> NDArray:
        """The training medians of these columns."""
        return medians(self.data.values[np.ix_(self.rows, columns)])

    def prepare(self, rows: NDArray, columns: NDArray) -> NDArray:
        """Any rows of the data in raw units, imputed and harmonised as the training rows were."""
        x = self.data.values[np.ix_(rows, columns)]
        if (gaps := np.isnan(x).any(axis=0)).any():
            x[:, gaps] = filled(x[:, gaps], self.fill(columns[gaps]))
        if self.cleaned.combat is not None and self.data.sites is not None:
            self.cleaned.combat.take(columns).apply(x, self.data.sites[rows])
        return x

    def components(self, recipe: Recipe) -> tuple[Cleaned, NDArray]:
        """The standardised principal components of the usable columns, and their loadings (columns, kept)."""
        key = (recipe.scaler, recipe.center, recipe.pca_variance)
        if key not in self._components:
            x = self.cleaned.scaled(recipe.scaler, recipe.center, np.flatnonzero(self.cleaned.usable))
            x -= x.mean(axis=0)
            is_wide = x.shape[1] > len(x)
            variances, vectors = np.linalg.eigh(x @ x.T if is_wide else x.T @ x)
            variances, vectors = variances[::-1], vectors[:, ::-1]
            before = (np.cumsum(variances) - variances) / variances.sum()
            kept = (before < (recipe.pca_variance or 1)) & (variances > 1e-10 * variances[0])
            loadings = x.T @ (vectors[:, kept] / np.sqrt(variances[kept])) if is_wide else vectors[:, kept]
            self._components[key] = clean(x @ loadings), loadings
        return self._components[key]

    def _best_components(self, recipe: Recipe, depth: int) -> tuple[NDArray, Projection, NDArray]:
        columns = np.flatnonzero(self.cleaned.usable)
        scores, loadings = self.components(recipe)
        best = np.argsort(-anova_f(scores.z, self.labels), kind="stable")
        best = best[self._rank(scores, best, recipe, depth)]
        # Ridge must shrink small components most, and kernels must see true distances.
        keeps_scale = recipe.classifier in {"ridge", *SEES_SCALER}
        sd = np.ones(len(best)) if keeps_scale else scores.sd[best]
        _, unit = self.cleaned.scaling(recipe.scaler, recipe.center, columns)
        projection = Projection(self.cleaned.mean[columns], unit, loadings[:, best] / sd)
        return columns, projection, scores.z[:, best] * (scores.sd[best] / sd)

    def _rank(self, source: Cleaned, columns: NDArray, recipe: Recipe, depth: int) -> NDArray:
        """The places of the selector's best among `columns`, which come by descending F."""
        if recipe.selector not in SELECTORS or len(columns) < 2:
            return np.arange(min(depth, len(columns)))
        key = (id(source), columns.tobytes(), recipe.selector, depth)
        if key not in self._rankings:
            self._rankings[key] = SELECTORS[recipe.selector](source.z[:, columns], self.labels, depth)
        return self._rankings[key]
