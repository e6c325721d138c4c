"""The candidates of a search: every combination of the settings that were given as lists."""

import json
from itertools import product
from typing import Any, NamedTuple

from radiopipe.modelling.settings import Balance, Classifier, ModelSettings, Order, Scaler, Selector

DEFAULT_C = {
    "logistic": [0.1],
    "ridge": [0.001, 0.01, 0.1, 1.0],
    "elastic_net": [0.1],
    "svm": [0.1],
    "svm_rbf": [1.0],
}
# Linear models are penalised on the standardised scale, and trees and naive Bayes ignore scale.
SEES_SCALER = {"svm_rbf", "gaussian_process", "mlp"}
CALIBRATED_AS_FITTED = {"logistic", "elastic_net", "lda"}


class Recipe(NamedTuple):
    """One value of each setting. A recipe and a feature count make a candidate."""

    scaler: Scaler
    center: bool
    cosine: float
    order: Order
    pca_variance: float | None  # None without PCA
    selector: Selector
    balance: Balance
    classifier: Classifier
    C: float | None
    params: str  # JSON, so that a recipe can be a key

    @property
    def needs_calibration(self) -> bool:
        """Whether the classifier's scores are not yet log odds at the real prevalence."""
        return self.balance != "none" or self.classifier not in CALIBRATED_AS_FITTED

    @property
    def picks_features(self) -> bool:
        """Whether the count is a count of the table's own columns."""
        return self.selector != "none" and not self.pca_variance

    def in_effect(self) -> "Recipe":
        """The recipe that gives the same model and stands for all that do, so that it is fitted once."""
        sees_scaler = self.pca_variance or self.classifier in SEES_SCALER
        return self if sees_scaler else self._replace(scaler="zscore")

    def settings(self) -> dict[str, Any]:
        """The recipe as plain settings."""
        return {**self._asdict(), "pca": self.pca_variance is not None, "params": json.loads(self.params)}


def expand(settings: ModelSettings) -> list[Recipe]:
    """Every distinct recipe, in the order of the lists."""
    shares = [
        share if pca else None for pca in listed(settings.pca) for share in listed(settings.pca_variance)
    ]
    steps = [settings.scaler, settings.center, settings.cosine, settings.order, shares, settings.selector]
    recipes = []
    for classifier in listed(settings.classifier):
        costs = (settings.C or DEFAULT_C[classifier]) if classifier in DEFAULT_C else None
        given = settings.params.get(classifier, {})
        params = [
            json.dumps(dict(zip(given, values, strict=True)), sort_keys=True, default=str)
            for values in product(*map(listed, given.values()))
        ]
        for values in product(*map(listed, [*steps, settings.balance, classifier, costs, params])):
            recipe = Recipe(*values)
            if classifier == "ridge":
                recipe = recipe._replace(selector="none")
            if classifier == "ridge" or recipe.pca_variance:
                recipe = recipe._replace(cosine=1.0, order="f")
            recipes.append(recipe)
    return list(dict.fromkeys(recipes))


def feature_counts(settings: ModelSettings, recipe: Recipe, columns: int) -> list[int]:
    """The counts to try with a recipe, ascending, on a table with so many columns."""
    if recipe.selector == "none":
        return [columns]
    counts = listed(settings.n_features or list(range(1, settings.max_features + 1)))
    return sorted({min(count, columns) for count in counts})


def listed(value: Any) -> list[Any]:
    """A searchable setting's values."""
    return (value or [[]]) if isinstance(value, list) else [value]
