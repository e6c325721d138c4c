"""One picture for each case: its curves beside a map on the anatomy.

It is drawn with Pillow, which takes a tenth of the time that a matplotlib figure does.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, lru_cache

import numpy as np
from PIL import Image as Pillow
from PIL import ImageDraw, ImageFont

from radiopipe.imaging.image import Image, Mask
from radiopipe.imaging.preview import png_bytes, slice_to_show, upright, window

Colour = tuple[int, int, int]
TUMOUR, MUSCLE, INPUT, INK = (200, 60, 20), (0, 114, 178), (120, 120, 120), (30, 30, 30)
_RULE, _PAPER = (225, 225, 225), (255, 255, 255)
_RAMP = np.array([(40, 20, 130), (150, 35, 140), (225, 85, 70), (250, 170, 30), (250, 250, 130)])
_SIZE = (920, 420)
_PLOT = (60, 64, 480, 364)  # left, top, right, bottom
_PANEL_LEFT, _PANEL_SIDE = 520, 330


@dataclass(frozen=True)
class Curve:
    """A labelled series of values, one for each frame, drawn as dots, a line or both."""

    label: str
    values: np.ndarray
    colour: Colour
    dots: bool = True
    line: bool = True


@dataclass(frozen=True)
class Chart:
    """The left half of the picture."""

    x: np.ndarray
    x_label: str
    y_label: str
    curves: Sequence[Curve]
    arrival: float | None = None


def draw_case(chart: Chart, anatomy: Image, frame: int, lesion: Mask, values: Image, title: str) -> bytes:
    """A PNG of the chart, and of the map `values` over one frame, on the lesion's largest slice."""
    canvas = Pillow.new("RGB", _SIZE, _PAPER)
    _draw_chart(canvas, chart)
    _draw_map(canvas, anatomy, frame, lesion, values, title)
    return png_bytes(np.asarray(canvas))


def _draw_chart(canvas: Pillow.Image, chart: Chart) -> None:
    left, top, right, bottom = _PLOT
    pen = ImageDraw.Draw(canvas)
    heights = np.nan_to_num(np.concatenate([curve.values for curve in chart.curves]))
    low, high = min(heights.min(), 0.0), max(heights.max(), 1e-6) * 1.05

    def x_of(x: np.ndarray | float) -> np.ndarray:
        return np.asarray(np.interp(x, chart.x[[0, -1]], (left + 6, right - 6)))

    def y_of(y: np.ndarray | float) -> np.ndarray:
        return np.asarray(np.interp(y, (low, high), (bottom - 6, top)))

    for tick in _ticks(low, high):
        pen.line([left, float(y_of(tick)), right, float(y_of(tick))], _RULE)
        _write(canvas, left - 6, y_of(tick), f"{tick:g}", 1.0)
    for tick in _ticks(chart.x[0], chart.x[-1]):
        pen.line([float(x_of(tick)), bottom, float(x_of(tick)), bottom + 4], INK)
        _write(canvas, x_of(tick), bottom + 15, f"{tick:g}", 0.5)
    pen.line([left, top, left, bottom, right, bottom], INK)
    if chart.arrival is not None:
        pen.line([float(x_of(chart.arrival)), top, float(x_of(chart.arrival)), bottom], INPUT)
        _write(canvas, x_of(chart.arrival), top - 9, "arrival", 0.5)
    _write(canvas, (left + right) / 2, bottom + 37, chart.x_label, 0.5)
    _write(canvas, 12, 14, chart.y_label)

    key = left
    for curve in chart.curves:
        points = [(x, y) for x, y in zip(x_of(chart.x), y_of(curve.values), strict=True) if np.isfinite(y)]
        for places in (points, [(key, 36), (key + 8, 36), (key + 16, 36)]):
            if curve.line:
                pen.line(places, curve.colour, 2)
            for x, y in places if curve.dots else ():
                pen.ellipse([x - 3, y - 3, x + 3, y + 3], curve.colour)
        key += 40 + _write(canvas, key + 24, 36, curve.label)


def _draw_map(
    canvas: Pillow.Image, anatomy: Image, frame: int, lesion: Mask, values: Image, title: str
) -> None:
    axis, box = slice_to_show(anatomy, lesion, zoom=True)
    grey, shown = (image.frame(at, box).squeeze(axis) for image, at in ((anatomy, frame), (values, 0)))
    known = np.isfinite(shown)
    pixels = window(grey, known, "MR")[..., None].repeat(3, axis=2)
    top = _scale_top(shown[known])
    pixels[known] = _colours(shown[known] / top)

    extent = np.delete(anatomy.grid.spacing, axis) * grey.shape
    height, width = np.maximum(extent * _PANEL_SIDE / extent.max(), 1).astype(int)
    enlarged = Pillow.fromarray(pixels).resize((width, height), Pillow.Resampling.NEAREST)
    panel = Pillow.fromarray(upright(np.asarray(enlarged), anatomy, axis))
    canvas.paste(
        panel, (_PANEL_LEFT + (_PANEL_SIDE - panel.width) // 2, 36 + (_PANEL_SIDE - panel.height) // 2)
    )
    bar = _colours(np.linspace(1, 0, _PANEL_SIDE))[:, None].repeat(14, axis=1)
    canvas.paste(Pillow.fromarray(bar.astype(np.uint8)), (_PANEL_LEFT + _PANEL_SIDE + 10, 36))
    for tick in _ticks(0, top):
        _write(canvas, _PANEL_LEFT + _PANEL_SIDE + 29, 36 + _PANEL_SIDE * (1 - tick / top), f"{tick:g}")
    _write(canvas, _PANEL_LEFT, 14, title)
    _write(canvas, _PANEL_LEFT, _PLOT[3] + 20, f"On frame {frame}, slice {box[axis].start}.")
    _write(canvas, _PANEL_LEFT, _PLOT[3] + 37, "Voxels without a value stay grey.")


def _scale_top(values: np.ndarray) -> float:
    """The value of the brightest colour, which a few wild voxels do not move."""
    if not len(values):
        return 1.0
    low, high, most = np.percentile(values, [25, 75, 100])
    top = float(min(most, high + 2 * (high - low)))
    return top if top > 0 else 1.0


def _colours(shares: np.ndarray) -> np.ndarray:
    return np.stack(
        [np.interp(shares, np.linspace(0, 1, len(_RAMP)), channel) for channel in _RAMP.T], axis=-1
    )


def _ticks(low: float, high: float) -> list[float]:
    """Three to seven round numbers between two limits."""
    unit = 10 ** np.floor(np.log10((high - low) / 6))
    step = next(unit * factor for factor in (1, 2, 5, 10) if (high - low) / (unit * factor) <= 6)
    return [step * count for count in range(int(np.ceil(low / step)), int(np.floor(high / step + 1e-9)) + 1)]


def _write(
    canvas: Pillow.Image, x: np.ndarray | float, y: np.ndarray | float, text: str, align: float = 0.0
) -> int:
    """Write text centred on y, starting (0), centred (0.5) or ending (1) at x. Returns its width."""
    stencil = _stencil(text)
    canvas.paste(INK, (int(x - align * stencil.width), int(y - stencil.height / 2)), stencil)
    return stencil.width


@lru_cache(maxsize=256)
def _stencil(text: str) -> Pillow.Image:
    stencil = Pillow.new("L", (int(_font().getlength(text)) + 2, 18))
    ImageDraw.Draw(stencil).text((0, 0), text, 255, _font())
    return stencil


@cache
def _font() -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    return ImageFont.load_default(14)
