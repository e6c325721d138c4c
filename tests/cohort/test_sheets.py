import csv
import math

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from radiopipe import InputError, limits
from radiopipe.cohort.cells import AmbiguousNumber, parse_number
from radiopipe.cohort.sheets import read_sheet, write_sheet

CLEAN = "case_id,label,size\n007,yes,1.5\nZoë,no,0.25\n9,no,\n"


def contents(sheet):
    sizes = [None if math.isnan(size) else size for size in sheet.numbers(sheet.require("size"))]
    return sheet.text(sheet.require("case_id")), sheet.text(sheet.require("label")), sizes


EXPECTED = (["007", "Zoë", "9"], ["yes", "no", "no"], [1.5, 0.25, None])


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", ";").replace(".", ","),
        "sep=;\n" + CLEAN.replace(",", ";").replace(".", ","),
        "Nodes, 2026\n\n" + CLEAN.replace(",", ";").replace(".", ","),
        "Node study,,\nExported,2026-01-02,\n,,\n" + CLEAN,
        CLEAN.replace("case_id,label,size", " Case ID , LABEL ,Size"),
        CLEAN.replace("\n", "\n\n,,\n"),
        CLEAN.replace("\n", ",,\n"),
        CLEAN + "Total,,1.75\n",
        "Title\n" + "".join(f",{line}\n" for line in [*CLEAN.splitlines(), "Total,,1.75"]),
        CLEAN.replace("no,\n", "no,N/A\n"),
        CLEAN.replace("no,\n", "no\n"),
        CLEAN.replace("1.5", '"1,5"').replace("0.25", '"0,25"'),
    ],
)
@pytest.mark.parametrize("codec", ["utf-8", "utf-8-sig", "utf-16"])
def test_saved_forms_read_alike(tmp_path, text, codec):
    (tmp_path / "a.csv").write_bytes(text.encode(codec))
    assert contents(read_sheet(tmp_path / "a.csv")) == EXPECTED


def test_workbook_with_a_cover_sheet_and_a_title(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Read me first"])
    cases = book.create_sheet()
    for row in [
        ["Study"],
        [],
        ["case_id", "label", "size"],
        ["007", "yes", 1.5],
        ["Zoë", "no", 0.25],
        [9, "no"],
    ]:
        cases.append(row)
    book.save(tmp_path / "a.xlsx")
    sheet = read_sheet(tmp_path / "a.xlsx")
    assert contents(sheet) == EXPECTED
    assert [number for number, _ in sheet.rows()] == [4, 5, 6]


def test_cells_merged_downwards_fill_each_row(tmp_path):
    book = openpyxl.Workbook()
    for row in [["case_id", "patient_id"], ["left", "P1"], ["right"], ["other", "P2"]]:
        book.active.append(row)
    book.active.merge_cells("B2:B3")
    book.save(tmp_path / "a.xlsx")
    assert read_sheet(tmp_path / "a.xlsx").text("patient_id") == ["P1", "P1", "P2"]


def test_text_that_is_not_unicode_needs_its_encoding(tmp_path):
    (tmp_path / "a.csv").write_bytes(CLEAN.encode("cp1252"))
    with pytest.raises(InputError, match="--encoding"):
        read_sheet(tmp_path / "a.csv")
    assert contents(read_sheet(tmp_path / "a.csv", "cp1252")) == EXPECTED


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.csv", "", "empty"),
        ("a.csv", "case_id,size\n", "no rows"),
        ("a.csv", "case_id,size,size\na,1,2\n", "more than once"),
        ("a.csv", "case_id,label,size\na,1,2\nb,0,1,5\n", "row 3: more cells"),
        ("a.csv", "case_id,size\na,1\nb,big\n", "row 3, column 'size': 'big'"),
        ("a.csv", 'case_id,size\na,1.5\nb,"1,234"\n', "decimals or thousands"),
        ("a.csv", 'case_id,size\na,1\n"b,2\nc,3\n', "quote"),
        ("a.csv", "case_id,size,b,c\n" + "a,1,2,3\n" * 4 + "e,1.", "cut off"),
        ("a.xlsx", "not a workbook", "does not open"),
    ],
)
def test_faults_are_named(tmp_path, name, text, cause):
    (tmp_path / name).write_text(text)
    with pytest.raises(InputError, match=cause):
        read_sheet(tmp_path / name).numbers("size")


@pytest.mark.parametrize("limit", ["MAX_ROWS", "MAX_COLUMNS", "MAX_CELLS"])
def test_a_sheet_past_a_limit_is_refused(tmp_path, monkeypatch, limit):
    monkeypatch.setattr(limits, limit, 2)
    (tmp_path / "a.csv").write_text(CLEAN, encoding="utf-8")
    with pytest.raises(InputError, match="past the limit"):
        read_sheet(tmp_path / "a.csv").text("label")


@pytest.mark.parametrize(
    ("text", "decimal", "value"),
    [
        ("1,234", ",", 1.234),
        ("1.234,5", ",", 1234.5),
        ("1,234.5", ".", 1234.5),
        ("1 234,5", ",", 1234.5),
        ("1.234.567", ",", 1234567),
        ("−2,5E-03", ",", -0.0025),
        ("0.125", ",", 0.125),
    ],
)
def test_number_spellings(text, decimal, value):
    assert parse_number(text, decimal) == value


def test_ambiguous_numbers_are_not_guessed():
    with pytest.raises(AmbiguousNumber):
        parse_number("1.234", ",")


words = st.text("=+-@'\" ,;\tab1é中", min_size=1, max_size=8).map(str.strip).filter(bool)


@given(st.lists(st.tuples(words, st.floats(allow_nan=False)), min_size=1, max_size=6))
def test_written_sheets_hold_no_formula_and_read_back(tmp_path_factory, rows):
    path = tmp_path_factory.getbasetemp() / "round_trip.csv"
    write_sheet(path, ["case_id", "size"], rows)
    sheet = read_sheet(path)
    assert list(zip(sheet.text("case_id"), sheet.numbers("size"), strict=True)) == rows
    with path.open(encoding="utf-8", newline="") as file:
        for text, _ in csv.reader(file):
            assert text[0] not in "=+-@" or math.isfinite(float(text))


@given(st.binary(max_size=60) | st.text(',;\t"\n\r a1.', max_size=60).map(str.encode))
def test_any_bytes_give_rectangular_rows_or_a_clear_error(tmp_path_factory, content):
    path = tmp_path_factory.getbasetemp() / "any.csv"
    path.write_bytes(content)
    try:
        sheet = read_sheet(path)
        assert all(len(cells) == len(sheet.columns) for _, cells in sheet.rows())
    except InputError as error:
        assert "any.csv" in str(error)


@pytest.mark.parametrize(
    "text", ["risk,id\nlow,1\naverage,2\nTotal,\n", "id,image\n1,a.nii\nSum,b.nii\nTotal,\n"]
)
def test_a_case_is_not_taken_for_a_summary_row(tmp_path, text):
    (tmp_path / "a.csv").write_text(text)
    assert [number for number, _ in read_sheet(tmp_path / "a.csv").rows()] == [2, 3]


def test_between_semicolons_a_comma_marks_decimals(tmp_path):
    for mark in ",.":
        (tmp_path / "a.csv").write_text(f"id;size\na;12{mark}345\nb;7{mark}500\n")
        assert read_sheet(tmp_path / "a.csv").numbers("size") == [12.345, 7.5]


def test_a_workbook_says_which_worksheet_is_read_and_refuses_a_far_one(tmp_path, caplog):
    book = openpyxl.Workbook()
    for name in ("Training", "Test"):
        sheet = book.create_sheet(name)
        sheet["A1"], sheet["A2"] = "id", name
    book.save(tmp_path / "a.xlsx")
    with caplog.at_level("INFO", "radiopipe"):
        assert read_sheet(tmp_path / "a.xlsx").text("id") == ["Training"]
    assert "'Training' alone, of Sheet, Training, Test" in caplog.text
    book["Sheet"]["B300000"] = "stray"
    book.save(tmp_path / "a.xlsx")
    with pytest.raises(InputError, match="past the limit"):
        read_sheet(tmp_path / "a.xlsx")
