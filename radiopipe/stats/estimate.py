"""A figure with its 95% interval, and the closed forms that several figures share."""

from math import nan
from typing import NamedTuple

from scipy.special import betaincinv, expit, logit

Z = 1.959963984540054  # the normal quantile of a two-sided 95% interval
TAILS = (0.025, 0.975)


class Estimate(NamedTuple):
    """NaN marks what is undefined, such as the PPV of a model that calls nobody positive."""

    value: float
    low: float
    high: float


UNDEFINED = Estimate(nan, nan, nan)


def wald(value: float, error: float) -> Estimate:
    """The value plus and minus 1.96 standard errors."""
    return Estimate(value, value - Z * error, value + Z * error)


def logit_wald(value: float, error: float) -> Estimate:
    """Wald's interval on the logit scale, for a value strictly between 0 and 1 with this standard error."""
    _, low, high = wald(logit(value), error / (value * (1 - value)))
    return Estimate(value, float(expit(low)), float(expit(high)))


def clopper_pearson(share: float, size: float) -> Estimate:
    """The exact binomial interval. `size` may be fractional: the effective size of clustered cases."""
    if not size:
        return UNDEFINED
    hits, misses = share * size, (1 - share) * size
    low = betaincinv(hits, misses + 1, TAILS[0]) if share > 0 else 0
    high = betaincinv(hits + 1, misses, TAILS[1]) if share < 1 else 1
    return Estimate(share, float(low), float(high))
