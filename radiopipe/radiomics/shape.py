"""Shape features, in millimetres.

The mesh joins the midpoints between voxels inside and outside the VOI. It has volume V and area A or, in
2D, area A and perimeter P. λ₁ ≥ λ₂ ≥ λ₃ are the variances of the voxel centres along their principal axes
(over N, or N − 1 under `convention: ibsi`).
"""

from math import hypot, pi, prod, sqrt

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from radiopipe.jit import kernel
from radiopipe.radiomics.cubes import cube_surfaces
from radiopipe.radiomics.diameters import diameters
from radiopipe.radiomics.feature import Feature

SHAPE = (
    Feature("MeshVolume", "V", "RNU0"),
    Feature("VoxelVolume", "the number of voxels × voxel volume", "YEKZ"),
    Feature("SurfaceArea", "A", "C0JK"),
    Feature("SurfaceVolumeRatio", "A / V", "2PR5"),
    Feature("Sphericity", "∛(36π V²) / A", "QCFX"),
    Feature("SphericalDisproportion", "A / ∛(36π V²)", "KRCK", usual=False),
    Feature("Compactness1", "V / √(π A³)", "SKGS", usual=False),
    Feature("Compactness2", "36π V² / A³", "BQWJ", usual=False),
    Feature("Maximum2DDiameterSlice", "the largest distance between mesh vertices of equal z"),
    Feature("Maximum2DDiameterColumn", "the same, of equal y"),
    Feature("Maximum2DDiameterRow", "the same, of equal x"),
    Feature("Maximum3DDiameter", "the largest distance between mesh vertices", "L0JK"),
    Feature("MajorAxisLength", "4 √λ₁", "TDIC"),
    Feature("MinorAxisLength", "4 √λ₂", "P9VJ"),
    Feature("LeastAxisLength", "4 √λ₃", "7J51"),
    Feature("Elongation", "√(λ₂ / λ₁)", "Q3CK"),
    Feature("Flatness", "√(λ₃ / λ₁)", "N17B"),
)
SHAPE_2D = (
    Feature("MeshSurface", "A"),
    Feature("PixelSurface", "the number of pixels × pixel area"),
    Feature("Perimeter", "P"),
    Feature("PerimeterSurfaceRatio", "P / A"),
    Feature("Sphericity", "2 √(π A) / P"),
    Feature("SphericalDisproportion", "P / (2 √(π A))", usual=False),
    Feature("MaximumDiameter", "the largest distance between mesh vertices"),
    Feature("MajorAxisLength", "4 √λ₁"),
    Feature("MinorAxisLength", "4 √λ₂"),
    Feature("Elongation", "√(λ₂ / λ₁)"),
)


def shape_3d(mask: np.ndarray, spacing: tuple[float, ...], is_ibsi: bool) -> list[float]:
    """The values of SHAPE, for a (z, y, x) mask cut to its bounding box."""
    cubes, vertices = _march(mask, [size + 2 for size in mask.shape], slice(1, -1))
    steps, voxel = np.array(spacing, np.float64), prod(spacing)
    area, volume = _area_and_volume(cubes, *cube_surfaces(), steps)
    count, (least, minor, major) = _axis_lengths(mask, spacing, is_ibsi)
    sphericity = (36 * pi * volume**2) ** (1 / 3) / area
    return [
        volume,
        count * voxel,
        area,
        area / (volume or np.nan),
        sphericity,
        1 / (sphericity or np.nan),
        volume / sqrt(pi * area**3),
        sphericity**3,
        *diameters(vertices, np.array(mask.shape) + 2, steps, 3).tolist(),
        major,
        minor,
        least,
        minor / major,
        least / major,
    ]


def shape_2d(mask: np.ndarray, spacing: tuple[float, ...], is_ibsi: bool) -> list[float]:
    """The values of SHAPE_2D, for a (y, x) mask. Pixels that meet only at a corner are kept apart."""
    height, width = spacing
    # Between two copies of the slice, each cube is a square twice over, and the mesh is the outline.
    sides = [2, len(mask) + 2, mask.shape[1] + 2]
    cubes, outline = _march(mask, sides, slice(None))
    squares = cubes[::17, 0].tolist()
    corner = sum(squares[k] for k in (1, 2, 4, 8)) + 2 * (squares[6] + squares[9])
    notch = sum(squares[k] for k in (7, 11, 13, 14))
    perimeter = (corner + notch) * hypot(height, width) / 2
    perimeter += (squares[3] + squares[12]) * width + (squares[5] + squares[10]) * height
    count, (_, minor, major) = _axis_lengths(mask[None], (1.0, height, width), is_ibsi)
    # Against whole pixels, the mesh cuts an eighth off each corner and fills an eighth of each notch.
    area = (count + (notch - corner) / 8) * height * width
    sphericity = 2 * sqrt(pi * area) / perimeter
    diameter = float(diameters(outline, np.array(sides), np.array([1.0, height, width]), 1)[0])
    return [
        area,
        count * height * width,
        perimeter,
        perimeter / area,
        sphericity,
        1 / sphericity,
        diameter,
        major,
        minor,
        minor / major,
    ]


def _march(mask: np.ndarray, sides: list[int], slices: slice) -> tuple[np.ndarray, np.ndarray]:
    """By arrangement, the number of cubes and the sum of their positions; and the mesh's vertices."""
    padded = np.zeros(sides, np.uint8)
    padded[slices, 1:-1, 1:-1] = mask
    # A vertex lies between an inside voxel and an outside one. Pages that stay unused cost nothing.
    most = 6 * np.count_nonzero(mask) + 1
    cubes, vertices = np.zeros((256, 4), np.int64), np.empty((most, 3), np.int32)
    return cubes, vertices[: _visit(padded, cubes, vertices)]


@kernel
def _visit(padded: np.ndarray, cubes: np.ndarray, vertices: np.ndarray) -> int:
    slices, rows, columns = padded.shape
    flat, area = padded.ravel(), rows * columns
    codes = np.zeros((area + 7) // 8 * 8, np.uint8)
    words, size = codes.view(np.uint64), 0
    for z in range(slices - 1):
        # Steps in the flat array wrap from the end of a row to the next, but only through padding.
        a, b = flat[z * area :], flat[z * area + columns :]
        c, d = flat[(z + 1) * area :], flat[(z + 1) * area + columns :]
        for k in range(area - columns - 1):
            lower = a[k] | a[k + 1] << 1 | b[k] << 2 | b[k + 1] << 3
            code = np.uint8(lower | c[k] << 4 | c[k + 1] << 5 | d[k] << 6 | d[k + 1] << 7)
            codes[k] = np.uint8(0) if code == 255 else code
        y = 0
        for w in range(len(words)):
            word = words[w]
            while word:  # eight cubes at a time, as the surface misses most
                byte = trailing_zeros(word) >> np.uint64(3)
                word &= ~(np.uint64(255) << (byte << np.uint64(3)))
                position = 8 * w + np.int64(byte)
                while position >= (y + 1) * columns:
                    y += 1
                x, code = position - y * columns, codes[position]
                cubes[code, 0] += 1
                cubes[code, 1] += z
                cubes[code, 2] += y
                cubes[code, 3] += x
                for axis in range(3):  # each cube owns the three edges at its first corner
                    vertices[size, 0], vertices[size, 1], vertices[size, 2] = 2 * z, 2 * y, 2 * x
                    vertices[size, axis] += 1
                    size += (code ^ code >> (4 >> axis)) & 1
    return size


@kernel
def _area_and_volume(
    cubes: np.ndarray, arrangements: np.ndarray, normals: np.ndarray, anchors: np.ndarray, spacing: np.ndarray
) -> tuple[float, float]:
    """By the divergence theorem, each triangle adds (a point on it) · (its normal) / 3 to the volume."""
    area = volume = 0.0
    for k in range(len(arrangements)):
        met, square = arrangements[k], 0.0
        if cubes[met, 0]:
            for axis in range(3):
                square += (normals[k, axis] / spacing[axis]) ** 2
                volume += (cubes[met, axis + 1] + cubes[met, 0] * anchors[k, axis]) * normals[k, axis]
            area += cubes[met, 0] * sqrt(square)
    voxel = spacing[0] * spacing[1] * spacing[2]
    return area * voxel, volume * voxel / 3


def _axis_lengths(mask: np.ndarray, spacing: tuple[float, ...], is_ibsi: bool) -> tuple[int, list[float]]:
    """The number of voxels, and 4 √λ in ascending order."""
    covariance = np.zeros((3, 3))
    count = _covariance(np.ascontiguousarray(mask), np.array(spacing, np.float64), covariance)
    variances = [value * count / (count - is_ibsi) for value in np.linalg.eigvalsh(covariance).tolist()]
    return count, [4 * sqrt(value) if value > 1e-13 * variances[2] else 0.0 for value in variances]


@kernel
def _covariance(mask: np.ndarray, spacing: np.ndarray, covariance: np.ndarray) -> int:
    """Fill in the covariance of the voxels' positions, and return their number."""
    sums, count = np.zeros(3), 0
    for z in range(mask.shape[0]):
        for y in range(mask.shape[1]):
            n = first = second = 0
            for x in range(mask.shape[2]):
                if mask[z, y, x]:
                    n += 1
                    first += x
                    second += x * x
            row, count = (n * z, n * y, first), count + n
            for axis in range(3):
                sums[axis] += row[axis]
                covariance[axis, 0] += row[axis] * z
                covariance[axis, 1] += row[axis] * y
            covariance[2, 2] += second
    for i in range(3):
        for j in range(i + 1):  # the lower triangle is enough
            covariance[i, j] = (
                (covariance[i, j] - sums[i] * sums[j] / count) / count * spacing[i] * spacing[j]
            )
    return count
