"""Reading an image or a mask from any supported file or folder."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Protocol

import numpy as np

from radiopipe.errors import InputError, listing
from radiopipe.imaging.align import align
from radiopipe.imaging.formats import Format, format_of, numbered_files, open_file
from radiopipe.imaging.image import Grid, Image, Mask
from radiopipe.imaging.join import join_frames
from radiopipe.imaging.labels import open_label_map
from radiopipe.imaging.lazy import naming
from radiopipe.imaging.segments import Segment, choose_segment
from radiopipe.memo import shared


class MaskFile(Protocol):
    """A label map, a DICOM SEG or an RTSTRUCT."""

    segments: list[Segment]

    def mask(self, segment: Segment, grid: Grid) -> Mask:
        """The segment on the file's own grid or, if it has none, on the image's `grid`."""


def read_image(
    paths: Sequence[Path] | Path | str,
    *,
    series: str | None = None,
    times_s: Sequence[float] | None = None,
    pixel_spacing_mm: Sequence[float] | None = None,
    reading: str = "",
) -> Image:
    """Open a file or a DICOM folder, or several as the frames of one image. Voxels are read on demand.

    `series` chooses among a folder's DICOM series by UID, number or description; several, joined by `|`,
    are frames. `times_s` replaces the frame times, and a negative first time puts the injection at 0.
    `pixel_spacing_mm` is one size, or width and height, or those and the slice spacing.
    Calls with one `reading` list a folder of many series only once; see `memo.shared`.
    """
    reading = reading if series else ""  # without a choice, the folder is one case's own
    sources = [Path(paths)] if isinstance(paths, str | Path) else [Path(path) for path in paths]
    kinds = []
    for path in sources:
        with naming(path):
            kinds.append(shared(reading, format_of, path))
    if set(kinds) == {Format.DICOM}:
        from radiopipe.imaging.dicom.read import open_dicom

        image = open_dicom(sources, series, reading)
    else:
        image = join_frames([_open(path, kind) for path, kind in zip(sources, kinds, strict=True)], sources)
    with naming(sources[0]):
        if times_s:
            image = _with_times(image, times_s)
        if pixel_spacing_mm:
            image = _with_spacing(image, pixel_spacing_mm)
        _check_times(image)
    return image


def read_mask(path: Path | str, grid: Grid, *, segment: str | float | None = None) -> Mask:
    """One segment of a label map, DICOM SEG or RTSTRUCT, on an image's grid. It is never empty.

    `segment` is a value or a name, and may be left out where the file holds one segment. In a file with
    layers, counted from 0, it may be `layer 1` or `2 in layer 1`: the latter is pyradiomics's `label: 2`
    with `label_channel: 1`. A file without layers is layer 0.
    """
    path = Path(path)
    source = open_mask(path)
    with naming(path):
        chosen = choose_segment(source.segments, None if segment is None else str(segment))
        return place_segment(source, chosen, grid)


def place_segment(source: MaskFile, segment: Segment, grid: Grid) -> Mask:
    """One of an open file's segments, on an image's grid."""
    mask = source.mask(segment, grid)
    if not mask.array.any():
        raise InputError(f"segment {segment} is empty. Draw it again, or choose another.")
    return align(mask, grid)


def open_mask(path: Path) -> MaskFile:
    """Open a mask file, to list its segments."""
    with naming(path):
        if (kind := format_of(path)) is Format.FOLDER:
            first, *others = numbered_files(path)
            if others:
                raise InputError(f"the folder holds {len(others) + 1} files. Name the mask's own file.")
            return open_mask(first)
        if kind is not Format.DICOM:
            return open_label_map(path, kind)
        from radiopipe.imaging.dicom.masks import open_dicom_mask

        return open_dicom_mask(path)


def _open(path: Path, kind: Format) -> Image:
    with naming(path):
        if kind is Format.FOLDER:
            return read_image(numbered_files(path))
        return read_image(path) if kind is Format.DICOM else open_file(path)


def _with_spacing(image: Image, sizes: Sequence[float]) -> Image:
    grid = image.grid
    if len(sizes) > 3 or not all(0 < size < np.inf for size in sizes):
        raise InputError(
            "pixel_spacing_mm must be one to three positive numbers: width, height, slice spacing."
        )
    x, y = [*sizes, *sizes][:2]
    z = sizes[2] if len(sizes) == 3 else grid.spacing[0]
    is_placeholder = not grid.spacing_known or np.allclose(grid.spacing[1:], 1)
    if grid.shape[0] > 1 and len(sizes) < 3 and not grid.spacing_known:
        raise InputError(
            "the image has slices but no spacing. Give three numbers in pixel_spacing_mm: width, height and "
            "slice spacing."
        )
    if grid.spacing_known and np.allclose((z, y, x), grid.spacing, rtol=0.01, atol=0):
        return image
    stated = " x ".join(f"{step:.4g}" for step in grid.spacing[::-1][: max(len(sizes), 2)])
    if grid.placed and not is_placeholder:
        raise InputError(
            f"pixel_spacing_mm is {listing(sizes)}, but the file states {stated} mm. Clear the cell, or "
            "correct the file."
        )
    notes = [f"pixel_spacing_mm replaces the file's own {stated} mm."] if grid.spacing_known else []
    as_stored = grid.as_stored or ((grid,) if grid.placed else ())
    grid = replace(grid, spacing=(float(z), float(y), float(x)), spacing_known=True, as_stored=as_stored)
    return replace(image, grid=grid, notes=(*image.notes, *notes))


def _with_times(image: Image, times: Sequence[float]) -> Image:
    if image.frames == 1 < len(times) == image.grid.shape[0]:
        image = _slices_as_frames(image)
    if len(times) != image.frames:
        raise InputError(f"'times' has {len(times)} values for {image.frames} frames. Give one for each.")
    injection = 0.0 if times[0] < 0 else None
    header_times, header_injection = image.times_s, image.acquisition.injection_time_s
    if injection is None and header_times and header_injection is not None:
        injection = header_injection - header_times[0] + times[0]
    acquisition = replace(image.acquisition, injection_time_s=injection)
    return replace(image, times_s=tuple(map(float, times)), energies_kev=None, acquisition=acquisition)


def _slices_as_frames(image: Image) -> Image:
    """A stack of slices that is a clip, since each has a time."""
    grid = image.grid.crop((slice(1), slice(None), slice(None)))
    return Image(
        grid,
        lambda index, box: image.frame(0, (slice(index, index + 1), box[1], box[2])),
        image.grid.shape[0],
        acquisition=image.acquisition,
        notes=image.notes,
        stored_2d=True,
    )


def _check_times(image: Image) -> None:
    times = image.times_s or ()
    if not (np.isfinite(times).all() and (np.diff(times) > 0).all()):
        raise InputError(
            f"the frame times do not increase: {listing((f'{time:g}' for time in times), 12)} s. Check the "
            "order of the frames, and give their times in the manifest's 'times' column."
        )
