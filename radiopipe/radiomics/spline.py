"""Cubic B-spline interpolation onto a grid with the image's own axes, one axis at a time."""

from functools import partial
from math import sqrt

import numpy as np

from radiopipe.jit import kernel
from radiopipe.radiomics.scan import Scan, along
from radiopipe.radiomics.taps import weighted_sums

SPLINE_MARGIN = 28  # voxels; a sample's pull on the spline falls below float64 rounding at this distance
_POLE = sqrt(3) - 2
_HORIZON = 18  # ITK starts its recursion from this many samples


def spline_samples(scan: Scan, positions: list[np.ndarray]) -> np.ndarray:
    """The image, mirrored at its edges, at all combinations of ascending (z, y, x) positions in voxels."""
    z, y, x = (
        slice(max(int(each[0]) - SPLINE_MARGIN, 0), int(each[-1]) + SPLINE_MARGIN + 2) for each in positions
    )
    samples = scan.read((z, y, x))
    for axis in sorted(range(3), key=lambda k: len(positions[k]) / samples.shape[k]):
        (samples,) = along(
            samples, axis, partial(_interpolate, places=positions[axis] - (z, y, x)[axis].start)
        )
    return np.ascontiguousarray(samples)


def _interpolate(lines: np.ndarray, places: np.ndarray) -> np.ndarray:
    coefficients, last = lines.astype(np.float64), len(lines) - 1
    if last:
        _prefilter(coefficients, _starting_weights(last))
    knots = np.floor(places).astype(np.int64)[:, None] + np.arange(-1, 3)
    distance = np.abs(places[:, None] - knots)
    weights = np.where(distance < 1, 2 / 3 - distance**2 + distance**3 / 2, (2 - distance) ** 3 / 6)
    return weighted_sums(coefficients, _mirror(knots, last), weights[None])


def _mirror(indices: np.ndarray, last: int) -> np.ndarray:
    return last - np.abs(indices % max(2 * last, 1) - last)


def _starting_weights(last: int) -> np.ndarray:
    """The share of each sample in Σ z^k x[−k], where the forward recursion starts."""
    steps = np.arange(_HORIZON if last >= _HORIZON else SPLINE_MARGIN + 2)
    return np.bincount(_mirror(steps, last), _POLE**steps)


@kernel
def _prefilter(lines: np.ndarray, starting: np.ndarray) -> None:
    """Turn samples into spline coefficients, in place (Unser 1999)."""
    n, count = lines.shape
    for i in range(1, len(starting)):
        for k in range(count):
            lines[0, k] = lines[0, k] * (starting[0] if i == 1 else 1.0) + starting[i] * lines[i, k]
    for i in range(1, n):
        line, before = lines[i], lines[i - 1]
        for k in range(count):
            line[k] += _POLE * before[k]
    for k in range(count):
        lines[n - 1, k] = 6 * _POLE / (_POLE * _POLE - 1) * (lines[n - 1, k] + _POLE * lines[n - 2, k])
    for i in range(n - 2, -1, -1):
        line, after = lines[i], lines[i + 1]
        for k in range(count):
            line[k] = _POLE * (after[k] - 6 * line[k])
