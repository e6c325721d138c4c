"""RTSTRUCT: contours, placed by their coordinates and filled by voxel centre."""

from dataclasses import replace

import numpy as np

from radiopipe.errors import InputError
from radiopipe.imaging.contours import fill
from radiopipe.imaging.dicom.elements import Elements
from radiopipe.imaging.dicom.header import Header
from radiopipe.imaging.dicom.references import referenced_series, require_same_space
from radiopipe.imaging.geometry import check_size, grid_from_axes
from radiopipe.imaging.image import Grid, Mask
from radiopipe.imaging.segments import Segment

OFF_PLANE = 0.2  # slices by which a vertex may miss its plane: coordinates are often rounded to 0.1 mm


class StructureSet:
    """An RTSTRUCT file. Points and open lines are not segments."""

    def __init__(self, header: Header) -> None:
        self.tags = header.elements
        names = {
            item.count("ROINumber"): item.text("ROIName")
            for item in self.tags.items("StructureSetROISequence")
        }
        self.contours: dict[float, list[Elements]] = {}
        for roi in self.tags.items("ROIContourSequence"):
            for contour in roi.items("ContourSequence"):
                if contour.text("ContourGeometricType").startswith("CLOSED"):
                    self.contours.setdefault(roi.count("ReferencedROINumber"), []).append(contour)
        self.segments = [Segment(number, names.get(int(number), "")) for number in sorted(self.contours)]

    def mask(self, segment: Segment, grid: Grid) -> Mask:
        """The filled contours: on the image's voxels if they follow its slices, or else on a finer grid."""
        require_same_space(self.tags, grid)
        if not grid.placed:
            raise InputError(
                "contours need an image with a position. Give the DICOM series they were drawn on."
            )
        polygons = _polygons(self.contours[segment.value])
        if not polygons:
            return Mask(np.zeros(grid.shape, bool), grid)
        image = (grid.as_stored or (grid,))[0]
        is_own = bool(grid.uids & referenced_series(self.tags))
        for axis in range(3):
            order = [axis, *(other for other in range(3) if other != axis)]
            lattice = image.affine[:, [*order, 3]]
            if (slices := _slices(polygons, lattice)) is not None and (is_own or not _skips_evenly(slices)):
                mask = _filled(polygons, lattice)
                if skipped := int(np.ptp(slices)) + 1 - len(set(slices)):
                    return replace(
                        mask, notes=(f"{skipped} slices between the contours have none, and are empty.",)
                    )
                return mask
        return _filled(polygons, _own_lattice(polygons, image))


def _polygons(contours: list[Elements]) -> list[np.ndarray]:
    """Each contour as (vertex, xyz). A second copy of one would cancel it, so it is dropped."""
    polygons = []
    for numbers in dict.fromkeys(contour.numbers("ContourData") for contour in contours):
        if not numbers or len(numbers) % 3:
            raise ValueError("a contour's coordinates cannot be read")
        polygons.append(np.reshape(numbers, (-1, 3)))
    return [polygon for polygon in polygons if len(polygon) >= 3]


def _indices(polygons: list[np.ndarray], lattice: np.ndarray) -> list[np.ndarray]:
    inverse = np.linalg.inv(lattice)
    # Rounding keeps a vertex that is meant to be on a voxel centre from falling to either side by chance.
    return [np.round(polygon @ inverse[:3, :3].T + inverse[:3, 3], 6) for polygon in polygons]


def _slices(polygons: list[np.ndarray], lattice: np.ndarray) -> list[int] | None:
    """The slice of each contour, if every one lies in one."""
    depths = [vertices[:, 0] for vertices in _indices(polygons, lattice)]
    slices = [round(depth.mean()) for depth in depths]
    fits = all(np.abs(depth - index).max() <= OFF_PLANE for depth, index in zip(depths, slices, strict=True))
    return slices if fits else None


def _skips_evenly(slices: list[int]) -> bool:
    """Whether the contours were drawn on a series with thicker slices."""
    steps = np.diff(np.unique(slices))
    return len(steps) > 1 and steps.min() == steps.max() > 1


def _own_lattice(polygons: list[np.ndarray], image: Grid) -> np.ndarray:
    """The affine matrix of a grid whose slices are the contours' planes."""
    areas = [np.cross(each - each[0], np.roll(each, -1, axis=0) - each[0]).sum(axis=0) for each in polygons]
    largest = max(areas, key=np.linalg.norm)
    normal = sum(area * np.sign(area @ largest) for area in areas) / (np.linalg.norm(largest) or np.nan)
    normal /= np.linalg.norm(normal)
    lattice = image.affine
    cosines = np.abs(normal @ lattice[:3, :3]) / image.spacing
    lattice = lattice[:, [*np.argsort(-cosines), 3]]
    if cosines.max() > 1 - 1e-6:  # parallel to the image's slices, whose pixels then serve as they are
        normal = lattice[:3, 0] / np.linalg.norm(lattice[:3, 0])
    else:
        across = np.cross(normal, lattice[:3, 2])
        across *= min(image.spacing) / 3 / np.linalg.norm(across)
        lattice[:3, 1], lattice[:3, 2] = across, np.cross(across, normal)
    depths = np.sort([(polygon @ normal).mean() for polygon in polygons])
    gaps = np.diff(depths)[np.diff(depths) > 0.1]
    step = np.ptp(depths) / np.rint(gaps / gaps.min()).sum() if len(gaps) else np.linalg.norm(lattice[:3, 0])
    lattice[:3, 0] = normal * step
    lattice[:3, 3] += normal * (depths[0] - lattice[:3, 3] @ normal)
    if not np.isfinite(lattice).all() or _slices(polygons, lattice) is None:
        raise InputError(
            "the contours do not lie in parallel, evenly spaced planes. Export the mask as NRRD."
        )
    return lattice


def _filled(polygons: list[np.ndarray], lattice: np.ndarray) -> Mask:
    """The mask on the part of a lattice that the contours reach, which may stick out of the image."""
    vertices = _indices(polygons, lattice)
    low, high = (np.rint(ends(np.concatenate(vertices), axis=0)) for ends in (np.min, np.max))
    shape = [int(length) + 1 for length in high - low]
    check_size(shape)
    by_slice: dict[int, list[np.ndarray]] = {}
    for each in vertices:
        by_slice.setdefault(round(each[:, 0].mean() - low[0]), []).append(each[:, 1:] - low[1:])
    array = np.zeros(shape, bool)
    for index, outlines in by_slice.items():
        array[index] = fill(outlines, (shape[1], shape[2]))
    return Mask(array, grid_from_axes(shape, lattice[:3, 2::-1].T, (lattice @ [*low, 1])[:3]))
