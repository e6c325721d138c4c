"""Images and masks, and the grid that places them in the patient.

Arrays are indexed (z, y, x), as SimpleITK's and pydicom's are; a 2D image has one slice.
Points are (x, y, z) in DICOM's LPS millimetres.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from radiopipe.errors import InputError

Box = tuple[slice, slice, slice]
WHOLE: Box = (slice(None), slice(None), slice(None))


@dataclass(frozen=True)
class Grid:
    """Where voxels lie. `spacing` is (z, y, x) in mm, or in pixels where `spacing_known` is false.

    `origin` is the centre of the first voxel. `direction` is row-major, with the x, y and z axes as its
    columns, as in SimpleITK. `placed` is false for files, such as PNG, that give no position.
    `as_stored` is what the header says where that is not just this grid: a NIfTI file's two disagreeing
    placements, or the grid before the manifest corrected its spacing. Masks are aligned against it.
    """

    shape: tuple[int, int, int]
    spacing: tuple[float, float, float] = (1.0, 1.0, 1.0)
    origin: tuple[float, float, float] = (0.0, 0.0, 0.0)
    direction: tuple[float, ...] = (1.0, 0.0, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0, 1.0)
    spacing_known: bool = True
    placed: bool = True
    as_stored: tuple["Grid", ...] = ()
    uids: frozenset[str] = field(default=frozenset(), compare=False)  # DICOM series, space and first file

    @property
    def affine(self) -> np.ndarray:
        """The 4 x 4 matrix from a (z, y, x) index to an (x, y, z) point."""
        matrix = np.eye(4)
        matrix[:3, :3] = np.reshape(self.direction, (3, 3))[:, ::-1] * self.spacing
        matrix[:3, 3] = self.origin
        return matrix

    @property
    def flat_axis(self) -> int | None:
        """The array axis across a single slice in any plane, or None for a volume."""
        return self.shape.index(1) if 1 in self.shape else None

    def crop(self, box: Box) -> "Grid":
        """The grid of `array[box]`."""
        z, y, x = (range(*part.indices(size)) for part, size in zip(box, self.shape, strict=True))
        corner = (self.affine @ [z.start, y.start, x.start, 1]).tolist()
        return replace(
            self,
            shape=(len(z), len(y), len(x)),
            origin=(corner[0], corner[1], corner[2]),
            as_stored=tuple(grid.crop(box) for grid in self.as_stored),
        )


@dataclass(frozen=True)
class Acquisition:
    """What the header says of the scan. It never holds anything that identifies the patient."""

    modality: str | None = None
    scanner: str | None = None
    field_strength_t: float | None = None
    repetition_time_ms: float | None = None
    flip_angle_deg: float | None = None
    injection_time_s: float | None = None  # on the clock of `Image.times_s`
    laterality: str | None = None  # "L" or "R"
    view: str | None = None  # such as "MLO"


@dataclass(frozen=True, eq=False)
class Image:
    """One or more frames (phases, energies or a clip) of grey values on a grid, decoded on demand.

    `decode(frame, box)` returns that part of a frame as (z, y, x), in rescaled units with bright high.
    `decode_stack(frames, box)`, where a file has it, does so for several frames in one pass.
    """

    grid: Grid
    decode: Callable[[int, Box], np.ndarray]
    frames: int = 1
    times_s: tuple[float, ...] | None = None
    energies_kev: tuple[float, ...] | None = None
    acquisition: Acquisition = field(default_factory=Acquisition)
    notes: tuple[str, ...] = ()
    decode_stack: Callable[[Sequence[int], Box], np.ndarray] | None = None
    stored_2d: bool = False  # the file itself has two axes, unlike DICOM or a 3D file of one slice

    @classmethod
    def from_array(cls, array: np.ndarray, grid: Grid | None = None) -> "Image":
        """Wrap a (y, x), (z, y, x) or (frame, z, y, x) array."""
        stack = array.reshape((1,) * (4 - array.ndim) + array.shape)
        grid = grid or Grid((stack.shape[1], stack.shape[2], stack.shape[3]))
        return cls(grid, lambda frame, box: stack[frame][box], len(stack))

    def frame(self, index: int = 0, box: Box = WHOLE) -> np.ndarray:
        """One frame as (z, y, x). Do not write to it: providers share it."""
        return self.decode(index, box)

    def stack(self, box: Box = WHOLE, frames: Sequence[int] | None = None) -> np.ndarray:
        """Several frames as (frame, z, y, x). With a box, only one whole frame is in memory at a time."""
        indices = range(self.frames) if frames is None else frames
        if self.decode_stack:
            return self.decode_stack(indices, box)
        return np.stack([self.decode(index, box).copy() for index in indices])


@dataclass(frozen=True, eq=False)
class Mask:
    """A boolean (z, y, x) array on a grid."""

    array: np.ndarray
    grid: Grid
    notes: tuple[str, ...] = ()

    @cached_property
    def bounds(self) -> Box:
        """The smallest box that holds the mask, which must not be empty."""
        z = _span(self.array.any(axis=(1, 2)))
        plane = np.asarray(self.array[z].any(axis=0))
        return z, _span(plane.any(axis=1)), _span(plane.any(axis=0))

    def box(self, margin: int | Sequence[int] = 0) -> Box:
        """`bounds`, grown by a margin in voxels (one, or z, y, x) as far as the grid reaches."""
        return grow(self.bounds, margin, self.grid.shape)


def grow(box: Box, margin: int | Sequence[int], shape: tuple[int, int, int]) -> Box:
    """A box with a margin in voxels (one, or z, y, x), as far as an array of that shape reaches."""
    z, y, x = (
        slice(max(part.start - int(extra), 0), min(part.stop + int(extra), size))
        for part, extra, size in zip(box, np.broadcast_to(margin, 3), shape, strict=True)
    )
    return z, y, x


def require_finite(values: np.ndarray) -> None:
    """Refuse the values inside a VOI, of any shape, if some are NaN or infinite."""
    if values.dtype.kind == "f" and (count := values.size - np.count_nonzero(np.isfinite(values))):
        raise InputError(
            f"the image has {count:,} NaN or infinite values inside the mask. Repair the image, or take "
            "those voxels out of the mask."
        )


def _span(occupied: np.ndarray | np.bool) -> slice:
    indices = np.flatnonzero(occupied)
    return slice(int(indices[0]), int(indices[-1]) + 1)
