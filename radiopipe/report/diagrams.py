"""Figures without plotted axes: the icon array, the flow of patients and the nomogram."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from matplotlib.path import Path
from matplotlib.ticker import MaxNLocator
from scipy.special import logit

from radiopipe.report.charts import GREY, INK, LINE, PALETTE, VERMILION, Key, add_key, plot_size, wrapped
from radiopipe.report.document import TEXT_WIDTH, Chart
from radiopipe.report.nomogram import nomogram
from radiopipe.report.study import Linear
from radiopipe.report.wording import significant

_BODY = [(-0.5, -1), (-0.5, -0.15), (-0.5, 0.3), (0, 0.3), (0.5, 0.3), (0.5, -0.15), (0.5, -1), (-0.5, -1)]
_PERSON = Path.make_compound_path(
    Path.circle((0, 0.7), 0.3),
    Path(_BODY, [Path.MOVETO, Path.LINETO, *[Path.CURVE3] * 4, Path.LINETO, Path.CLOSEPOLY]),
)
_RISKS = (0.5, 0.1, 0.9, 0.01, 0.99, 0.3, 0.7, 0.001, 0.999, 0.05, 0.95, 0.2, 0.8, 0.4, 0.6)  # by priority


def icon_array(groups: Sequence[tuple[str, int, int, bool]], caption: str, key_lines: int) -> Chart:
    """A hundred people. A group is its words, its count, its colour's place, and whether it is filled.

    The figure is as tall as a plot with `key_lines`, to stand beside one.
    """

    def draw(figure: Figure) -> None:
        axes = _sheet(figure)
        width, height = figure.get_size_inches()
        row = (height - LINE * len(groups) - 0.16) / 10
        key: Key = []
        start = 0
        for words, count, color, right in groups:
            places = np.arange(start, start := start + count)
            x, y = 0.28 + (places % 10) * (width - 0.56) / 9, 0.04 + (places // 10 + 0.5) * row
            look: Any = {"marker": _PERSON, "color": PALETTE[color], "mew": 0.8, "linestyle": ""}
            look["mfc"] = look["color"] if right else "white"
            axes.plot(x, y, ms=row * 58, **look)
            key.append((axes.plot([], [], ms=8, **look)[0], f"{count} {words}"))
        add_key(figure, key, 0.05)

    return Chart("icon_array", caption, draw, plot_size(max(key_lines, len(groups) - 2)))


def flow_chart(start: str, left_out: Sequence[str], kept: str, parts: Sequence[str]) -> Chart:
    """Boxes from all cases received, past those left out, to the parts that they were split into."""
    aside = "\n".join(wrapped(reason, 50, 3) for reason in left_out)
    boxes = [
        _height(start),
        _height(aside) if left_out else 0,
        _height(kept),
        max(map(_height, parts), default=0),
    ]
    gap, middle = 0.24, TEXT_WIDTH / 2
    kept_top = 0.03 + (boxes[0] + boxes[1] + gap if left_out else 0)
    parts_top = kept_top + boxes[2] + 1.5 * gap

    def draw(figure: Figure) -> None:
        axes = _sheet(figure)
        if left_out:
            _box(axes, start, middle, 0.03, 3.2)
            _box(axes, aside, middle + 1.86, 0.03 + boxes[0] + gap / 2, 3.1)
            _arrow(axes, [(middle, 0.03 + boxes[0]), (middle, kept_top)])
            level = 0.03 + boxes[0] + (gap + boxes[1]) / 2
            _arrow(axes, [(middle, level), (middle + 0.31, level)])
        _box(axes, kept, middle, kept_top, 3.2)
        share, fork = TEXT_WIDTH / max(len(parts), 2), parts_top - 0.8 * gap
        for place, text in enumerate(parts):
            x = middle + (place - (len(parts) - 1) / 2) * share
            _box(axes, text, x, parts_top, min(share - 0.15, 2.9))
            _arrow(axes, [(middle, kept_top + boxes[2]), (middle, fork), (x, fork), (x, parts_top)])

    height = parts_top + boxes[3] if parts else kept_top + boxes[2]
    return Chart("flow", "Flow of patients.", draw, (TEXT_WIDTH, height + 0.04))


def nomogram_chart(linear: Linear, cutoff: float, cutoff_text: str) -> Chart:
    """A scale for each input, for its points, and from total points to probability."""
    points, row = nomogram(linear), 0.39
    left = 0.55 + 0.058 * min(max(12, *(len(term.name) for term in linear.terms)), 36)
    span = TEXT_WIDTH - left - 0.3
    reach = [abs(points.per_unit[term.name]) * (term.high - term.low) for term in linear.terms]
    total = sum(reach) or 1.0

    def draw(figure: Figure) -> None:
        axes = _sheet(figure)
        strokes: list[Any] = []

        def scale(place: float, name: str, length: float, ticks: dict[float, str], **font: Any) -> None:
            """`length` and the ticks' places are shares of the full span."""
            y = 0.3 + place * row
            axes.text(0.02, y - 0.03, wrapped(name, 36, 3), va="center", linespacing=1.0, size=7.5, **font)
            strokes.append([(left, y), (left + length * span, y)])
            for at, label in ticks.items():
                strokes.append([(left + at * span, y), (left + at * span, y - 0.04)])
                # The two ends of a short scale are written outwards, so that they cannot meet.
                align = "center" if length > 0.14 else "right" if at < length / 2 else "left"
                axes.text(left + at * span, y - 0.06, label, ha=align, va="bottom", size=7)

        scale(0, "Points", 1, {at / 100: str(at) for at in range(0, 101, 10)}, weight="bold")
        for place, (term, length) in enumerate(zip(linear.terms, reach, strict=True), 1):
            per_unit, zero = points.per_unit[term.name] / 100, points.zero_at[term.name]
            ticks = _ticks(term.low, term.high, length / 100)
            scale(
                place, term.name, length / 100, {per_unit * (at - zero): text for at, text in ticks.items()}
            )
        totals = {at / total: text for at, text in _ticks(0, total, 1).items()}
        scale(len(reach) + 1.2, "Total points", 1, totals, weight="bold")
        risks = _risk_ticks(points.base, points.per_point * total)
        scale(len(reach) + 2.2, "Probability", 1, risks, weight="bold")
        at = (logit(cutoff) - points.base) / (points.per_point * total)
        if 0 <= at <= 1:
            x, y = left + at * span, 0.3 + (len(reach) + 2.2) * row
            axes.plot(x, y + 0.05, "^", color=VERMILION, ms=6)
            axes.text(x, y + 0.14, f"Cutoff {cutoff_text}", ha="center", va="top", color=VERMILION, size=7)
        axes.add_collection(LineCollection(strokes, colors=INK, linewidths=0.7), autolim=False)

    caption = (
        "Nomogram. Read each value’s points on the top scale, add them, and read the probability below the "
        "total. The scales span the training patients’ values."
    )
    return Chart("nomogram", caption, draw, (TEXT_WIDTH, 0.62 + (len(reach) + 2.2) * row))


def _ticks(low: float, high: float, length: float) -> dict[float, str]:
    """As many round values as fit a scale of this share of the span; for a short one, its two ends."""
    for bins in range(int(length * 11), 1, -1):
        values = [
            at for at in MaxNLocator(bins, steps=[1, 2, 5, 10]).tick_values(low, high) if low <= at <= high
        ]
        labels = _distinct(values)
        if len(values) > 1 and (values[1] - values[0]) / (high - low) * length > 0.016 * (
            max(map(len, labels)) + 1
        ):
            return dict(zip(values, labels, strict=True))
    return dict(zip((low, high), _distinct([low, high]), strict=True))


def _distinct(values: Sequence[float]) -> list[str]:
    """The values, with the fewest digits that tell them well apart."""
    step = abs(values[1] - values[0]) if len(values) > 1 else 0
    digits = max(3, int(np.log10(max(map(abs, values)) / step)) + 2) if step else 3
    return [significant(value if abs(value) > step * 1e-9 else 0, digits) for value in values]


def _risk_ticks(base: float, span: float) -> dict[float, str]:
    ticks: dict[float, str] = {}
    for risk in (*_RISKS, *np.linspace(0.02, 0.98, 49)):
        at = (logit(risk) - base) / span
        if 0 <= at <= 1 and all(abs(at - other) > (0.07 if risk in _RISKS else 0.15) for other in ticks):
            ticks[at] = f"{risk:g}"
    return ticks


def _sheet(figure: Figure) -> Axes:
    """Bare axes in inches from the top left corner."""
    width, height = figure.get_size_inches()
    axes = figure.add_axes((0, 0, 1, 1), xlim=(0, width), ylim=(height, 0))
    axes.set_axis_off()
    return axes


def _height(text: str) -> float:
    return 0.14 + 0.145 * (text.count("\n") + 1)


def _box(axes: Axes, text: str, x: float, top: float, width: float) -> None:
    height = _height(text)
    axes.add_patch(
        Rectangle((x - width / 2, top), width, height, facecolor="#F3F6F9", edgecolor=GREY, lw=0.6)
    )
    axes.text(x, top + height / 2, text, ha="center", va="center", linespacing=1.3)


def _arrow(axes: Axes, corners: list[tuple[float, float]]) -> None:
    axes.plot(*zip(*corners, strict=True), color=GREY, linewidth=0.7)
    (x, y), down = corners[-1], corners[-1][1] > corners[-2][1]
    axes.plot(x - 0.03 * (not down), y - 0.03 * down, "v" if down else ">", color=GREY, ms=3.5)
