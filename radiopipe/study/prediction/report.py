"""Frozen models applied to a table of new cases, as the study that the report is made from."""

import logging
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from radiopipe.cohort.exclusion import exclusion_reasons
from radiopipe.cohort.table import FeatureTable
from radiopipe.errors import InputError, listing
from radiopipe.modelling.fingerprints import find_overlap
from radiopipe.modelling.novelty import case_warnings
from radiopipe.report import study as report
from radiopipe.report.wording import counted
from radiopipe.study.fitting.model_file import ModelFile
from radiopipe.study.fitting.model_report import (
    add_importance,
    described_cases,
    missing_counts,
    model_methods,
    predictions,
    reported,
)
from radiopipe.study.prediction.inputs import usable_models

logger = logging.getLogger(__name__)

TRAINED_ON, EXCLUDED = "trained on", "excluded"  # splits that are scored, but not judged


@dataclass
class Application:
    """New cases, with their class codes (-1 where unknown), and the stored models."""

    stored: ModelFile
    table: FeatureTable
    codes: NDArray

    def __post_init__(self) -> None:
        table = self.table
        self.models = usable_models(self.stored, table)
        self.primary = next(iter(self.models))
        position = {name: index for index, name in enumerate(table.features)}
        source = (table.values, position, np.array(table.sites or [""] * len(table.case_ids)))
        self.inputs = {name: frozen.model.prepare(*source) for name, frozen in self.models.items()}
        self.far, self.imputed = case_warnings(self.models[self.primary].model, *source)
        self.overlap = find_overlap(self.stored.training, table)
        rules = [rule.model_copy(update={"optional": True}) for rule in self.stored.pipeline.exclude]
        self.excluded = exclusion_reasons(rules, table.column, len(table.case_ids), table.path)
        self.blank = np.isnan(self.inputs[self.primary]).any(axis=1)
        if self.blank.all():
            cause = (
                "Its one network trained on these patients, so a score would mean nothing. Give new ones."
                if self.overlap.trained_on.all()
                else "Its score is blank in the table. Fill it in, or give the manifest."
            )
            raise InputError(f"{table.path}: the model '{self.primary}' can score no case. {cause}")

    @cached_property
    def splits(self) -> NDArray:
        return np.select(
            [self.overlap.trained_on, np.array(self.excluded) != ""], [TRAINED_ON, EXCLUDED], "test"
        )

    @cached_property
    def warnings(self) -> list[list[str]]:
        """What to tell the reader of each case's result."""
        notices: list[tuple[Any, str]] = [
            (self.overlap.trained_on, "The model was trained on this patient, so this is no test of it."),
            (self.excluded, "The model is not meant for cases in which {}."),
            (self.far, "Far outside the training range: {}. The result is unreliable."),
            (self.imputed, "Missing, and set to the training median: {}."),
        ]
        return [
            [text.format(found[row]) for found, text in notices if found[row]]
            for row in range(len(self.codes))
        ]

    @property
    def unscored(self) -> dict[str, str]:
        """New cases that lack the primary model's score."""
        blank = self.blank & ~self.overlap.trained_on
        return {self.table.case_ids[row]: "its score is blank in the table" for row in np.flatnonzero(blank)}

    def study(self, label_column: str) -> report.Study:
        """Everything that the results folder is made from."""
        table, pipeline = self.table, self.stored.pipeline
        failed = len(table.record.get("failed", {}))
        return report.Study(
            "external",
            described_cases(table, self.codes, self.stored.classes, self.splits.tolist()),
            [self._model(name) for name in self.models],
            evaluation=pipeline.evaluation,
            report=pipeline.report,
            seed=pipeline.seed,
            label_column=label_column,
            trained_on=len(set(self.stored.training.patients)),
            left_out={"Feature extraction failed": failed} if failed else {},
            missing=missing_counts(table),
            record=table.record,
            methods=self._methods(),
            limits=self._limits(),
            columns={
                "out_of_range": [int(bool(names)) for names in self.far],
                "warning": [" ".join(texts) for texts in self.warnings],
            },
            extra={
                "trained_on": int(self.overlap.trained_on.sum()),
                "same_id_only": int(self.overlap.same_id_only.sum()),
                "out_of_range": sum(map(bool, self.far)),
            },
        )

    def _model(self, name: str) -> report.Model:
        frozen, x, pipeline = self.models[name], self.inputs[name], self.stored.pipeline
        entry = reported(name, frozen, pipeline.evaluation.cutoff)
        entry.no_cv_reason = "The model was fitted elsewhere, and only applied here."
        scored = ~np.isnan(x).any(axis=1)
        for split in ("test", TRAINED_ON, EXCLUDED):
            if len(rows := np.flatnonzero(scored & (self.splits == split))):
                entry.predictions[split] = predictions(rows, frozen.model.probabilities(x[rows]))
        judged = scored & (self.splits == "test") & (self.codes >= 0)
        add_importance(entry, frozen.model, x[judged], self.codes[judged], pipeline.seed)
        return entry

    def _methods(self) -> dict[str, str]:
        methods = {
            "Application": "The stored models and their frozen cutoffs were applied unchanged. Patients "
            "that a model was trained on were sought by image content, feature values and ID, and left out "
            "of the figures."
        }
        return methods | model_methods({name: frozen.methods for name, frozen in self.models.items()})

    def _limits(self) -> list[str]:
        """Sentences for page one, which are also logged with the cases that they concern."""
        findings = [
            (self.overlap.trained_on, "Left out of the figures, because the model was trained on them: {}."),
            (self.blank & self.overlap.trained_on, "Given no score, as the one network trained on them: {}."),
            (self.splits == EXCLUDED, "Left out of the figures by the model's exclusion rules: {}."),
            (self.overlap.same_id_only, "Counted as new, with a training patient's ID but other data: {}."),
            (self.imputed, "Lacking an input, which was set to the training median: {}."),
            (self.far, "Far outside the training range, so that the result is unreliable: {}."),
        ]
        limits = [*self.stored.cautions]
        for found, text in findings:
            if cases := [case for case, is_found in zip(self.table.case_ids, found, strict=True) if is_found]:
                limits.append(text.format(counted(len(cases), "case")))
                logger.warning(text.format(f"{counted(len(cases), 'case')} ({listing(cases, 5)})"))
        if self.stored.providers and not self.table.record:
            limits.append(
                "The table came without its features.json, so its extraction settings are unchecked."
            )
            logger.warning(limits[-1])
        return limits
