"""The sheet that `compare` reads: a row for each case, and a column for each reader or model."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from radiopipe.cohort.cells import NO, YES, column_key, plain_value
from radiopipe.cohort.manifest import refuse_bad_ids
from radiopipe.cohort.sheets import ID_COLUMNS, UNNAMED, Sheet
from radiopipe.errors import InputError, listing, suggestion
from radiopipe.report.rivals import as_numbers, cell_text, find_column, read_column

logger = logging.getLogger(__name__)

_ROLES = {column_key(name) for name in (*ID_COLUMNS, "patient_id", "label", "split", "site", "image", "mask")}


@dataclass
class ScoreSheet:
    """Each column's cells but the IDs'."""

    path: Path
    ids: list[str]
    cells: dict[str, list[str]]

    def column(self, name: str) -> list[str] | None:
        """A column, in any letter case or spacing."""
        found = find_column(name, self.cells)
        return None if found is None else self.cells[found]


def read_scores(sheet: Sheet, label: str) -> ScoreSheet:
    """Read the sheet. A predictions.csv, with a row for each case and model, gets a column for each."""
    numbered = list(sheet.rows())
    if not numbered:
        raise InputError(f"{sheet.path} has a header but no cases. Add a row for each case.")
    numbers = [number for number, _ in numbered]
    cells = {name: [row[place] for _, row in numbered] for place, name in enumerate(sheet.columns)}
    if {"case_id", "model", "call"} <= set(cells) and any(name.startswith("probability") for name in cells):
        return _by_model(sheet.path, cells, label)
    id_column = sheet.find(*ID_COLUMNS) or _first_if_id(cells, label)
    ids = (
        [str(number - sheet.header_row) for number in numbers] if id_column is None else cells.pop(id_column)
    )
    refuse_bad_ids(sheet.path, zip(numbers, ids, strict=True))
    return ScoreSheet(sheet.path, ids, cells)


def score_columns(
    sheet: ScoreSheet, classes: Sequence[str], chosen: Sequence[str], others: Sequence[str]
) -> dict[str, NDArray]:
    """The `chosen` columns' values or, without a choice, those of each column of scores or calls.

    Columns NAME.CLASS, one for each class, count as one. `others` are columns with another job.
    """
    groups = _class_groups(list(sheet.cells), classes)
    grouped = {column: name for name, columns in groups.items() for column in columns}
    names = list(dict.fromkeys(grouped.get(column, column) for column in sheet.cells))
    if chosen:
        names = [_require(sheet, name, names) for name in chosen]
    else:
        taken = _ROLES | {column_key(name) for name in others}
        names = [name for name in names if column_key(name) not in taken and not UNNAMED.fullmatch(name)]
        names = [name for name in names if not name.lower().startswith("meta.")]
        if words := [
            name for name in names if name not in groups and not _is_scores(sheet.cells[name], classes)
        ]:
            logger.warning(f"{sheet.path}: passed over, as they hold no scores or calls: {listing(words)}.")
            names = [name for name in names if name not in words]
    if not names:
        kind = (
            "numbers, or yes and no"
            if len(classes) == 2
            else "a class, or one column NAME.CLASS for each class"
        )
        raise InputError(f"{sheet.path} has no column of scores or calls. Give each reader or model {kind}.")
    return {
        name: _class_scores(sheet, groups[name])
        if name in groups
        else read_column(name, sheet.cells[name], classes)
        for name in names
    }


def _require(sheet: ScoreSheet, name: str, names: list[str]) -> str:
    if (found := find_column(name, names)) is None:
        raise InputError(f"{sheet.path}: no column '{name}'. {suggestion(name, filter(None, names))}")
    return found


def _first_if_id(cells: dict[str, list[str]], label: str) -> str | None:
    """The first column, if its cells all differ and are words or whole numbers."""
    name, first = next(iter(cells.items()))
    numbers = as_numbers(first)
    is_whole = numbers is None or bool((numbers == np.round(numbers)).all())
    return (
        name if is_whole and len(set(first)) == len(first) and column_key(name) != column_key(label) else None
    )


def _is_scores(cells: list[str], classes: Sequence[str]) -> bool:
    """Whether most filled cells can be read. The rest are then typing errors, to report and not pass over."""
    filled = [plain_value(text) for text in islice(filter(None, map(cell_text, cells)), 500)]
    calls = {plain_value(name) for name in classes} | (YES | NO if len(classes) == 2 else set())
    readable = [text in calls or (len(classes) == 2 and as_numbers([text]) is not None) for text in filled]
    # "M" and "F" are no calls, though "f" can mean false.
    is_one_word = len({text for text, ok in zip(filled, readable, strict=True) if ok}) == 1 and not all(
        readable
    )
    return 2 * sum(readable) > len(filled) and not is_one_word


def _class_groups(columns: list[str], classes: Sequence[str]) -> dict[str, list[str]]:
    """Past two classes, an underscore may stand for the dot: `reader_1` is then no reader of its own."""
    groups = {}
    for mark in "." if len(classes) == 2 else "._":
        for column in columns:
            name = column.removesuffix(f"{mark}{classes[0]}")
            wanted = [f"{name}{mark}{one}" for one in classes]
            if name != column and name not in columns and set(wanted) <= set(columns):
                groups[name] = wanted
    return groups


def _class_scores(sheet: ScoreSheet, columns: list[str]) -> NDArray:
    found = [read_column(column, sheet.cells[column], ["0", "1"]) for column in columns]
    return found[1] if len(found) == 2 else np.column_stack(found)


def _by_model(path: Path, cells: dict[str, list[str]], label: str) -> ScoreSheet:
    place = {case: row for row, case in enumerate(dict.fromkeys(cells["case_id"]))}
    if len(set(zip(cells["case_id"], cells["model"], strict=True))) < len(cells["model"]):
        raise InputError(f"{path}: a case has two rows for one model. Give each model its own name.")
    wide: dict[str, list[str]] = {}
    for column, texts in cells.items():
        is_score = column.partition(".")[0] == "probability"
        if not is_score and column not in (label, "patient_id", "split", "site"):
            continue
        for case, model, text in zip(cells["case_id"], cells["model"], texts, strict=True):
            name = column.replace("probability", model, 1) if is_score else column
            if name not in wide:
                wide[name] = [""] * len(place)
            if wide[name][place[case]] not in ("", text):
                raise InputError(f"{path}: the rows of case '{case}' disagree on '{column}'. Correct them.")
            wide[name][place[case]] = text
    return ScoreSheet(path, list(place), wide)
