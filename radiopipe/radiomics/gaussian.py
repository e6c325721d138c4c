"""The Laplacian of Gaussian, by the recursive approximation that ITK, and so pyradiomics, uses.

Deriche fits the Gaussian and its second derivative with two damped waves, h(k) = Re Σ r z^|k|
("Recursively implementing the Gaussian and its derivatives", 1993; the constants are ITK's). Both share
the poles z, so one sweep gives both. Beyond the image, its edge values continue.
"""

from functools import lru_cache, partial
from math import ceil

import numpy as np

from radiopipe.jit import relaxed_kernel
from radiopipe.radiomics.scan import Scan, Voi, along, pieces

_EXPONENTS = np.array([-1.3932 + 0.6681j, -1.3732 + 2.0787j])
_SMOOTH = np.array([1.3530 - 1.8151j, -0.3531 - 0.0902j])
_SECOND = np.array([-1.3563 - 5.2318j, 0.3446 + 2.2355j])
_REACH = 11  # sigmas; further voxels weigh about as little as the rounding of the float32 result
_BLOCK = 256  # lines at a time, to stay in the cache


def laplacian_of_gaussian(scan: Scan, voi: Voi, sigma: float) -> np.ndarray:
    """σ² ∇²(G ∗ image) in the VOI, for σ in mm."""
    box = voi.around([ceil(_REACH * sigma / step) for step in scan.spacing])
    z, y, x = (
        partial(_filter, kept=side, width=sigma / step)
        for side, step in zip(voi.within(box), scan.spacing, strict=True)
    )
    # Each pass keeps only the VOI's extent along its axis, and works in pieces that stay in the cache.
    part = scan.array[box]
    smooth, curved = np.zeros((2, len(voi.mask), *part.shape[1:]))
    if scan.planar:
        smooth[:] = scan.rescale(part)
    for rows in [] if scan.planar else pieces(part.shape[1], part[:, 0].size):
        smooth[:, rows], curved[:, rows] = along(scan.rescale(part[:, rows]), 0, z)
    values = []
    for slab in pieces(len(smooth), smooth[0].size):
        image, laplacian = smooth[slab], curved[slab]
        for axis, sweep in (1, y), (2, x):
            image, second = along(image, axis, sweep)
            laplacian = second + along(laplacian, axis, partial(sweep, outputs=1))[0]
        values.append(laplacian[voi.mask[slab]])
    return np.concatenate(values, dtype=np.float32)


def _filter(lines: np.ndarray, kept: slice, width: float, outputs: int = 2) -> np.ndarray:
    """The smoothed lines, then width² × their second derivative, for a sigma of `width` samples."""
    out = np.empty((outputs, kept.stop - kept.start, lines.shape[1]))
    _sweep(lines, kept.start, _coefficients(width), out)
    return out


@lru_cache
def _coefficients(width: float) -> np.ndarray:
    """Rows of (real, imaginary) for both waves: z, the steady state 1 / (1 − z), and each output's r."""
    poles = np.exp(_EXPONENTS / width)
    area, spread = (1 + poles) / (1 - poles), poles * (1 + poles) / (1 - poles) ** 3  # Σ z^|k|, Σ₊ k² z^k
    smooth = _SMOOTH / (_SMOOTH @ area).real
    second = _SECOND - smooth * (_SECOND @ area).real  # no response to a constant
    second *= width**2 / (second @ spread).real  # and the exact one to a parabola
    return np.array([poles, 1 / (1 - poles), smooth, second]).view(np.float64)


@relaxed_kernel
def _sweep(lines: np.ndarray, first: int, coefficients: np.ndarray, out: np.ndarray) -> None:
    """From each end, run s = x + z s for both waves up to the last kept sample. Add Re(r s), x once only."""
    n, kept = len(lines), out.shape[1]
    z0, z1, z2, z3 = coefficients[0, 0], coefficients[0, 1], coefficients[0, 2], coefficients[0, 3]
    state = np.empty(4 * _BLOCK)
    for start in range(0, lines.shape[1], _BLOCK):
        count = min(_BLOCK, lines.shape[1] - start)
        for is_back in range(2):
            edge = lines[is_back * (n - 1)][start:]
            for part in range(4):
                for k in range(count):
                    state[part * _BLOCK + k] = edge[k] * coefficients[1, part]
            for step in range(n - first if is_back else first + kept):
                i = n - 1 - step if is_back else step
                x = lines[i][start:]
                for k in range(count):
                    a, b, c, d = state[k], state[_BLOCK + k], state[2 * _BLOCK + k], state[3 * _BLOCK + k]
                    state[k], state[_BLOCK + k] = x[k] + z0 * a - z1 * b, z0 * b + z1 * a
                    state[2 * _BLOCK + k], state[3 * _BLOCK + k] = x[k] + z2 * c - z3 * d, z2 * d + z3 * c
                for output in range(len(out) if first <= i < first + kept else 0):
                    r, total = coefficients[2 + output], out[output, i - first][start:]
                    r0, r1, r2, r3 = r[0], r[1], r[2], r[3]
                    for k in range(count):
                        waves = r0 * state[k] - r1 * state[_BLOCK + k]
                        waves += r2 * state[2 * _BLOCK + k] - r3 * state[3 * _BLOCK + k]
                        total[k] = waves + (total[k] if is_back else -(r0 + r2) * x[k])
