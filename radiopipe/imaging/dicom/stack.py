"""Arranging the planes of one DICOM series into slices and frames, by their headers alone."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from radiopipe.errors import InputError
from radiopipe.imaging.dicom.elements import Elements
from radiopipe.imaging.dicom.planes import Plane
from radiopipe.imaging.dicom.timing import ORDER_KEYS
from radiopipe.imaging.geometry import grid_from_axes, unplaced_grid
from radiopipe.imaging.image import Grid

SAME_PLACE_MM = 0.011  # planes closer than this are one slice: headers round to as few as two decimals
OFF_GRID = 0.1  # voxels by which a slice may miss its place on an even grid
_VOLUME_MODALITIES = ("CT", "MR", "PT", "NM", "MG")  # whose multi-frame files hold slices, not a clip


@dataclass(frozen=True)
class Stack:
    """Planes as `frames[frame][slice]`, with slices in ascending order along their normal."""

    grid: Grid
    frames: list[list[Plane]]
    notes: tuple[str, ...] = ()


def arrange(planes: Sequence[Plane]) -> Stack:
    """Order planes of one size and orientation. Those at one position are successive frames."""
    first = planes[0]
    if "MOSAIC" in first.tags.text("ImageType"):
        raise InputError("the slices are tiled in a Siemens mosaic. Convert the series with dcm2niix.")
    spacing, notes = pixel_spacing(first.tags)
    is_clip = len(planes) > 1 and planes[1].tags is first.tags and planes[1].position == first.position
    if not (spacing and all(plane.position for plane in planes)) or is_clip:
        return _without_positions(planes, spacing, notes)
    positions = np.array([plane.position for plane in planes])
    axes = plane_axes(first, spacing)
    slices = _slice_numbers(positions @ axes[2], max(SAME_PLACE_MM, 0.02 * (stated_step(first.tags) or 0)))
    counts = np.bincount(slices)
    if counts.min() != counts.max():
        depth = positions[slices == counts.argmin()][0] @ axes[2]
        raise InputError(
            f"a slice is missing or doubled: the position at {depth:.1f} mm has {counts.min()} images, and "
            f"others have {counts.max()}. Export the whole series again, into an empty folder."
        )
    order = _frame_order(planes, slices) if counts[0] > 1 else np.argsort(slices)
    table = order.reshape(len(counts), -1).T
    frames = [[planes[index] for index in frame] for frame in table.tolist()]
    return Stack(_even_grid(frames, positions[table], axes), frames, notes)


def plane_axes(plane: Plane, spacing: Sequence[float]) -> np.ndarray:
    """The steps along a row and down a column, and the unit normal, as rows."""
    across, down = (axis / np.linalg.norm(axis) for axis in np.reshape(plane.orientation, (2, 3)))
    normal = np.cross(across, down)
    return np.array([across * spacing[1], down * spacing[0], normal / np.linalg.norm(normal)])


def pixel_spacing(tags: Elements) -> tuple[tuple[float, ...], tuple[str, ...]]:
    """The (y, x) pixel size in mm, empty where it is unknown or not to be trusted, and any note on it."""
    if regions := [each for each in tags.items("SequenceOfUltrasoundRegions") if _is_picture(each)]:
        return _ultrasound_spacing(tags, regions)
    if len(spacing := tags.numbers("PixelSpacing")) == 2 and min(spacing) > 0:
        return spacing, ()
    if len(spacing := tags.numbers("ImagerPixelSpacing")) == 2 and min(spacing) > 0:
        factor = max(tags.number("EstimatedRadiographicMagnificationFactor") or 1.0, 1.0)
        note = f"The detector's pixel size was divided by the stated magnification, {factor:g}."
        return tuple(step / factor for step in spacing), (note,) if factor > 1 else ()
    return (), ()


def stated_step(tags: Elements) -> float | None:
    """The distance between slices as the header states it, which positions overrule."""
    return abs(tags.number("SpacingBetweenSlices") or tags.number("SliceThickness") or 0) or None


def _is_picture(region: Elements) -> bool:
    """Whether both axes of an ultrasound region are in centimetres (unit 3), unlike a trace's."""
    return region.count("PhysicalUnitsXDirection") == 3 == region.count("PhysicalUnitsYDirection")


def _ultrasound_spacing(tags: Elements, regions: list[Elements]) -> tuple[tuple[float, ...], tuple[str, ...]]:
    sizes = 10 * np.abs([[each.number(f"PhysicalDelta{axis}") or 0 for axis in "YX"] for each in regions])
    fits = all(
        region.count("RegionLocationMaxX1") <= tags.count("Columns")
        and region.count("RegionLocationMaxY1") <= tags.count("Rows")
        for region in regions
    )
    if fits and sizes.all() and np.allclose(sizes, sizes[0], rtol=0.01, atol=0):
        return tuple(sizes[0].tolist()), ()
    doubt = "differ in pixel size" if fits else "do not fit the frame, so the image was resized or cropped"
    return (), (
        f"The ultrasound regions {doubt}. The pixel size is unknown unless pixel_spacing_mm gives it.",
    )


def _without_positions(planes: Sequence[Plane], spacing: tuple[float, ...], notes: tuple[str, ...]) -> Stack:
    first = planes[0]
    if len({plane.header for plane in planes}) > 1:
        raise InputError(
            f"the series is {len({plane.header for plane in planes})} separate images without positions and "
            f"pixel sizes, such as {first.header.path.name}. Name one file, or join several with | as frames."
        )
    is_volume = first.tags.text("Modality") in _VOLUME_MODALITIES and not first.tags.numbers("FrameTime")
    frames = [list(planes)] if is_volume else [[plane] for plane in planes]
    step = stated_step(first.tags) if len(frames[0]) > 1 else 1.0
    grid = unplaced_grid((len(frames[0]), *first.shape), (step, *spacing) if step and spacing else None)
    return Stack(grid, frames, notes)


def _slice_numbers(depths: np.ndarray, tolerance_mm: float) -> np.ndarray:
    """Each plane's slice, counted along the normal."""
    order = np.argsort(depths)
    numbers = np.empty(len(depths), int)
    numbers[order] = np.append(0, np.cumsum(np.diff(depths[order]) > tolerance_mm))
    return numbers


def _frame_order(planes: Sequence[Plane], slices: np.ndarray) -> np.ndarray:
    """The planes' indices, by slice and then by frame."""
    keys = np.array([slices, *(key for read in ORDER_KEYS if (key := read(planes)) is not None)])
    order = np.lexsort(keys[::-1])
    if not np.diff(keys[:, order]).any(axis=0).all():
        raise InputError(
            "several images share a position, and no time or number tells them apart. Export the series "
            "again, into an empty folder."
        )
    return order


def _even_grid(frames: list[list[Plane]], positions: np.ndarray, axes: np.ndarray) -> Grid:
    """The grid of (frame, slice, xyz) positions, which must all lie on it."""
    first, count = frames[0][0], len(frames[0])
    corners = positions[0]
    if count == 1:
        axes[2] *= stated_step(first.tags) or 1.0
    else:
        _refuse_gaps(frames, corners @ axes[2])
        step = (corners[-1] - corners[0]) / (count - 1)
        square = axes[2] * (step @ axes[2])
        drift = np.linalg.norm(step - square) * (count - 1)
        axes[2] = square if drift < OFF_GRID / 2 * np.linalg.norm(axes[:2], axis=1).min() else step
    grid = grid_from_axes((count, *first.shape), axes, corners[0])
    misses = (positions - corners[0] - np.arange(count)[:, None] * axes[2]) @ np.linalg.inv(axes)
    if np.abs(misses).max() > OFF_GRID:
        raise InputError(
            f"the slices are not evenly spaced in one line: one is {np.abs(misses).max():.2g} voxels out of "
            "place. Export one evenly spaced series, or resample it, for example in 3D Slicer."
        )
    return grid


def _refuse_gaps(frames: list[list[Plane]], depths: np.ndarray) -> None:
    gaps = np.diff(depths)
    usual, stated = gaps.min(), stated_step(frames[0][0].tags)
    if len(frames) == 1 and stated and usual > 1.9 * stated:
        # Evenly spaced, but every second slice is gone if the slices' numbers skip as well.
        numbers = [plane.tags.count("InstanceNumber") for plane in frames[0]]
        if (np.abs(np.diff(numbers)) == round(usual / stated)).all():
            usual = stated
    if gaps.max() > 1.5 * usual:
        at = gaps.argmax()
        raise InputError(
            f"a slice is missing: there is a gap of {gaps[at]:.3g} mm, from {depths[at]:.1f} to "
            f"{depths[at + 1]:.1f} mm, where slices are {usual:.3g} mm apart. Export the whole series again."
        )
