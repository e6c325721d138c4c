"""ComBat: removing each site's shift and scale, by parametric empirical Bayes (Johnson et al. 2007).

The outcome is never a covariate, because it is unknown for a new patient.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

MIN_SITE_CASES = 3  # a site's variance means little below this


@dataclass(frozen=True)
class Combat:
    """harmonised = value * gain + shift, each (sites, features)."""

    sites: list[str]
    gain: NDArray
    shift: NDArray

    def apply(self, values: NDArray, sites: Any) -> NDArray:
        """Harmonise in place. Commands refuse unseen sites; one that only a fold lacks is left as it is."""
        for site, gain, shift in zip(self.sites, self.gain, self.shift, strict=True):
            rows = sites == site
            values[rows] = values[rows] * gain + shift
        return values

    def take(self, columns: NDArray) -> "Combat":
        """The same harmonisation for some of the features."""
        return Combat(self.sites, self.gain[:, columns], self.shift[:, columns])


def fit_combat(values: NDArray, sites: NDArray, wanted: NDArray) -> Combat:
    """Fit to the `wanted` columns of a matrix without gaps. Yes/no columns are left as they are."""
    names, sizes = np.unique(sites, return_counts=True)
    names, sizes = names[sizes > 1], sizes[sizes > 1]
    gain, shift = np.ones((len(names), values.shape[1])), np.zeros((len(names), values.shape[1]))
    if len(names) < 2:
        return Combat(names.tolist(), gain, shift)
    means = np.array([values[sites == name].mean(axis=0) for name in names])
    variances = np.array([values[sites == name].var(axis=0) for name in names])
    grand, pooled = sizes @ means / sizes.sum(), np.sqrt(sizes @ variances / sizes.sum())
    two_valued = ((values == values.min(axis=0)) | (values == values.max(axis=0))).all(axis=0)
    columns = wanted & ~two_valued & (pooled > 1e-12 * np.abs(grand))
    if columns.any():
        grand, pooled = grand[columns], pooled[columns]
        for site, size in enumerate(sizes):
            location = (means[site, columns] - grand) / pooled
            location, variance = _shrink(location, variances[site, columns] / pooled**2, size)
            gain[site, columns] = 1 / np.sqrt(np.where(variance > 0, variance, 1))
            shift[site, columns] = grand - (grand + location * pooled) * gain[site, columns]
    return Combat(names.tolist(), gain, shift)


def _shrink(location: NDArray, spread: NDArray, size: int) -> tuple[NDArray, NDArray]:
    """One site's posterior locations and variances, under normal and inverse-gamma priors across features."""
    variance = spread * size / (size - 1)
    if len(location) < 3 or variance.var() == 0:
        return location, variance  # too few features to say what is typical of the site
    prior_mean, prior_variance = location.mean(), location.var(ddof=1)
    shape = 2 + variance.mean() ** 2 / variance.var(ddof=1)
    scale = variance.mean() * (shape - 1)
    for _ in range(200):
        weight = size * prior_variance
        shrunk = (weight * location + variance * prior_mean) / (weight + variance)
        squares = size * (spread + (location - shrunk) ** 2)
        previous, variance = variance, (scale + squares / 2) / (size / 2 + shape - 1)
        if np.allclose(previous, variance, rtol=1e-9, atol=0):
            break
    return shrunk, variance
