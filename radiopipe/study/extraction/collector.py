"""Gathering the outcomes of cases into the feature table and the files beside it."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

import numpy as np

from radiopipe.cohort.cells import parse_number
from radiopipe.cohort.manifest import Manifest, Row
from radiopipe.cohort.sheets import write_sheet
from radiopipe.cohort.table import META, record_path, repeats_path
from radiopipe.errors import InputError
from radiopipe.files import atomic_path, write_json
from radiopipe.providers.base import Features
from radiopipe.study.extraction.runner import Outcome

logger = logging.getLogger(__name__)

_DESCRIPTION = (
    "lesion_size",
    "pixel_size_mm",
    "slice_spacing_mm",
    "scanner",
    "field_strength_t",
    "image_hash",
)


class _Rows:
    """Rows of numbers whose columns may differ, held as arrays so that memory stays small."""

    def __init__(self, providers: Sequence[str]) -> None:
        self.providers = providers
        self.layouts: dict[tuple[str, ...], tuple[str, ...]] = {}
        self.rows: dict[Any, tuple[tuple[str, ...], np.ndarray]] = {}

    def add(self, key: Any, features: Mapping[str, Features]) -> None:
        named = {
            f"{META}{provider}.{name.removeprefix(META)}"
            if name.startswith(META)
            else f"{provider}.{name}": value
            for provider in self.providers
            for name, value in features.get(provider, {}).items()
        }
        names = tuple(named)
        self.rows[key] = self.layouts.setdefault(names, names), np.array(list(named.values()))

    def columns(self) -> list[str]:
        """Every column, by provider, in an order that does not depend on which case finished first."""
        layouts = {id(self.rows[key][0]): self.rows[key][0] for key in sorted(self.rows)}
        names = dict.fromkeys(name for layout in layouts.values() for name in layout)
        order = [*self.providers, META[:-1]]
        return sorted(names, key=lambda name: order.index(name.partition(".")[0]))

    def cells(self, key: Any, columns: Sequence[str]) -> Iterator[float | None]:
        names, values = self.rows[key]
        return map(dict(zip(names, values.tolist(), strict=True)).get, columns)


class Collector:
    """Takes outcomes in any order, and writes the same files whatever that order was."""

    def __init__(self, manifest: Manifest, providers: Sequence[str]) -> None:
        self.manifest, self.providers = manifest, providers
        self.features, self.repeats = _Rows(providers), _Rows(providers)
        self.descriptions: dict[str, dict[str, Any]] = {}
        self._notes: dict[str, list[str]] = {}
        self.failed: dict[str, str] = {}
        self.reused = 0
        self._by_unit: dict[tuple[str, bool], str] = {}

    @property
    def notes(self) -> dict[str, list[str]]:
        """Those of the cases that have any, by ID."""
        return {case_id: notes for case_id, notes in sorted(self._notes.items()) if notes}

    def add(self, outcome: Outcome) -> None:
        case_id = outcome.case_id
        if outcome.failure:
            self.failed[case_id] = outcome.failure
            return
        results = {name: outcome.results[name] for name in self.providers}
        self.reused += not outcome.computed
        self.features.add(case_id, {name: result.features for name, result in results.items()})
        self._notes[case_id] = list(
            dict.fromkeys(note for result in results.values() for note in result.notes)
        )
        self.descriptions[case_id] = {}
        repeats = {
            column: {name: result.features for name, result in again.items()}
            for column, again in outcome.repeats.items()
        }
        for name, result in reversed(results.items()):  # the first provider's description stands
            self.descriptions[case_id] |= result.description
            self._check_units(name, case_id, result.description)
            for perturbation, features in result.repeats.items():
                repeats.setdefault(perturbation, {})[name] = features
        for repeat, by_provider in repeats.items():
            self.repeats.add((case_id, repeat), by_provider)

    def _check_units(self, provider: str, case_id: str, description: Mapping[str, Any]) -> None:
        if "lesion_size" in description:
            self._by_unit.setdefault((provider, "pixel_size_mm" in description), case_id)
        if (provider, True) in self._by_unit and (provider, False) in self._by_unit:
            raise InputError(
                f"{self.manifest.path}: the pixel size of case '{self._by_unit[provider, True]}' is known, "
                f"but that of '{self._by_unit[provider, False]}' is not, so size features would mix "
                "millimetres and pixels. Fill in 'pixel_spacing_mm' for each case that lacks it; "
                "'radiopipe check' lists them."
            )

    def write(
        self, output: Path, carried: Sequence[str], split_of: Mapping[str, str], record: dict[str, Any]
    ) -> None:
        """Write the table, its record and its repeats. None replaces an earlier file until all are complete.

        `carried` are manifest columns that travel as `meta.*`; `split_of` is a trained provider's split.
        """
        rows = [row for row in self.manifest.rows if row.case_id in self.descriptions]
        front = self._front(rows, split_of)
        back: dict[str, list[Any]] = {
            META + column: [_carried_cell(row, column) for row in rows] for column in carried
        }
        for name in _DESCRIPTION:
            cells = [self.descriptions[row.case_id].get(name) for row in rows]
            if any(cell is not None for cell in cells):
                back[META + name] = cells
        columns = self.features.columns()
        lines = (
            [
                *(cells[index] for cells in front.values()),
                *self.features.cells(row.case_id, columns),
                *(cells[index] for cells in back.values()),
            ]
            for index, row in enumerate(rows)
        )
        with ExitStack() as drafts:
            write_sheet(drafts.enter_context(atomic_path(output)), [*front, *columns, *back], lines)
            write_json(
                drafts.enter_context(atomic_path(record_path(output))),
                {**record, "notes": self.notes, "failed": dict(sorted(self.failed.items()))},
            )
            if self.repeats.rows:
                self._write_repeats(drafts.enter_context(atomic_path(repeats_path(output))))
            else:
                repeats_path(output).unlink(missing_ok=True)
        self._warn_of_mixed_dimensions()

    def _front(self, rows: Sequence[Row], split_of: Mapping[str, str]) -> dict[str, list[Any]]:
        """The columns before the features, where the manifest gives them."""
        front = {"case_id": [row.case_id for row in rows]}
        if self.manifest.has("patient_id") or any(row.patient_id != row.case_id for row in rows):
            front["patient_id"] = [row.patient_id for row in rows]
        front["label"] = [row.cell("label") for row in rows]
        front["split"] = [row.cell("split") or split_of.get(row.patient_id, "") for row in rows]
        front["site"] = [row.cell("site") for row in rows]
        return {name: cells for name, cells in front.items() if any(cells) or name == "case_id"}

    def _write_repeats(self, path: Path) -> None:
        columns = [name for name in self.repeats.columns() if not name.startswith(META)]
        lines = ([*key, *self.repeats.cells(key, columns)] for key in sorted(self.repeats.rows))
        write_sheet(path, ["case_id", "repeat", *columns], lines)

    def _warn_of_mixed_dimensions(self) -> None:
        kinds = {any("_shape2D_" in name for name in layout) for layout in self.features.layouts}
        if len(kinds) > 1:
            logger.warning("The cohort mixes single slices and volumes, whose features are not comparable.")


def _carried_cell(row: Row, column: str) -> str | float:
    """A manifest cell, with a decimal comma turned into the table's point."""
    text = row.cell(column)
    if "," in text:
        with suppress(ValueError):
            return parse_number(text, row.decimal)
    return text
