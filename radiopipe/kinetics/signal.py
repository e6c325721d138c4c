"""The spoiled gradient echo equation, and its inverses for T1 and concentration.

Times here are in seconds, angles in degrees and relaxivity in 1/(mM·s).
"""

import numpy as np
from numpy.typing import ArrayLike

from radiopipe.kinetics.separable import ROWS, rate_at, solve

R1_LIMITS = (0.05, 100.0)  # 1/s: T1 from 10 ms to 20 s


def spoiled_signal(r1: ArrayLike, tr_s: ArrayLike, flip_deg: ArrayLike) -> np.ndarray:
    """S/M = sin a·(1 - E)/(1 - E·cos a), with E = exp(-TR·R1)."""
    decay, angle = np.exp(-np.multiply(tr_s, r1)), np.radians(np.asarray(flip_deg, float))
    return np.sin(angle) * (1 - decay) / (1 - decay * np.cos(angle))


def to_concentration(
    signal: ArrayLike, baseline: ArrayLike, tr_s: float, flip_deg: float, t10_s: ArrayLike, relaxivity: float
) -> np.ndarray:
    """Concentration in mM of (..., frames) signal, given each curve's pre-contrast signal and T1.

    A = (S/S0)·(1 - E0)/(1 - E0·cos a);  C = (ln((1 - A·cos a)/(1 - A))/TR - 1/T10)/r1

    The result is NaN where no T1 gives so strong a signal (A ≥ 1), or where S0 or T10 is not positive.
    """
    baseline, t10 = np.asarray(baseline, float)[..., None], np.asarray(t10_s, float)[..., None]
    angle = np.radians(float(flip_deg))
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        scale = spoiled_signal(1 / t10, tr_s, flip_deg) / np.sin(angle) / baseline
        share = np.asarray(signal) * np.where((baseline > 0) & (t10 > 0), scale, np.nan)
        share[share >= 1] = np.nan
        return (np.log((1 - share * np.cos(angle)) / (1 - share)) / tr_s - 1 / t10) / relaxivity


def fit_t1(flip_deg: ArrayLike, tr_s: ArrayLike, signal: ArrayLike) -> np.ndarray:
    """T1 in seconds from (..., angles) signal, by non-linear least squares. NaN outside 10 ms to 20 s."""
    curves = np.asarray(signal, float)
    shapes = spoiled_signal(rate_at(np.arange(ROWS), R1_LIMITS)[:, None], tr_s, flip_deg)
    shapes /= np.linalg.norm(shapes, axis=1, keepdims=True)
    with np.errstate(invalid="ignore"):
        units = curves / np.linalg.norm(curves, axis=-1, keepdims=True)
    # Against shapes twice as long as the curves, the amplitude never meets its upper bound.
    row = solve(units.reshape(-1, shapes.shape[1]), 2 * shapes, np.zeros(shapes.shape[1])).row
    t1 = np.where((row > 0) & (row < ROWS - 1), 1 / rate_at(row, R1_LIMITS), np.nan)
    return t1.reshape(curves.shape[:-1])
