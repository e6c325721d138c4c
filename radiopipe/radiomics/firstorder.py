"""First-order features.

x are the VOI's N values, with mean μ and central moments m₂, m₃ and m₄. Pq is the q-th percentile,
interpolated linearly. c is `voxelArrayShift`, and p(i) the share of voxels at grey level i.
"""

from math import prod, sqrt

import numpy as np

from radiopipe.jit import kernel
from radiopipe.radiomics.binning import Binned
from radiopipe.radiomics.feature import EPS, Feature
from radiopipe.radiomics.params import Setting

_PERCENTS = (5, 10, 15, 25, 50, 75, 85, 90, 95)
_FRACTIONS = np.array(_PERCENTS) / 100

FIRST_ORDER = (
    Feature("5Percentile", "P5", usual=False),
    Feature("10Percentile", "P10", "QG58"),
    Feature("15Percentile", "P15", usual=False),
    Feature("25Percentile", "P25", usual=False),
    Feature("Median", "P50", "Y12H"),
    Feature("75Percentile", "P75", usual=False),
    Feature("85Percentile", "P85", usual=False),
    Feature("90Percentile", "P90", "8DWT"),
    Feature("95Percentile", "P95", usual=False),
    Feature("Minimum", "min x", "1GSF"),
    Feature("Maximum", "max x", "84IY"),
    Feature("Range", "max x − min x", "2OJQ"),
    Feature("InterquartileRange", "P75 − P25", "SALO"),
    Feature("QuartileCoefficientOfDispersion", "(P75 − P25) / (P75 + P25)", "9S40", usual=False),
    Feature("Sum", "Σ x", usual=False),
    Feature("Mean", "μ", "Q4LE"),
    Feature("Variance", "m₂", "ECT3"),
    Feature("StandardDeviation", "√m₂", usual=False),
    Feature("CoefficientOfVariation", "√m₂ / μ", "7TET", usual=False),
    Feature("Skewness", "m₃ / m₂^1.5; 0 if flat", "KE2A"),
    Feature("Kurtosis", "m₄ / m₂², less 3 under `convention: ibsi`; 0 if flat", "IPH6"),
    Feature("MeanAbsoluteDeviation", "Σ |x − μ| / N", "4FUA"),
    Feature("RobustMeanAbsoluteDeviation", "the same, of the values from P10 to P90", "1128"),
    Feature("MedianAbsoluteDeviation", "Σ |x − P50| / N", "N72L", usual=False),
    Feature("Energy", "Σ (x + c)²", "N8CA"),
    Feature("TotalEnergy", "Energy × voxel volume"),
    Feature("RootMeanSquared", "√(Energy / N)", "5ZWQ"),
    Feature("Entropy", "−Σ p(i) log₂ p(i)", "TLU2"),
    Feature("Uniformity", "Σ p(i)²", "BJ5W"),
)


def first_order(binned: Binned, setting: Setting) -> list[float]:
    """The values of FIRST_ORDER. A ratio to zero is NaN."""
    x = np.sort(binned.values).astype(np.float64, copy=False)
    percentiles = np.empty(len(_PERCENTS))
    mean, m2, m3, m4, deviation, robust, from_median = _summarise(x, _FRACTIONS, percentiles)
    p = dict(zip(_PERCENTS, percentiles.tolist(), strict=True))
    low, high, n = float(x[0]), float(x[-1]), len(x)
    mean_square = m2 + (mean + setting.voxelArrayShift) ** 2
    return [
        *p.values(),
        low,
        high,
        high - low,
        p[75] - p[25],
        (p[75] - p[25]) / (p[75] + p[25] or np.nan),
        n * mean,
        mean,
        m2,
        sqrt(m2),
        sqrt(m2) / (mean or np.nan),
        m3 / m2 / sqrt(m2) if m2 else 0.0,
        m4 / m2 / m2 - 3 * setting.is_ibsi if m2 else 0.0,
        deviation,
        robust,
        from_median,
        n * mean_square,
        n * mean_square * prod(binned.lattice.spacing),
        sqrt(mean_square),
        *entropy_and_energy(binned.counts / n),
    ]


@kernel
def entropy_and_energy(shares: np.ndarray) -> tuple[float, float]:
    """−Σ p log₂ p and Σ p²."""
    entropy = energy = 0.0
    for p in shares:
        if p > 0:
            entropy -= p * np.log2(p + EPS)
            energy += p * p
    return entropy, energy


@kernel
def _summarise(x: np.ndarray, fractions: np.ndarray, percentiles: np.ndarray) -> tuple[float, ...]:
    """Fill in the percentiles of sorted values; return their mean, moments and absolute deviations."""
    n = len(x)
    for k in range(len(fractions)):
        position = (n - 1) * fractions[k]
        below = int(position)
        a, b, t = x[below], x[min(below + 1, n - 1)], position - below
        percentiles[k] = a + (b - a) * t if t < 0.5 else b - (b - a) * (1 - t)
    p10, median, p90 = percentiles[1], percentiles[4], percentiles[7]
    # Sums are taken about the median, so that a flat VOI has moments of exactly zero.
    total = from_median = inner_total = inner = 0.0
    for value in x:
        total += value - median
        from_median += abs(value - median)
        if p10 <= value <= p90:
            inner_total += value - median
            inner += 1
    mean, inner_mean = median + total / n, median + inner_total / inner
    m2 = m3 = m4 = deviation = robust = 0.0
    for value in x:
        d = value - mean
        m2 += d * d
        m3 += d * d * d
        m4 += (d * d) * (d * d)
        deviation += abs(d)
        if p10 <= value <= p90:
            robust += abs(value - inner_mean)
    return mean, m2 / n, m3 / n, m4 / n, deviation / n, robust / inner, from_median / n
