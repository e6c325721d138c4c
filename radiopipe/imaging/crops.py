"""Square pictures of a lesion, for any network, from 2D images, volumes, phases and clips."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import permutations
from typing import Literal

import numpy as np
from PIL import Image as Picture

from radiopipe.errors import InputError
from radiopipe.imaging.image import WHOLE, Grid, Image, Mask

Region = Literal["masked", "box", "whole"]  # the lesion on black, its box with the background, or everything
Slices = Literal["largest", "three_planes", "pooled"]
Fit = Literal["pad", "stretch", "native"]  # keep the physical aspect; fill the square; or never enlarge
Window = tuple[float, float] | Literal["auto"]

AUTO_PERCENTILES = (0.5, 99.5)
EQUAL_SPACING = 0.01  # relative difference below which no axis counts as the one across slices


@dataclass(frozen=True)
class Crops:
    """`pixels` is float32 (view, frame, y, x), 0 on the background. `inside` (view, y, x) is the region."""

    pixels: np.ndarray
    inside: np.ndarray


def crop_lesion(
    image: Image,
    mask: Mask | None,
    size: int,
    *,
    frames: Sequence[int] = (0,),
    region: Region = "masked",
    margin: float = 0.0,
    slices: Slices = "largest",
    most_slices: int = 16,
    fit: Fit = "pad",
    window: Window | None = "auto",
) -> Crops:
    """Cut the lesion's box, plus `margin` of its extent on each side, and resize it bilinearly.

    A volume gives one view for each chosen slice, turned the same way however its file orders the axes.
    `window` maps grey values to 0..1, the same for all views and frames; None keeps them as they are.
    Without a mask, the whole image stands for the lesion.
    """
    box = WHOLE if mask is None or region == "whole" else mask.box(_margins(mask, margin))
    stack = image.stack(box, frames)
    lesion = np.ones(stack.shape[1:], bool) if mask is None else mask.array[box]
    stack, lesion, spacing = _upright(stack, lesion, image.grid)
    views = []
    for axis, indices in _choose_slices(lesion, spacing, image.grid, slices, most_slices):
        planes, outlines = np.moveaxis(stack, axis + 1, 0)[indices], np.moveaxis(lesion, axis, 0)[indices]
        if region != "whole":
            planes, outlines, real = _cut(planes, outlines, margin)
        else:
            real = np.ones_like(outlines)
        kept = outlines if region == "masked" else real
        views += [(*view, np.delete(spacing, axis)) for view in zip(planes, kept, real, strict=True)]
    if window == "auto" and stack.dtype != np.uint8:  # percentiles are of what is shown
        stack = np.concatenate([planes[:, real].ravel() for planes, _, real, _ in views])
    limits = grey_limits(stack, window) if window else None
    pixels, inside = [], []
    for planes, kept, _, pixel_mm in views:
        if planes.dtype.kind == "f" and not np.isfinite(planes[:, kept]).all():
            raise InputError("the image has NaN or infinite values in the crop. Repair or mask them out.")
        grey = np.where(kept, to_unit(planes, limits) if limits else planes, 0)
        pixels.append([fit_square(plane, size, pixel_mm, fit) for plane in grey])
        inside.append(fit_square(kept, size, pixel_mm, fit) >= 0.5)
    return Crops(np.array(pixels), np.array(inside))


def spread(count: int, wanted: int) -> list[int]:
    """`wanted` indices at the middles of equal parts of range(count). Some repeat if count is smaller."""
    return [(2 * part + 1) * count // (2 * wanted) for part in range(wanted)]


def grey_limits(values: np.ndarray, window: Window = "auto") -> tuple[float, float]:
    """Black and white. "auto" is the full range of an 8-bit image, or else percentiles of the values."""
    if window != "auto":
        return window
    if values.dtype == np.uint8:
        return 0.0, 255.0
    finite = values[np.isfinite(values)]
    low, high = np.percentile(finite, AUTO_PERCENTILES).tolist() if finite.size else (0.0, 0.0)
    return low, high if high > low else low + 1.0


def to_unit(values: np.ndarray, limits: tuple[float, float]) -> np.ndarray:
    """Grey values as float32 from 0 (black) to 1 (white)."""
    low, high = limits
    return np.clip((values.astype(np.float32) - low) / (high - low), 0, 1)


def resize(plane: np.ndarray, height: int, width: int) -> np.ndarray:
    """Bilinear resizing to float32, which averages when it shrinks."""
    picture = Picture.fromarray(np.ascontiguousarray(plane, np.float32))
    return np.asarray(picture.resize((width, height), Picture.Resampling.BILINEAR))


def fit_square(
    plane: np.ndarray, size: int, pixel_mm: Sequence[float] | np.ndarray = (1.0, 1.0), fit: Fit = "pad"
) -> np.ndarray:
    """The plane in the middle of a black square."""
    extent = np.multiply(plane.shape, pixel_mm)
    scale = size / extent if fit == "stretch" else size / extent.max()
    if fit == "native":
        scale = min(scale, 1 / min(pixel_mm))
    height, width = np.maximum(np.rint(extent * scale), 1).astype(int).tolist()
    top, left = (size - height) // 2, (size - width) // 2
    square = np.zeros((size, size), np.float32)
    square[top : top + height, left : left + width] = resize(plane, height, width)
    return square


def _margins(mask: Mask, margin: float) -> list[int]:
    return [round(margin * (part.stop - part.start)) for part in mask.bounds]


def _upright(stack: np.ndarray, lesion: np.ndarray, grid: Grid) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Flip and swap a volume's axes to run head to foot, front to back, and right to left."""
    spacing = np.array(grid.spacing)
    if grid.flat_axis is not None:
        return stack, lesion, spacing
    cosines = np.reshape(grid.direction, (3, 3))[::-1, ::-1] * [[-1], [1], [1]]  # patient axis, array axis
    order = list(max(permutations(range(3)), key=lambda axes: np.abs(cosines[range(3), axes]).sum()))
    flips = np.flatnonzero(cosines[range(3), order] < 0).tolist()
    stack = np.flip(stack.transpose(0, *(axis + 1 for axis in order)), tuple(axis + 1 for axis in flips))
    return stack, np.flip(lesion.transpose(order), tuple(flips)), spacing[order]


def _choose_slices(
    lesion: np.ndarray, spacing: np.ndarray, grid: Grid, slices: Slices, most: int
) -> list[tuple[int, list[int]]]:
    """Axes, each with the slices across it. Slices are the thickest direction's, or else axial."""
    if grid.flat_axis is not None:
        return [(grid.flat_axis, [0])]
    across = int(np.argmax(spacing >= spacing.max() * (1 - EQUAL_SPACING)))
    chosen = []
    for axis in range(3) if slices == "three_planes" else [across]:
        areas = np.moveaxis(lesion, axis, 0).sum(axis=(1, 2))
        among = np.flatnonzero(areas if slices == "pooled" else areas == areas.max())
        wanted = min(most, len(among)) if slices == "pooled" else 1
        chosen.append((axis, among[spread(len(among), wanted)].tolist()))
    return chosen


def _cut(planes: np.ndarray, outlines: np.ndarray, margin: float) -> tuple[np.ndarray, ...]:
    """The box around the outlines, black where it passes the image's edge, and where it does not."""
    around = Mask(outlines, Grid((len(outlines), outlines.shape[1], outlines.shape[2])))
    margins = _margins(around, margin)
    _, rows, columns = box = around.box(margins)
    lacking = [
        (extra - (tight.start - wide.start), extra - (wide.stop - tight.stop))
        for extra, tight, wide in zip(margins, around.bounds, box, strict=True)
    ][1:]
    return tuple(
        np.pad(array[..., rows, columns], [(0, 0)] * (array.ndim - 2) + lacking)
        for array in (planes, outlines, np.ones_like(outlines))
    )
