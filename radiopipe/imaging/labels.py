"""Masks stored as label maps, with any values and any number of layers."""

import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np

from radiopipe.errors import InputError
from radiopipe.imaging.formats import Format, open_file
from radiopipe.imaging.image import Box, Grid, Image, Mask
from radiopipe.imaging.nrrd import read_nrrd_header
from radiopipe.imaging.pictures import COLOUR_TYPE, is_jpeg, open_picture
from radiopipe.imaging.segments import Segment

FEW_LABELS = 12  # up to this many values are labels, however they are scattered
PATCHINESS = 0.5  # beyond that, over this share of a typical label's voxels equal their neighbour


class LabelMap:
    """An image whose non-zero values are segments, and whose frames are layers.

    `names` gives a segment's name by its (layer, value).
    """

    def __init__(self, image: Image, names: Mapping[tuple[int, float], str] | None = None) -> None:
        self.image = image
        self.boxes: dict[int, Box] = {}
        self.segments: list[Segment] = []
        for layer in range(image.frames):
            labels = image.frame(layer)
            if (box := _occupied(labels)) is None:
                continue
            self.boxes[layer] = box
            self.segments += [
                Segment(value, (names or {}).get((layer, value), ""), layer if image.frames > 1 else None)
                for value in _values(labels[box])
            ]
        if self._is_repeated():
            self.segments = [Segment(each.value, each.name) for each in self.segments if each.layer == 0]

    def mask(self, segment: Segment, grid: Grid) -> Mask:
        """The segment on the label map's own grid."""
        layer = segment.layer or 0
        box = self.boxes[layer]
        array = np.zeros(self.image.grid.shape, bool)
        array[box] = self.image.frame(layer, box) == segment.value
        own = _without_depth(self.image.grid, grid) if self.image.stored_2d else self.image.grid
        return Mask(array, own, self.image.notes)

    def _is_repeated(self) -> bool:
        """Whether one unnamed drawing was saved again for each frame of a series."""
        if not 1 < len(self.boxes) == self.image.frames or any(each.name for each in self.segments):
            return False
        first = self.image.frame(0, self.boxes[0])
        return all(
            box == self.boxes[0] and np.array_equal(self.image.frame(layer, box), first)
            for layer, box in self.boxes.items()
        )


def open_label_map(path: Path, kind: Format) -> LabelMap:
    """Open a label map in any format but DICOM."""
    if kind is not Format.PICTURE:
        return LabelMap(
            open_file(path), _slicer_names(read_nrrd_header(path).keys) if kind is Format.NRRD else {}
        )
    if is_jpeg(path):
        return LabelMap(_from_jpeg(open_picture(path)))
    labels = LabelMap(open_picture(path, as_labels=True))
    if labels.image.frame().dtype == COLOUR_TYPE:
        labels.segments = [replace(each, name=f"#{int(each.value):06x}") for each in labels.segments]
    return labels


def _without_depth(own: Grid, image: Grid) -> Grid:
    """A 2D file's grid on a single slice: such a file cannot store the slice's depth or tilt."""
    if image.flat_axis is None or own.origin[2] != 0 or not own.placed:
        return own
    is_axial = image.flat_axis == 0 and abs(image.direction[8]) > 1 - 1e-6
    is_blank = not any(own.origin) and (own.spacing == (1, 1, 1) or any(image.origin))
    if is_axial and not is_blank:
        return replace(own, origin=(*own.origin[:2], image.origin[2]))
    is_same_size = [n for n in own.shape if n > 1] == [n for n in image.shape if n > 1]
    return replace(own, placed=False) if is_same_size else own


def _slicer_names(keys: Mapping[str, str]) -> dict[tuple[int, float], str]:
    """Older versions of Slicer give each segment a layer of its own, with the value 1."""
    numbers = [match[1] for key in keys if (match := re.fullmatch(r"Segment(\d+)_Name", key))]
    return {
        (int(keys.get(f"Segment{n}_Layer", n)), float(keys.get(f"Segment{n}_LabelValue", 1))): keys[
            f"Segment{n}_Name"
        ]
        for n in numbers
    }


def _from_jpeg(image: Image) -> Image:
    """A two-valued mask without the ripples that JPEG leaves along its edges."""
    grey = image.frame()
    top = int(grey.max())
    inside = grey > top / 2
    if top < 32 or np.count_nonzero((grey > 0.3 * top) & (grey < 0.7 * top)) > 0.02 * inside.sum():
        return image
    labels = inside.astype(np.uint8) * 255
    note = "The mask is a JPEG, which blurs values, so it was cut at half of its highest one."
    return Image(image.grid, lambda _, box: labels[box], notes=(note,))


def _occupied(labels: np.ndarray) -> Box | None:
    """The smallest box that holds every label. NaN counts as background."""
    drawn = labels != 0
    if labels.dtype.kind == "f":
        drawn &= ~np.isnan(labels)
    return Mask(drawn, Grid(labels.shape)).bounds if drawn.any() else None


def _values(labels: np.ndarray) -> list[float]:
    drawn = labels[(labels != 0) & (labels == labels)]
    if drawn.min() == drawn.max():
        return [float(drawn[0])]
    values = np.unique(drawn)
    if len(values) > FEW_LABELS and not _is_patchy(labels, values):
        raise InputError(
            f"this looks like a grey image, not a mask: it has {len(values):,} different values. Check that "
            "the image and mask columns are not swapped. Threshold a probability map or smoothed mask first."
        )
    return values.astype(float).tolist()


def _is_patchy(labels: np.ndarray, values: np.ndarray) -> bool:
    """Whether the typical value comes in patches, along both of the longest axes, unlike a level of grey."""
    for axis in np.argsort(labels.shape, kind="stable")[-2:]:
        lined = np.moveaxis(labels, axis, 0)
        drawn = (lined[1:] != 0) & (lined[1:] == lined[1:])
        which = np.searchsorted(values, lined[1:][drawn])
        repeated = np.bincount(which, (lined[1:] == lined[:-1])[drawn], len(values))
        if np.median(repeated - PATCHINESS * np.bincount(which, minlength=len(values))) <= 0:
            return False
    return True
