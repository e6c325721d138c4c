"""Shape features, in millimetres.

The mesh joins the midpoints between voxels inside and outside the VOI. It has volume V and area A or, in
2D, area A and perimeter P. λ₁ ≥ λ₂ ≥ λ₃ are the variances of the voxel centres along their principal axes
(over N, or N − 1 under `convention: ibsi`).
"""

from math import hypot, pi, prod, sqrt

import numpy as np

from radiopipe.jit import kernel
from radiopipe.radiomics.cubes import cube_surfaces
from radiopipe.radiomics.diameters import diameters
from radiopipe.radiomics.feature import Feature
from radiopipe.radiomics.lattice import pad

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
    padded = pad(mask, [1, 1, 1])
    cubes, vertices = _march(padded)
    arrangement, normals, anchors = cube_surfaces()
    met, voxel = cubes[arrangement], prod(spacing)
    area = voxel * float((met[:, 0] * np.sqrt((np.square(normals / spacing)).sum(axis=1))).sum())
    # The divergence theorem: each triangle adds a third of (a point on it) · (its normal).
    volume = voxel * float(((met[:, 1:] + met[:, :1] * anchors) * normals).sum()) / 3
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
        *diameters(vertices, padded.shape, spacing, 3),
        major,
        minor,
        least,
        minor / major,
        least / major,
    ]


def shape_2d(mask: np.ndarray, spacing: tuple[float, ...], is_ibsi: bool) -> list[float]:
    """The values of SHAPE_2D, for a (y, x) mask. Pixels that meet only at a corner are kept apart."""
    height, width = spacing
    padded = pad(mask[None], [1, 1, 1])
    cubes, vertices = _march(padded)
    squares = cubes[:16, 0].tolist()  # the cubes whose lower face is the slice
    corner = sum(squares[k] for k in (1, 2, 4, 8)) + 2 * (squares[6] + squares[9])
    notch = sum(squares[k] for k in (7, 11, 13, 14))
    perimeter = (corner + notch) * hypot(height, width) / 2
    perimeter += (squares[3] + squares[12]) * width + (squares[5] + squares[10]) * height
    count, (_, minor, major) = _axis_lengths(mask[None], (1.0, height, width), is_ibsi)
    # Against whole pixels, the mesh cuts an eighth off each corner and fills an eighth of each notch.
    area = (count + (notch - corner) / 8) * height * width
    sphericity = 2 * sqrt(pi * area) / perimeter
    diameter = diameters(vertices[vertices[:, 0] == 2], padded.shape, (1.0, height, width), 1)[0]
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


def _march(padded: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """By arrangement, the number of cubes and the sum of their positions; and the mesh's vertices."""
    # Shifts of the flat array wrap from the end of a row to the next, but only through padding.
    codes = padded.reshape(-1).view(np.uint8)
    _, rows, columns = padded.shape
    for stride, weight in (1, 2), (columns, 4), (rows * columns, 16):
        codes = codes[:-stride] + codes[stride:] * np.uint8(weight)
    crossed = ((codes + np.uint8(1)) > 1).nonzero()[0]  # neither 0 nor 255
    cubes, vertices = np.zeros((256, 4)), np.empty((3 * len(crossed), 3), np.int32)
    return cubes, vertices[: _visit(codes, crossed, rows, columns, cubes, vertices)]


@kernel
def _visit(
    codes: np.ndarray, crossed: np.ndarray, rows: int, columns: int, cubes: np.ndarray, vertices: np.ndarray
) -> int:
    size = z = y = row_start = 0
    for position in crossed:
        while position >= row_start + columns:
            row_start += columns
            z, y = (z, y + 1) if y + 1 < rows else (z + 1, 0)
        x, code = position - row_start, codes[position]
        cubes[code, 0] += 1
        cubes[code, 1] += z
        cubes[code, 2] += y
        cubes[code, 3] += x
        for axis in range(3):  # each cube owns the three edges at its first corner
            vertices[size, 0], vertices[size, 1], vertices[size, 2] = 2 * z, 2 * y, 2 * x
            vertices[size, axis] += 1
            size += (code ^ code >> (4 >> axis)) & 1
    return size


def _axis_lengths(mask: np.ndarray, spacing: tuple[float, ...], is_ibsi: bool) -> tuple[int, list[float]]:
    """The number of voxels, and 4 √λ in ascending order."""
    sums = np.zeros((4, 4))
    _add_moments(np.ascontiguousarray(mask), sums)
    count, mean = sums[3, 3], sums[3, :3] / sums[3, 3]
    covariance = (sums[:3, :3] / count - mean[:, None] * mean) * np.multiply.outer(spacing, spacing)
    variances = np.linalg.eigvalsh(covariance * (count / (count - is_ibsi))).tolist()
    return int(count), [4 * sqrt(value) if value > 1e-13 * variances[2] else 0.0 for value in variances]


@kernel
def _add_moments(mask: np.ndarray, sums: np.ndarray) -> None:
    """The lower triangle of Σ v vᵀ over the voxels, for v = (z, y, x, 1)."""
    for z in range(mask.shape[0]):
        for y in range(mask.shape[1]):
            n = first = second = 0
            for x in range(mask.shape[2]):
                if mask[z, y, x]:
                    n += 1
                    first += x
                    second += x * x
            sums[0, 0] += n * z * z
            sums[1, 0] += n * y * z
            sums[1, 1] += n * y * y
            sums[2, 0] += first * z
            sums[2, 1] += first * y
            sums[2, 2] += second
            sums[3, 0] += n * z
            sums[3, 1] += n * y
            sums[3, 2] += first
            sums[3, 3] += n
