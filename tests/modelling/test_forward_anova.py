import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_curve
from sklearn.model_selection import GridSearchCV, ShuffleSplit, StratifiedKFold, cross_val_predict
from sklearn.utils.estimator_checks import parametrize_with_checks

from radiopipe import ForwardAnovaLogistic, InputError
from radiopipe.modelling.steps import CosineFilter, MedianImputer, UnitNormScaler, default_pipeline
from radiopipe.synthetic.tables import make_features


@parametrize_with_checks([ForwardAnovaLogistic(), MedianImputer(), UnitNormScaler(), CosineFilter()])
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("sizes", [(70, 30), (40, 30, 30)])
def test_it_is_the_grid_search_over_the_separate_steps(sizes):
    values, labels = make_features(sizes, 60, family=3, effect=0.7)
    values[::7, ::4] = np.nan
    folds = StratifiedKFold(5, shuffle=True, random_state=0)
    pipeline = default_pipeline().set_params(logistic__solver="newton-cholesky", logistic__tol=1e-10)
    peer = GridSearchCV(pipeline, {"anova__k": range(1, 7)}, cv=folds, scoring="roc_auc_ovr").fit(
        values, labels
    )
    ours = ForwardAnovaLogistic(max_features=6, cv=folds).fit(values, labels)
    np.testing.assert_allclose(ours.cv_auc_, peer.cv_results_["mean_test_score"], atol=1e-12)
    assert len(ours.selected_) == peer.best_params_["anova__k"]
    np.testing.assert_allclose(ours.predict_proba(values), peer.predict_proba(values), atol=1e-6)
    held_out = cross_val_predict(peer.best_estimator_, values, labels, cv=folds, method="predict_proba")[
        :, -1
    ]
    truth, called = labels == len(sizes) - 1, held_out >= np.ravel(ours.cutoff_)[-1]
    alarms, hits, _ = roc_curve(truth, held_out)
    assert called[truth].mean() - called[~truth].mean() == pytest.approx((hits - alarms).max())


def test_formula_is_in_raw_units_and_calls_use_the_cutoff():
    values, labels = make_features((80, 20), 30)
    frame, words = pd.DataFrame(values).add_prefix("f"), np.array(["benign", "malignant"])
    model = ForwardAnovaLogistic().fit(frame, words[labels])
    np.testing.assert_allclose(model.decision_function(frame), values @ model.coef_[0] + model.intercept_)
    calls = words[(model.predict_proba(frame)[:, 1] >= model.cutoff_).astype(int)]
    assert (model.predict_at_cutoff(frame) == calls).all()
    assert (model.predict(frame) != calls).any()


def test_row_order_changes_nothing():
    values, labels = make_features((50, 25), 40, effect=0.5)
    a, b = (ForwardAnovaLogistic().fit(values[::step], labels[::step]) for step in (1, -1))
    assert (a.coef_ == b.coef_).all() and a.cutoff_ == b.cutoff_


def test_groups_keep_a_patients_copies_out_of_their_own_fold():
    values, labels = make_features((30, 30), 500, informative=0)
    values, labels, patients = np.repeat(values, 4, axis=0), np.repeat(labels, 4), np.repeat(range(60), 4)
    assert ForwardAnovaLogistic().fit(values, labels).cv_auc_[-1] > 0.9
    assert ForwardAnovaLogistic().fit(values, labels, groups=patients).cv_auc_[-1] < 0.7


def test_one_standard_error_rule_takes_the_fewest_features_near_the_best():
    values, labels = make_features((100, 60), 40, informative=12, effect=0.5)
    best, sparing = (ForwardAnovaLogistic(rule=rule).fit(values, labels) for rule in ("best", "one_se"))
    count = len(sparing.selected_)
    assert count < len(best.selected_)
    assert (best.cv_auc_[: count - 1] < best.cv_auc_[count - 1]).all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"order": "name"}, "order"),
        ({"cutoff": 3}, "between 0 and 1"),
        ({"cv": ShuffleSplit()}, "exactly once"),
    ],
)
def test_bad_parameters(options, message):
    with pytest.raises(InputError, match=message):
        ForwardAnovaLogistic(**options).fit(*make_features((20, 20), 5))
