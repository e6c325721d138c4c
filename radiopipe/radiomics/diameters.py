"""The largest distances between a mesh's vertices, found among the corners of convex hulls."""

from math import sqrt

import numpy as np

from radiopipe.jit import relaxed_kernel


@relaxed_kernel
def diameters(vertices: np.ndarray, sides: np.ndarray, spacing: np.ndarray, axes: int) -> np.ndarray:
    """The diameter within planes across each of the first `axes` axes, then the diameter overall.

    `vertices` are (n, 3) in doubled voxel coordinates, within a box of `sides` voxels. A corner of the
    solid's hull is a corner in all three of its planes, which leaves few pairs to try.
    """
    found, votes = np.zeros(axes + 1), np.zeros(len(vertices), np.uint32)
    chosen, points = np.empty(2 * len(vertices), np.int64), np.empty((3, 2 * len(vertices)))
    for axis in range(axes):
        u, v = (axis + 1) % 3, (axis + 2) % 3
        if sides[v] < sides[u]:  # the fewer lines, the quicker
            u, v = v, u
        # For each line of each plane, and from either side: the outermost vertex's reach and number.
        ends = np.zeros((2 * sides[axis], 2, 2 * sides[u]), np.int64)
        for k in range(len(vertices)):
            row, line, reach = np.uint32(vertices[k, axis]), np.uint32(vertices[k, u]), vertices[k, v]
            ends[row, 0, line] = max(ends[row, 0, line], reach << 32 | k)
            ends[row, 1, line] = max(ends[row, 1, line], (2 * sides[v] - reach) << 32 | k)
        lines = np.empty(2 * sides[u] + 1, np.int64)
        for plane in range(len(ends)):
            size = np.int64(0)
            for side in range(2):
                size += _upper_hull(ends[plane, side], lines, chosen[size:])
            for k in range(size):
                votes[chosen[k]] |= 1 << axis
            found[axis] = max(found[axis], _farthest(vertices, chosen[:size], spacing, points))
    size = np.int64(0)
    for k in range(len(vertices)):
        chosen[size] = k
        size += votes[k] == (1 << axes) - 1
    found[axes] = _farthest(vertices, chosen[:size], spacing, points)
    return found


@relaxed_kernel
def _upper_hull(ends: np.ndarray, lines: np.ndarray, chosen: np.ndarray) -> int:
    """Andrew's monotone chain over one side of a plane. Lists the corners' vertices, and returns how many."""
    # Only a line that reaches further than all before it, or all after it, can hold a corner.
    count, furthest = 0, 0
    for line in range(len(ends)):
        lines[count] = line
        count += ends[line] >> 32 > furthest
        furthest = max(furthest, ends[line] >> 32)
    if count == 0:
        return 0
    rest, furthest = len(lines) - 1, 0
    for line in range(len(ends) - 1, lines[count - 1], -1):
        lines[rest] = line
        rest -= ends[line] >> 32 > furthest
        furthest = max(furthest, ends[line] >> 32)
    size = 0
    for k in range(count + len(lines) - 1 - rest):
        c = lines[k if k < count else rest + 1 + k - count]
        while size >= 2:
            a, b = lines[size - 2], lines[size - 1]
            base = ends[a] >> 32
            if ((ends[b] >> 32) - base) * (c - a) > ((ends[c] >> 32) - base) * (b - a):
                break
            size -= 1
        lines[size] = c
        size += 1
    for k in range(size):
        chosen[k] = ends[lines[k]] & 0xFFFFFFFF
    return size


@relaxed_kernel
def _farthest(vertices: np.ndarray, chosen: np.ndarray, spacing: np.ndarray, points: np.ndarray) -> float:
    best = 0.0
    for i in range(len(chosen)):
        for axis in range(3):
            points[axis, i] = vertices[chosen[i], axis] * spacing[axis] / 2
        z, y, x = points[0, i], points[1, i], points[2, i]
        for j in range(i):
            dz, dy, dx = points[0, j] - z, points[1, j] - y, points[2, j] - x
            best = max(best, dz * dz + dy * dy + dx * dx)
    return sqrt(best)
