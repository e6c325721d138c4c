"""A map reduced to a few numbers."""

import numpy as np

PERCENTILES = (10, 25, 50, 75, 90)
STATISTICS = ("max", "min", "median", "mean", "std", *(f"p{rank}" for rank in PERCENTILES))


def summarise(values: np.ndarray) -> dict[str, float]:
    """`STATISTICS` of the finite values; all NaN if there are none.

    Percentiles interpolate linearly, and the standard deviation divides by n.
    """
    ordered = np.sort(values[np.isfinite(values)]).astype(float)
    if not len(ordered):
        return dict.fromkeys(STATISTICS, np.nan)
    ranks = np.multiply((100, 0, 50, *PERCENTILES), (len(ordered) - 1) / 100)
    highest, lowest, median, *percentiles = np.interp(ranks, np.arange(len(ordered)), ordered)
    numbers = (highest, lowest, median, ordered.mean(), ordered.std(), *percentiles)
    return dict(zip(STATISTICS, map(float, numbers), strict=True))
