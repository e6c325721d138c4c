"""The cases being judged, and the bootstrap of their patients."""

from collections.abc import Callable
from math import nan

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import ndtr, ndtri

from radiopipe.stats.estimate import TAILS, Estimate
from radiopipe.stats.settings import IntervalSettings

Statistic = Callable[[NDArray], NDArray]  # weights (resamples, cases) to values (resamples,)
_CHUNK_CELLS = 2_000_000  # resamples are drawn in chunks of about this many weights


class Sample:
    """Labelled cases, grouped by patient. Without `patients`, each case is its own patient.

    A resample draws whole patients, within each outcome, and is held as a weight for each case.
    """

    def __init__(
        self,
        labels: ArrayLike,
        patients: ArrayLike | None = None,
        settings: IntervalSettings | None = None,
        seed: int = 0,
    ) -> None:
        self.labels = np.asarray(labels, int)
        self.settings = settings or IntervalSettings()
        self.seed = seed
        names = np.arange(len(self.labels)) if patients is None else np.asarray(patients)
        self.patients = np.unique(names, return_inverse=True)[1]
        outcomes = np.zeros(self.patients.max() + 1, int)
        np.maximum.at(outcomes, self.patients, self.labels)
        self._strata = [np.flatnonzero(outcomes == outcome) for outcome in np.unique(outcomes)]
        self.patient_count = len(outcomes)
        self.clustered = self.patient_count < len(self.labels)

    def replicates(self, statistic: Statistic) -> NDArray:
        """The statistic in each resample where it is defined. Every call draws the same resamples."""
        rng = np.random.default_rng(self.seed)
        total, step = self.settings.bootstraps, max(1, _CHUNK_CELLS // len(self.labels))
        with np.errstate(invalid="ignore", divide="ignore"):
            parts = [statistic(self._draw(rng, min(step, total - done))) for done in range(0, total, step)]
        values = np.concatenate(parts)
        return values[~np.isnan(values)]

    def error(self, statistic: Statistic) -> float:
        """The statistic's standard error over resamples of patients."""
        values = self.replicates(statistic)
        if len(values) < 2:
            return nan
        # Resampling m patients understates a variance by (m - 1) / m.
        fewest = max(min(map(len, self._strata)), 2)
        return float(np.std(values - values[0], ddof=1) * np.sqrt(fewest / (fewest - 1)))

    def effective_size(self, among: NDArray, hits: NDArray | None = None) -> float:
        """How many independent cases those in `among` are worth, for the share of them that are `hits`.

        It lies between their count and what is left if all of a patient's cases agree (Kish). Where there
        is no variation to resample, it is the latter.
        """
        count = int(among.sum())
        if not self.clustered or not count:
            return count
        least = count**2 / (np.bincount(self.patients[among]) ** 2).sum()
        if hits is None or (share := hits[among].mean()) in (0, 1):
            return float(least)
        error = self.error(lambda weights: weights @ (hits & among) / (weights @ among))
        independent = stratified_error(among * (hits - share) / count, self.labels)
        if not (error > 1e-12 and independent > 1e-12):
            return float(least)
        return float(np.clip(count * (independent / error) ** 2, least, count))

    def percentile(self, value: float, statistic: Statistic) -> Estimate:
        """The percentile bootstrap interval."""
        return _quantiles(value, self.replicates(statistic), np.array(TAILS))

    def bca(self, value: float, statistic: Statistic, influence: NDArray, widen: float = 1) -> Estimate:
        """The bias-corrected and accelerated interval. `influence` is each case's pull on the statistic."""
        values = self.replicates(statistic)
        pull = np.bincount(self.patients, influence)
        if not len(values) or not pull.any():
            return _quantiles(value, values, np.array(TAILS))
        ties = np.isclose(values, value, rtol=0, atol=1e-12)
        below = np.mean((values < value) & ~ties) + ties.mean() / 2
        bias = ndtri(np.clip(below, 0.5 / len(values), 1 - 0.5 / len(values)))
        acceleration = (pull**3).sum() / (6 * (pull**2).sum() ** 1.5)
        shifted = bias + widen * ndtri(TAILS)
        return _quantiles(value, values, ndtr(bias + shifted / (1 - acceleration * shifted)))

    def _draw(self, rng: np.random.Generator, resamples: int) -> NDArray:
        drawn = np.hstack(
            [group[rng.integers(len(group), size=(resamples, len(group)))] for group in self._strata]
        )
        drawn += np.arange(resamples)[:, None] * self.patient_count
        counts = np.bincount(drawn.ravel(), minlength=drawn.size).reshape(drawn.shape)
        return counts[:, self.patients].astype(float)


def stratified_error(influence: NDArray, strata: NDArray) -> float:
    """A statistic's standard error from its independent cases' pulls on it. NaN if a stratum has one case."""
    groups = [influence[strata == stratum] for stratum in np.unique(strata)]
    if min(map(len, groups)) < 2:
        return nan
    return float(np.sqrt(sum(len(group) * group.var(ddof=1) for group in groups)))


def _quantiles(value: float, values: NDArray, levels: NDArray) -> Estimate:
    low, high = np.quantile(values, levels) if len(values) else (nan, nan)
    return Estimate(value, float(low), float(high))
