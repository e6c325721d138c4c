"""How often each 95% interval covers the truth, in simulated test sets of 56 cases.

python -m benchmarks.coverage [RUNS]      (8,000 by default; bootstrap scenarios take a quarter as many)
"""

import sys
from collections import defaultdict

import numpy as np
from scipy.special import expit, ndtr, ndtri, softmax

from benchmarks.timing import print_table
from radiopipe.stats.auc import average_precision
from radiopipe.stats.delong import Area, auc_estimate, paired_test
from radiopipe.stats.performance import binary_performance, one_vs_rest
from radiopipe.stats.sample import Sample
from radiopipe.stats.settings import IntervalSettings

AUCS = (0.7, 0.8, 0.9)
TRUTH = np.arange(56) < 11
ODDS = 11 / 45


def true_figures(shift):
    """Negative scores are N(0, 1) and positive ones N(shift, 1); the cutoff is midway."""
    rate, prevalence = ndtr(shift / 2), TRUTH.mean()
    quantiles = [ndtri((np.arange(n) + 0.5) / n) for n in (110_000, 450_000)]
    scores, truth = np.concatenate([quantiles[0] + shift, quantiles[1]]), np.arange(560_000) < 110_000
    ratio = rate / (1 - rate)
    return {
        "auc": ndtr(shift / np.sqrt(2)),
        "sensitivity": rate,
        "specificity": rate,
        "accuracy": rate,
        "ppv": ratio * ODDS / (1 + ratio * ODDS),
        "npv": ratio / (ratio + ODDS),
        "lr_positive": ratio,
        "lr_negative": 1 / ratio,
        "f1": 2 * rate * prevalence / (2 * rate * prevalence + 1 - rate),
        "average_precision": average_precision(truth, scores),
        "calibration_slope": 1,
        "calibration_intercept": 0,
        "brier": np.mean((risk(scores, shift) - truth) ** 2),
    }


def risk(scores, shift):
    """The true probability of the positive class."""
    return expit(np.log(ODDS) + shift * scores - shift**2 / 2)


def covers(estimate, truth):
    """An undefined interval counts as a miss."""
    return estimate.low <= truth <= estimate.high


def default_coverage(area, runs, cases_each=1):
    """The share of runs in which each default interval covers. A patient's cases correlate at 0.7."""
    rng, shift = np.random.default_rng(0), np.sqrt(2) * ndtri(area)
    figures, hits = true_figures(shift), defaultdict(int)
    truth, patients = TRUTH.repeat(cases_each), np.arange(56).repeat(cases_each)

    def noise():
        return 0.7**0.5 * rng.normal(size=56)[patients] + 0.3**0.5 * rng.normal(size=len(patients))

    for run in range(runs):
        scores = noise() + shift * truth
        sample = Sample(truth, patients, seed=run)
        found = binary_performance(sample, truth, risk(scores, shift), scores >= shift / 2, True)
        for name, value in figures.items():
            hits[name] += covers(found[name], value)
        rival = 0.5 * (scores - shift * truth) + 0.75**0.5 * noise() + shift * truth
        test = paired_test(sample, Area.of(truth, scores), Area.of(truth, rival))
        hits["difference of two equal AUCs"] += covers(test.difference, 0)
    return {name: count / runs for name, count in hits.items()}


def auc_coverage(area, runs, method, spread=1.0):
    """For one kind of AUC interval, with positive scores `spread` times as varied as negative ones."""
    rng, shift = np.random.default_rng(1), np.sqrt(1 + spread**2) * ndtri(area)
    settings, hits = IntervalSettings(auc_interval=method), 0
    for run in range(runs):
        scores = rng.normal(shift * TRUTH, np.where(TRUTH, spread, 1))
        hits += covers(auc_estimate(Sample(TRUTH, None, settings, run), Area.of(TRUTH, scores)), area)
    return hits / runs


def three_class_coverage(area, runs):
    """Classes of 11, 15 and 30 cases, with the default interval."""
    rng, shift = np.random.default_rng(2), np.sqrt(2) * ndtri(area)
    labels = np.repeat([0, 1, 2], [11, 15, 30])

    def draw(labels):
        return softmax(rng.normal(0.85 * shift * (labels[:, None] == np.arange(3))), axis=1)

    def areas(labels, scores):
        return {
            "smallest class": Area.of(labels == 0, scores[:, 0]),
            "macro": one_vs_rest(labels, scores),
            "micro": one_vs_rest(labels, scores, pooled=True),
        }

    many = labels.repeat(10_000)
    truths, hits = {name: one.value for name, one in areas(many, draw(many)).items()}, defaultdict(int)
    for run in range(runs):
        for name, one in areas(labels, draw(labels)).items():
            hits[name] += covers(auc_estimate(Sample(labels, seed=run), one, "bca"), truths[name])
    return {name: count / runs for name, count in hits.items()}


def show(title, columns):
    """One column for each AUC."""
    rows = [[name, *(f"{100 * column[name]:.1f}%" for column in columns)] for name in columns[0]]
    print_table([title, *(f"AUC {area}" for area in AUCS)], rows)


def main(runs=8000):
    show("One case for each patient", [default_coverage(area, runs) for area in AUCS])
    show("Two cases for each patient", [default_coverage(area, runs // 4, 2) for area in AUCS])
    show("Three classes", [three_class_coverage(area, runs // 4) for area in AUCS])
    choices = {
        "logit, positives half as spread": (runs, "logit", 0.5),
        "logit, positives twice as spread": (runs, "logit", 2),
        "delong": (runs, "delong"),
        "percentile": (runs // 4, "percentile"),
        "bca": (runs // 4, "bca"),
    }
    show(
        "AUC intervals", [{name: auc_coverage(area, *how) for name, how in choices.items()} for area in AUCS]
    )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
