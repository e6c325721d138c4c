"""The marching-cubes surface in each of the 256 arrangements of a cube's corners, derived from geometry.

Corner k is at (z, y, x) = the three bits of k. Vertices are edge midpoints, held in doubled coordinates.
Marching cubes leaves two things open, and both are settled so as to give pyradiomics's areas and volumes:
how a face with two diagonal corners is cut, and how a bent polygon is split into triangles.
"""

from functools import cache
from itertools import product
from math import hypot

import numpy as np

Point = tuple[int, ...]
Triangle = tuple[Point, Point, Point]

_CORNERS = list(product((0, 1), repeat=3))
_PIVOT = _CORNERS.index((1, 1, 0))  # on an ambiguous face, the corners unlike this one are cut off


@cache
def cube_surfaces() -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For every triangle: its arrangement, its outward normal (as long as its area), and one vertex."""
    arrangements, normals, vertices = [], [], []
    for arrangement in range(256):
        if not arrangement >> _PIVOT & 1:
            corners = {corner for k, corner in enumerate(_CORNERS) if arrangement >> k & 1}
            for triangle in (triangle for loop in _loops(corners) for triangle in _triangulate(loop)):
                arrangements.append(arrangement)
                normals.append(_normal(triangle))
                vertices.append(triangle[0])
    # The complement of an arrangement has the same surface, facing the other way.
    index, normal = np.array(arrangements), np.array(normals) / 8
    return np.r_[index, 255 - index], np.r_[normal, -normal], np.tile(np.array(vertices) / 2, (2, 1))


@cache
def _faces() -> list[tuple[list[Point], list[Point]]]:
    """Each face's corners, anticlockwise seen from outside, and the midpoint of the edge before each."""
    faces = []
    for axis, side in product(range(3), (0, 1)):
        square = [(side, 0, 0), (side, 1, 0), (side, 1, 1), (side, 0, 1)][:: 1 if side else -1]
        ring: list[Point] = [corner[-axis:] + corner[:-axis] for corner in square]
        faces.append((ring, [tuple(map(sum, zip(ring[k - 1], ring[k], strict=True))) for k in range(4)]))
    return faces


def _loops(corners: set[Point]) -> list[list[Point]]:
    """The closed polygons that part these corners from the others."""
    following = {}
    for ring, midpoints in _faces():
        for k in range(4):
            if ring[k] in corners and ring[k - 1] not in corners:
                end = next(j % 4 for j in range(k, k + 4) if ring[j % 4] not in corners)
                following[midpoints[k]] = midpoints[end]
    loops = []
    while following:
        loop = [min(following)]
        while (point := following.pop(loop[-1])) != loop[0]:
            loop.append(point)
        loops.append(loop)
    return loops


def _triangulate(loop: list[Point]) -> list[Triangle]:
    """Heptagons fan out from the vertex on their mirror plane; other polygons take the largest area."""
    n = len(loop)
    if n == 7:
        apex = next(k for k in range(n) if _share_a_face(loop[k - 1], loop[(k + 1) % n]))
        return [(loop[apex], loop[(apex + k) % n], loop[(apex + k + 1) % n]) for k in range(1, n - 1)]
    options = _triangulations(loop)
    areas = [sum(hypot(*_normal(triangle)) for triangle in option) for option in options]
    largest = [option for option, area in zip(options, areas, strict=True) if area > max(areas) - 1e-9]
    # A zigzag hexagon has that area with three volumes. The middle one favours neither side.
    return sorted(largest, key=_volume)[len(largest) // 2]


def _triangulations(loop: list[Point]) -> list[list[Triangle]]:
    if len(loop) < 3:
        return [[]]
    return [
        [*before, (loop[0], loop[k], loop[-1]), *after]
        for k in range(1, len(loop) - 1)
        for before, after in product(_triangulations(loop[: k + 1]), _triangulations(loop[k:]))
    ]


def _share_a_face(a: Point, b: Point) -> bool:
    return any(p == q != 1 for p, q in zip(a, b, strict=True))


@cache
def _normal(triangle: Triangle) -> Point:
    (a, b, c), (d, e, f), (g, h, i) = triangle
    d, e, f, g, h, i = d - a, e - b, f - c, g - a, h - b, i - c
    return e * i - f * h, f * g - d * i, d * h - e * g


def _volume(triangles: list[Triangle]) -> int:
    return sum(p * n for triangle in triangles for p, n in zip(triangle[0], _normal(triangle), strict=True))
