"""DICOM SEG: binary, fractional and label map."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from radiopipe.errors import InputError
from radiopipe.imaging.dicom.header import Header
from radiopipe.imaging.dicom.pixels import stored_values
from radiopipe.imaging.dicom.planes import Plane, planes_of
from radiopipe.imaging.dicom.references import require_same_space
from radiopipe.imaging.dicom.stack import OFF_GRID, SAME_PLACE_MM, pixel_spacing, plane_axes
from radiopipe.imaging.geometry import check_size, grid_from_axes, unplaced_grid
from radiopipe.imaging.image import Grid, Mask
from radiopipe.imaging.segments import Segment


class Segmentation:
    """A SEG file. A fractional segment holds the voxels that reach half of the highest possible value."""

    def __init__(self, header: Header) -> None:
        self.tags = header.elements
        self.kind = self.tags.text("SegmentationType")
        names = {
            item.count("SegmentNumber"): item.text("SegmentLabel")
            for item in self.tags.items("SegmentSequence")
        }
        self.planes: dict[float, list[Plane]] = defaultdict(list)
        planes = planes_of(header)
        if self.kind == "LABELMAP":
            self.planes.update(dict.fromkeys(sorted(names.keys() - {0}), planes))
        else:
            for plane in planes:
                self.planes[plane.tags.count("ReferencedSegmentNumber", 1)].append(plane)
        self.segments = [Segment(number, names.get(int(number), "")) for number in sorted(self.planes)]

    def mask(self, segment: Segment, grid: Grid) -> Mask:
        """The segment on a grid that spans its planes, of which the empty ones are often left out."""
        require_same_space(self.tags, grid)
        planes = self.planes[segment.value]
        own_grid, slices = _layout(planes, grid)
        array, notes = np.zeros(own_grid.shape, bool), set()
        top = self.tags.count("MaximumFractionalValue", 255) if self.kind == "FRACTIONAL" else 1
        for index, values in zip(slices, stored_values(planes), strict=True):
            array[index] |= values == segment.value if self.kind == "LABELMAP" else values >= (top + 1) // 2
            if top > 1 and ((values > 0) & (values < top)).any():
                notes.add("The segment is fractional, and was cut at 50%.")
        return Mask(array, own_grid, tuple(notes))


def _layout(planes: Sequence[Plane], image: Grid) -> tuple[Grid, list[int]]:
    """The planes' grid, and the slice of each."""
    first = planes[0]
    spacing, _ = pixel_spacing(first.tags)
    if not (spacing and image.placed and all(plane.position for plane in planes)):
        check_size((len(planes), *first.shape))
        return unplaced_grid((len(planes), *first.shape)), list(range(len(planes)))
    axes = plane_axes(first, spacing)
    positions = np.array([plane.position for plane in planes])
    depths = positions @ axes[2]
    origin = positions[depths.argmin()]
    advances = np.abs(
        axes[2] @ image.affine[:3, :3]
    )  # along the normal, by a step on each of the image's axes
    image_step = advances[(advances / image.spacing).argmax()]
    axes[2] *= _slice_step(depths - depths.min(), first, image_step)
    places = (positions - origin) @ np.linalg.inv(axes)
    slices = np.rint(places[:, 2]).astype(int)
    if slices.max() > 0:  # the stated step is rounded, and the error would add up over the slices
        axes[2] = (positions[depths.argmax()] - origin) / slices.max()
        places = (positions - origin) @ np.linalg.inv(axes)
    if np.abs(places - slices[:, None] * [0, 0, 1]).max() > OFF_GRID:
        raise InputError("the segment's planes do not lie on one even grid. Export it again, or as NRRD.")
    check_size((slices.max() + 1, *first.shape))
    return grid_from_axes((slices.max() + 1, *first.shape), axes, origin), slices.tolist()


def _slice_step(depths: np.ndarray, plane: Plane, image_step: float) -> float:
    """The distance between slices, which the planes alone do not tell where empty ones are left out."""
    gaps = np.diff(np.sort(depths))
    gaps = gaps[gaps > SAME_PLACE_MM]
    stated = abs(plane.tags.number("SpacingBetweenSlices") or 0)
    thickness = plane.tags.number("SliceThickness") or 0
    if not len(gaps):
        return stated or thickness or image_step
    smallest = float(gaps.min())
    for step in (stated, thickness if abs(smallest - thickness) < OFF_GRID * thickness else 0, image_step):
        if 0 < step < 1.5 * smallest and np.abs(gaps / step - np.rint(gaps / step)).max() <= OFF_GRID:
            return step
    return smallest
