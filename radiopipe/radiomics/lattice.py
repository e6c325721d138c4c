"""The flat, padded layout in which texture kernels find a voxel's neighbours by adding a number."""

from functools import lru_cache
from itertools import product

import numpy as np

from radiopipe.jit import kernel


class Lattice:
    """A VOI's bounding box, padded so that no step of up to `reach` voxels leaves it.

    `inside` holds the flat positions of the VOI's voxels in ascending order, which is also the order of
    `array[mask]`. It is unsigned, which spares the kernels a check for negative indices.
    """

    def __init__(self, mask: np.ndarray, spacing: tuple[float, ...], reach: int = 1) -> None:
        self.mask, self.spacing = mask, spacing
        z, y, x = [min(reach, size - 1) for size in mask.shape]
        slices, rows, columns = mask.shape[0] + 2 * z, mask.shape[1] + 2 * y, mask.shape[2] + 2 * x
        self.size, self.strides = slices * rows * columns, np.array([rows * columns, columns, 1])
        inside = np.empty(np.count_nonzero(mask) + 1, np.uint32 if self.size < 2**32 else np.uint64)
        _locate(np.ascontiguousarray(mask), (z * rows + y) * columns + x, self.strides, inside)
        self.inside = inside[:-1]
        self._found: dict[tuple[int | None, ...], np.ndarray] = {}

    def directions(self, distances: list[int], across: int | None) -> np.ndarray:
        """The (z, y, x) steps to neighbours at those Chebyshev distances, one of each opposite pair."""
        key = (*distances, across)
        if key not in self._found:
            limits = [min(size - 1, max(distances)) * (k != across) for k, size in enumerate(self.mask.shape)]
            self._found[key] = _directions(frozenset(distances), *limits)
        return self._found[key]

    def offsets(self, directions: np.ndarray) -> np.ndarray:
        """The flat steps of directions. All are positive."""
        return directions.dot(self.strides)

    def lengths(self, directions: np.ndarray, norm: str) -> np.ndarray:
        """Lengths of the steps in mm, by the norm that `weightingNorm` names."""
        order = {"euclidean": 2, "manhattan": 1, "infinity": np.inf}[norm]
        return np.linalg.norm(directions * self.spacing, order, axis=1)


@kernel
def _locate(mask: np.ndarray, first: int, strides: np.ndarray, inside: np.ndarray) -> None:
    count = np.uint64(0)
    for z in range(mask.shape[0]):
        for y in range(mask.shape[1]):
            start = first + z * strides[0] + y * strides[1]
            for x in range(mask.shape[2]):
                inside[count] = start + x
                count += np.uint64(mask[z, y, x])


@lru_cache(maxsize=64)
def _directions(distances: frozenset[int], *limits: int) -> np.ndarray:
    steps = product(*(range(limit, -limit - 1, -1) for limit in limits))
    chosen = [step for step in steps if step > (0, 0, 0) and max(map(abs, step)) in distances]
    return np.array(chosen, np.int64).reshape(-1, 3)
