"""The manifest: one row for each case, naming its files."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from uuid import uuid4

from radiopipe.cohort.cells import MISSING_NUMBER, column_key, is_missing, one_spelling, parse_number
from radiopipe.cohort.digests import Contents, contents_of, digest_texts
from radiopipe.cohort.sheets import ID_COLUMNS, Sheet, read_sheet
from radiopipe.errors import InputError, listing, suggestion
from radiopipe.memo import shared

REPEAT_MASKS = ("mask_repeat", "mask_reader2")


@dataclass(frozen=True)
class Row:
    """One case. `cells` is keyed by `column_key`; paths in them are relative to `folder`."""

    case_id: str
    patient_id: str
    cells: Mapping[str, str]
    folder: Path
    number: int = 0  # the row in the sheet
    decimal: str = "."
    reading: str = field(default="", compare=False, repr=False)  # see `memo.shared`
    # What was asked of the row, so that the cache knows exactly what a result rests on.
    cells_read: set[str] = field(default_factory=set, compare=False, repr=False)
    paths_read: set[str] = field(default_factory=set, compare=False, repr=False)
    _contents: dict[tuple[Path, ...], Contents] = field(default_factory=dict, compare=False, repr=False)

    @classmethod
    def from_cells(cls, cells: Mapping[str, object], folder: Path = Path()) -> "Row":
        """A row outside any sheet. It needs a `case_id`."""
        texts = {column_key(name): str(value) for name, value in cells.items()}
        return cls(texts["caseid"], texts.get("patientid") or texts["caseid"], texts, folder)

    def has(self, column: str) -> bool:
        """Whether the manifest has this column."""
        self.cells_read.add(column_key(column))
        return column_key(column) in self.cells

    def cell(self, column: str) -> str:
        """A cell's text; empty if it is blank or NA, or the column is absent."""
        text = self.cells[column_key(column)] if self.has(column) else ""
        return "" if is_missing(text) else text

    def with_cells(self, cells: Mapping[str, str]) -> "Row":
        """A copy with some cells replaced."""
        changed = {**self.cells, **{column_key(name): text for name, text in cells.items()}}
        return replace(self, cells=changed, cells_read=set(), paths_read=set())

    def with_repeat(self, lesion: str, repeat: str) -> "Row":
        """A copy with the mask and segment of the column `repeat` in the place of the lesion's."""
        return self.with_cells({lesion: self.cell(repeat), f"{lesion}_segment": self.segment(repeat) or ""})

    def has_paths(self, column: str) -> bool:
        """Whether a cell names any file or folder."""
        return bool(self.cell(column).strip('|" '))

    def paths(self, column: str) -> list[Path]:
        """The files or folders that a cell names, joined by `|`."""
        self.paths_read.add(column_key(column))
        parts = [part.strip().strip('"').replace("\\", "/") for part in self.cell(column).split("|")]
        if not any(parts):
            raise InputError(f"the '{column}' cell is empty. Give the path of a file or folder.")
        return [self.folder / part for part in parts if part]

    def companion(self, column: str, name: str) -> str:
        """A cell that describes an image column: `ceus_times` for `ceus`, and plain `times` for `image`."""
        shared = column_key(column) == "image" or name == "pixel_spacing_mm" or not self.has("image")
        return self.cell(f"{column}_{name}") or (self.cell(name) if shared else "")

    def numbers(self, column: str, name: str) -> tuple[float, ...] | None:
        """The numbers in a `companion` cell, or None if it is empty."""
        text = self.companion(column, name)
        if text.lower() in MISSING_NUMBER:
            return None
        parts = re.split(r"\s*[;x×\\]\s*|,?\s+", re.sub(r"\s*(mm|s)$", "", text.strip("[]() ")))
        if len(parts) == 1 and (name == "times" or "." in text or text.count(",") > 1):
            parts = parts[0].split(",")
        try:
            # Seconds and millimetres have no thousands separators, so either mark is a decimal one.
            values = tuple(parse_number(part.replace(",", ".")) for part in parts)
        except ValueError:
            values = ()
        if not values or not all(abs(value) < float("inf") for value in values):
            raise InputError(f"the '{name}' cell holds '{text}'. Give numbers, separated by spaces.")
        if name == "pixel_spacing_mm" and "\\" in text:  # copied from DICOM, which gives the height first
            return (*values[1::-1], *values[2:])
        return values

    def segment(self, column: str) -> str | None:
        """The segment chosen for a mask column: `reference_mask_segment`, or `segment` for the lesion."""
        is_reference = column_key(column) == "referencemask"
        is_lesion = column in ("mask", *REPEAT_MASKS) or not (self.has("mask") or is_reference)
        return self.cell(f"{column}_segment") or (self.cell("segment") if is_lesion else "") or None

    def contents(self, column: str) -> Contents:
        """What a cell's files hold, read once."""
        if (paths := tuple(self.paths(column))) not in self._contents:
            self._contents[paths] = shared(self.reading, contents_of, paths)
        return self._contents[paths]

    def digest(self, column: str) -> str:
        """A digest of the contents of a cell's files, whatever their names, and of the series chosen."""
        return digest_texts([self.contents(column).files, self.companion(column, "series")])


@dataclass(frozen=True)
class Manifest:
    """The cases of a study, in the sheet's order."""

    path: Path
    columns: list[str]
    rows: list[Row]

    def has(self, column: str) -> bool:
        """Whether the sheet has this column, in any letter case or spacing."""
        return self.rows[0].has(column)

    def require(self, *columns: str) -> None:
        """Refuse a manifest that lacks one of these columns."""
        for column in columns:
            if not self.has(column):
                hint = suggestion(column, filter(None, self.columns))
                raise InputError(f"{self.path}: no column '{column}'. {hint}")

    def column(self, name: str) -> list[str]:
        """Each case's cell; empty where it is blank or NA, or the column is absent."""
        return [row.cell(name) for row in self.rows]


def read_manifest(path: str | Path, encoding: str | None = None, *, check_ids: bool = True) -> Manifest:
    """Read a manifest. With `check_ids` false, the caller reports `id_problems` itself."""
    sheet = read_sheet(path, encoding)
    id_column = sheet.find(*ID_COLUMNS, "image", "patient_id")
    if id_column is None:
        raise InputError(
            f"{sheet.path}: no 'case_id' or 'image' column among {listing(sheet.columns)}. "
            "A manifest needs a header with case_id, image and mask."
        )
    keys, folder = _keys(sheet), sheet.path.absolute().parent
    id_index = sheet.columns.index(id_column)
    rows, reading = [], uuid4().hex
    for number, texts in sheet.rows():
        cells = {key: text for key, text in zip(keys, texts, strict=True) if key}
        rows.append(Row(texts[id_index], "", cells, folder, number, sheet.decimal, reading))
    if column_key(id_column) == "image":
        rows = _name_by_path(rows)
    if check_ids:
        refuse_bad_ids(sheet.path, ((row.number, row.case_id) for row in rows))
    return Manifest(sheet.path, sheet.columns, _group_patients(rows))


def id_problems(numbered_ids: Iterable[tuple[int, str]]) -> list[str]:
    """What is wrong with a sheet's IDs, given with their row numbers."""
    rows_of = defaultdict(list)
    for number, case_id in numbered_ids:
        rows_of[case_id].append(number)
    blank = rows_of.pop("", [])
    problems = [f"no ID in row {listing(blank)}. Give each case one, or remove the row."] if blank else []
    return problems + [
        f"duplicate ID '{case_id}' in rows {listing(numbers)}. Give each case its own case_id; "
        "patient_id groups the cases of one patient."
        for case_id, numbers in rows_of.items()
        if len(numbers) > 1
    ]


def refuse_bad_ids(path: Path, numbered_ids: Iterable[tuple[int, str]]) -> None:
    """Raise the first `id_problems` of a sheet, if it has any."""
    if problems := id_problems(numbered_ids):
        raise InputError("\n".join(f"{path}: {problem}" for problem in problems[:10]))


def with_label_as_segment(manifest: Manifest) -> Manifest:
    """Read the sheet as pyradiomics's batch mode does, where `Label` is the mask's value, not an outcome."""
    if "Label" not in manifest.columns or not {"Image", "Mask"} <= set(manifest.columns):
        return manifest
    if "label" in manifest.columns or manifest.has("segment"):
        return manifest
    rows = [row.with_cells({"segment": row.cell("label"), "label": ""}) for row in manifest.rows]
    return replace(manifest, rows=rows)


def _keys(sheet: Sheet) -> list[str]:
    """The key of each column. Beside `label`, pyradiomics's `Label` can only be the segment."""
    names = ["segment" if name == "Label" and "label" in sheet.columns else name for name in sheet.columns]
    keys = [column_key(name) for name in names]
    if twice := [name for name, key in zip(sheet.columns, keys, strict=True) if key and keys.count(key) > 1]:
        raise InputError(f"{sheet.path}: the columns {listing(twice)} mean the same. Rename or remove one.")
    return keys


def _name_by_path(rows: Sequence[Row]) -> list[Row]:
    """IDs for a sheet without any: the image's path and, where that repeats, the mask's and its segment."""
    for column in ("mask", "segment", "label_channel", "label"):
        ids = [row.case_id for row in rows]
        if len(set(ids)) < len(ids) and len({(row.case_id, row.cell(column)) for row in rows}) > len(
            set(ids)
        ):
            rows = [replace(row, case_id=f"{row.case_id} {row.cell(column)}".strip()) for row in rows]
    return list(rows)


def _group_patients(rows: Sequence[Row]) -> list[Row]:
    """Fill `patient_id`. Cases without one that share an image are one patient, and must not be split."""
    given = list(zip(rows, one_spelling([row.cell("patient_id") for row in rows]), strict=True))
    owner: dict[tuple[str, str], str] = {}
    for row, patient in sorted(given, key=lambda pair: (not pair[1], pair[0].case_id)):
        owner.setdefault(_scan_of(row), patient or row.case_id)
    return [replace(row, patient_id=patient or owner[_scan_of(row)]) for row, patient in given]


def _scan_of(row: Row) -> tuple[str, str]:
    return (
        (row.cell("image").replace("\\", "/"), row.cell("series")) if row.cell("image") else ("", row.case_id)
    )
