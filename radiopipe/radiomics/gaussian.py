"""The Laplacian of Gaussian, by the recursive approximation that ITK, and so pyradiomics, uses.

Deriche fits the Gaussian and its second derivative with two damped waves, h(k) = Re Σ r z^|k|
("Recursively implementing the Gaussian and its derivatives", 1993; the constants are ITK's). Both share
the poles z, so one sweep gives both. Beyond the image, its edge values continue.
"""

from functools import partial
from math import ceil

import numpy as np

from radiopipe.jit import kernel
from radiopipe.radiomics.scan import Scan, Voi, along
from radiopipe.radiomics.taps import writable

_EXPONENTS = np.array([-1.3932 + 0.6681j, -1.3732 + 2.0787j])
_SMOOTH = np.array([1.3530 - 1.8151j, -0.3531 - 0.0902j])
_SECOND = np.array([-1.3563 - 5.2318j, 0.3446 + 2.2355j])
_REACH = 12  # sigmas; further voxels weigh less than the rounding of the float32 result
_BLOCK = 256  # lines at a time, to stay in the cache


def laplacian_of_gaussian(scan: Scan, voi: Voi, sigma: float) -> np.ndarray:
    """σ² ∇²(G ∗ image) in the VOI, for σ in mm."""
    box = voi.around([ceil(_REACH * sigma / step) for step in scan.spacing])
    inner = voi.within(box)
    smooth, laplacian = scan.read(box), None
    # Each pass keeps only the VOI's extent along its axis, so later passes have less to do.
    for axis in scan.axes:
        sweep = partial(_filter, kept=inner[axis], width=sigma / scan.spacing[axis])
        smooth, second = along(smooth, axis, sweep)
        laplacian = second if laplacian is None else second + along(laplacian, axis, sweep)[0]
    assert laplacian is not None
    return laplacian[voi.mask].astype(np.float32)


def _filter(lines: np.ndarray, kept: slice, width: float) -> np.ndarray:
    """The smoothed lines, and width² × their second derivative, for a sigma of `width` samples."""
    poles = np.exp(_EXPONENTS / width)
    area, spread = (1 + poles) / (1 - poles), poles * (1 + poles) / (1 - poles) ** 3  # Σ z^|k|, Σ₊ k² z^k
    smooth = _SMOOTH / (_SMOOTH @ area).real
    second = _SECOND - smooth * (_SECOND @ area).real  # no response to a constant
    second *= width**2 / (second @ spread).real  # and the exact one to a parabola
    out = np.zeros((2, kept.stop - kept.start, lines.shape[1]))
    _sweep(writable(lines.astype(np.float64, copy=False)), kept.start, poles, smooth, second, out)
    return out


@kernel
def _sweep(
    lines: np.ndarray, first: int, poles: np.ndarray, smooth: np.ndarray, second: np.ndarray, out: np.ndarray
) -> None:
    """For each pole and direction, run s = x + z s towards the kept samples, and add Re(r (s − x/2))."""
    n, kept = len(lines), out.shape[1]
    real, imaginary = np.empty(_BLOCK), np.empty(_BLOCK)
    for start in range(0, lines.shape[1], _BLOCK):
        count = min(_BLOCK, lines.shape[1] - start)
        for run in range(4):
            z, r, q, is_forward = poles[run // 2], smooth[run // 2], second[run // 2], run % 2 == 0
            edge, gain = lines[0 if is_forward else n - 1][start:], 1 / (1 - z)
            for k in range(count):
                real[k], imaginary[k] = edge[k] * gain.real, edge[k] * gain.imag
            for step in range(first + kept if is_forward else n - first):
                i = step if is_forward else n - 1 - step
                x = lines[i][start:]
                for k in range(count):
                    a, b = real[k], imaginary[k]
                    real[k], imaginary[k] = x[k] + z.real * a - z.imag * b, z.real * b + z.imag * a
                if first <= i < first + kept:
                    smoothed, curved = out[0, i - first][start:], out[1, i - first][start:]
                    for k in range(count):
                        a, b = real[k] - 0.5 * x[k], imaginary[k]
                        smoothed[k] += r.real * a - r.imag * b
                        curved[k] += q.real * a - q.imag * b
