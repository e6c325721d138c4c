"""Sensitivity, specificity and all else that comes from yes/no calls."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from radiopipe.stats.estimate import UNDEFINED, Estimate, Z, clopper_pearson, wald
from radiopipe.stats.sample import Sample

FORMULAS: dict[str, Callable[..., NDArray]] = {
    "sensitivity": lambda tp, fn, fp, tn: tp / (tp + fn),
    "specificity": lambda tp, fn, fp, tn: tn / (tn + fp),
    "ppv": lambda tp, fn, fp, tn: tp / (tp + fp),
    "npv": lambda tp, fn, fp, tn: tn / (tn + fn),
    "accuracy": lambda tp, fn, fp, tn: (tp + tn) / (tp + fn + fp + tn),
    "f1": lambda tp, fn, fp, tn: 2 * tp / (2 * tp + fp + fn),
}


@dataclass
class Share:
    """A proportion, and the number of independent cases that it rests on."""

    value: float
    size: float

    @property
    def rest(self) -> "Share":
        """One minus this share."""
        return Share(1 - self.value, self.size)

    def padded(self, cases: float) -> "Share":
        """With this many cases added to each side, which keeps an empty cell off the log scale."""
        return Share((self.value * self.size + cases) / (self.size + 2 * cases), self.size + 2 * cases)


def cells(truth: NDArray, calls: NDArray) -> dict[str, NDArray]:
    """Which cases fall in each cell of the confusion matrix."""
    return {"tp": truth & calls, "fn": truth & ~calls, "fp": ~truth & calls, "tn": ~truth & ~calls}


def proportion(sample: Sample, hits: NDArray, among: NDArray | None = None) -> Estimate:
    """The share of cases that are `hits`, with the Clopper-Pearson interval."""
    share = _share(sample, hits, np.ones(len(hits), bool) if among is None else among)
    return clopper_pearson(share.value, share.size)


def rates(sample: Sample, truth: NDArray, calls: NDArray) -> dict[str, Estimate]:
    """The figures named in FORMULAS, and both likelihood ratios. Both classes must be present."""
    found, alarms = _share(sample, calls, truth), _share(sample, calls, ~truth)
    odds = truth.sum() / (~truth).sum()
    # F1 = 2J / (1 + J), where J is a plain proportion: true positives among all but the true negatives.
    overlap = proportion(sample, truth & calls, truth | calls)
    estimates = {
        "sensitivity": clopper_pearson(found.value, found.size),
        "specificity": clopper_pearson(alarms.rest.value, alarms.size),
        "ppv": _predictive_value(found, alarms, odds),
        "npv": _predictive_value(alarms.rest, found.rest, 1 / odds),
        "accuracy": proportion(sample, truth == calls),
        "f1": Estimate(*(2 * j / (1 + j) for j in overlap)),
    }
    table = np.column_stack(list(cells(truth, calls).values()))
    for name, formula in FORMULAS.items():
        if np.isnan(estimates[name].value):
            continue
        value = float(formula(*table.sum(axis=0)))  # from whole counts, so free of rounding
        estimates[name] = estimates[name]._replace(value=value)
        if sample.settings.rate_interval == "percentile" and 0 < value < 1:  # else it would have no width
            estimates[name] = sample.percentile(value, partial(_of_resamples, formula, table))
    return estimates | {"lr_positive": _ratio(found, alarms), "lr_negative": _ratio(found.rest, alarms.rest)}


def _of_resamples(formula: Callable[..., NDArray], table: NDArray, weights: NDArray) -> NDArray:
    return formula(*(weights @ table).T)


def _share(sample: Sample, hits: NDArray, among: NDArray) -> Share:
    return Share(float(hits[among].mean()), sample.effective_size(among, hits))


def _ratio(top: Share, bottom: Share, padding: float = 0.5) -> Estimate:
    """A ratio of two shares, with Wald's interval on the log scale. Empty cells are padded for it."""
    if top.value == bottom.value == 0:
        return UNDEFINED
    value = top.value / bottom.value if bottom.value else np.inf
    if {top.value, bottom.value} & {0, 1}:
        top, bottom = top.padded(padding), bottom.padded(padding)
    variance = sum((1 - share.value) / (share.value * share.size) for share in (top, bottom))
    _, low, high = np.exp(wald(np.log(top.value / bottom.value), np.sqrt(variance)))
    return Estimate(value, float(min(low, value)), float(max(high, value)))


def _predictive_value(right: Share, wrong: Share, prior_odds: float) -> Estimate:
    """Mercaldo's logit interval (adjusted, for an empty cell): the likelihood ratio's, moved by the odds."""
    with np.errstate(divide="ignore"):
        return Estimate(*expit(np.log(prior_odds * np.array(_ratio(right, wrong, Z**2 / 2)))).tolist())
