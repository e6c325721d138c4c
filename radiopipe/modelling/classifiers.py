"""The classifiers on the menu, fitted to the first 1, 2, ... of the ranked columns."""

import json
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from pkgutil import resolve_name
from typing import Any

import numpy as np
from numpy.typing import NDArray

from radiopipe.errors import InputError, suggestion
from radiopipe.modelling.newton import class_targets, fit_nested, log_loss, squared_hinge, suits_batch
from radiopipe.modelling.portable import FORMS, Portable
from radiopipe.modelling.recipes import Recipe

_LOGISTIC = "linear_model:LogisticRegression"
# Each classifier's name in a report, its class in scikit-learn, and where we differ from its defaults.
MENU: dict[str, tuple[str, str, dict[str, Any]]] = {
    "logistic": ("logistic regression", _LOGISTIC, {"max_iter": 1000, "tol": 1e-6}),
    "ridge": ("ridge logistic regression", _LOGISTIC, {"max_iter": 1000, "tol": 1e-5}),
    "elastic_net": (
        "elastic-net logistic regression",
        _LOGISTIC,
        {"solver": "saga", "l1_ratio": 0.5, "max_iter": 1000},
    ),
    "lda": ("linear discriminant analysis", "discriminant_analysis:LinearDiscriminantAnalysis", {}),
    "svm": ("linear SVM", "svm:LinearSVC", {"dual": False, "intercept_scaling": 10}),
    "svm_rbf": ("SVM with a Gaussian kernel", "svm:SVC", {}),
    "random_forest": ("random forest", "ensemble:RandomForestClassifier", {"min_samples_leaf": 3}),
    "adaboost": ("AdaBoost", "ensemble:AdaBoostClassifier", {}),
    "decision_tree": (
        "decision tree",
        "tree:DecisionTreeClassifier",
        {"max_depth": 4, "min_samples_leaf": 5},
    ),
    "naive_bayes": ("Gaussian naive Bayes", "naive_bayes:GaussianNB", {}),
    "gaussian_process": (
        "Gaussian process",
        "gaussian_process:GaussianProcessClassifier",
        {"optimizer": None},
    ),
    "mlp": (
        "multilayer perceptron",
        "neural_network:MLPClassifier",
        {"hidden_layer_sizes": (16,), "solver": "lbfgs", "alpha": 3.0, "max_iter": 100},
    ),
}
_BATCHED = {"logistic": log_loss, "ridge": log_loss, "svm": squared_hinge}


@dataclass(frozen=True)
class Linear:
    """logits = x @ weights + intercept, with `weights` (columns, scores)."""

    weights: NDArray
    intercept: NDArray

    def logits(self, x: NDArray) -> NDArray:
        return x[:, : len(self.weights)] @ self.weights + self.intercept


def fit_classifiers(
    recipe: Recipe, x: NDArray, labels: NDArray, classes: int, counts: Sequence[int], seed: int
) -> Sequence[Linear | Portable]:
    """A classifier for each count. A count past the columns at hand gets them all."""
    counts = [min(count, x.shape[1]) for count in counts]
    x, labels, weights = _balanced(recipe, x, labels, seed) if x.size else (x, labels, None)
    is_plain = recipe.classifier in _BATCHED and recipe.params == "{}"
    if not x.size or (is_plain and suits_batch(len(x), x.shape[1], classes)):
        cost = (recipe.C or 1.0) * (np.ones(len(x)) if weights is None else weights)
        loss = _BATCHED.get(recipe.classifier, log_loss)
        solved = fit_nested(x, class_targets(labels, classes), counts, cost, loss)
        return [Linear(w[:, 1 : count + 1].T, w[:, 0]) for w, count in zip(solved, counts, strict=True)]
    fitted = {count: _fit_one(recipe, x[:, :count], labels, weights, seed) for count in set(counts)}
    return [fitted[count] for count in counts]


def _fit_one(
    recipe: Recipe, x: NDArray, labels: NDArray, weights: NDArray | None, seed: int
) -> Linear | Portable:
    from sklearn import config_context

    estimator = _estimator(recipe, x, seed)
    is_ours = recipe.params == "{}"
    with config_context(assume_finite=True, skip_parameter_validation=is_ours), warnings.catch_warnings():
        warnings.simplefilter("ignore")  # a poor fit shows in its cross-validated AUC
        try:
            estimator.fit(x, labels, **({} if weights is None else {"sample_weight": weights}))
        except (ValueError, TypeError, IndexError) as error:
            raise InputError(
                f"The {MENU[recipe.classifier][0]} could not be fitted: {error} "
                "Correct model.params, or choose another classifier."
            ) from error
    if recipe.classifier not in FORMS:
        return Linear(estimator.coef_.T, np.broadcast_to(estimator.intercept_, len(estimator.coef_)))
    return Portable.of(recipe.classifier, estimator, x)


def _estimator(recipe: Recipe, x: NDArray, seed: int) -> Any:
    _, place, defaults = MENU[recipe.classifier]
    params = defaults | ({"C": recipe.C} if recipe.C else {})
    if recipe.classifier == "gaussian_process":
        from sklearn.gaussian_process.kernels import RBF

        params["kernel"] = 4.0 * RBF(2 * np.sqrt(x.var(axis=0).sum()))
    estimator = resolve_name(f"sklearn.{place}")(**params)
    if hasattr(estimator, "random_state"):
        estimator.random_state = seed
    for name, value in json.loads(recipe.params).items():
        if name not in (known := estimator.get_params()):
            raise InputError(f"model.params.{recipe.classifier}: unknown '{name}'. {suggestion(name, known)}")
        estimator.set_params(**{name: value})
    return estimator


def _balanced(
    recipe: Recipe, x: NDArray, labels: NDArray, seed: int
) -> tuple[NDArray, NDArray, NDArray | None]:
    """The rows to fit on, and their weights if they differ."""
    if recipe.balance == "none":
        return x, labels, None
    sizes = np.bincount(labels)
    if recipe.balance == "weights" and recipe.classifier not in ("lda", "gaussian_process"):
        return x, labels, len(labels) / (len(sizes) * sizes[labels])
    from imblearn.over_sampling import SMOTE, RandomOverSampler
    from imblearn.under_sampling import RandomUnderSampler

    if recipe.balance == "down":
        sampler = RandomUnderSampler(random_state=seed)
    elif recipe.balance == "smote" and sizes.min() > 1:
        sampler = SMOTE(k_neighbors=min(5, int(sizes.min()) - 1), random_state=seed)
    else:  # up-sampling also stands in for weights, which two of the classifiers do not take
        sampler = RandomOverSampler(random_state=seed)
    x, labels = sampler.fit_resample(x, labels)
    return x, labels, None
