"""Feature tables: radiopipe's own, FAE's, and pyradiomics's batch output."""

import logging
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from radiopipe.cohort.cells import AmbiguousNumber, column_key, is_missing, one_spelling, parse_number
from radiopipe.cohort.manifest import refuse_bad_ids
from radiopipe.cohort.patients import copy_digests, join_patients, named_patients
from radiopipe.cohort.sheets import ID_COLUMNS, UNNAMED, Sheet, read_sheet
from radiopipe.errors import InputError, listing
from radiopipe.files import read_json

logger = logging.getLogger(__name__)

META = "meta."
_ROLES = ("patient_id", "split", "site")
_NEVER_FEATURES = {column_key(name) for name in (*ID_COLUMNS, *_ROLES, "label", "image", "mask", "index")}
_PYRADIOMICS_FEATURE = re.compile(r"_(shape|shape2D|firstorder|glcm|glrlm|glszm|gldm|ngtdm)_")


@dataclass(frozen=True)
class Repeat:
    """Features measured again with another mask: (cases, the table's features), NaN where not repeated."""

    case_ids: list[str]
    values: np.ndarray


@dataclass(frozen=True)
class FeatureTable:
    """Cases by features, with what travels beside them. Text cells are "" where missing."""

    path: Path
    case_ids: list[str]
    features: list[str]
    values: np.ndarray  # (cases, features), float64; NaN where missing, and may hold infinities
    labels: list[str] | None  # as typed; see `encode_labels`
    meta: dict[str, list[str]]  # every column that is not a feature, without the "meta." prefix
    record: dict[str, Any] = field(default_factory=dict)  # features.json, where there is one
    repeats: dict[str, Repeat] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)  # already logged

    def column(self, name: str) -> list[str] | None:
        """A column that is not a feature, in any letter case, with or without "meta."; None if absent."""
        key = column_key(name).removeprefix(META)
        return next((cells for found, cells in self.meta.items() if column_key(found) == key), None)

    @property
    def patient_ids(self) -> list[str]:
        return named_patients(self.column("patient_id"), self.case_ids)

    @cached_property
    def patients(self) -> list[str]:
        """`patient_ids`, where those that share a scan, or all their values, count as one."""
        by_scan = join_patients(self.patient_ids, self.column("image_hash"))
        return join_patients(by_scan, copy_digests(self.values))

    @property
    def splits(self) -> list[str] | None:
        return self.column("split")

    @property
    def sites(self) -> list[str] | None:
        return one_spelling(self.column("site") or []) or None

    def take(self, rows: Sequence[int] | np.ndarray) -> "FeatureTable":
        """The table with only these rows, by index, in this order."""
        return replace(
            self,
            case_ids=[self.case_ids[row] for row in rows],
            values=self.values[np.asarray(rows, dtype=int)],
            labels=None if self.labels is None else [self.labels[row] for row in rows],
            meta={name: [cells[row] for row in rows] for name, cells in self.meta.items()},
        )


def record_path(table: Path) -> Path:
    """Where the settings and notes of a table lie."""
    return table.with_suffix(".json")


def repeats_path(table: Path) -> Path:
    """Where the features of repeat masks lie."""
    return table.with_suffix(".repeats.csv")


def read_table(
    path: str | Path,
    outcomes: str | Path | None = None,
    label: str | None = None,
    encoding: str | None = None,
) -> FeatureTable:
    """Read a feature table and join a sheet of outcomes to it by ID.

    `labels` is None where no column is called `label`; any other name given must exist.
    """
    sheet = read_sheet(path, encoding)
    record = read_record(sheet.path)
    label = label or "label"
    id_index = _id_index(sheet, label)
    is_feature = _feature_flags(sheet, id_index, label, record)
    numbers, texts, features, values = _read_cells(sheet, is_feature)
    case_ids = [str(number - sheet.header_row) for number in numbers] if id_index is None else texts[id_index]
    refuse_bad_ids(sheet.path, zip(numbers, case_ids, strict=True))
    meta = {
        sheet.columns[index].removeprefix(META): ["" if is_missing(cell) else cell for cell in cells]
        for index, cells in texts.items()
        if index != id_index and sheet.columns[index] and not sheet.columns[index].startswith("diagnostics_")
    }
    if "label" in meta or (_is_batch_output(sheet) and label == "label"):
        meta.pop("Label", None)  # pyradiomics's mask value
    table = FeatureTable(sheet.path, case_ids, features, values, None, meta, record)
    if outcomes is not None:
        from radiopipe.cohort.outcomes import join_outcomes

        table = join_outcomes(table, read_sheet(outcomes, encoding), label)
    labels = table.column(label)
    if labels is None and column_key(label) != "label":
        sheet.require(label)
    # The outcome is not a variable to describe patients by.
    meta = {name: cells for name, cells in table.meta.items() if cells is not labels}
    return replace(table, labels=labels, meta=meta, repeats=_read_repeats(table))


def read_record(table: Path) -> dict[str, Any]:
    """features.json, unless the file of that name is another program's."""
    path = record_path(table)
    if not path.is_file():
        return {}
    with path.open("rb") as file:
        is_ours = b'"format_version"' in file.read(100)
    record = read_json(path) if is_ours else {}
    return record if "providers" in record else {}


def _is_batch_output(sheet: Sheet) -> bool:
    return any(name.startswith("diagnostics_") for name in sheet.columns)


def _id_index(sheet: Sheet, label: str) -> int | None:
    """The ID column: by name, or else FAE's first column, unless that holds measurements."""
    if named := sheet.find(*ID_COLUMNS):
        return sheet.columns.index(named)
    first = [cells[0] for _, (_, cells) in zip(range(200), sheet.rows(), strict=False)]
    is_measured = any(re.fullmatch(r"-?\d*[.,]\d+([eE][-+]?\d+)?", cell) for cell in first)
    name = column_key(sheet.columns[0])
    has_other_role = name in {column_key(label), "label", "split", "site"}
    is_group = len(set(first)) < len(first) and (name == "patientid" or sheet.find("image"))
    if any(first) and not (is_measured or has_other_role or is_group):
        return 0
    if image := sheet.find("mask", "image"):
        return sheet.columns.index(image)
    return None


def _feature_flags(sheet: Sheet, id_index: int | None, label: str, record: dict[str, Any]) -> list[bool]:
    """Which columns may be features. Where the table's maker is known, columns added by hand are not."""
    is_batch_output = _is_batch_output(sheet)
    reserved = _NEVER_FEATURES | {column_key(label)}

    def is_feature(name: str) -> bool:
        if UNNAMED.fullmatch(name) or column_key(name) in reserved or name.lower().startswith(META):
            return False
        if record:
            return name.partition(".")[0] in record["providers"] and "." in name
        if is_batch_output:
            return bool(_PYRADIOMICS_FEATURE.search(name)) and "diagnostics_" not in name
        return "diagnostics_" not in name

    return [index != id_index and is_feature(name) for index, name in enumerate(sheet.columns)]


def _read_cells(
    sheet: Sheet, is_feature: list[bool]
) -> tuple[list[int], dict[int, list[str]], list[str], np.ndarray]:
    """Row numbers, the text of other columns by index, and the features' names and values."""
    indices = [index for index, flag in enumerate(is_feature) if flag]
    texts: dict[int, list[str]] = {index: [] for index, flag in enumerate(is_feature) if not flag}
    words: dict[int, dict[int, str]] = {}  # cells that are not numbers, by position and row
    numbers, rows = list[int](), list[np.ndarray]()
    for number, cells in sheet.rows():
        for index, column in texts.items():
            column.append(cells[index])
        rows.append(_parse_row([cells[index] for index in indices], sheet.decimal, len(rows), words))
        numbers.append(number)
    values = np.stack(rows)
    del rows
    for position, found in words.items():
        name, (row, text) = sheet.columns[indices[position]], next(iter(found.items()))
        if len(found) <= np.isfinite(values[:, position]).sum() or _is_ambiguous(text, sheet.decimal):
            sheet.number(text, numbers[row], name)
        texts[indices[position]] = sheet.text(name)
    if words:
        names = listing(sheet.columns[indices[position]] for position in words)
        logger.warning(f"{sheet.path}: these columns hold text, so they are not features: {names}.")
        values = np.delete(values, list(words), axis=1)
    features = [sheet.columns[index] for position, index in enumerate(indices) if position not in words]
    if not features:
        raise InputError(f"{sheet.path} has no feature columns. Make a table with 'radiopipe extract'.")
    return numbers, texts, features, values


def _parse_row(cells: list[str], decimal: str, row: int, words: dict[int, dict[int, str]]) -> np.ndarray:
    is_plain = decimal == "." and "_" not in "".join(cells)
    if is_plain:
        try:
            return np.array([float(cell or "nan") for cell in cells])
        except ValueError:
            pass
    values = np.full(len(cells), np.nan)
    for position, cell in enumerate(cells):
        try:
            values[position] = parse_number(cell, decimal)
        except ValueError:
            words.setdefault(position, {})[row] = cell
    return values


def _is_ambiguous(text: str, decimal: str) -> bool:
    try:
        parse_number(text, decimal)
    except ValueError as error:
        return isinstance(error, AmbiguousNumber)
    return False


def _read_repeats(table: FeatureTable) -> dict[str, Repeat]:
    path = repeats_path(table.path)
    if not path.is_file():
        return {}
    sheet, wanted = read_sheet(path), set(table.features)
    case_index, name_index = (sheet.columns.index(sheet.require(name)) for name in ("case_id", "repeat"))
    _, texts, features, values = _read_cells(sheet, [name in wanted for name in sheet.columns])
    aligned = np.full((len(values), len(table.features)), np.nan)
    position = {name: index for index, name in enumerate(table.features)}
    aligned[:, [position[name] for name in features]] = values
    case_ids, names = np.array(texts[case_index]), np.array(texts[name_index])
    return {
        name: Repeat(case_ids[names == name].tolist(), aligned[names == name])
        for name in Counter(texts[name_index])
    }
