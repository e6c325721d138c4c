"""Joining a sheet of outcomes to a feature table."""

import logging
from dataclasses import replace
from typing import TYPE_CHECKING

from radiopipe.cohort.cells import column_key, is_missing
from radiopipe.cohort.manifest import refuse_bad_ids
from radiopipe.cohort.sheets import ID_COLUMNS, Sheet
from radiopipe.errors import InputError, listing

if TYPE_CHECKING:
    from radiopipe.cohort.table import FeatureTable

logger = logging.getLogger(__name__)


def join_outcomes(table: "FeatureTable", sheet: Sheet, label: str) -> "FeatureTable":
    """Add the sheet's columns beside the features, never among them, and list IDs that do not match.

    The sheet's outcome replaces the table's. It is matched by case, or by patient where it lists patients.
    """
    label = sheet.require(label)
    id_column = sheet.find(*ID_COLUMNS, "patient_id") or sheet.columns[0]
    id_index, rows = sheet.columns.index(id_column), list(sheet.rows())
    refuse_bad_ids(sheet.path, ((number, cells[id_index]) for number, cells in rows))
    row_of = {cells[id_index]: cells for _, cells in rows}
    choices = [table.case_ids, table.patient_ids][:: -1 if column_key(id_column) == "patientid" else 1]
    keys = max(choices, key=lambda ids: sum(key in row_of for key in ids))
    if row_of.keys().isdisjoint(keys):
        raise InputError(
            f"{sheet.path}: none of its IDs ({listing(row_of, 3)}) is in {table.path} ({listing(keys, 3)}). "
            "Use the same IDs in both, and format them as text so that leading zeros stay."
        )
    meta = {name: cells for name, cells in table.meta.items() if column_key(name) != column_key(label)}
    for index, name in enumerate(sheet.columns):
        if name and index != id_index and (name == label or not any(table.column(name) or [])):
            cells = [row_of[key][index] if key in row_of else "" for key in keys]
            meta = {old: kept for old, kept in meta.items() if column_key(old) != column_key(name)}
            meta[name] = ["" if is_missing(cell) else cell for cell in cells]
    notes = _mismatches(set(keys), set(row_of), table, sheet)
    for note in notes:
        logger.warning(note)
    return replace(table, meta=meta, notes=[*table.notes, *notes])


def _mismatches(in_table: set[str], in_sheet: set[str], table: "FeatureTable", sheet: Sheet) -> list[str]:
    no_outcome, no_features = sorted(in_table - in_sheet), sorted(in_sheet - in_table)
    notes = [
        f"{len(ids)} of the IDs in {here.name} are not in {there.name}: {listing(ids, 100)}."
        for ids, here, there in [(no_outcome, table.path, sheet.path), (no_features, sheet.path, table.path)]
        if ids
    ]
    if {key.lstrip("0").casefold() for key in no_outcome} & {
        key.lstrip("0").casefold() for key in no_features
    }:
        notes.append("Some of them differ only in leading zeros or letter case. IDs must match exactly.")
    return notes
