"""Local binary patterns, in slices and on a sphere. They are computed for the VOI's voxels only."""

from math import ceil, pi

import numpy as np

from radiopipe.radiomics.params import Setting
from radiopipe.radiomics.scan import Scan, Voi
from radiopipe.radiomics.spline import SPLINE_MARGIN

_BATCH = 2**20  # samples on the sphere at a time


def lbp_2d(scan: Scan, voi: Voi, setting: Setting) -> dict[str, np.ndarray]:
    """scikit-image's codes (Ojala et al. 2002), from bilinear samples on a circle; 0 beyond the image."""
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
    """Spherical-harmonic norms of the pattern on a sphere, and its kurtosis (Banerjee et al. 2012).

    The norms take few distinct values, so ties abound. To break them as pyradiomics does, the sphere's
    vertices are trimesh's, in its order, and sums run term by term.
    """
    from scipy.ndimage import map_coordinates, spline_filter
    from trimesh.creation import icosphere

    radius = setting.lbp3DIcosphereRadius
    sphere = np.array(icosphere(setting.lbp3DIcosphereSubdivision, radius).vertices)
    harmonics = [_harmonics(sphere, radius, degree) for degree in range(setting.lbp3DLevels)]
    box = voi.around(ceil(radius) + SPLINE_MARGIN)
    part, corner = scan.read(box), np.array([side.start for side in box])
    spline = spline_filter(part, output=np.float64, mode="constant")
    points = np.argwhere(voi.mask) + voi.corner
    batches = []
    for centres in np.array_split(points, ceil(len(points) * len(sphere) / _BATCH)):
        places = centres[:, None] + sphere - corner
        samples = map_coordinates(spline, places.transpose(2, 0, 1), part.dtype, prefilter=False)
        bits = samples >= part[tuple((centres - corner).T)][:, None]
        batches.append([*(_norm(bits.T, basis) for basis in harmonics), _kurtosis(samples)])
    names = [*(f"m{degree + 1}" for degree in range(setting.lbp3DLevels)), "k"]
    return {f"lbp-3D-{name}": values for name, values in zip(names, np.hstack(batches), strict=True)}


def _harmonics(sphere: np.ndarray, radius: float, degree: int) -> np.ndarray:
    """One degree's harmonics as (vertex, order), with the two angles swapped as pyradiomics has them."""
    from scipy.special import sph_harm_y

    azimuth, polar = np.arccos(sphere[:, 2:] / radius), np.arctan2(sphere[:, 1:2], sphere[:, :1])
    return sph_harm_y(degree, np.arange(-degree, degree + 1), polar, azimuth)


def _norm(bits: np.ndarray, basis: np.ndarray) -> np.ndarray:
    """Re √Σ f², where f is a (vertex, voxel) pattern rebuilt from the basis, which is not conjugated."""
    coefficients = sum(row[:, None] * values for row, values in zip(bits, basis, strict=True))
    return np.sqrt(sum((coefficients * values).sum(axis=1) ** 2 for values in basis)).real


def _kurtosis(samples: np.ndarray) -> np.ndarray:
    """The excess kurtosis of each row; 0 for a flat one."""
    from scipy.stats import kurtosis

    varies = ~np.isclose(samples.min(axis=1), samples.max(axis=1), rtol=1e-6, atol=0)
    result = np.zeros(len(samples))
    result[varies] = kurtosis(samples[varies], axis=1)
    return result
