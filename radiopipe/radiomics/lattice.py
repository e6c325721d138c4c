"""The flat, padded layout in which texture kernels find a voxel's neighbours by adding a number."""

from functools import lru_cache
from itertools import product
from math import prod

import numpy as np


class Lattice:
    """A VOI's bounding box, padded so that no step of up to `reach` voxels leaves it.

    `inside` holds the flat positions of the VOI's voxels in ascending order, which is also the order of
    `array[mask]`. It is unsigned, which spares the kernels a check for negative indices.
    """

    def __init__(self, mask: np.ndarray, spacing: tuple[float, ...], reach: int = 1) -> None:
        self.mask, self.spacing = mask, spacing
        padded = pad(mask, [min(reach, size - 1) for size in mask.shape])
        self.size = padded.size
        self.strides = np.array([prod(padded.shape[axis + 1 :]) for axis in range(3)])
        self.inside = np.flatnonzero(padded).view(np.uint64)

    def directions(self, distances: list[int], across: int | None) -> np.ndarray:
        """The (z, y, x) steps to neighbours at those Chebyshev distances, one of each opposite pair."""
        z, y, x = (min(size - 1, max(distances)) * (k != across) for k, size in enumerate(self.mask.shape))
        return _directions(frozenset(distances), z, y, x)

    def offsets(self, directions: np.ndarray) -> np.ndarray:
        """The flat steps of directions. All are positive."""
        return directions @ self.strides

    def lengths(self, directions: np.ndarray, norm: str) -> np.ndarray:
        """Lengths of the steps in mm, by the norm that `weightingNorm` names."""
        order = {"euclidean": 2, "manhattan": 1, "infinity": np.inf}[norm]
        return np.linalg.norm(directions * self.spacing, order, axis=1)


def pad(mask: np.ndarray, widths: list[int]) -> np.ndarray:
    """`np.pad` with zeros, without its overhead, which is felt on small lesions."""
    sides = list(zip(mask.shape, widths, strict=True))
    padded = np.zeros([size + 2 * width for size, width in sides], mask.dtype)
    padded[tuple(slice(width, width + size) for size, width in sides)] = mask
    return padded


@lru_cache(maxsize=64)
def _directions(distances: frozenset[int], *limits: int) -> np.ndarray:
    steps = product(*(range(limit, -limit - 1, -1) for limit in limits))
    chosen = [step for step in steps if step > (0, 0, 0) and max(map(abs, step)) in distances]
    return np.array(chosen, np.int64).reshape(-1, 3)
