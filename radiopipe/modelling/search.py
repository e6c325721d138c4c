"""The search over recipes and feature counts, and the nested cross-validation around it.

When an outer fold is held out, the other folds are its inner folds. So the fit without folds i and j serves
both outer folds, and the fit without fold i alone serves both that outer fold and the final choice. With 10
folds, the whole nested search takes 45 + 10 + 1 sets of training rows, and not 121.
"""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import combinations
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from radiopipe.errors import InputError
from radiopipe.modelling.fold import Data, Fold, Projection
from radiopipe.modelling.logits import calibrate, logit_auc, to_probabilities
from radiopipe.modelling.model import Inputs, Model, in_raw_units
from radiopipe.modelling.recipes import Recipe, expand, feature_counts
from radiopipe.modelling.settings import ModelSettings
from radiopipe.progress import track

WORTH_PROCESSES_S = 6.0  # shorter searches end before worker processes would repay their start
WORKERS_BYTES = 1e9  # each worker holds about three copies of the table


class Candidate(NamedTuple):
    """A recipe and its number of features."""

    recipe: Recipe
    size: int


@dataclass(frozen=True)
class Tuned:
    """A choice made without one outer fold, or on all rows.

    No row of `logits` (rows, scores) comes from a classifier that was fitted to it: the outer fold's are
    from the chosen candidate fitted to all other rows, and the rest are out of fold within those.
    """

    logits: NDArray
    probabilities: NDArray
    features: Sequence[str] = ()  # those that a selector picked for the outer fold's model


@dataclass(frozen=True)
class _Scored:
    """Every candidate's logits (candidates, rows, scores) on the rows that were held out."""

    rows: NDArray
    logits: NDArray
    columns: dict[Recipe, NDArray]


class Search:
    """Chooses a candidate by mean AUC over `folds` (each row's fold, from 0), and fits it."""

    def __init__(self, data: Data, folds: NDArray, settings: ModelSettings, seed: int) -> None:
        self.data, self.folds, self.settings, self.seed = data, folds, settings, seed
        self.fold_ids = np.unique(folds).tolist()
        self.counts = {r: feature_counts(settings, r, data.values.shape[1]) for r in expand(settings)}
        self.candidates = [Candidate(r, count) for r, counts in self.counts.items() for count in counts]
        self._score = partial(_score, data, folds, self.counts, settings.max_missing, seed)
        self._scored: dict[frozenset[int], _Scored] = {}
        self._aucs: dict[int | None, NDArray] = {}

    def run(self, nested: bool, jobs: int = 1) -> None:
        """Fit ahead what `tune` will ask for, in worker processes if that is quicker."""
        pairs = combinations(self.fold_ids, 2) if nested else ()
        wanted = map(frozenset, [*([fold] for fold in self.fold_ids), *pairs])
        waiting = [held for held in wanted if held not in self._scored]
        while waiting:
            start = time.process_time()
            self._without(*waiting.pop())
            # The first fit also pays for imports, so it says little about the others.
            if len(self._scored) > 1 and (time.process_time() - start) * len(waiting) > WORTH_PROCESSES_S:
                break
        if waiting:
            from joblib import Parallel, delayed, parallel_config

            jobs = affordable_workers(jobs, self.data.values.nbytes)
            with parallel_config("loky", n_jobs=jobs, inner_max_num_threads=1):
                results = Parallel(return_as="generator")(map(delayed(self._score), waiting))
                self._scored.update(zip(waiting, track(results, "Fitting folds", len(waiting)), strict=True))

    def aucs(self, outer: int | None = None) -> NDArray:
        """(folds, candidates): the AUC in each inner fold that holds more than one class."""
        if outer not in self._aucs:
            inner = [self._inner(outer, fold) for fold in self.fold_ids if fold != outer]
            aucs = np.array([logit_auc(self.data.labels[rows], logits) for rows, logits in inner])
            self._aucs[outer] = aucs[~np.isnan(aucs[:, 0])]
        return self._aucs[outer]

    def best(self, outer: int | None = None) -> int:
        """The chosen candidate's index. Of equal ones, it has the fewest features and is listed first."""
        if len(self.candidates) == 1:
            return 0
        aucs = self.aucs(outer)
        mean = aucs.mean(axis=0).round(12)
        slack = standard_errors(aucs)[mean.argmax()] if self.settings.rule == "one_se" else 0
        good = np.flatnonzero(mean >= mean.max() - slack)
        return int(min(good, key=lambda index: (self.candidates[index].size, -mean[index])))

    def tune(self, outer: int | None = None) -> Tuned:
        """Choose and calibrate without the fold `outer`."""
        best = self.best(outer)
        logits, slope, offset = self._out_of_fold(outer, best)
        features = []
        if outer is not None:
            recipe, count = self.candidates[best]
            refit = self._without(outer)
            logits[refit.rows] = refit.logits[best]
            if recipe.picks_features:
                features = self.data.features[refit.columns[recipe][:count]].tolist()
        logits = slope * logits + offset
        return Tuned(logits, to_probabilities(logits), features)

    def whole(self) -> Fold:
        """The steps on all rows."""
        return Fold(self.data, np.arange(len(self.folds)), self.settings.max_missing, self.seed)

    def model(self) -> Model:
        """The chosen candidate, fitted to all rows."""
        best, fold = self.best(), self.whole()
        if not fold.cleaned.usable.any():
            raise InputError(
                "every feature is constant or mostly missing in the training set. Check the table."
            )
        recipe, count = self.candidates[best]
        path = fold.fit(recipe.in_effect(), [count], self.counts[recipe][-1])
        columns, projection = path.columns, path.projection
        if projection.components is None:
            columns, projection = (
                columns[:count],
                Projection(projection.origin[:count], projection.unit[:count]),
            )
        else:
            projection = Projection(projection.origin, projection.unit, projection.components[:, :count])
        names = self.data.features[columns].tolist()
        return Model(
            Inputs.describe(names, fold.prepare(fold.rows, columns), fold.fill(columns)),
            in_raw_units(projection, path.classifiers[0], *self._out_of_fold(None, best)[1:]),
            fold.cleaned.combat and fold.cleaned.combat.take(columns),
        )

    def _out_of_fold(self, outer: int | None, candidate: int) -> tuple[NDArray, float, NDArray]:
        """The candidate's raw logits on the inner folds, and the slope and offset that calibrate them."""
        logits = np.zeros((len(self.folds), 1 if self.data.classes == 2 else self.data.classes))
        for fold in self.fold_ids:
            if fold != outer:
                rows, scored = self._inner(outer, fold)
                logits[rows] = scored[candidate]
        if not self.candidates[candidate].recipe.needs_calibration:
            return logits, 1.0, np.zeros(logits.shape[1])
        inner = self.folds != outer
        return logits, *calibrate(logits[inner], self.data.labels[inner])

    def _inner(self, outer: int | None, fold: int) -> tuple[NDArray, NDArray]:
        scored = self._without(fold) if outer is None else self._without(fold, outer)
        wanted = self.folds[scored.rows] == fold
        return scored.rows[wanted], scored.logits[:, wanted]

    def _without(self, *folds: int) -> _Scored:
        held = frozenset(folds)
        if held not in self._scored:
            self._scored[held] = self._score(held)
        return self._scored[held]


def affordable_workers(jobs: int, table_bytes: int) -> int:
    """How many of `jobs` workers fit in the memory set aside for them."""
    return max(1, min(jobs, int(WORKERS_BYTES // (3 * table_bytes))))


def standard_errors(aucs: NDArray) -> NDArray:
    """The standard error of each candidate's mean over the folds."""
    return aucs.std(axis=0) / np.sqrt(max(len(aucs) - 1, 1))


def _score(
    data: Data,
    folds: NDArray,
    counts: dict[Recipe, list[int]],
    max_missing: float,
    seed: int,
    held: frozenset[int],
) -> _Scored:
    is_held = np.isin(folds, list(held))
    rows, fold = np.flatnonzero(is_held), Fold(data, np.flatnonzero(~is_held), max_missing, seed)
    logits, columns = {}, {}
    for recipe, sizes in {recipe.in_effect(): sizes for recipe, sizes in counts.items()}.items():
        path = fold.fit(recipe, sizes, sizes[-1])
        x = path.projection.apply(fold.prepare(rows, path.columns))
        logits[recipe], columns[recipe] = [each.logits(x) for each in path.classifiers], path.columns
    return _Scored(
        rows,
        np.concatenate([logits[recipe.in_effect()] for recipe in counts]),
        {recipe: columns[recipe.in_effect()] for recipe in counts},
    )
