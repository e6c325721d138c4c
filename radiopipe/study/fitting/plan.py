"""From the pipeline's feature sets to the table's columns, with what each set may honestly report."""

import re
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from radiopipe.cohort.cells import column_key
from radiopipe.errors import InputError, listing, suggestion
from radiopipe.modelling.settings import FeatureSet, ModelSettings
from radiopipe.study.fitting.cohort import Cohort
from radiopipe.study.pipeline import Pipeline

_SCORE = re.compile(r"[^.]+\.score(\..+)?")


@dataclass(frozen=True)
class Part:
    """The columns of one model, and its settings."""

    columns: NDArray
    settings: ModelSettings

    @property
    def is_score(self) -> bool:
        return self.settings.classifier == "score"


@dataclass(frozen=True)
class Plan:
    """A feature set: one part, or with late fusion one for each provider."""

    name: str
    parts: dict[str, Part]
    learned: list[str]  # its providers that learned from labels
    in_sample: bool  # whether any of their columns saw its own row's label

    @property
    def is_score(self) -> bool:
        """Whether nothing is fitted."""
        return len(self.parts) == 1 and all(part.is_score for part in self.parts.values())

    @property
    def no_cv_reason(self) -> str:
        """Why a cross-validated figure would be optimistic, or "" if it would not."""
        if self.in_sample:
            return (
                f"Training patients' values from {listing(self.learned)} come from a model that saw their "
                "outcomes, so cross-validation would be optimistic."
            )
        if self.learned and not self.is_score:
            return (
                f"The model is fitted to scores from {listing(self.learned)}, whose training saw the "
                "outcomes of every fold, so cross-validation would be optimistic."
            )
        return ""


def plan_sets(cohort: Cohort, pipeline: Pipeline) -> list[Plan]:
    """The pipeline's feature sets or, without any, one set of all columns."""
    providers = {name.partition(".")[0] if "." in name else "" for name in cohort.table.features}
    only = providers.pop() if len(providers) == 1 else ""
    sets = pipeline.feature_sets or {only or "combined": FeatureSet(providers=["*"])}
    return [_plan(name, members, cohort, pipeline) for name, members in sets.items()]


def _plan(name: str, members: FeatureSet, cohort: Cohort, pipeline: Pipeline) -> Plan:
    place = f"{cohort.table.path}, feature set '{name}'"
    found = {entry: _matching(entry, cohort.table.features, place) for entry in members.providers}
    if members.fusion == "early":
        found = {name: np.unique(np.concatenate(list(found.values())))}
    parts = {}
    for key, columns in found.items():
        own = members.provider_models.get(key) if members.fusion == "late" else None
        settings = pipeline.model.overridden_by(members.model).overridden_by(own)
        stated = own if members.fusion == "late" else members.model
        is_stated = stated is not None and "classifier" in stated.model_fields_set
        if not is_stated and _is_one_network(columns, cohort):
            settings = settings.model_copy(update={"classifier": "score"})
        is_score = settings.classifier == "score"
        parts[key] = Part(_score_columns(columns, cohort, place) if is_score else columns, settings)
    names = [cohort.table.features[column] for part in parts.values() for column in part.columns]
    outcome = column_key(pipeline.outcome.column)
    if itself := [name for name in names if column_key(name.partition(".")[2]) == outcome]:
        raise InputError(
            f"{place}: the feature '{itself[0]}' is the outcome itself. Remove it from its provider."
        )
    learned = [name for name in names if name.partition(".")[0] in cohort.learned]
    in_sample = [name for name in learned if not _is_out_of_fold(name, cohort)]
    plan = Plan(name, parts, sorted({name.partition(".")[0] for name in learned}), bool(in_sample))
    _refuse_fusion_without_folds(plan, in_sample, place)
    return plan


def _matching(entry: str, features: list[str], place: str) -> NDArray:
    pattern = re.compile(".*".join(map(re.escape, entry.split("*"))) + r"([.=].*)?", re.DOTALL)
    columns = np.flatnonzero([bool(pattern.fullmatch(name)) for name in features])
    if not len(columns):
        hint = suggestion(entry, dict.fromkeys(name.partition(".")[0] for name in features))
        raise InputError(f"{place}: the table has no columns from '{entry}'. {hint}")
    return columns


def _is_one_network(columns: NDArray, cohort: Cohort) -> bool:
    """Whether the columns are one trained provider's, with its class scores among them."""
    names = [cohort.table.features[column] for column in columns]
    providers = {name.partition(".")[0] for name in names}
    return len(providers) == 1 and providers <= cohort.learned.keys() and any(map(_SCORE.fullmatch, names))


def _is_out_of_fold(feature: str, cohort: Cohort) -> bool:
    provider, _, name = feature.partition(".")
    return name in cohort.learned[provider].out_of_fold


def _score_columns(columns: NDArray, cohort: Cohort, place: str) -> NDArray:
    """The positive class's column, or each class's in order."""
    classes, features = cohort.labels.classes, cohort.table.features
    providers = {features[column].partition(".")[0] for column in columns}
    if len(providers) > 1 and any(_SCORE.fullmatch(features[column]) for column in columns):
        raise InputError(
            f"{place}: 'classifier: score' takes one provider's score as it is, so it cannot fuse "
            f"{listing(sorted(providers))}. Remove that setting, or name another classifier for this set."
        )
    scores = [column for column in columns if _SCORE.fullmatch(features[column])] or list(columns)
    if len(classes) == 2 and len(scores) == 1:
        found = scores
    else:
        wanted = classes[1:] if len(classes) == 2 else classes
        found = [column for name in wanted for column in scores if features[column].endswith(f".{name}")]
        if len(found) != len(wanted):
            raise InputError(
                f"{place}: 'classifier: score' takes one provider's 'score', or its 'score.CLASS' for each "
                f"of {listing(classes)}, but the set has {listing(features[column] for column in scores)}."
            )
    values = cohort.table.values[:, found]
    if ((values < 0) | (values > 1)).any():
        raise InputError(
            f"{place}: '{features[found[0]]}' is not a probability from 0 to 1, so 'classifier: score' "
            "cannot take it. Fit a classifier to it, or list it under evaluation.readers."
        )
    return np.array(found)


def _refuse_fusion_without_folds(plan: Plan, in_sample: list[str], place: str) -> None:
    scores = list(filter(_SCORE.fullmatch, in_sample))
    if scores and not plan.is_score:
        raise InputError(
            f"{place}: '{scores[0]}' is not out of fold for training patients, so no model may be fitted "
            "to it. Fusion needs folds: set 'folds: 3' for the network, or judge its score alone."
        )
    if in_sample and len(plan.parts) > 1:
        raise InputError(
            f"{place}: late fusion needs out-of-fold scores, but '{in_sample[0]}' comes from a model that "
            "saw the training patients' outcomes. Fuse that provider's score, from a network with folds."
        )
