"""Measures for the clinical protocol of a few phases, where compartments cannot be fitted.

S0 is the pre-contrast signal, S1 the early phase's and S2 the late phase's.
"""

import numpy as np


def enhancement_maps(before: np.ndarray, early: np.ndarray, late: np.ndarray) -> dict[str, np.ndarray]:
    """PE = 100·(S1 - S0)/S0;  SER = (S1 - S0)/(S2 - S0);  late change = 100·(S2 - S1)/S1.

    All are NaN where S0 is not positive. SER is infinite where the signal returns exactly to S0.
    """
    before = np.where(before > 0, before, np.nan)
    with np.errstate(divide="ignore", invalid="ignore"):
        return {
            "pe": 100 * (early - before) / before,
            "ser": (early - before) / (late - before),
            "late_change": np.where(before > 0, 100 * (late - early) / early, np.nan),
        }


def with_neighbours(passing: np.ndarray, least: int) -> np.ndarray:
    """The true voxels of a 3D array that have at least `least` true voxels among their 26 neighbours."""
    counts = np.pad(passing, 1).astype(np.uint8)
    for _ in range(3):  # a sum of three along each axis in turn; three turns restore their order
        counts = np.moveaxis(counts[:-2] + counts[1:-1] + counts[2:], 0, -1)
    return passing & (counts > least)


def curve_fractions(late_change: np.ndarray, plateau_percent: float) -> dict[str, float]:
    """The shares of voxels whose signal goes on rising, stays level or falls; NaN if there are none."""
    kinds = {
        "persistent": late_change > plateau_percent,
        "plateau": np.abs(late_change) <= plateau_percent,
        "washout": late_change < -plateau_percent,
    }
    return {
        f"{kind}_fraction": float(flags.mean()) if len(flags) else np.nan for kind, flags in kinds.items()
    }
