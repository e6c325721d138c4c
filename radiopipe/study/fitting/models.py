"""Developing every feature set on one set of training rows, with the same folds."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from radiopipe.cohort.splits import patient_folds
from radiopipe.errors import InputError, listing
from radiopipe.modelling.cleaning import without_overflow
from radiopipe.modelling.combat import MIN_SITE_CASES
from radiopipe.modelling.fold import Data
from radiopipe.modelling.fusion import Fusion, GivenScores, Learner
from radiopipe.modelling.model import Model
from radiopipe.modelling.nested import Nested, cross_validate
from radiopipe.modelling.reliability import measure_reliability
from radiopipe.modelling.search import Search
from radiopipe.stats.cutoffs import find_cutoffs
from radiopipe.stats.settings import CutoffRule
from radiopipe.study.fitting.cohort import Cohort
from radiopipe.study.fitting.plan import Part, Plan
from radiopipe.study.labelled import check_events
from radiopipe.study.pipeline import Pipeline


@dataclass(frozen=True)
class Fitted:
    """A feature set's frozen model. Cutoffs have one entry for each score."""

    plan: Plan
    learner: Learner
    model: Model
    cutoffs: NDArray
    youden: NDArray
    cutoff_rows: NDArray  # the cohort's rows that chose them


class Development:
    """All that is learned from the rows `train`. Of other rows, only validation cases may set a cutoff."""

    def __init__(self, cohort: Cohort, pipeline: Pipeline, train: NDArray, seed: int, jobs: int = 1) -> None:
        self.cohort, self.pipeline, self.train, self.seed, self.jobs = cohort, pipeline, train, seed, jobs
        self.labels = cohort.labels.codes[train]
        self.folds = patient_folds(cohort.patients[train], self.labels, pipeline.evaluation.folds, seed)
        self.reliability = measure_reliability(cohort.table, train, pipeline.icc)
        self._learners: dict[tuple[bytes, str], Search | GivenScores] = {}

    @cached_property
    def position(self) -> dict[str, int]:
        return {name: index for index, name in enumerate(self.cohort.table.features)}

    def learner(self, plan: Plan) -> Learner:
        """The set's learner. Sets that have a provider and its settings in common share that search."""
        members = {name: self._member(part, name) for name, part in plan.parts.items()}
        if not plan.is_score or not plan.in_sample:
            cohort, folds = self.cohort, self.pipeline.evaluation.folds
            patients, classes = cohort.patients[self.train], cohort.labels.classes
            check_events(patients, self.labels, classes, folds, self.seed, cohort.table.path)
            self._require_scores(plan, self.train)
        return Fusion(members, self.folds) if len(members) > 1 else next(iter(members.values()))

    def cross_validate(self, plan: Plan) -> Nested:
        """The nested cross-validation of a set."""
        learner = self.learner(plan)
        learner.run(nested=True, jobs=self.jobs)
        return cross_validate(learner, self.labels, self.folds, self.pipeline.evaluation.cutoff)

    def fit(self, plan: Plan) -> Fitted:
        """Choose, fit and freeze a set's model and cutoff."""
        learner = self.learner(plan)
        learner.run(nested=False, jobs=self.jobs)
        try:
            model = learner.model()
        except InputError as error:
            raise InputError(f"{self.cohort.table.path}, feature set '{plan.name}': {error}") from None
        rows, probabilities = self._for_cutoff(plan, learner, model)
        rules: list[CutoffRule] = [self.pipeline.evaluation.cutoff, "youden"]
        cutoffs, youden = (
            find_cutoffs(self.cohort.labels.codes[rows], probabilities, rule) for rule in rules
        )
        return Fitted(plan, learner, model, cutoffs, youden, rows)

    def inputs(self, model: Model, rows: NDArray) -> NDArray:
        """A model's prepared inputs for any of the cohort's rows."""
        names = model.features
        values = self.cohort.table.values[
            np.ix_(rows, np.array([self.position[name] for name in names], int))
        ]
        return model.prepare(
            values, {name: index for index, name in enumerate(names)}, self.cohort.sites[rows]
        )

    def predict(self, fitted: Fitted, rows: NDArray) -> NDArray:
        """Probabilities (rows, scores) of held-out cases."""
        self._require_scores(fitted.plan, rows)
        fitted.model.check_sites(self.cohort.sites[rows], self.cohort.table.path)
        return fitted.model.probabilities(self.inputs(fitted.model, rows))

    def _for_cutoff(self, plan: Plan, learner: Learner, model: Model) -> tuple[NDArray, NDArray]:
        """Rows and their probabilities: out of fold, or else of cases that a provider was not fitted to."""
        codes, classes = self.cohort.labels.codes, len(self.cohort.labels.classes)
        if plan.in_sample:
            rows = self.cohort.rows("validation")
            if plan.is_score and len(set(codes[rows])) < classes:
                rows = np.union1d(rows, self.train)
            probabilities = model.probabilities(self.inputs(model, rows))
            scored = ~np.isnan(probabilities).any(axis=1)
            if len(set(codes[rows[scored]])) == classes:
                return rows[scored], probabilities[scored]
            if plan.is_score:
                raise InputError(
                    f"{self.cohort.table.path}: outside the test set, '{plan.name}' has no score for some "
                    "class, so no cutoff can be found. Add validation patients, or train with folds."
                )
        return self.train, learner.tune().probabilities

    def _member(self, part: Part, name: str) -> Search | GivenScores:
        columns, table = part.columns, self.cohort.table
        if self.reliability is not None and not part.is_score:
            columns = columns[self.reliability.passed[columns]]
            if not len(columns):
                raise InputError(
                    f"{table.path}: no feature of '{name}' has an ICC above {self.pipeline.icc.threshold:g}. "
                    "Check the repeat masks, or lower icc.threshold."
                )
        key = (columns.tobytes(), part.settings.model_dump_json())
        if key not in self._learners:
            data = Data(
                without_overflow(table.values[np.ix_(self.train, columns)]),
                self.labels,
                len(self.cohort.labels.classes),
                np.array(table.features)[columns],
                self._sites() if part.settings.combat and not part.is_score else None,
            )
            self._learners[key] = (
                GivenScores(data) if part.is_score else Search(data, self.folds, part.settings, self.seed)
            )
        return self._learners[key]

    def _sites(self) -> NDArray:
        sites, path = self.cohort.sites[self.train], self.cohort.table.path
        if "" in sites:
            raise InputError(
                f"{path}: ComBat needs a 'site' for every case. Fill it in, or set 'combat: false'."
            )
        names, sizes = np.unique(sites, return_counts=True)
        if sizes.min() < MIN_SITE_CASES:
            raise InputError(
                f"{path}: ComBat needs {MIN_SITE_CASES} training cases from each site, and site "
                f"{listing(names[sizes < MIN_SITE_CASES])} has fewer. Merge small sites, or exclude them."
            )
        return sites

    def _require_scores(self, plan: Plan, rows: NDArray) -> None:
        table = self.cohort.table
        for part in (part for part in plan.parts.values() if part.is_score):
            if len(blank := rows[np.isnan(table.values[np.ix_(rows, part.columns)]).any(axis=1)]):
                raise InputError(
                    f"{table.path}: '{table.features[part.columns[0]]}' is blank for case "
                    f"{listing(table.case_ids[row] for row in blank)}. A score is never imputed: fill it in."
                )
