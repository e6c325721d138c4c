"""What a sheet's cell means, as people type it."""

import math
import re
from collections.abc import Iterable, Sequence

MISSING_TEXT = frozenset({"", "na", "n/a", "n.a.", "#n/a", "#na", "<na>", "nan", "null", "?", "."})
# As words these can be real answers ("calcifications: none"), but never as numbers.
MISSING_NUMBER = MISSING_TEXT | {"none", "-", "--", "–", "—", "missing", "unknown", "not available", "nd"}
YES = frozenset({"1", "yes", "y", "true", "t", "positive", "pos", "present", "+"})
NO = frozenset({"0", "no", "n", "false", "f", "negative", "neg", "absent", "-"})

_GROUPED = {mark: re.compile(rf"[-+]?[1-9]\d{{0,2}}(\{mark}\d{{3}})+") for mark in ".,"}
_DECIMAL = {mark: re.compile(rf"[-+]?[\d.,]*\{mark}\d+([eE][-+]?\d+)?") for mark in ".,"}
_TYPOGRAPHY = str.maketrans("−－．，", "--.,")
_OTHER_MARK = {".": ",", ",": "."}
_FORMULA = re.compile(r"'*\s*[=+\-@]")


class AmbiguousNumber(ValueError):
    """A number such as 1,234, which may have decimals or thousands."""


def is_missing(text: str) -> bool:
    """Whether a text cell is blank or a spelling of NA."""
    return text.lower() in MISSING_TEXT


def column_key(name: str) -> str:
    """A header without its letter case and spacing: 'Case ID' and 'case_id' are one column."""
    return re.sub(r"[\s_\-]+", "", name).casefold()


def decimal_mark(cells: Iterable[str], default: str = ".") -> str:
    """The mark that more of the cells can only be using for decimals: ',' or '.'."""
    votes = {".": 0, ",": 0}
    for cell in cells:
        for mark in votes:
            votes[mark] += bool(_DECIMAL[mark].fullmatch(cell)) and not _GROUPED[mark].fullmatch(cell)
    return _OTHER_MARK[default] if votes[_OTHER_MARK[default]] > votes[default] else default


def parse_number(text: str, decimal: str = ".") -> float:
    """A cell as a number, NaN if it is missing. Raises ValueError for other text."""
    if text.lower() in MISSING_NUMBER:
        return math.nan
    plain = re.sub(r"(?<=\d)[ '’\u00a0\u202f](?=\d{3}(\D|$))", "", text).translate(_TYPOGRAPHY)
    if "_" in plain:
        raise ValueError(text)  # Python would read 1_2 as 12
    if "." in plain and "," in plain:
        whole, mark, fraction = plain.rpartition(max(".,", key=plain.rfind))
        if not _GROUPED[_OTHER_MARK[mark]].fullmatch(whole):
            raise ValueError(text)
        return float(f"{whole.replace(_OTHER_MARK[mark], '')}.{fraction}")
    other = _OTHER_MARK[decimal]
    if _GROUPED[other].fullmatch(plain):
        if plain.count(other) == 1:
            raise AmbiguousNumber(text)
        return float(plain.replace(other, ""))
    return float(plain.replace(",", "."))


def plain_value(text: str) -> str:
    """One spelling for a category: lower case, single spaces, and '1' for '1.0' or '1,0'."""
    text = " ".join(text.split()).casefold()
    return re.sub(r"^(-?\d+)[.,]0+$", r"\1", text)


def one_spelling(texts: Sequence[str]) -> list[str]:
    """Give texts that differ only in letter case one spelling, so that 'p1' and 'P1' are one patient."""
    spelling = {text.casefold(): text for text in sorted(set(texts), reverse=True)}
    return [spelling[text.casefold()] for text in texts]


def escape_formula(text: str) -> str:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    is_number = re.fullmatch(r"[-+]?[\d.]+([eE][-+]?\d+)?", text)
    return f"'{text}" if _FORMULA.match(text) and not is_number else text


def unescape_formula(text: str) -> str:
    """Undo `escape_formula`."""
    return text[1:] if text.startswith("'") and _FORMULA.match(text) else text
