"""The look of all figures, a general bar chart, and saving them."""

import logging
import re
import warnings
from collections.abc import Iterable, Mapping, Sequence
from io import BytesIO, StringIO
from itertools import cycle
from typing import Any
from unicodedata import east_asian_width

import matplotlib
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.font_manager import fontManager
from PIL import Image

from radiopipe.report.document import TEXT_WIDTH, Chart
from radiopipe.report.wording import printable_text, shortened

DPI = 300
# Okabe and Ito's colours, which people with any common colour blindness can tell apart.
BLUE, VERMILION, GREEN, PURPLE, ORANGE, SKY = "#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9"
PALETTE = (BLUE, VERMILION, GREEN, PURPLE, ORANGE, SKY, "#000000")
INK, GREY, PALE = "#1B1F23", "#7A828A", "#C9CED3"
HALF_WIDTH = 3.35  # inches
LINE = 0.16  # inches for a line of a key
# For names in Chinese, Japanese and Korean, which matplotlib's own font lacks: Windows, macOS, then Linux.
_EAST_ASIAN = (
    *("Microsoft YaHei", "Yu Gothic", "Malgun Gothic", "Arial Unicode MS", "Hiragino Sans GB"),
    *("Noto Sans CJK JP", "Noto Sans CJK SC", "WenQuanYi Zen Hei", "Droid Sans Fallback"),
)
logging.getLogger("matplotlib.font_manager").addFilter(  # some have no bold, which is no fault
    lambda record: not any(name in record.getMessage() for name in _EAST_ASIAN)
)
_INSTALLED = set(fontManager.get_font_names())
_STYLE: Any = {
    "font.family": ["sans-serif", "DejaVu Sans", *(name for name in _EAST_ASIAN if name in _INSTALLED)],
    "font.sans-serif": ["Arial", "Liberation Sans", "DejaVu Sans"],
    "font.size": 8,
    "text.parse_math": False,  # a user's "$" is a dollar sign
    "text.color": INK,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.linewidth": 0.6,
    "xtick.major.width": 0.6,
    "ytick.major.width": 0.6,
    "xtick.major.size": 2.5,
    "ytick.major.size": 2.5,
    "lines.linewidth": 1.4,
    "legend.frameon": False,
    "legend.labelspacing": 0.35,
    "legend.handlelength": 1.8,
    "svg.fonttype": "none",  # text stays text, to search and to edit
}

Key = list[tuple[Artist, str]]


def render(chart: Chart) -> tuple[str, bytes]:
    """The chart as SVG and as a 300 dpi PNG, whatever the user's own matplotlib settings."""
    with matplotlib.rc_context(), warnings.catch_warnings():
        matplotlib.rcdefaults()
        matplotlib.rcParams.update({**_STYLE, "svg.hashsalt": chart.name})
        warnings.filterwarnings("ignore", "Glyph .* missing")  # no font here has it; a browser's may
        figure = Figure(chart.size, DPI)
        chart.draw(figure)
        canvas, png, svg = FigureCanvasAgg(figure), BytesIO(), StringIO()
        canvas.draw()
        pixels = Image.frombuffer("RGBA", canvas.get_width_height(), canvas.buffer_rgba())
        pixels.convert("RGB").save(png, "png", dpi=(DPI, DPI), compress_level=2)
        figure.savefig(svg, format="svg", metadata=dict.fromkeys(["Date", "Creator", "Format", "Type"]))
    text = svg.getvalue()
    # Groups are named alike in every figure, and one page holds them all.
    return printable_text(re.sub(r'<g id="[^"]*"', "<g", text[text.index("<svg") :])), png.getvalue()


def plot_size(key_lines: int, width: float = HALF_WIDTH, height: float = 2.85) -> tuple[float, float]:
    """Inches for a plot with a key of this many lines below it."""
    return width, height + LINE * key_lines


def plot_area(figure: Figure, x: str, y: str, key_lines: int = 0, left: float = 0.52) -> Axes:
    """Labelled axes inside fixed margins, which cost a fraction of an automatic layout."""
    width, height = figure.get_size_inches()
    bottom = 0.44 + LINE * key_lines
    axes = figure.add_axes(
        (left / width, bottom / height, 1 - (left + 0.14) / width, 1 - (bottom + 0.08) / height)
    )
    axes.set_xlabel(x)
    axes.set_ylabel(y)
    axes.xaxis.set_label_coords(0.5, -0.24 / (height - bottom - 0.08))
    axes.yaxis.set_label_coords(-(left - 0.16) / (width - left - 0.14), 0.5)
    return axes


def add_key(figure: Figure, key: Key, left: float = 0.42) -> None:
    """The key, below the plot, where it can cover nothing."""
    handles, labels = zip(*key, strict=True)
    figure.legend(
        handles, labels, loc="lower left", borderaxespad=0, bbox_to_anchor=(left / figure.get_figwidth(), 0)
    )


def line_styles() -> Iterable[dict[str, Any]]:
    """Colours, and then dashes, for as many lines as there are."""
    return cycle([{"color": color, "linestyle": dash} for dash in ("-", "--", ":") for color in PALETTE])


def _width(text: str) -> int:
    """In Latin letters. An East Asian character is as wide as two."""
    return sum(1 + (east_asian_width(character) in "WF") for character in text)


def wrapped(name: str, width: int, lines: int = 2) -> str:
    """A feature's name over a few lines, broken after its separators where it can be."""
    width = width * len(name) // _width(name) if name else width
    rest = shortened(" ".join(name.split()), width * lines)
    found: list[str] = []
    while len(rest) > width:
        earliest = max(len(rest) - width * (lines - len(found) - 1), width // 4)
        cut = max((at for at in range(earliest, width + 1) if rest[at - 1] in " ._-"), default=width)
        found.append(rest[:cut])
        rest = rest[cut:]
    return "\n".join([*found, rest])


def bar_chart(
    name: str, caption: str, bars: Mapping[str, float], x: str, marked: Sequence[str] = ()
) -> Chart:
    """Level bars with room for long names. If any are `marked`, the rest are pale."""
    labels = [wrapped(label, 58) for label in bars]
    left = 0.3 + 0.062 * max(_width(line) for label in labels for line in label.split("\n"))

    def draw(figure: Figure) -> None:
        axes = plot_area(figure, x, "", left=left)
        colors = [BLUE if label in marked or not marked else PALE for label in bars]
        axes.barh(range(len(bars)), list(bars.values()), 0.62, color=colors)
        axes.axvline(0, color=INK, linewidth=0.6)
        for place, label in enumerate(labels):
            axes.text(-0.015, place, label, ha="right", va="center", transform=axes.get_yaxis_transform())
        axes.set(yticks=[], ylim=(len(bars) - 0.4, -0.6))
        axes.spines["left"].set_visible(False)

    row = 0.3 if any("\n" in label for label in labels) else 0.18
    return Chart(name, caption, draw, (TEXT_WIDTH, 0.6 + row * len(bars)))
