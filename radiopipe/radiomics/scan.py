"""The image and the VOI as the engine holds them. Only the voxels near the VOI are ever converted."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from radiopipe.errors import InputError
from radiopipe.imaging.image import WHOLE, Box, Grid, Mask, grow

_PIECE = 2**16
_TURNS = [((0, 1, 2), (0, 1, 2)), ((1, 0, 2), (1, 0, 2)), ((2, 0, 1), (1, 2, 0))]  # an axis first, and back


@dataclass(frozen=True, eq=False)
class Scan:
    """A (z, y, x) array on a grid. A `planar` one is a 2D image, held as one slice.

    `rescale` is a rising function, such as normalisation, that is applied to whatever is read.
    """

    array: np.ndarray
    grid: Grid
    planar: bool = False
    rescale: Callable[[np.ndarray], np.ndarray] = np.asarray
    _gathered: dict["Voi", np.ndarray] = field(default_factory=dict, init=False, repr=False)

    @property
    def axes(self) -> range:
        return range(int(self.planar), 3)

    @property
    def spacing(self) -> tuple[float, ...]:
        return (1.0, *self.grid.spacing[1:]) if self.planar else self.grid.spacing

    @property
    def dtype(self) -> np.dtype:
        """The type of what is read."""
        return self.rescale(self.array[:0]).dtype

    @cached_property
    def peak(self) -> float:
        """The largest absolute value in the whole image."""
        extremes = self.rescale(np.array([self.array.min(), self.array.max()]))
        return float(np.abs(extremes.astype(np.float64)).max())

    def read(self, box: Box = WHOLE) -> np.ndarray:
        return self.rescale(self.array[box])

    def values(self, voi: "Voi") -> np.ndarray:
        """The values in the VOI, in the array's order. Do not write to them: they are shared."""
        if voi not in self._gathered:
            self._gathered[voi] = self.rescale(self.array[voi.box][voi.mask])
        return self._gathered[voi]

    def crop(self, box: Box) -> "Scan":
        return replace(self, array=self.array[box], grid=self.grid.crop(box))


@dataclass(frozen=True, eq=False)
class Voi:
    """A boolean mask, cut to its bounding `box` on `grid`."""

    mask: np.ndarray
    box: Box
    grid: Grid

    @classmethod
    def of(cls, mask: Mask) -> "Voi":
        return cls(mask.array[mask.bounds], mask.bounds, mask.grid)

    @classmethod
    def trimmed(cls, part: np.ndarray, box: Box, grid: Grid, step: str) -> "Voi":
        """The VOI of a mask that fills `box`. `step` names what made it, for the error if it is empty."""
        if not part.any():
            raise InputError(f"no voxel of the mask is left after {step}. Check those settings and the mask.")
        bounds = Mask(part, grid).bounds
        return cls(part[bounds], shift(bounds, [side.start or 0 for side in box]), grid)

    @property
    def corner(self) -> list[int]:
        return [side.start for side in self.box]

    def around(self, margin: int | list[int]) -> Box:
        """The box, grown by a margin in voxels as far as the grid reaches."""
        return grow(self.box, margin, self.grid.shape)

    def within(self, box: Box) -> Box:
        """The VOI's box, counted from the corner of a larger one."""
        return shift(self.box, [-side.start for side in box])

    def crop(self, box: Box) -> "Voi":
        return Voi(self.mask, self.within(box), self.grid.crop(box))

    def whole(self) -> np.ndarray:
        array = np.zeros(self.grid.shape, bool)
        array[self.box] = self.mask
        return array


def shift(box: Box, steps: list[int]) -> Box:
    z, y, x = (slice(side.start + step, side.stop + step) for side, step in zip(box, steps, strict=True))
    return z, y, x


def pieces(length: int, voxels_each: int, least: int = 1) -> list[slice]:
    """Slices of an axis that each cover about a cache's worth of voxels. Fresh memory is slow to get."""
    step = max(_PIECE // voxels_each, least)
    return [slice(start, min(start + step, length)) for start in range(0, length, step)]


def along(
    array: np.ndarray, axis: int, operation: Callable[[np.ndarray], np.ndarray], kind: type = np.float64
) -> list[np.ndarray]:
    """Apply an operation from (n, lines) of that kind to (outputs, m, lines) along an axis; list the outputs.

    With the lines side by side in memory, a kernel's innermost loop vectorises whatever the axis.
    """
    order, back = _TURNS[axis]
    lines: np.ndarray = np.ascontiguousarray(array.transpose(order), kind)
    if not lines.flags.writeable:  # numba would compile the kernel a second time
        lines = lines.copy()
    outputs = operation(lines.reshape(len(lines), -1))
    return [output.reshape(-1, *lines.shape[1:]).transpose(back) for output in outputs]
