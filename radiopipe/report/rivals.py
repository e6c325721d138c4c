"""Readers, other people's models and OR-combinations, as models for the one evaluation."""

import logging
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray

from radiopipe.cohort.cells import NO, YES, column_key, decimal_mark, is_missing, parse_number, plain_value
from radiopipe.cohort.splits import patient_folds
from radiopipe.errors import InputError, listing, suggestion
from radiopipe.report.study import Cases, Model, Predictions, Study, calls_of
from radiopipe.stats.cutoffs import find_cutoffs
from radiopipe.stats.settings import CutoffRule, IntervalSettings

logger = logging.getLogger(__name__)

CUTOFF_FOLDS = 10
_PART_OF_SPLIT = {"train": "cv", "validation": "validation", "test": "test"}


def check_rivals(settings: IntervalSettings, columns: Iterable[str], models: Iterable[str]) -> None:
    """Refuse readers and combinations that name nothing, before any long work."""
    columns, names = list(columns), list(models)
    for reader in settings.readers:
        if find_column(reader, columns) is None:
            raise InputError(
                f"evaluation.readers: the table has no column 'meta.{reader}'. Extract with this pipeline, "
                f"or add the column. {suggestion(reader, columns) if columns else ''}".strip()
            )
    for name, members in [*((reader, []) for reader in settings.readers), *settings.any_of.items()]:
        for member in members:
            if member not in names:
                raise InputError(
                    f"The combination '{name}' names '{member}', which is no model or reader. "
                    + suggestion(member, names)
                )
        if name in names:
            raise InputError(f"Two models, readers or combinations are called '{name}'. Rename one.")
        names.append(name)
    for name in settings.reader_cutoffs:
        if name not in names:
            raise InputError(
                f"evaluation.reader_cutoffs: there is no reader '{name}'. {suggestion(name, names)}"
            )


def with_rivals(study: Study) -> Study:
    """The study with the readers and OR-combinations that its settings name, after its own models.

    New patients need not have readers' calls: there, a rival that cannot be formed is passed over.
    """
    settings, models = study.evaluation, {model.name: model for model in study.models}
    if study.kind != "external":
        check_rivals(settings, study.cases.meta, models)
    for reader in settings.readers:
        column = find_column(reader, study.cases.meta)
        if column is None or (study.kind == "external" and not _can_judge(study.cases, column)):
            logger.info(f"These cases cannot test the reader '{reader}', who is left out.")
            continue
        values = read_column(reader, study.cases.meta[column], study.cases.classes)
        rule: CutoffRule = settings.reader_cutoffs.get(reader, "youden")
        models[reader] = rival(reader, values, study.cases, rule, study.seed)
    for name, members in settings.any_of.items():
        if not study.binary:
            raise InputError(f"The combination '{name}' needs an outcome of two classes. Leave it out.")
        if set(members) <= set(models):
            models[name] = _any_of(name, [models[member] for member in members])
    return replace(study, models=list(models.values()))


def read_column(name: str, cells: Sequence[Any], classes: Sequence[str]) -> NDArray:
    """A column of calls or scores, NaN where blank: (cases,), or (cases, classes) of 0 and 1 past two."""
    texts = [cell_text(cell) for cell in cells]
    codes = {plain_value(word): code for code, word in enumerate(classes)}
    if len(classes) == 2:
        codes = dict.fromkeys(NO, 0) | dict.fromkeys(YES, 1) | codes
    known = {"", *codes}
    if all(plain_value(text) in known for text in set(texts)):
        called = np.array([codes.get(plain_value(text), np.nan) for text in texts], float)
        if len(classes) == 2:
            return called
        return np.where(np.isnan(called)[:, None], np.nan, called[:, None] == np.arange(len(classes)))
    if len(classes) == 2 and (scores := as_numbers(texts)) is not None and not np.isinf(scores).any():
        return scores
    odd = [text for text in sorted(set(texts)) if plain_value(text) not in known]
    odd = [text for text in odd if len(classes) > 2 or not _is_finite(text)]
    kinds = "scores, yes and no, or " if len(classes) == 2 else ""
    raise InputError(
        f"Column '{name}' holds {listing(map(repr, odd), 3) or 'both calls and scores'}. It must hold "
        f"{kinds}the classes {listing(classes)}. Correct or empty the other cells."
    )


def rival(name: str, values: NDArray, cases: Cases, rule: CutoffRule, seed: int) -> Model:
    """A column as a model. No case is called by a cutoff that its own label helped to choose."""
    known = ~np.isnan(values.reshape(len(values), -1)).any(axis=1) & (cases.labels >= 0)
    if not known.any():
        raise InputError(f"Column '{name}' is empty for every case with an outcome. Fill it in, or drop it.")
    splits = np.asarray(cases.splits)
    rows = {part: np.flatnonzero(known & (splits == split)) for split, part in _PART_OF_SPLIT.items()}
    parts = {part: Predictions(found, values[found]) for part, found in rows.items() if len(found)}
    if np.isin(values[known], (0, 1)).all():
        return Model(name, parts, output="call", description="calls, as given")
    model = Model(name, parts, cutoff_rule=rule, output="score", description="scores, as given")
    if values[known].min() >= 0 and values[known].max() <= 1:
        model.output = "probability"
    if isinstance(rule, float):
        low, high = values[known].min(), values[known].max()
        if not low < rule <= high:
            logger.warning(
                f"Column '{name}' runs from {low:g} to {high:g}, so the cutoff {rule:g} gives every case "
                "the same call. Give it its own under evaluation.reader_cutoffs."
            )
        model.cutoff = rule if values.ndim == 1 else [rule] * values.shape[1]
        return model
    can_train = _fewest_patients(cases, rows["cv"]) >= 2
    source = rows["cv"] if can_train else np.flatnonzero(known)
    if _fewest_patients(cases, source) < 2:
        raise InputError(
            f"Column '{name}': finding a cutoff needs scores for at least two patients of each class. "
            "Add cases, or give a fixed cutoff."
        )
    model.cutoff = _cutoff(cases.labels[source], values[source], rule).tolist()
    cutoffs = np.empty_like(values)
    folds = patient_folds(np.asarray(cases.patients)[source], cases.labels[source], CUTOFF_FOLDS, seed)
    for fold in np.unique(folds):
        others = source[folds != fold]
        cutoffs[source[folds == fold]] = _cutoff(cases.labels[others], values[others], rule)
    for part in ["cv"] if can_train else parts:
        parts[part].cutoffs = cutoffs[parts[part].rows]
    return model


def cell_text(cell: Any) -> str:
    """A cell as text, empty where it is missing."""
    text = "" if cell is None else str(cell).strip()
    return "" if is_missing(text) else text


def as_numbers(cells: Sequence[Any]) -> NDArray | None:
    """The cells as numbers, NaN where missing, or None if any holds other text."""
    texts = [cell_text(cell) for cell in cells]
    decimal = decimal_mark(texts[:500])
    try:
        return np.array([parse_number(text, decimal) for text in texts])
    except ValueError:
        return None


def _is_finite(text: str) -> bool:
    number = as_numbers([text])
    return number is not None and not np.isinf(number[0])


def find_column(name: str, columns: Iterable[str]) -> str | None:
    """The column of this name or else of one like it, but for letter case, spacing and "meta."."""
    columns, key = list(columns), column_key(name).removeprefix("meta.")
    if name in columns:
        return name
    return next((column for column in columns if column_key(column).removeprefix("meta.") == key), None)


def _can_judge(cases: Cases, column: str) -> bool:
    filled = np.array([bool(cell_text(cell)) for cell in cases.meta[column]])
    return _fewest_patients(cases, np.flatnonzero(filled)) >= 2


def _fewest_patients(cases: Cases, rows: NDArray) -> int:
    patients, labels = np.asarray(cases.patients)[rows], cases.labels[rows]
    return min(len(set(patients[labels == code])) for code in range(len(cases.classes)))


def _cutoff(labels: NDArray, values: NDArray, rule: CutoffRule) -> NDArray:
    return find_cutoffs(labels, values.reshape(len(values), -1), rule).reshape(values.shape[1:])


def _any_of(name: str, members: list[Model]) -> Model:
    """Positive where any member is, on the cases that all of them called."""
    parts = {}
    for part in members[0].predictions:
        if all(part in member.predictions for member in members):
            each = [member.predictions[part] for member in members]
            rows = reduce(np.intersect1d, [one.rows for one in each])
            positive = [
                one.rows[calls_of(member, one) == 1] for member, one in zip(members, each, strict=True)
            ]
            parts[part] = Predictions(rows, np.isin(rows, np.concatenate(positive)).astype(float))
    reason = next((member.no_cv_reason for member in members if member.no_cv_reason), "")
    description = f"positive if {' or '.join(member.name for member in members)} is"
    return Model(name, parts, output="call", description=description, no_cv_reason=reason)
