from itertools import product

import numpy as np
import pytest
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.special import expit, logit
from sklearn.metrics import brier_score_loss, f1_score

from radiopipe.stats.calibration import calibration, net_benefit
from radiopipe.stats.estimate import Z
from radiopipe.stats.groups import compare_counts, compare_numbers, looks_normal
from radiopipe.stats.rates import rates
from radiopipe.stats.sample import Sample
from radiopipe.stats.settings import IntervalSettings


def table(tp, fn, fp, tn):
    counts = [tp, fn, fp, tn]
    return np.repeat([True, True, False, False], counts), np.repeat([True, False, True, False], counts)


def rates_of(*counts, **settings):
    truth, calls = table(*counts)
    return rates(Sample(truth, None, IntervalSettings(**settings)), truth, calls)


@given(*[st.integers(0, 12)] * 4)
def test_intervals_hold_their_values_whatever_cells_are_empty(tp, fn, fp, tn):
    if not tp + fn or not fp + tn:
        return
    found = rates_of(tp, fn, fp, tn)
    undefined = {"ppv", "lr_positive"} if not tp + fp else {"npv", "lr_negative"} if not tn + fn else set()
    for name, (value, low, high) in found.items():
        if name in undefined:
            assert np.isnan([value, low, high]).all()
        else:
            assert low <= value <= high and low < high
    assert found["sensitivity"][1:] == pytest.approx(stats.binomtest(tp, tp + fn).proportion_ci())
    assert found["f1"].value == pytest.approx(f1_score(*table(tp, fn, fp, tn)))


def test_an_empty_cell_gets_mercaldos_adjusted_interval():
    positives, negatives = 11 + Z**2, 45 + Z**2
    found, alarms = (8 + Z**2 / 2) / positives, Z**2 / 2 / negatives
    error = ((1 - found) / (found * positives) + (1 - alarms) / (alarms * negatives)) ** 0.5
    low = expit(np.log(found * 11 / (alarms * 45)) - Z * error)
    assert rates_of(8, 3, 0, 45)["ppv"] == pytest.approx((1, low, 1))


def test_likelihood_ratios_match_the_log_method():
    found = rates_of(18, 4, 18, 60)
    for name, cells in ("lr_positive", (18, 22, 18, 78)), ("lr_negative", (4, 22, 60, 78)):
        risk = stats.contingency.relative_risk(*cells)
        assert found[name] == pytest.approx((risk.relative_risk, *risk.confidence_interval()))


def test_bootstrapped_rates_follow_the_binomial():
    found = rates_of(60, 40, 0, 100, rate_interval="percentile", bootstraps=10_000)
    assert found["sensitivity"][1:] == pytest.approx(
        stats.binom.ppf([0.025, 0.975], 100, 0.6) / 100, abs=0.011
    )
    assert found["specificity"].low < 1


def test_copies_of_a_patients_case_add_no_certainty():
    truth, calls = (one.repeat(4) for one in table(18, 0, 18, 60))
    copied = rates(Sample(truth, np.arange(96).repeat(4)), truth, calls)
    for name, once in rates_of(18, 0, 18, 60).items():
        assert tuple(copied[name]) == pytest.approx(tuple(once), rel=0.03), name


@pytest.mark.parametrize("squeeze", [1, 0.01, 8])
def test_calibration_matches_statsmodels(squeeze):
    rng = np.random.default_rng(0)
    log_odds = rng.normal(-0.5, 0.6, 200)
    truth = rng.random(200) < expit(2 * log_odds)
    risks = expit(squeeze * log_odds)
    found = calibration(Sample(truth), truth, risks)
    fits = {
        "calibration_slope": sm.Logit(truth, sm.add_constant(logit(risks))),
        "calibration_intercept": sm.Logit(truth, np.ones(200), offset=logit(risks)),
    }
    for name, model in fits.items():
        fit = model.fit(disp=False)
        assert found[name] == pytest.approx((fit.params[-1], *fit.conf_int()[-1]), rel=1e-5)
    assert found["brier"].value == pytest.approx(brier_score_loss(truth, risks))


@pytest.mark.parametrize("risks", [[0.1, 0.2, 0.8, 0.9], [0.5] * 4, [0, 0, 1, 1]])
def test_the_slope_is_undefined_without_overlap_or_spread(risks):
    truth = np.array([False, False, True, True])
    assert np.isnan(calibration(Sample(truth), truth, np.array(risks, float))["calibration_slope"].value)


def test_net_benefit_by_hand():
    truth, risks = np.array([True, True, False, False, False]), np.array([0.9, 0.2, 0.5, 0.2, 0.1])
    assert net_benefit(truth, risks, np.array([0.2, 0.5])) == pytest.approx([(2 - 2 / 4) / 5, 0])


def test_table_one_picks_the_papers_tests():
    bell = stats.norm.ppf(np.linspace(0.02, 0.98, 40))
    assert looks_normal([bell, bell + 1]) and not looks_normal([bell, np.exp(2 * bell)])
    assert compare_numbers([bell, bell + 0.5], True) == (
        "Student's t",
        stats.ttest_ind(bell, bell + 0.5).pvalue,
    )
    assert compare_numbers([bell, bell + 0.5], False)[0] == "Mann–Whitney U"
    assert compare_counts(np.array([[30, 20], [20, 30], [0, 0]]))[0] == "chi-square"
    # Fisher's tea-tasting table: 34 of the 70 ways to pick four cups are as extreme.
    assert compare_counts(np.array([[3, 1], [1, 3]])) == ("Fisher's exact", pytest.approx(34 / 70))


@pytest.mark.parametrize("counts", [[[3, 1], [0, 3], [2, 2]], [[2, 0], [0, 2], [1, 0], [0, 1], [0, 1]]])
def test_fishers_test_of_larger_tables_matches_listing_them(counts):
    counts = np.array(counts)
    sizes, first = counts.sum(axis=1), counts[:, 0].sum()
    chance = stats.multivariate_hypergeom(sizes, first).pmf
    chances = chance([one for one in product(*map(range, sizes + 1)) if sum(one) == first])
    exact = chances[chances <= chance(counts[:, 0]) * (1 + 1e-9)].sum()
    assert compare_counts(counts) == ("Fisher's exact", pytest.approx(exact, abs=0.012))
