"""First-order features.

x are the VOI's N values, with mean μ and central moments m₂, m₃ and m₄. Pq is the q-th percentile,
interpolated linearly. c is `voxelArrayShift`, and p(i) the share of voxels at grey level i.
"""

from math import prod, sqrt

import numpy as np

from radiopipe.jit import relaxed_kernel
from radiopipe.radiomics.binning import Binned
from radiopipe.radiomics.entropy import entropy
from radiopipe.radiomics.feature import Feature
from radiopipe.radiomics.params import Setting

_PERCENTS = (5, 10, 15, 25, 50, 75, 85, 90, 95)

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
    x = binned.ordered
    percentiles = _percentiles(x)
    inner = x[x.searchsorted(percentiles[1]) : x.searchsorted(percentiles[7], "right")]
    mean, m2, m3, m4, deviation, from_median = _moments(x, percentiles[4])
    robust = _moments(inner, percentiles[4])[4] if len(inner) else np.nan
    p = dict(zip(_PERCENTS, percentiles, strict=True))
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
        entropy(binned.counts, float(n)),
        float(binned.counts @ binned.counts) / n**2,
    ]


def _percentiles(x: np.ndarray) -> list[float]:
    """Of sorted values, rounded as NumPy's are: RobustMeanAbsoluteDeviation compares values with them."""
    found, last = [], len(x) - 1
    for percent in _PERCENTS:
        below, t = divmod(last * (percent / 100), 1)
        a, b = x.item(int(below)), x.item(min(int(below) + 1, last))
        found.append(a + (b - a) * t if t < 0.5 else b - (b - a) * (1 - t))
    return found


@relaxed_kernel
def _moments(x: np.ndarray, median: float) -> tuple[float, ...]:
    """The mean, m₂, m₃ and m₄, and the mean distances from the mean and from the median."""
    n = len(x)
    if x[0] == x[n - 1]:  # rounding must not give a flat VOI a skewness
        return x[0], 0.0, 0.0, 0.0, 0.0, 0.0
    mean = from_median = m2 = m3 = m4 = deviation = 0.0
    for k in range(n):
        mean += x[k]
        from_median += abs(x[k] - median)
    mean /= n
    for k in range(n):
        d = x[k] - mean
        m2 += d * d
        m3 += d * d * d
        m4 += d * d * d * d
        deviation += abs(d)
    return mean, m2 / n, m3 / n, m4 / n, deviation / n, from_median / n
