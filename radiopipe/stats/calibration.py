"""Whether probabilities mean what they say, and whether acting on them does good."""

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, logit

from radiopipe.stats.estimate import UNDEFINED, Estimate, logit_wald, wald
from radiopipe.stats.rates import proportion
from radiopipe.stats.sample import Sample

_EDGE = 1e-9  # probabilities of 0 and 1 are moved this far in, to have a logit


def calibration(sample: Sample, truth: NDArray, probabilities: NDArray) -> dict[str, Estimate]:
    """The slope (1 is ideal), the intercept with the slope held at 1 (0 is ideal), and Brier's score.

    The slope is undefined where the probabilities are all equal or separate the classes.
    """
    log_odds = logit(np.clip(probabilities, _EDGE, 1 - _EDGE))
    ones = np.ones((len(truth), 1))
    slope = UNDEFINED
    positive, negative = log_odds[truth], log_odds[~truth]
    if positive.min() < negative.max() and negative.min() < positive.max():
        design = np.column_stack([ones, (log_odds - log_odds.mean()) / log_odds.std()])
        slope = Estimate(*(bound / log_odds.std() for bound in _last_coefficient(sample, truth, design, 0)))
    return {
        "calibration_slope": slope,
        "calibration_intercept": _last_coefficient(sample, truth, ones, log_odds),
        "brier": _brier(sample, (probabilities - truth) ** 2),
    }


def calibration_groups(
    sample: Sample, truth: NDArray, probabilities: NDArray
) -> list[tuple[float, Estimate]]:
    """The mean probability and the observed share, in 4 to 10 groups of about equal size."""
    count = int(np.clip(len(truth) // 15, 4, 10))
    group = np.searchsorted(np.quantile(probabilities, np.arange(1, count) / count), probabilities)
    return [
        (float(probabilities[group == g].mean()), proportion(sample, truth, group == g))
        for g in np.unique(group)
    ]


def net_benefit(truth: NDArray, probabilities: NDArray, thresholds: NDArray) -> NDArray:
    """(true positives - false positives * t / (1 - t)) / cases, when acting at each threshold t."""
    hits, alarms = (
        group.sum() - np.searchsorted(np.sort(probabilities[group]), thresholds) for group in (truth, ~truth)
    )
    return (hits - alarms * thresholds / (1 - thresholds)) / len(truth)


def _last_coefficient(sample: Sample, truth: NDArray, design: NDArray, offset: NDArray | float) -> Estimate:
    """Unpenalised logistic regression by Newton's method, with Wald's interval."""
    beta = np.zeros(design.shape[1])
    for iteration in range(200):
        fitted = expit(design @ beta + offset)
        covariance = np.linalg.pinv(design.T * (fitted * (1 - fitted)) @ design)
        step = covariance @ design.T @ (truth - fitted)
        if np.abs(step).max() < 1e-9:
            break
        # Far from the answer a full step overshoots. The limit changes, so that steps cannot cycle.
        beta += step * min(1, 4 / np.sqrt(iteration + 1) / np.abs(step).max())
    else:
        return UNDEFINED
    error = np.sqrt(covariance[-1, -1])
    if sample.clustered:
        pulls = design @ covariance[-1] * (truth - fitted)
        error = max(error, sample.error(lambda weights: weights @ pulls))
    return wald(float(beta[-1]), float(error))


def _brier(sample: Sample, errors: NDArray) -> Estimate:
    value = float(errors.mean())
    if value in (0, 1):
        return UNDEFINED._replace(value=value)
    everyone = np.ones(len(errors), bool)
    return logit_wald(value, float(errors.std(ddof=1) / np.sqrt(sample.effective_size(everyone))))
