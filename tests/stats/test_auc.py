import csv
import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn.metrics import average_precision_score, roc_auc_score
from statsmodels.stats.multitest import multipletests

from radiopipe.stats.auc import auc, auc_rows, average_precision, weighted_auc
from radiopipe.stats.cutoffs import choose_cutoff
from radiopipe.stats.delong import Area, auc_estimate, corrected, paired_test
from radiopipe.stats.estimate import Z
from radiopipe.stats.performance import blind_micro_auc, multiclass_performance
from radiopipe.stats.sample import Sample
from radiopipe.stats.settings import IntervalSettings, TargetSensitivity

METHODS = ["logit", "delong", "percentile", "bca"]
tied = st.lists(st.integers(0, 6), min_size=1, max_size=15)


def cases(positive, negative):
    return np.repeat([True, False], [len(positive), len(negative)]), np.array(positive + negative, float)


def estimate(truth, scores, method=None, patients=None, bootstraps=1000):
    settings = IntervalSettings(auc_interval=method, bootstraps=bootstraps)
    return auc_estimate(Sample(truth, patients, settings), Area.of(truth, scores))


@pytest.fixture(scope="module")
def asah(data):
    with (data / "statistics/asah/asah.csv").open() as file:
        rows = list(csv.DictReader(file))
    columns = {
        name: np.array([float(row[name]) for row in rows]) for name in ("label", "wfns", "s100b", "ndka")
    }
    return columns, json.loads((data / "statistics/asah/expected.json").read_text())


@given(tied, tied)
def test_areas_match_counting_and_scikit_learn(positive, negative):
    truth, scores = cases(positive, negative)
    pairs = np.mean([(a > b) + (a == b) / 2 for a in positive for b in negative])
    assert auc(truth, scores) == pytest.approx(pairs)
    assert auc_rows(truth, [scores, -scores]) == pytest.approx([pairs, 1 - pairs])
    weights = 1 + np.arange(len(truth))[None] % 3
    assert weighted_auc(truth, scores, weights)[0] == pytest.approx(
        auc(truth.repeat(weights[0]), scores.repeat(weights[0]))
    )
    assert average_precision(truth, scores) == pytest.approx(average_precision_score(truth, scores))


@pytest.mark.parametrize(("truth", "scores"), [([1, 1], [0.2, 0.4]), ([0, 1], [0.2, np.nan])])
def test_an_undefined_auc_is_an_error(truth, scores):
    with pytest.raises(ValueError, match="An AUC needs"):
        auc(truth, scores)


@given(tied, tied, st.floats(0.05, 1))
def test_cutoffs_match_trying_every_score(positive, negative, target):
    truth, scores = cases(positive, negative)

    def youden(cutoff):
        return (scores[truth] >= cutoff).mean() - (scores[~truth] >= cutoff).mean()

    levels = np.unique(scores)
    assert youden(choose_cutoff(truth, scores)) == pytest.approx(max(map(youden, levels[1:]), default=0))
    highest = max(level for level in levels if (scores[truth] >= level).mean() >= target)
    cutoff = choose_cutoff(truth, scores, TargetSensitivity(sensitivity=target))
    assert np.array_equal(scores >= cutoff, scores >= highest)


def test_a_cutoff_separates_neighbouring_floats():
    scores = np.array([1.0, np.nextafter(1, 2)])
    assert (scores >= choose_cutoff([0, 1], scores)).tolist() == [False, True]


def test_variance_interval_and_cutoff_match_proc(asah):
    columns, expected = asah
    truth = columns["label"] == 1
    for name, variance in expected["var"].items():
        value, low, _ = estimate(truth, columns[name], "delong")
        assert ((value - low) / Z) ** 2 == pytest.approx(variance, abs=1e-12)
        spread = np.exp(Z * variance**0.5 / (value * (1 - value)))
        odds = value / (1 - value) * np.array([1, 1 / spread, spread])
        assert estimate(truth, columns[name]) == pytest.approx(odds / (1 + odds), abs=1e-9)
    assert sorted(estimate(truth, columns["ndka"], "delong")) == pytest.approx(
        expected["ci_auc_ndka"], abs=1e-9
    )
    assert choose_cutoff(truth, columns["s100b"]) == pytest.approx(expected["youden_threshold_s100b"])


@pytest.mark.parametrize("method", METHODS)
@given(tied, tied)
def test_no_interval_has_zero_width(method, positive, negative):
    value, low, high = estimate(*cases(positive, negative), method, bootstraps=100)
    assert 0 <= low < high <= 1
    assert low <= value <= high or method in ("percentile", "bca")


def test_a_perfect_auc_gets_newcombes_interval():
    truth = np.arange(56) < 11
    _, low, high = estimate(truth, truth.astype(float))
    variance = low * (1 - low) * (1 + 27 * ((1 - low) / (2 - low) + low / (1 + low))) / (11 * 45)
    assert (1 - low, high) == pytest.approx((Z * variance**0.5, 1), abs=2e-5)
    assert estimate(truth, -truth.astype(float)) == pytest.approx((0, 0, 1 - low))


@pytest.mark.parametrize(("ours", "theirs"), [("percentile", "percentile"), ("bca", "BCa")])
def test_bootstraps_match_scipy(ours, theirs):
    rng = np.random.default_rng(0)
    positive, negative = rng.normal(1.6, 1, 15), rng.normal(0, 1, 40)

    def pairs(a, b, axis):
        return (a[..., :, None] > b[..., None, :]).mean(axis=(-1, -2))

    wanted = stats.bootstrap((positive, negative), pairs, n_resamples=20_000, method=theirs, rng=rng)
    found = estimate(*cases(list(positive), list(negative)), ours, bootstraps=20_000)
    assert found[1:] == pytest.approx(wanted.confidence_interval, abs=0.008)


def test_copies_of_a_patients_case_add_no_certainty():
    rng = np.random.default_rng(1)
    truth = np.arange(80) < 30
    first, second = rng.normal(truth), rng.normal(truth * 0.5)
    copies, patients = [one.repeat(5) for one in (truth, first, second)], np.arange(80).repeat(5)
    for method in METHODS:
        once = estimate(truth, first, method, bootstraps=4000)
        assert estimate(*copies[:2], method, patients, 4000) == pytest.approx(tuple(once), abs=0.008)
    once = paired_test(Sample(truth), Area.of(truth, first), Area.of(truth, second))
    again = paired_test(Sample(copies[0], patients), *(Area.of(copies[0], one) for one in copies[1:]))
    assert again.z == pytest.approx(once.z, rel=0.07)


def test_a_model_does_not_differ_from_itself():
    truth, scores = cases([1, 3, 4], [0, 2, 2])
    found = paired_test(Sample(truth), Area.of(truth, scores), Area.of(truth, scores))
    assert (found.z, found.p) == (0, 1)


@given(st.lists(st.floats(0, 1), min_size=1, max_size=8))
def test_corrections_follow_their_definitions(p):
    ranked = sorted(p)
    holm = [min(1, max((len(p) - i) * q for i, q in enumerate(ranked) if q <= one)) for one in p]
    assert corrected(p, "holm") == pytest.approx(holm)
    assert corrected(p, "bonferroni") == pytest.approx([min(1, len(p) * one) for one in p])


def test_holm_matches_statsmodels():
    p = [0.01, 0.04, 0.03, 0.5, 0.002]
    assert corrected(p, "holm") == pytest.approx(multipletests(p, method="holm")[1])


def test_several_classes_match_scikit_learn_and_skip_an_empty_one():
    rng = np.random.default_rng(2)
    labels = np.arange(90) % 3
    truth = labels[:, None] == np.arange(3)
    scores = rng.normal(truth)
    padded = np.column_stack([scores, np.full(90, -9)])
    found = multiclass_performance(Sample(labels), padded, np.zeros((90, 4)), False)
    for average in ("macro", "micro"):
        value, low, high = found[f"{average}_auc"]
        assert low < value < high
        assert value == pytest.approx(roc_auc_score(truth, scores, average=average))
    assert found["auc"] == found["macro_auc"]
    each = [one["auc"].value for one in found.classes.values()]
    assert each == pytest.approx(roc_auc_score(truth, scores, average=None))


@given(st.lists(st.integers(0, 4), min_size=2, max_size=40).filter(lambda labels: len(set(labels)) > 1))
def test_the_blind_micro_auc_is_that_of_scoring_every_case_by_the_class_shares(labels):
    truth = np.array(labels)[:, None] == np.unique(labels)
    shares = np.broadcast_to(truth.mean(axis=0), truth.shape)
    assert blind_micro_auc(np.array(labels)) == pytest.approx(roc_auc_score(truth.ravel(), shares.ravel()))


@pytest.mark.parametrize("area", [0.7, 0.9])
def test_the_default_interval_covers_at_the_papers_test_size(area):
    """Enough runs to catch the plain interval (86 to 92%). benchmarks.coverage measures it closely."""
    rng, truth, runs = np.random.default_rng(3), np.arange(56) < 11, 2500
    sample = Sample(truth)
    draws = rng.normal(2**0.5 * stats.norm.ppf(area) * truth, size=(runs, 56))
    hits = sum(
        low <= area <= high for _, low, high in (auc_estimate(sample, Area.of(truth, s)) for s in draws)
    )
    assert stats.binomtest(hits, runs, 0.93, alternative="less").pvalue > 0.01
