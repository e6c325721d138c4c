"""Finding one label in a label map, which can take longer than measuring it."""

import numpy as np

from radiopipe.imaging.image import Grid
from radiopipe.jit import kernel
from radiopipe.radiomics.scan import Voi, shift


def label_voi(labels: np.ndarray, label: int, grid: Grid) -> Voi | None:
    """Where a (z, y, x) array holds the label, if anywhere. Fractions are cut off, as in pyradiomics."""
    if (box := _occupied(labels)) is None:
        return None
    part = labels[box]
    inside = (np.trunc(part) if part.dtype.kind == "f" else part) == label
    if (inner := _occupied(inside)) is None:
        return None
    return Voi(np.ascontiguousarray(inside[inner]), shift(inner, [side.start for side in box]), grid)


def _occupied(array: np.ndarray) -> tuple[slice, slice, slice] | None:
    """The smallest box around all bytes that are not 0. As bytes, every type shares one kernel."""
    raw = np.ascontiguousarray(array).view(np.uint8)
    raw.flags.writeable = False
    z0, z1, y0, y1, x0, x1 = _bounds(raw)
    if z1 < 0:
        return None
    return slice(z0, z1 + 1), slice(y0, y1 + 1), slice(x0 // array.itemsize, x1 // array.itemsize + 1)


@kernel
def _bounds(raw: np.ndarray) -> tuple[int, ...]:
    slices, rows, columns = raw.shape
    z0, z1, y0, y1, x0, x1 = slices, -1, rows, -1, columns, -1
    used = np.zeros(columns, np.uint8)
    for z in range(slices):
        plane, seen = raw[z].ravel(), np.uint8(0)
        for k in range(len(plane)):
            seen = max(seen, plane[k])
        for y in range(rows if seen else 0):
            seen = np.uint8(0)
            for x in range(columns):
                seen = max(seen, raw[z, y, x])
            if seen:
                z0, z1, y0, y1 = min(z0, z), z, min(y0, y), max(y1, y)
                for x in range(columns):
                    used[x] |= raw[z, y, x]
    for x in range(columns):
        if used[x]:
            x0, x1 = min(x0, x), x
    return z0, z1, y0, y1, x0, x1
