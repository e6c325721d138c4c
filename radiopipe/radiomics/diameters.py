"""The largest distances between a mesh's vertices, found among the corners of convex hulls."""

from math import sqrt

import numpy as np

from radiopipe.jit import kernel


def diameters(
    vertices: np.ndarray, sides: tuple[int, ...], spacing: tuple[float, ...], axes: int
) -> list[float]:
    """The diameter within planes across each of the first `axes` axes, then the diameter overall.

    `vertices` are (n, 3) in doubled voxel coordinates, within a box of `sides` voxels. A corner of the
    solid's hull is a corner in all three of its planes, which leaves few pairs to try.
    """
    points = vertices * (np.array(spacing) / 2)
    votes = np.zeros(len(vertices), np.uint8)
    found = []
    for axis in range(axes):
        ends = np.full((2, 2 * sides[axis], 2 * sides[(axis + 1) % 3]), -1, np.int32)
        found.append(_in_planes(vertices, points, axis, ends, votes))
    corners = (votes == 2**axes - 1).nonzero()[0]
    return [*found, _farthest(points, corners, len(corners))]


@kernel
def _in_planes(
    vertices: np.ndarray, points: np.ndarray, axis: int, ends: np.ndarray, votes: np.ndarray
) -> float:
    """The largest diameter of any plane across `axis`. Marks each plane's hull in that bit of `votes`."""
    u, v = (axis + 1) % 3, (axis + 2) % 3
    for k in range(len(vertices)):
        plane, line = vertices[k, axis], vertices[k, u]
        first, last = ends[0, plane, line], ends[1, plane, line]
        if first < 0 or vertices[k, v] < vertices[first, v]:
            ends[0, plane, line] = k
        if last < 0 or vertices[k, v] > vertices[last, v]:
            ends[1, plane, line] = k
    hull = np.empty(2 * ends.shape[2], np.int64)
    diameter = 0.0
    for plane in range(ends.shape[1]):
        size = np.int64(0)
        for side in range(2):  # Andrew's monotone chain, along the first and then the last of each line
            base = size
            for c in ends[side, plane]:
                if c < 0:
                    continue
                while size >= base + 2:
                    a, b = hull[size - 2], hull[size - 1]
                    turn = (vertices[b, u] - vertices[a, u]) * (vertices[c, v] - vertices[a, v])
                    turn -= (vertices[b, v] - vertices[a, v]) * (vertices[c, u] - vertices[a, u])
                    if turn * (1 - 2 * side) > 0:
                        break
                    size -= 1
                hull[size] = c
                size += 1
        for k in range(size):
            votes[hull[k]] |= 1 << axis
        diameter = max(diameter, _farthest(points, hull, size))
    return diameter


@kernel
def _farthest(points: np.ndarray, chosen: np.ndarray, size: int) -> float:
    best = 0.0
    for i in range(size):
        z, y, x = points[chosen[i], 0], points[chosen[i], 1], points[chosen[i], 2]
        for j in range(i):
            k = np.uint64(chosen[j])
            dz, dy, dx = points[k, 0] - z, points[k, 1] - y, points[k, 2] - x
            square = dz * dz + dy * dy + dx * dx
            if square > best:
                best = square
    return sqrt(best)
