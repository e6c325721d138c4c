"""Reading CSV, TSV and Excel sheets as people save them, and writing CSV that stays text."""

import csv
import json
import logging
import math
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from inspect import GEN_CLOSED, getgeneratorstate
from itertools import islice
from pathlib import Path
from typing import Any

from radiopipe import limits
from radiopipe.cohort.cells import (
    AmbiguousNumber,
    column_key,
    decimal_mark,
    escape_formula,
    parse_number,
    unescape_formula,
)
from radiopipe.errors import InputError, listing, suggestion
from radiopipe.files import atomic_path

logger = logging.getLogger(__name__)

Lines = Iterator[tuple[int, list[str]]]  # row number as a spreadsheet shows it, and the cells
WORKBOOKS = {".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"}
ID_COLUMNS = ("case_id", "id", "case_name", "case")
UNNAMED = re.compile(r"(Unnamed: \d+)?")  # the row numbers that pandas and R write
_HEADER_WORDS = {column_key(name) for name in (*ID_COLUMNS, "patient_id", "image", "mask", "label")}
_SUMMARY_ROWS = {"total", "totals", "grand total", "sum", "mean", "average", "median"}
_SAMPLE_ROWS = 40  # enough to see past any title to the header


@dataclass(frozen=True)
class Sheet:
    """A header and rows of stripped text. Rows are streamed, so a large table is never held as text."""

    path: Path
    columns: list[str]
    header_row: int
    lines: Callable[[], Lines]
    separator: str = ""

    def rows(self) -> Lines:
        """Each row of data with its number, padded to the header's width."""
        width, count, short, last = len(self.columns), 0, [], 0
        for number, cells in self.lines():
            if number <= self.header_row or self._is_summary(cells):
                continue
            if any(cells[width:]):
                raise InputError(
                    f"{self.path}, row {number}: more cells than the header has names. Name every column, "
                    "and put quotes around a cell that holds the separator."
                )
            count, last = count + 1, number
            _check_size(self.path, count, width)
            if 1 < len(cells) < width - 1:
                short.append(number)
            yield number, cells[:width] + [""] * (width - len(cells))
        if count > 3 and short == [last]:
            raise InputError(
                f"{self.path}, row {last}: the last row stops early, as in a file that was cut off. "
                "Copy the file again, or complete the row."
            )

    def _is_summary(self, cells: list[str]) -> bool:
        """Whether a row is a total or mean. A case whose first cell is "average" has an ID or a path too."""
        return cells[0].lower().rstrip(":") in _SUMMARY_ROWS and not any(
            cell and column_key(name) in _HEADER_WORDS - {"label"}
            for name, cell in zip(self.columns[1:], cells[1:], strict=False)
        )

    def find(self, *names: str) -> str | None:
        """The column of the first of these names that the sheet has, in any letter case or spacing."""
        for name in names:
            if name in self.columns:
                return name
            matches = [column for column in self.columns if column_key(column) == column_key(name)]
            if len(matches) > 1:
                raise InputError(f"{self.path}: {listing(matches)} could each be '{name}'. Rename one.")
            if matches:
                return matches[0]
        return None

    def require(self, name: str) -> str:
        """Like `find`, for a column that must be there."""
        if column := self.find(name):
            return column
        raise InputError(f"{self.path}: no column '{name}'. {suggestion(name, filter(None, self.columns))}")

    def text(self, column: str) -> list[str]:
        """A column's cells."""
        index = self.columns.index(column)
        return [cells[index] for _, cells in self.rows()]

    def numbers(self, column: str) -> list[float]:
        """A column's numbers, NaN where missing."""
        index = self.columns.index(column)
        return [self.number(cells[index], row, column) for row, cells in self.rows()]

    @cached_property
    def decimal(self) -> str:
        """The sheet's decimal mark."""
        sample = [cell for _, cells in islice(self.lines(), 200) for cell in cells[:200]]
        # Spreadsheets separate by semicolons where the comma is taken, so there 1,234 has decimals.
        has_commas = self.separator == ";" and any("," in cell for cell in sample)
        return decimal_mark(sample, "," if has_commas else ".")

    def number(self, text: str, row: int, column: str) -> float:
        """One cell as a number, or an error that names the cell."""
        place = f"{self.path}, row {row}, column '{column}'"
        try:
            return parse_number(text, self.decimal)
        except AmbiguousNumber:
            raise InputError(
                f"{place}: '{text}' could have decimals or thousands. Save numbers with one decimal mark "
                "and no thousands separator."
            ) from None
        except ValueError:
            raise InputError(f"{place}: '{text}' is not a number. Correct it, or leave it empty.") from None


def read_sheet(path: str | Path, encoding: str | None = None) -> Sheet:
    """Open a sheet and find its header. Text must be Unicode unless `encoding` names another."""
    path = Path(path)
    if not path.is_file():
        cause = "is a folder" if path.is_dir() else "does not exist"
        raise InputError(f"{path} {cause}. Give the path of a CSV or Excel sheet.")
    lines, separator = (
        (_workbook(path), "") if path.suffix.lower() in WORKBOOKS else _text_file(path, encoding)
    )
    sample = list(islice(lines(), _SAMPLE_ROWS))
    if not sample:
        raise InputError(f"{path} is empty. It needs a header and one row for each case.")
    header_row, columns = _header(sample)
    _check_size(path, 0, len(columns))
    if twice := [name for name, count in Counter(columns).items() if name and count > 1]:
        raise InputError(f"{path}: the header has {listing(twice)} more than once. Rename or remove one.")
    if header_row == sample[-1][0] and len(sample) < _SAMPLE_ROWS:
        raise InputError(f"{path} has a header but no rows. Add one row for each case.")
    margin = min(_margin(cells) for number, cells in sample if number >= header_row)
    return Sheet(path, columns[margin:], header_row, partial(_without_margin, lines, margin), separator)


def write_sheet(path: Path, columns: Sequence[str], rows: Iterable[Iterable[object]]) -> None:
    """Write UTF-8 CSV atomically: numbers at full precision, None and NaN empty, and no formulas."""
    with atomic_path(path) as draft, draft.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(map(escape_formula, columns))
        writer.writerows(map(_written, row) for row in rows)


def _written(value: object) -> str:
    if isinstance(value, str):
        return escape_formula(value)
    return "" if value is None or value != value else str(value)


def _check_size(path: Path, rows: int, columns: int) -> None:
    if rows > limits.MAX_ROWS or columns > limits.MAX_COLUMNS or rows * columns > limits.MAX_CELLS:
        raise InputError(
            f"{path} is past the limit of {limits.MAX_ROWS:,} rows, {limits.MAX_COLUMNS:,} columns or "
            f"{limits.MAX_CELLS:,} cells. Split it, leave out columns, or delete stray cells far below it."
        )


def _header(sample: list[tuple[int, list[str]]]) -> tuple[int, list[str]]:
    """The first row that is about as full as the data, preferring one with a name that we know."""
    filled = [sum(map(bool, cells)) for _, cells in sample]
    wide = [line for line, count in zip(sample, filled, strict=True) if 2 * count > max(filled)]
    named = [
        line
        for line, count in zip(sample, filled, strict=True)
        if 2 * count >= max(filled)
        and line[0] <= wide[min(1, len(wide) - 1)][0]
        and _has_header_word(line[1])
    ]
    if len(named) > 1 and sum(map(bool, named[0][1])) < sum(map(bool, named[1][1])):
        named.pop(0)  # a title, or a row of group names, that uses one of the words
    return (named or wide)[0]


def _margin(cells: list[str]) -> int:
    """How many empty cells a row begins with, as in a table that starts in column B."""
    return next(index for index, cell in enumerate(cells) if cell)


def _without_margin(lines: Callable[[], Lines], margin: int) -> Lines:
    return ((number, cells[margin:]) for number, cells in lines() if any(cells[margin:]))


def _has_header_word(cells: list[str]) -> bool:
    # "case" is also a label, as in case and control.
    return any(column_key(cell) in _HEADER_WORDS - {"case"} for cell in cells[:50])


def _clean(rows: Iterable[list[str]]) -> Lines:
    for number, cells in enumerate(rows, 1):
        cells = list(map(str.strip, cells))
        if "'" in (joined := "".join(cells)):
            cells = list(map(unescape_formula, cells))
        if joined:
            yield number, cells


def _text_file(path: Path, encoding: str | None) -> tuple[Callable[[], Lines], str]:
    """The file's lines, and their separator."""
    with path.open("rb") as file:
        codec = encoding or json.detect_encoding(file.read(4))

    def lines(separator: str, strict: bool = True) -> Lines:
        number = 0
        try:
            with path.open(encoding=codec, newline="") as file:
                text = (line.removeprefix("\ufeff") for line in file)
                for row in _clean(csv.reader(text, delimiter=separator, skipinitialspace=True)):
                    if getgeneratorstate(text) == GEN_CLOSED:  # only an open quote reads past the last line
                        raise csv.Error("a quote is never closed")
                    number = row[0]
                    yield row
        except UnicodeError:
            raise InputError(
                f"{path} is not {encoding or 'Unicode'} text. Save it as 'CSV UTF-8' or .xlsx, or name its "
                "encoding, such as --encoding cp1252 (Western Europe) or --encoding gbk (Chinese)."
            ) from None
        except LookupError:
            raise InputError(f"Unknown encoding '{encoding}'. Examples: cp1252, gbk, shift_jis.") from None
        except csv.Error as error:
            if strict:
                raise InputError(f"{path}, near row {number + 1}: {error}. Check its quotes.") from None

    def regularity(separator: str) -> int:
        """How many of the first rows the separator splits, with extra weight for those it splits alike."""
        widths = Counter(len(cells) for _, cells in islice(lines(separator, False), _SAMPLE_ROWS))
        del widths[1]
        return widths.total() + max(widths.values(), default=0)

    separator = max("\t;,", key=regularity)  # a comma may be a decimal mark, so it loses ties
    return partial(lines, separator), separator


def _workbook(path: Path) -> Callable[[], Lines]:
    """The first visible worksheet with a header that we know, or else the first with any content."""
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    candidates, has_merges = {}, path.suffix.lower() != ".ods"
    try:
        with CalamineWorkbook.from_path(path) as book:
            names = [each.name for each in book.sheets_metadata if each.visible == SheetVisibleEnum.Visible]
            for name in names:
                sheet = book.get_sheet_by_name(name, load_merged_cells=has_merges)
                _check_size(path, *(sheet.end or (0, 0)))
                rows = sheet.to_python(skip_empty_area=False)
                _fill_merged(rows, sheet.merged_cell_ranges if has_merges else [])
                candidates[name] = list(_clean([_as_text(cell) for cell in row] for row in rows))
                if any(_has_header_word(cells) for _, cells in candidates[name][:_SAMPLE_ROWS]):
                    break
            else:
                name = next(filter(candidates.get, candidates), "")
    except CalamineError as error:
        raise InputError(
            f"{path} does not open as a workbook ({error}). Save it again as .xlsx, without a password "
            "or stray cells far from the table."
        ) from None
    if name and len(names) > 1:
        logger.info(f"{path}: reading the worksheet '{name}' alone, of {listing(names)}.")
    return partial(iter, candidates.get(name, []))


def _fill_merged(rows: list[list[Any]], ranges: Iterable[tuple[tuple[int, int], tuple[int, int]]]) -> None:
    """Copy a cell that is merged downwards, such as a patient's ID beside their lesions, into each row."""
    for (top, column), (bottom, _) in ranges:
        for row in rows[top + 1 : bottom + 1]:
            if column < len(row) and any(cell != "" for cell in row):
                row[column] = rows[top][column]


def _as_text(cell: object) -> str:
    if isinstance(cell, float) and math.isfinite(cell) and cell.is_integer() and abs(cell) < 1e16:
        return str(int(cell))  # Excel keeps whole numbers, IDs among them, as floats
    return str(cell)
