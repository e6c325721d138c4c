"""The two-compartment exchange model, the only one here that measures flow.

    vp·cp' = Fp·(Cp - cp) - PS·(cp - ce),   ve·ce' = PS·(cp - ce),   C = vp·cp + ve·ce

Its solution is `C = Σ v·k·Cp * exp(-k·t)` over two rates k, whose volumes v add up to ve + vp. With one
rate held, that is the separable problem that the Tofts models solve, so only the held rate is searched here.
"""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike

from radiopipe.kinetics.fit import ALL, Fit, as_voxels, is_full
from radiopipe.kinetics.inputs import Artery
from radiopipe.kinetics.separable import ROWS, rate_at, row_products, solve

SLOW_LIMITS = (0.005, 20.0)  # 1/min
FAST_LIMITS = (0.2, 200.0)
_STEPS = (8, 4, 2, 1, 0.5, 0.25)  # in rows; the last is 0.7% of the rate


@dataclass(frozen=True)
class ExchangeFit(Fit):
    """Also plasma flow and the permeability-surface product, in 1/min. Ktrans is Fp·PS/(Fp + PS)."""

    fp: np.ndarray
    ps: np.ndarray
    modes: tuple[tuple[np.ndarray, np.ndarray], ...] = field(repr=False)  # volume and rate

    def curves(self, voxels: np.ndarray | slice = ALL) -> np.ndarray:
        """The fitted curves as (voxels, frames)."""
        slow, fast = ((v * k)[voxels, None] * self.source.response(k[voxels]) for v, k in self.modes)
        return slow + fast


def fit_exchange(
    minutes: ArrayLike,
    tissue: ArrayLike,
    plasma: ArrayLike,
    *,
    plasma_minutes: ArrayLike | None = None,
    delay: float = 0.0,
) -> ExchangeFit:
    """Fit the model by least squares, with ve + vp ≤ 1. The arguments are those of `fit_extended_tofts`."""
    artery = Artery(minutes, plasma, plasma_minutes, delay)
    curves, shape = as_voxels(tissue, len(artery.minutes))
    fast_row, slow_row, v1, v2, gain = _search(artery, curves)
    k1, k2 = rate_at(slow_row, SLOW_LIMITS), rate_at(fast_row, FAST_LIMITS)
    two_rates = (v1 > 0) & (v2 > 0)
    with np.errstate(divide="ignore", invalid="ignore"):
        # The impulse response starts at Fp and falls at Fp²/vp; the rates multiply to Fp·PS/(vp·ve).
        fp = v1 * k1 + v2 * k2
        vp = np.where(fp == 0, 0.0, fp**2 / (v1 * k1**2 + v2 * k2**2))
        ve = np.maximum(v1 + v2 - vp, 0.0) * two_rates
        ps = np.where(fp == 0, 0.0, k1 * k2 * vp * ve / fp)
        ktrans = np.where(fp == 0, 0.0, fp * ps / (fp + ps))
        kep = ktrans / ve
    at_bound = {
        ("ktrans", "lower"): ktrans == 0,
        ("kep", "lower"): (slow_row == 0) & two_rates,
        ("ve", "upper"): is_full(v1 + v2),
        ("fp", "upper"): (fast_row == ROWS - 1) & (v2 > 0),
    }
    ktrans, kep, ve, vp, gain, fp, ps = (part.reshape(shape) for part in (ktrans, kep, ve, vp, gain, fp, ps))
    at_bound = {key: flags.reshape(shape) for key, flags in at_bound.items()}
    return ExchangeFit(ktrans, kep, ve, vp, gain, artery, at_bound, fp, ps, ((v1, k1), (v2, k2)))


def _search(artery: Artery, curves: np.ndarray) -> np.ndarray:
    """Each voxel's best fast row, slow row, their volumes and the gain, as (5, voxels)."""
    slow = rate_at(np.arange(ROWS), SLOW_LIMITS)
    table = slow[:, None] * artery.response(slow)
    gram, best = row_products(table), np.full((5, len(curves)), np.nan)

    def attempt(row: float, voxels: np.ndarray) -> None:
        rate = rate_at(np.array([row]), FAST_LIMITS)
        slower = table[: np.searchsorted(slow, rate[0])]
        found = solve(curves[voxels], slower, rate * artery.response(rate)[0], gram)
        better = found.gain > np.nan_to_num(best[4, voxels], nan=-1.0)
        rows = np.full(len(voxels), row)
        best[:, voxels[better]] = np.stack([rows, found.row, found.a, found.b, found.gain])[:, better]

    for row in range(0, ROWS, 16):
        attempt(row, np.arange(len(curves)))
    for step in _STEPS:
        centres = best[0].copy()
        for centre in np.unique(centres[np.isfinite(centres)]):
            voxels = np.flatnonzero(centres == centre)
            for row in (centre - step, centre + step):
                if 0 < row < ROWS - 1:
                    attempt(row, voxels)
    return best
