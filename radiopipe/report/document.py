"""The one structure of a report, which is rendered as HTML and as Word. All text is plain, never markup."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal

if TYPE_CHECKING:
    from matplotlib.figure import Figure as Canvas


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
    width: float = 6.9  # inches; the page's text is 6.9 wide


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


def flatten(blocks: Sequence[Block]) -> Iterator[Block]:
    """The blocks, with columns opened up."""
    for block in blocks:
        if isinstance(block, Columns):
            for column in block.columns:
                yield from flatten(column)
        else:
            yield block
