"""From raw training columns to standardised ones: gaps, constants and site effects.

Matrices are (cases, features) throughout this package.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from radiopipe.modelling.combat import Combat, fit_combat
from radiopipe.modelling.settings import Scaler

OVERFLOW = 1e100  # no measurement is this large, and its square must stay finite
ROUNDING = 1e-12  # a spread below this share of the mean is rounding noise


def without_overflow(values: NDArray) -> NDArray:
    """The values with infinite and overflowed ones as NaN. The input is left as it is."""
    overflowed = (values > OVERFLOW) | (values < -OVERFLOW)
    return np.where(overflowed, np.nan, values) if overflowed.any() else values


def medians(values: NDArray) -> NDArray:
    """Each column's median over the values present, or 0 if it has none."""
    ordered = np.sort(values, axis=0)  # NaN sorts last; np.nanmedian is several times slower
    present = len(values) - np.isnan(values).sum(axis=0)
    columns = np.arange(values.shape[1])
    return np.nan_to_num((ordered[(present - 1) // 2, columns] + ordered[present // 2, columns]) / 2)


def filled(values: NDArray, fill: NDArray) -> NDArray:
    """The values with each gap replaced by its column's `fill`."""
    return np.where(np.isnan(values), fill, values)


@dataclass(frozen=True)
class Cleaned:
    """Training columns with mean 0 and SD 1, and what it took. Unusable columns are all 0."""

    z: NDArray
    mean: NDArray
    sd: NDArray  # 1 for unusable columns
    usable: NDArray
    sparse: NDArray  # which columns are unusable for their gaps; the others are constant
    combat: Combat | None = None

    def scaling(self, scaler: Scaler, center: bool, columns: NDArray) -> tuple[NDArray, NDArray]:
        """(origin, unit) such that (x - origin) / unit is the scaler's output for these columns.

        `l2` is given times the root of the number of cases, so that penalties do not depend on that number.
        """
        mean, sd = self.mean[columns], self.sd[columns]
        if scaler == "l2" and not center:
            return np.zeros_like(mean), np.hypot(mean, sd)
        if scaler in ("l2", "zscore"):
            return mean, sd
        z = self.z[:, columns]
        low, high = z.min(axis=0), z.max(axis=0)
        return mean + sd * low if scaler == "minmax" else mean, sd * (high - low)

    def scaled(self, scaler: Scaler, center: bool, columns: NDArray) -> NDArray:
        """The scaler's output for these columns."""
        if scaler == "zscore" or (scaler == "l2" and center):
            return self.z[:, columns]
        origin, unit = self.scaling(scaler, center, columns)
        return self.z[:, columns] * (self.sd[columns] / unit) + (self.mean[columns] - origin) / unit


def clean(values: NDArray, max_missing: float = 1.0, sites: NDArray | None = None) -> Cleaned:
    """Impute, harmonise (given `sites`) and standardise. `values` is overwritten, to save memory."""
    mean = values.mean(axis=0)
    sparse = np.zeros(len(mean), bool)
    if len(gaps := np.flatnonzero(np.isnan(mean))):
        gappy = values[:, gaps]
        sparse[gaps] = np.isnan(gappy).mean(axis=0) > max_missing
        values[:, gaps] = filled(gappy, medians(gappy))
    combat = None if sites is None else fit_combat(values, sites, ~sparse)
    if combat is not None:
        combat.apply(values, sites)
    if len(gaps) or combat is not None:
        mean = values.mean(axis=0)
    values -= mean
    sd = np.sqrt(np.einsum("ij,ij->j", values, values) / len(values))
    usable = ~sparse & (sd > ROUNDING * np.abs(mean))
    sd[~usable] = 1
    values *= usable / sd
    return Cleaned(values, mean, sd, usable, sparse, combat)
