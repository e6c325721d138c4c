"""Local binary patterns, in slices and on a sphere. They are computed for the VOI's voxels only."""

from functools import cache
from itertools import combinations, product
from math import ceil, factorial, pi, sqrt

import numpy as np

from radiopipe.radiomics.params import Setting
from radiopipe.radiomics.scan import Scan, Voi
from radiopipe.radiomics.spline import SPLINE_MARGIN

_BATCH = 2**20  # samples on the sphere at a time


def lbp_2d(scan: Scan, voi: Voi, setting: Setting) -> dict[str, np.ndarray]:
    """scikit-image's codes (Ojala et al. 2002), from bilinear samples on a circle, with 0 beyond the image."""
    across = 0 if scan.planar else setting.force2Ddimension
    order = [[0, 1, 2], [1, 0, 2], [2, 1, 0]][across]  # the slice, row and column axes
    margin = ceil(setting.lbp2DRadius)
    box = voi.around(margin)
    part = np.pad(scan.read(box).astype(np.float64), margin).transpose(order)
    corner = np.array([side.start - margin for side in box])[order]
    points = (np.argwhere(voi.mask) + voi.corner)[:, order]

    def pixels(rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        return part[points[:, 0] - corner[0], rows.astype(int) - corner[1], columns.astype(int) - corner[2]]

    def sample(angle: float) -> np.ndarray:
        # Coordinates are those of the whole image, as their rounding decides ties with the centre.
        row = points[:, 1] + np.round(-setting.lbp2DRadius * np.sin(angle), 5)
        column = points[:, 2] + np.round(setting.lbp2DRadius * np.cos(angle), 5)
        down, right = row - np.floor(row), column - np.floor(column)
        top, bottom = (
            (1 - right) * pixels(side, np.floor(column)) + right * pixels(side, np.ceil(column))
            for side in (np.floor(row), np.ceil(row))
        )
        return (1 - down) * top + down * bottom

    count, centres = setting.lbp2DSamples, scan.values(voi)
    samples = np.array([sample(2 * pi * k / count) for k in range(count)])
    codes = _encode(samples, centres, setting.lbp2DMethod).astype(np.float64)
    if scan.planar:
        return {"lbp-2D": codes}
    # pyradiomics stores a volume's codes in the image's own type.
    return {"lbp-2D": (codes if centres.dtype.kind == "f" else codes.astype(np.int64)).astype(centres.dtype)}


def _encode(samples: np.ndarray, centres: np.ndarray, method: str) -> np.ndarray:
    count = len(samples)
    if method == "var":
        return ((samples * samples).sum(axis=0) - samples.sum(axis=0) ** 2 / count) / count
    bits = samples >= centres
    if method == "uniform":
        return np.where((bits[1:] != bits[:-1]).sum(axis=0) <= 2, bits.sum(axis=0), count + 1)
    weights = 1 << np.arange(count, dtype=np.int64)
    turns = range(count if method == "ror" else 1)
    return np.min([np.roll(weights, turn) @ bits for turn in turns], axis=0)


def lbp_3d(scan: Scan, voi: Voi, setting: Setting) -> dict[str, np.ndarray]:
    """Spherical-harmonic norms of the pattern on a sphere, and the samples' kurtosis (Banerjee et al. 2012)."""
    from scipy.ndimage import map_coordinates, spline_filter

    sphere = _icosphere(setting.lbp3DIcosphereSubdivision)
    box = voi.around(ceil(setting.lbp3DIcosphereRadius) + SPLINE_MARGIN)
    part = scan.read(box)
    coefficients = spline_filter(part, output=np.float64, mode="constant")
    points = np.argwhere(voi.mask) + voi.corner
    corner = np.array([side.start for side in box])
    projections = [_projection(sphere, degree) for degree in range(setting.lbp3DLevels)]
    batches = []
    for centres in np.array_split(points, ceil(len(points) * len(sphere) / _BATCH)):
        places = centres[:, None] + sphere * setting.lbp3DIcosphereRadius - corner
        samples = map_coordinates(coefficients, places.transpose(2, 0, 1), part.dtype, prefilter=False)
        bits = (samples >= part[tuple((centres - corner).T)][:, None]).astype(np.float64)
        norms = [np.sqrt(np.square(bits @ basis @ basis.T).sum(axis=1)).real for basis in projections]
        batches.append([*norms, _kurtosis(samples.astype(np.float64))])
    names = [*(f"m{degree + 1}" for degree in range(setting.lbp3DLevels)), "k"]
    return {f"lbp-3D-{name}": values for name, values in zip(names, np.hstack(batches), strict=True)}


def _kurtosis(samples: np.ndarray) -> np.ndarray:
    """The excess kurtosis of each row; 0 for a flat one."""
    mean = samples.mean(axis=1)
    squares = np.square(samples - mean[:, None])
    m2, m4 = squares.mean(axis=1), np.square(squares).mean(axis=1)
    return np.divide(m4, m2 * m2, out=np.full(len(m2), 3.0), where=~(m2 <= (1e-14 * mean) ** 2)) - 3


def _projection(sphere: np.ndarray, degree: int) -> np.ndarray:
    """The harmonics of a degree, as (vertex, order). pyradiomics swaps the two angles, and so must we."""
    from scipy.special import lpmv

    azimuth, polar = np.arccos(sphere[:, 2]), np.arctan2(sphere[:, 1], sphere[:, 0])
    return np.column_stack(
        [
            sqrt((2 * degree + 1) / (4 * pi) * factorial(degree - m) / factorial(degree + m))
            * lpmv(m, degree, np.cos(polar))
            * np.exp(1j * m * azimuth)
            for m in range(-degree, degree + 1)
        ]
    )


@cache
def _icosphere(subdivisions: int) -> np.ndarray:
    """The unit vertices of an icosahedron whose edges are halved that many times."""
    golden = (1 + sqrt(5)) / 2
    corners = np.array([np.roll([a, b * golden, 0], k) for a, b, k in product((-1, 1), (-1, 1), range(3))])
    corners /= np.linalg.norm(corners[0])
    faces = np.array(
        [face for face in combinations(corners, 3) if all(a @ b > 0.4 for a, b in combinations(face, 2))]
    )
    for _ in range(subdivisions):
        middles = faces + np.roll(faces, -1, axis=1)
        middles /= np.linalg.norm(middles, axis=2, keepdims=True)
        tips = [np.stack([faces[:, k], middles[:, k], middles[:, k - 1]], axis=1) for k in range(3)]
        faces = np.concatenate([middles, *tips])
    return np.unique(faces.reshape(-1, 3) + 0.0, axis=0)
