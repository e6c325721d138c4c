"""Each step against scikit-learn, SciPy, FAE's outputs or a brute-force oracle."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from sklearn.feature_selection import RFE, f_classif
from sklearn.linear_model import Lasso, LogisticRegression, RidgeClassifier
from sklearn.preprocessing import MinMaxScaler, normalize
from sklearn.svm import LinearSVC

from radiopipe.modelling import ranking, redundancy
from radiopipe.modelling.cleaning import clean, medians
from radiopipe.modelling.combat import fit_combat
from radiopipe.modelling.newton import class_targets, fit_nested, log_loss, squared_hinge
from radiopipe.modelling.steps import MedianImputer, default_pipeline
from radiopipe.synthetic.tables import make_features


def standardised(sizes=(40, 25), features=12, **options):
    values, labels = make_features(sizes, features, **options)
    return stats.zscore(values), labels


def slow_filter(values, strength, threshold, center, order):
    x = values - values.mean(axis=0) * center
    cosines = np.abs(normalize(x, axis=0).T @ normalize(x, axis=0))
    kept = []
    for column in np.argsort(-strength) if order == "f" else range(len(strength)):
        alike = [slot for slot, other in enumerate(kept) if cosines[column, other] > threshold]
        if not alike:
            kept.append(column)
        elif order == "fae" and strength[column] > strength[kept[alike[0]]]:
            kept[alike[0]] = column
    return sorted(kept, key=lambda column: -strength[column])


@settings(max_examples=40)
@given(st.integers(0, 999), st.floats(0.3, 0.97), st.booleans(), st.sampled_from(["f", "fae", "columns"]))
def test_cosine_filter_matches_brute_force(seed, threshold, center, order):
    values, labels = make_features((20, 12), redundancy.BLOCK + 40, family=7, seed=seed)
    values = np.random.default_rng(seed).permutation(values, axis=1)
    cleaned, strength = clean(values.copy()), f_classif(values, labels)[0]
    expected = slow_filter(values, strength, threshold, center, order)
    options = {"center": center, "order": order}
    assert redundancy.cosine_filter(cleaned, strength, threshold, **options).tolist() == expected
    early = redundancy.cosine_filter(cleaned, strength, threshold, enough=5, **options)
    assert early[:5].tolist() == expected[:5]


@pytest.fixture(scope="module")
def fae_training(data):
    table = pd.read_csv(data / "tables/fae_example/features.csv", index_col=0)
    split = pd.read_csv(data / "tables/fae_reference/split.csv", index_col=0)["split"]
    table = table[split[table.index] == "train"]
    return table.drop(columns="label"), table["label"].to_numpy(int)


def fae_survivors(fae_training, **options):
    table, labels = fae_training
    cleaned = clean(table.to_numpy(copy=True))
    strength, names = ranking.anova_f(cleaned.z, labels), table.columns.to_numpy(str)
    kept = redundancy.cosine_filter(cleaned, strength, 0.86, names=names, **options)
    return [one_of_the_twins(name) for name in names[kept]], strength[kept]


def one_of_the_twins(name):
    return name.replace("SumAverage", "JointAverage")  # r = 1, so rounding decides which FAE keeps


def test_fae_order_gives_fae_survivors_and_ranking(data, fae_training):
    names, strength = fae_survivors(fae_training, order="fae")
    expected = pd.read_csv(data / "tables/fae_reference/v0.6.4/anova_order.csv")
    assert names == [one_of_the_twins(name) for name in expected["feature"]]
    np.testing.assert_allclose(strength, expected["F"], rtol=1e-7)


def test_uncentred_column_order_gives_the_2018_survivors(data, fae_training):
    names, _ = fae_survivors(fae_training, order="columns", center=False)
    expected = pd.read_csv(data / "tables/fae_reference/v2018_cosine/filter_survivors.csv")["feature"]
    assert sorted(names) == sorted(map(one_of_the_twins, expected))


def test_imputer_drops_unusable_columns_and_fills_the_rest():
    nan, inf = np.nan, np.inf
    values = np.array(
        [[1, 5, nan, 1e300, 0.1 + 0.2], [2, 5, nan, 4, 0.3], [9, 5, 1, 6, 0.3], [nan, 5, nan, 7, 0.3]]
    )
    imputer = MedianImputer().fit(values)
    assert imputer.get_support().tolist() == [True, False, False, True, False]
    assert imputer.transform(np.array([[inf, 0, 0, nan, 0]])).tolist() == [[2, 6]]


@given(st.lists(st.floats(-1e6, 1e6) | st.just(np.nan), min_size=1, max_size=9))
def test_medians_skip_gaps(column):
    present = [value for value in column if not np.isnan(value)]
    assert medians(np.array(column)[:, None])[0] == pytest.approx(np.median(present) if present else 0)


def test_scalers_match_their_definitions():
    values, labels = make_features((20, 10), 6)
    cleaned, columns = clean(values.copy()), np.arange(6)
    expected = {
        ("zscore", True): stats.zscore(values),
        ("minmax", True): MinMaxScaler().fit_transform(values),
        ("mean", True): (values - values.mean(axis=0)) / np.ptp(values, axis=0),
        ("l2", False): normalize(values, axis=0) * np.sqrt(30),
    }
    for (scaler, center), scaled in expected.items():
        np.testing.assert_allclose(cleaned.scaled(scaler, center, columns), scaled, atol=1e-10)
    unit = default_pipeline()[:2].fit_transform(values, labels)
    np.testing.assert_allclose(unit, normalize(values - values.mean(axis=0), axis=0), atol=1e-12)


@pytest.mark.parametrize("sizes", [(60, 15), (30, 25, 20)])
@pytest.mark.parametrize("cost", [0.1, 100])
def test_batch_of_nested_models_matches_scikit_learn(sizes, cost):
    x, labels = standardised(sizes, 8, effect=2)
    weights, targets, counts = 1 + (labels == 1) * 2.0, class_targets(labels, len(sizes)), [1, 3, 8]
    peers = {
        log_loss: LogisticRegression(C=cost, solver="newton-cholesky", tol=1e-12),
        squared_hinge: LinearSVC(C=cost, dual=False, tol=1e-12, intercept_scaling=1e3, max_iter=10_000),
    }
    for (loss, peer), tolerance in zip(peers.items(), [1e-6, 1e-3], strict=True):
        for solved, count in zip(fit_nested(x, targets, counts, cost * weights, loss), counts, strict=True):
            peer.fit(x[:, :count], labels, sample_weight=weights)
            np.testing.assert_allclose(solved[:, 1 : count + 1], peer.coef_, atol=tolerance)
            np.testing.assert_allclose(solved[:, 0], peer.intercept_, atol=tolerance)
            assert not solved[:, count + 1 :].any()


@pytest.mark.parametrize("sizes", [(40, 25), (20, 25, 15)])
def test_univariate_selectors_match_scipy(sizes):
    x, labels = standardised(sizes)
    x = stats.zscore(x.round(1))  # with ties
    np.testing.assert_allclose(ranking.anova_f(x, labels), f_classif(x, labels)[0], rtol=1e-7)
    h = stats.kruskal(*(x[labels == k] for k in range(len(sizes)))).statistic
    assert ranking.kruskal(x, labels, 12).tolist() == np.argsort(-h).tolist()


@pytest.mark.parametrize("sizes", [(40, 25), (6, 4), (20, 25, 15)])
def test_rfe_matches_scikit_learn(sizes):
    x, labels = standardised(sizes, family=2)
    peer = RFE(RidgeClassifier(alpha=ranking.RFE_PENALTY), n_features_to_select=1).fit(x, labels)
    assert ranking.rfe(x, labels, 12).tolist() == np.argsort(peer.ranking_).tolist()


def test_lasso_order_is_the_order_of_entry():
    x, labels = standardised(family=2)
    entered = []
    for alpha in np.geomspace(0.5, 0.03, 150):
        entered += [
            j for j in np.flatnonzero(Lasso(alpha, tol=1e-8).fit(x, labels).coef_) if j not in entered
        ]
    assert ranking.lasso(x, labels, 12)[:4].tolist() == entered[:4]


def test_relief_finds_an_interaction_that_anova_cannot():
    x = stats.zscore(np.random.default_rng(0).standard_normal((200, 8)))
    labels = (x[:, 5] * x[:, 6] > 0).astype(int)
    assert set(ranking.relief(x, labels, 2)) == {5, 6}


def test_mrmr_passes_over_a_copy():
    x, labels = standardised((200, 200), 3, informative=2)
    x = x[:, np.argsort(-f_classif(x, labels)[0])[[0, 0, 1, 2]]]
    assert ranking.mrmr(x, labels, 2).tolist() == [0, 2]


def test_combat_solves_johnsons_equations():
    random = np.random.default_rng(0)
    sites = np.repeat(["a", "b"], [12, 18])
    values = random.normal(10, 2, (30, 9))
    values[12:] = values[12:] * random.uniform(1, 3, 9) + random.normal(3, 1, 9)
    harmonised = fit_combat(values, sites, np.ones(9, bool)).apply(values.copy(), sites)
    residuals = np.vstack([values[sites == s] - values[sites == s].mean(axis=0) for s in "ab"])
    grand, pooled = values.mean(axis=0), np.sqrt((residuals**2).mean(axis=0))
    for site in "ab":
        z = (values[sites == site] - grand) / pooled
        n, g, d = len(z), z.mean(axis=0), z.var(axis=0, ddof=1)
        m, s2, t2 = d.mean(), d.var(ddof=1), g.var(ddof=1)
        delta = d
        for _ in range(500):
            gamma = (n * t2 * g + delta * g.mean()) / (n * t2 + delta)
            delta = ((m * s2 + m**3) / s2 + ((z - gamma) ** 2).sum(axis=0) / 2) / (
                n / 2 + (2 * s2 + m**2) / s2 - 1
            )
        np.testing.assert_allclose(harmonised[sites == site], (z - gamma) / np.sqrt(delta) * pooled + grand)
