"""Checked grids from what headers say."""

import math
from collections.abc import Sequence

import numpy as np

from radiopipe import limits
from radiopipe.errors import InputError
from radiopipe.imaging.image import Grid

MAX_SHEAR = 0.02  # the cosine between two axes: about one degree from square


def check_size(shape: Sequence[int], frames: int = 1) -> None:
    """Refuse a size that a header claims, before anything is allocated for it."""
    size = " x ".join(str(length) for length in reversed(shape))
    voxels = math.prod(int(length) for length in shape)
    if min(*shape, frames) < 1:
        raise InputError(f"the header claims {frames} frames of {size} voxels. Export the file again.")
    for count, limit, what in [
        (voxels, limits.MAX_FRAME_VOXELS, f"voxels ({size})"),
        (frames, limits.MAX_FRAMES, "frames"),
        (voxels * frames, limits.MAX_IMAGE_VOXELS, f"voxels in {frames} frames"),
    ]:
        if count > limit:
            raise InputError(
                f"the header claims {count:,} {what}, above the limit of {limit:,}. If the file is not "
                "damaged, crop or shorten the image."
            )


def grid_from_axes(
    shape: Sequence[int], axes: Sequence[Sequence[float]] | np.ndarray, origin: Sequence[float] | np.ndarray
) -> Grid:
    """The grid of a (z, y, x) shape whose x, y and (unless 2D) z steps are the rows of `axes`, in LPS mm."""
    steps = np.array([[*axis, 0.0][:3] for axis in axes], float)
    corner = [*map(float, origin), 0.0]
    lengths = np.linalg.norm(steps, axis=1)
    if not (np.isfinite([*lengths, *corner]).all() and lengths.all()):
        raise InputError("the header's voxel size or position is zero or not a number. Export it again.")
    directions = steps / lengths[:, None]
    if np.abs(directions @ directions.T - np.eye(len(steps))).max() > MAX_SHEAR:
        if len(steps) == 2:  # a slice of an oblique volume, whose axes lost their third component
            return unplaced_grid(shape)
        raise InputError(
            "the axes are not at right angles, as with a tilted CT gantry, so sizes and shapes would be "
            "wrong. Resample the image to a rectangular grid, for example with dcm2niix or 3D Slicer."
        )
    if len(steps) == 2:
        directions = np.vstack([directions, np.cross(*directions)])
    spacing = [*lengths.tolist(), 1.0]
    return Grid(
        (int(shape[0]), int(shape[1]), int(shape[2])),
        (spacing[2], spacing[1], spacing[0]),
        (corner[0], corner[1], corner[2]),
        tuple((directions.T + 0.0).ravel().tolist()),
    )


def unplaced_grid(shape: Sequence[int], spacing: Sequence[float] | None = None) -> Grid:
    """The grid of a file that gives no position, and perhaps no (z, y, x) spacing."""
    steps = np.diag(np.array(spacing or (1, 1, 1), float)[::-1])
    grid = grid_from_axes(shape, np.abs(steps), (0, 0, 0))
    return Grid(grid.shape, grid.spacing, spacing_known=spacing is not None, placed=False)


def index_map(source: Grid, target: Grid) -> np.ndarray:
    """The 4 x 4 matrix from a (z, y, x) index of `source` to the fractional index of `target`."""
    return np.linalg.solve(target.affine, source.affine)


def largest_shift(first: np.ndarray, second: np.ndarray, shape: Sequence[int]) -> float:
    """How far two index maps differ, along any axis, anywhere in an array of this shape."""
    corners = np.indices((2, 2, 2)).reshape(3, -1) * (np.array(shape)[:, None] - 1)
    difference = first - second
    return float(np.abs(difference[:3, :3] @ corners + difference[:3, 3:]).max())


def same_grid(first: Grid, second: Grid, tolerance: float = 0.1) -> bool:
    """Whether two grids have the same voxels, to within a fraction of one."""
    if first.shape != second.shape:
        return False
    return largest_shift(index_map(first, second), np.eye(4), first.shape) <= tolerance
