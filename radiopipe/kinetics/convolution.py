"""Convolution with decaying exponentials, which every compartment model is built from."""

import math

import numpy as np

from radiopipe.jit import kernel


def convolve(minutes: np.ndarray, curve: np.ndarray, rates: np.ndarray) -> np.ndarray:
    """`curve * exp(-rate·t)` for each rate, as (rates, frames). Exact for a piecewise-linear curve."""
    result = np.zeros((len(rates), len(minutes)))
    # Fresh copies are all writable and contiguous, so the kernel is compiled once.
    _convolve(np.array(minutes, float), np.array(curve, float), np.array(rates, float), result)
    return result


@kernel
def _convolve(minutes: np.ndarray, curve: np.ndarray, rates: np.ndarray, result: np.ndarray) -> None:
    """With step h, x = rate·h, p = (1 - exp(-x))/x and q = (1 - p)/x:

    y[i] = exp(-x)·y[i-1] + h·((p - q)·f[i-1] + q·f[i])
    """
    for row in range(len(rates)):
        step = decay = p = q = 0.0
        for i in range(1, len(minutes)):
            if abs(minutes[i] - minutes[i - 1] - step) > 1e-12:  # even steps share their weights
                step = minutes[i] - minutes[i - 1]
                x = rates[row] * step
                decay = math.exp(-x)
                if x < 1e-3:  # the closed forms lose their digits
                    p, q = 1 - x / 2 + x * x / 6, 0.5 - x / 6 + x * x / 24
                else:
                    p = (1 - decay) / x
                    q = (1 - p) / x
            result[row, i] = decay * result[row, i - 1] + step * ((p - q) * curve[i - 1] + q * curve[i])
