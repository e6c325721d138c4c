"""The Tofts, extended Tofts and Patlak models, driven by an arterial input.

Each takes `tissue` as (voxels, frames) or any (..., frames), and `plasma` (not whole blood), both in mM.
`plasma` is sampled at `minutes` unless it has its own `plasma_minutes`; a population curve should come on
a fine grid. `delay` is the minutes that the tissue lags behind it.
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from radiopipe.kinetics.fit import Fit, as_voxels, is_full, tofts_fit
from radiopipe.kinetics.inputs import Artery
from radiopipe.kinetics.separable import ROWS, rate_at, solve

KEP_LIMITS = (0.005, 20.0)  # 1/min
_PATLAK_MOST = 100.0  # 1/min: scales Ktrans to a fraction, far above any real value
_DELAY_STEP = 2 / 60  # minutes; a first pass lasts several times as long


def fit_extended_tofts(
    minutes: ArrayLike,
    tissue: ArrayLike,
    plasma: ArrayLike,
    *,
    plasma_minutes: ArrayLike | None = None,
    delay: float = 0.0,
) -> Fit:
    """Fit `C = vp·Cp + Ktrans·Cp * exp(-kep·t)` by least squares, with ve ≥ 0, vp ≥ 0 and ve + vp ≤ 1.

    `tissue` is (voxels, frames) and `plasma` is (frames,), in mM. The result has .ktrans, .kep, .ve and .vp.
    """
    artery = Artery(minutes, plasma, plasma_minutes, delay)
    return _fit_leak(artery, tissue, artery.plasma)


def fit_tofts(
    minutes: ArrayLike,
    tissue: ArrayLike,
    plasma: ArrayLike,
    *,
    plasma_minutes: ArrayLike | None = None,
    delay: float = 0.0,
) -> Fit:
    """Fit `C = Ktrans·Cp * exp(-kep·t)` by least squares, with 0 ≤ ve ≤ 1."""
    artery = Artery(minutes, plasma, plasma_minutes, delay)
    return _fit_leak(artery, tissue, np.zeros(len(artery.minutes)))


def fit_patlak(
    minutes: ArrayLike,
    tissue: ArrayLike,
    plasma: ArrayLike,
    *,
    plasma_minutes: ArrayLike | None = None,
    delay: float = 0.0,
) -> Fit:
    """Fit `C = vp·Cp + Ktrans·∫Cp`, with neither parameter negative. The model has no kep or ve."""
    artery = Artery(minutes, plasma, plasma_minutes, delay)
    curves, shape = as_voxels(tissue, len(artery.minutes))
    solution = solve(curves, _PATLAK_MOST * artery.response(np.zeros(1)), artery.plasma)
    share, vp = solution.a.reshape(shape), solution.b.reshape(shape)
    at_bound = {
        ("ktrans", "lower"): share == 0,
        ("vp", "lower"): vp == 0,
        ("vp", "upper"): is_full(share + vp),
    }
    absent = np.full(shape, np.nan)
    return Fit(_PATLAK_MOST * share, absent, absent, vp, solution.gain.reshape(shape), artery, at_bound)


def estimate_delay(
    minutes: ArrayLike,
    curve: ArrayLike,
    plasma: ArrayLike,
    *,
    plasma_minutes: ArrayLike | None = None,
    fit: Callable[..., Fit] = fit_extended_tofts,
    limits: tuple[float, float] = (0.0, 0.5),
) -> float:
    """The delay in minutes, within `limits`, at which a model fits one curve best. Good to about 0.1 s."""

    def gain(delay: float) -> float:
        return float(fit(minutes, curve, plasma, plasma_minutes=plasma_minutes, delay=delay).gain)

    low, high = limits
    gains = {delay: gain(delay) for delay in np.linspace(low, high, int((high - low) / _DELAY_STEP) + 2)}
    for halving in range(1, 5):
        best, step = max(gains, key=gains.__getitem__), _DELAY_STEP / 2**halving
        gains |= {delay: gain(delay) for delay in (best - step, best + step) if low < delay < high}
    return float(max(gains, key=gains.__getitem__))


def _fit_leak(artery: Artery, tissue: ArrayLike, vascular: np.ndarray) -> Fit:
    curves, shape = as_voxels(tissue, len(artery.minutes))
    rates = rate_at(np.arange(ROWS), KEP_LIMITS)
    return tofts_fit(
        solve(curves, rates[:, None] * artery.response(rates), vascular), KEP_LIMITS, artery, shape
    )
