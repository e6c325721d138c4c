"""Classifiers as arrays, against scikit-learn's own predictions."""

import json

import numpy as np
import pytest
from scipy.special import expit

from radiopipe import InputError
from radiopipe.modelling import portable
from radiopipe.modelling.classifiers import _estimator
from radiopipe.modelling.logits import to_probabilities
from radiopipe.modelling.portable import FORMS, SMALLEST_VOTE, Portable
from radiopipe.modelling.recipes import Recipe
from radiopipe.synthetic.tables import make_features

VARIANTS = [
    *((kind, {}) for kind in FORMS),
    ("svm_rbf", {"gamma": 0.3, "C": 10}),
    ("svm_rbf", {"kernel": "poly", "degree": 2, "coef0": 1, "gamma": "auto"}),
    ("svm_rbf", {"kernel": "sigmoid", "coef0": -1}),
    ("svm_rbf", {"kernel": "linear"}),
    ("random_forest", {"n_estimators": 7, "class_weight": "balanced", "max_leaf_nodes": 6}),
    ("decision_tree", {"min_samples_leaf": 1000}),  # a lone leaf
    ("adaboost", {"n_estimators": 9, "learning_rate": 0.3}),
    ("gaussian_process", {"kernel": None}),
    ("gaussian_process", {"kernel__k1__constant_value": 1000}),
    *(
        ("mlp", {"hidden_layer_sizes": [5, 3], "activation": name})
        for name in ("tanh", "logistic", "identity")
    ),
]


def fitted(kind, params, x, labels):
    recipe = Recipe("l2", True, 1, "f", None, "none", "none", kind, None, json.dumps(params))
    estimator = _estimator(recipe, x, seed=0).fit(x, labels)
    return estimator, Portable.of(kind, estimator, x)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("sizes", [(40, 25), (20, 25, 15, 20)])
@pytest.mark.parametrize(("kind", "params"), VARIANTS)
def test_predictions_are_scikit_learns(kind, params, sizes):
    x, labels = make_features(sizes, 6)
    x = (x - x.mean(axis=0)) / x.std(axis=0)
    estimator, ours = fitted(kind, params, x[:, :4], labels)
    new = np.vstack([x, 3 * np.random.default_rng(0).normal(size=(50, 6))])
    if hasattr(estimator, "decision_function"):
        expected = estimator.decision_function(new[:, :4]).reshape(len(new), -1)
        np.testing.assert_allclose(ours.logits(new), expected, atol=1e-9)
    else:
        shares = to_probabilities(ours.logits(new)) * (1 + SMALLEST_VOTE * len(sizes)) - SMALLEST_VOTE
        # scikit-learn's Gaussian process replaces the logistic by a fit of five error functions.
        tolerance = 5e-4 if kind == "gaussian_process" else 1e-9
        expected = estimator.predict_proba(new[:, :4])[:, -shares.shape[1] :]
        np.testing.assert_allclose(shares, expected, atol=tolerance)


def test_a_value_that_rounds_to_a_threshold_goes_as_in_training():
    estimator, ours = fitted("decision_tree", {}, np.repeat([[0.0], [1.0]], 9, axis=0), np.repeat([0, 1], 9))
    new = 0.5 + np.array([[0], [1e-12], [1e-6]])
    assert (ours.logits(new)[:, 0] > 0).tolist() == estimator.predict(new).astype(bool).tolist()


@pytest.mark.parametrize("sd", [0, 0.5, 2, 30, 300])
def test_the_mean_logistic_is_a_dense_integrals(sd):
    means, z = np.linspace(-40, 40, 41), np.linspace(-9, 9, 100_001)
    expected = np.average(expit(means[:, None] + sd * z), axis=1, weights=np.exp(-z * z / 2))
    np.testing.assert_allclose(portable.mean_logistic(means, np.array(sd**2)), expected, atol=1e-6)


@pytest.mark.parametrize("params", [{"multi_class": "one_vs_one"}, {"kernel__k2__length_scale": [1.0] * 6}])
def test_a_gaussian_process_that_cannot_be_stored_is_refused(params):
    with pytest.raises(InputError, match="Remove that setting"):
        fitted("gaussian_process", params, *make_features((10, 10, 10), 6))


def test_boosting_that_stops_early():
    x, labels = np.arange(20.0)[:, None], np.repeat([0, 1], 10)
    estimator, ours = fitted("adaboost", {}, x, labels)
    assert len(estimator.estimators_) == 1
    np.testing.assert_allclose(ours.logits(x)[:, 0], estimator.decision_function(x))


def test_many_cases_descend_in_parts(monkeypatch):
    x, labels = make_features((40, 25), 6)
    _, ours = fitted("random_forest", {"n_estimators": 10}, x, labels)
    whole = ours.logits(x)
    monkeypatch.setattr(portable, "WALKERS", 70)
    np.testing.assert_array_equal(ours.logits(x), whole)
