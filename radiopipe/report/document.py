"""The one structure of a report, which is rendered as HTML and as Word. All text is plain, never markup."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from math import ceil
from typing import TYPE_CHECKING, Any, Literal
from unicodedata import east_asian_width

if TYPE_CHECKING:
    from matplotlib.figure import Figure as Canvas

TEXT_WIDTH = 6.9  # inches, on A4
_LINE = 112  # characters across the page
SHEET_HEIGHT = 84  # of A4 inside its margins, in multiples of the 9 pt type


@dataclass
class Paragraph:
    """Running text. `lead` is set in bold before it."""

    text: str
    lead: str = ""
    style: Literal["body", "note", "rule", "warning", "code"] = "body"


@dataclass
class Heading:
    """A heading inside a section."""

    text: str


@dataclass
class Bullets:
    """A list of short statements."""

    items: list[Paragraph]


@dataclass
class Table:
    """Cells of text. A row with one cell spans the table, as a subheading. No caption means no number."""

    caption: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    note: str = ""
    text_columns: int = 1  # these come first and are set flush left; the rest are figures

    def widths(self) -> list[float]:
        """Each column's share of the width: room for its figures on one line, and for text to wrap."""
        rows = [row for row in self.rows if len(row) == len(self.header)]
        needs = []
        for index, title in enumerate(self.header):
            longest = max((len(row[index]) for row in rows), default=0)
            word = max(map(_width, title.split()), default=0)
            needs.append(
                max(longest, min(word + 1, 16), min(len(title), 18 if len(self.header) < 6 else 12)) + 3
            )
        # Where the line is too short for all, the widest columns give way.
        most = next((most for most in range(72, 8, -1) if sum(min(need, most) for need in needs) <= _LINE), 8)
        return [min(need, most) / sum(min(other, most) for other in needs) for need in needs]


@dataclass
class Chart:
    """A drawing, saved as figures/NAME.svg and .png. `draw` fills a matplotlib figure of `size` inches."""

    name: str
    caption: str
    draw: Callable[["Canvas"], None]
    size: tuple[float, float] = (3.4, 3.1)


@dataclass
class Picture:
    """A finished PNG, such as a Grad-CAM overlay, saved as figures/NAME.png. It must show no patient's ID."""

    name: str
    caption: str
    png: bytes
    width: float = TEXT_WIDTH  # inches


@dataclass
class Widget:
    """An interactive part, which only the HTML has."""

    kind: Literal["explorer", "calculator"]
    data: dict[str, Any]


@dataclass
class Columns:
    """Blocks set side by side, in equal widths."""

    columns: list[list["Block"]]


Block = Paragraph | Heading | Bullets | Table | Chart | Picture | Widget | Columns


@dataclass
class Section:
    """A titled run of blocks."""

    title: str
    blocks: list[Block]


@dataclass
class Document:
    """Page one, then numbered sections."""

    title: str
    kicker: str  # the kind of study, above the title
    front: list[Block]
    sections: list[Section] = field(default_factory=list)

    def blocks(self) -> Iterator[Block]:
        """Every block, in reading order."""
        yield from flatten(self.front)
        for section in self.sections:
            yield from flatten(section.blocks)

    def numbers(self) -> dict[int, str]:
        """ "Table 1" and the like, by the `id` of each captioned block after page one."""
        counts, numbers = {"Table": 0, "Figure": 0}, {}
        for block in flatten([block for section in self.sections for block in section.blocks]):
            if isinstance(block, Table | Chart | Picture) and block.caption:
                kind = "Table" if isinstance(block, Table) else "Figure"
                counts[kind] += 1
                numbers[id(block)] = f"{kind} {counts[kind]}"
        return numbers

    def front_scale(self) -> float:
        """How far page one's type and figures shrink, so that a wordy one still fits its sheet."""
        for percent in range(100, 50, -1):
            scale = percent / 100
            title = 2.3 * _lines(self.title, 0.5 * _LINE / scale) + 2.5
            if scale * (title + _height(self.front, _LINE / scale)) <= SHEET_HEIGHT:
                break
        return scale


def _width(text: str) -> float:
    """In average characters. Capitals and CJK are wider."""
    return sum(2.1 if east_asian_width(one) in "WF" else 1.45 if one.isupper() else 1 for one in text)


def _lines(text: str, line: float) -> int:
    return ceil(_width(text) / line)


def _height(blocks: Sequence[Block], line: float) -> float:
    """A slight overestimate of the blocks' height on page one, in multiples of the type size."""
    total = 0.0
    for block in blocks:
        match block:
            case Paragraph(text, lead, "rule"):
                total += 1.7 * _lines(lead, 0.66 * line) + 1.32 * _lines(text, line) + 1.7
            case Paragraph(text, lead, style):
                total += 1.32 * _lines(lead + text, line) + (1.3 if style == "warning" else 0.6)
            case Bullets(items):
                total += sum(1.32 * _lines(item.lead + item.text, line) + 0.15 for item in items)
            case Table(_, header, rows, note):
                widths = [1.1 * share * line - 2 for share in block.widths()]
                for row in [header, *rows] if any(header) else rows:
                    total += 1.25 * max(map(_lines, row, widths)) + 0.4
                total += 1.2 * _lines(note, 1.13 * line) + 0.6
            case Chart(size=(_, inches)):
                total += 8 * inches + 1.7
            case Columns(columns):
                total += max(_height(column, line / len(columns)) for column in columns)
            case _:
                total += 2.5
    return total


def flatten(blocks: Sequence[Block]) -> Iterator[Block]:
    """The blocks, with columns opened up."""
    for block in blocks:
        if isinstance(block, Columns):
            for column in block.columns:
                yield from flatten(column)
        else:
            yield block
