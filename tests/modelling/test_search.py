"""The whole menu, through `select_and_fit` and `predict`."""

from typing import get_args

import numpy as np
import pytest

from radiopipe import InputError
from radiopipe.cohort.splits import patient_folds
from radiopipe.modelling import search
from radiopipe.modelling.explain import contributions, permutation_importance
from radiopipe.modelling.fold import Data
from radiopipe.modelling.fusion import Fusion
from radiopipe.modelling.nested import cross_validate
from radiopipe.modelling.settings import Balance, Classifier, ModelSettings, Scaler, Selector
from radiopipe.stats.auc import auc
from radiopipe.stats.cutoffs import find_cutoffs
from radiopipe.synthetic.tables import make_features

SMALL = {"random_forest": {"n_estimators": 8}, "adaboost": {"n_estimators": 8}}
MENU = [
    *({"classifier": name} for name in get_args(Classifier) if name != "score"),
    *({"selector": name} for name in get_args(Selector)[1:]),
    *({"balance": name} for name in get_args(Balance)[1:]),
    *({"scaler": name, "classifier": "svm_rbf"} for name in get_args(Scaler)[1:]),
    {"pca": True},
    {"pca": True, "classifier": "gaussian_process"},
    {"combat": True},
    {"order": "fae"},
    {"rule": "one_se"},
    {"classifier": ["lda", "svm"], "C": [0.01, 1], "selector": ["anova", "mrmr"]},
]


def searching(values, labels, folds, **settings):
    names = np.array([f"f{column}" for column in range(values.shape[1])])
    sites = np.resize(["a", "b"], len(labels)) if settings.get("combat") else None
    data = Data(values, labels, labels.max() + 1, names, sites)
    return search.Search(data, folds, ModelSettings(**{"params": SMALL, **settings}), 0)


def folds_for(labels, count=4):
    return patient_folds(np.arange(len(labels)), labels, count, 0)


@pytest.mark.parametrize("step", MENU, ids=str)
def test_each_step_learns_a_signal_and_survives_storage(step, table, fit, apply):
    sizes = (40, 30, 30) if MENU.index(step) % 3 == 2 else (65, 35)
    values, labels = make_features(sizes, 16, effect=2.5, informative=4)
    values[::9, ::3] = np.nan
    path = table(values, labels, site=["a", "b"] * 50)
    fitted = fit(path, model={"n_features": [2, 4], "params": SMALL, **step}, evaluation={"folds": 3})
    assert fitted.primary["test"]["auc"]["value"] > 0.8
    assert apply(fitted, path).agrees_with(fitted)


@pytest.mark.parametrize("step", MENU, ids=str)
def test_each_step_is_at_chance_on_shuffled_labels(step):
    """Selecting once, outside the folds, would give about 0.8. The mean's standard error is 0.04."""
    aucs = []
    for seed in range(4):
        values, labels = make_features((60, 40), 200, seed=seed)
        labels = np.random.default_rng(seed).permutation(labels)
        folds = folds_for(labels, 3)
        learner = searching(values, labels, folds, n_features=[10], **step)
        aucs.append(auc(labels, cross_validate(learner, labels, folds, "youden").probabilities[:, 0]))
    assert 0.38 < np.mean(aucs) < 0.62


@pytest.mark.parametrize("fused", [False, True])
def test_nested_predictions_equal_a_whole_development_without_that_fold(fused):
    values, labels = make_features((50, 30), 24, effect=0.8, family=2)
    folds, position = folds_for(labels), {f"f{column}": column for column in range(24)}
    settings = {"max_features": 4, "classifier": ["logistic", "svm"], "selector": ["anova", "rfe"]}

    def learner(rows):
        args = values[rows], labels[rows], folds[rows]
        members = {"a": searching(*args, **settings), "b": searching(*args, classifier="lda", max_features=3)}
        return Fusion(members, folds[rows]) if fused else members["a"]

    nested = cross_validate(learner(slice(None)), labels, folds, "youden")
    for fold in range(4):
        alone, held = learner(folds != fold), folds == fold
        model = alone.model()
        expected = model.probabilities(model.prepare(values[held], position))
        np.testing.assert_allclose(nested.probabilities[held], expected, atol=1e-5)
        cutoff = find_cutoffs(labels[~held], alone.tune().probabilities, "youden")
        np.testing.assert_allclose(nested.cutoffs[held], cutoff[0], atol=1e-9)


def test_a_grid_scores_each_candidate_as_it_would_alone():
    values, labels = make_features((50, 30), 30, effect=0.6, family=2)
    lists = {
        "scaler": ["zscore", "minmax"],
        "selector": ["anova", "relief"],
        "classifier": ["lda", "svm_rbf"],
    }
    grid = searching(values, labels, folds_for(labels), max_features=3, **lists)
    assert len(grid.candidates) == 24
    for (recipe, size), aucs in zip(grid.candidates, grid.aucs().T, strict=True):
        one = {name: getattr(recipe, name) for name in lists}
        alone = searching(values, labels, folds_for(labels), n_features=size, **one)
        np.testing.assert_allclose(alone.aucs()[:, 0], aucs)


@pytest.mark.parametrize("balance", get_args(Balance)[1:])
@pytest.mark.parametrize("classifier", ["logistic", "random_forest"])
def test_balancing_leaves_probabilities_at_the_real_prevalence(balance, classifier):
    values, labels = make_features((2550, 450), 5)
    train, new = slice(400), slice(400, None)
    options = {"balance": balance, "classifier": classifier, "n_features": 5}
    model = searching(values[train], labels[train], folds_for(labels[train], 5), **options).model()
    x = model.prepare(values[new], {f"f{column}": column for column in range(5)})
    assert model.probabilities(x).mean() == pytest.approx(labels[train].mean(), abs=0.04)


def test_worker_processes_change_nothing(table, fit, monkeypatch):
    path, model = table(), {"classifier": ["logistic", "ridge"], "max_features": 5}
    alone = fit(path, model=model, evaluation={"folds": 4})
    monkeypatch.setattr(search, "WORTH_PROCESSES_S", 0)
    shared = fit(path, {"jobs": 2}, model=model, evaluation={"folds": 4})
    assert (shared.model_text, shared.rows) == (alone.model_text, alone.rows)


@pytest.mark.parametrize("classifier", ["logistic", "naive_bayes"])
def test_importance_and_contributions_follow_their_definitions(classifier):
    values, labels = make_features((60, 60), 3, informative=1, effect=2)
    model = searching(values, labels, folds_for(labels), classifier=classifier, selector="none").model()
    x = model.prepare(values, {"f0": 0, "f1": 1, "f2": 2})
    falls = dict(zip(model.features, permutation_importance(model, x, labels, 0), strict=True))
    assert falls["f0"] > 0.3 and abs(falls["f1"]) < 0.03
    averaged = np.where([False, True, False], x.mean(axis=0), x)
    np.testing.assert_allclose(
        contributions(model, x)[:, 1], (model.logits(x) - model.logits(averaged))[:, 0], atol=1e-9
    )


@pytest.mark.parametrize(
    ("params", "message"),
    [({"max_dept": 2}, "Did you mean 'max_depth'"), ({"max_depth": -2}, "model.params")],
)
def test_bad_classifier_parameters(params, message, table, fit):
    with pytest.raises(InputError, match=message):
        fit(table(), model={"classifier": "decision_tree", "params": {"decision_tree": params}})
