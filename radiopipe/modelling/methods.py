"""A learner in words and counts, for the report."""

from dataclasses import dataclass

import numpy as np

from radiopipe.modelling.classifiers import MENU
from radiopipe.modelling.fusion import Fusion, GivenScores, Learner
from radiopipe.modelling.recipes import SEES_SCALER, Recipe
from radiopipe.modelling.search import Search, standard_errors

_SCALERS = {
    "l2": "scaled to unit L2 norm",
    "zscore": "scaled to unit standard deviation",
    "minmax": "scaled to the range 0 to 1",
    "mean": "scaled to zero mean and unit range",
}
_ORDERS = {
    "f": "visiting features by descending ANOVA F so that the stronger one stayed",
    "fae": "visiting features by name and keeping the stronger one, as FAE 0.6.4 does",
    "columns": "visiting features in the table's order and keeping the first",
}
_SELECTORS = {
    "anova": "ANOVA F",
    "kruskal": "the Kruskal-Wallis statistic",
    "rfe": "recursive feature elimination",
    "relief": "ReliefF",
    "mrmr": "minimum redundancy and maximum relevance",
    "lasso": "order of entry on the LASSO path",
}
_BALANCES = {"weights": "class weights", "up": "up-sampling", "down": "down-sampling", "smote": "SMOTE"}


@dataclass(frozen=True)
class Account:
    """How a search came to its features."""

    funnel: list[tuple[str, int]]  # each step, and the features left after it
    dropped: dict[str, str]  # unusable columns, and why
    curve: dict[int, tuple[float, float]]  # for the chosen recipe: each count's mean AUC and standard error
    count: int


def account_for(search: Search) -> Account:
    """The funnel on all training rows, and the inner cross-validation's curve."""
    recipe, count = search.candidates[search.best()]
    fold = search.whole()
    cleaned = fold.cleaned
    dropped = {
        str(search.data.features[column]): "mostly missing" if cleaned.sparse[column] else "constant"
        for column in np.flatnonzero(~cleaned.usable)
    }
    funnel = [("Neither constant nor mostly missing", int(cleaned.usable.sum()))]
    if recipe.pca_variance:
        funnel.append(("Principal components", fold.components(recipe)[1].shape[1]))
    elif recipe.cosine < 1:
        funnel.append((f"No |cosine| above {recipe.cosine:g}", len(fold.survivors(recipe))))
    left, curve = funnel[-1][1], {}
    if recipe.selector != "none":
        funnel.append((f"Chosen by {_SELECTORS[recipe.selector]}", min(count, left)))
        means, errors = search.aucs().mean(axis=0).tolist(), standard_errors(search.aucs()).tolist()
        for (other, size), mean, error in zip(search.candidates, means, errors, strict=True):
            if other == recipe and (size <= left or size == count):
                curve[min(size, left)] = (mean, error)
    return Account(funnel, dropped, curve, min(count, left))


def chosen_settings(learner: Learner) -> dict[str, object]:
    """What the search settled on, as plain settings."""
    if isinstance(learner, Fusion):
        return {
            "fusion": "late",
            "providers": {name: chosen_settings(m) for name, m in learner.members.items()},
        }
    if isinstance(learner, GivenScores):
        return {"classifier": "score"}
    recipe, count = learner.candidates[learner.best()]
    return recipe.settings() | {"n_features": None if recipe.selector == "none" else count}


def short_description(learner: Learner, inputs: int) -> str:
    """Such as "logistic regression on 8 features"."""
    if isinstance(learner, Fusion):
        return f"logistic regression on the scores of {len(learner.members)} models"
    if isinstance(learner, GivenScores):
        return "its own score, with nothing more fitted"
    recipe = learner.candidates[learner.best()].recipe
    source = "principal components of " if recipe.pca_variance else ""
    return f"{MENU[recipe.classifier][0]} on {source}{inputs:,} feature{'s' * (inputs != 1)}"


def describe(learner: Learner) -> str:
    """Sentences for Methods, from the settings that were used."""
    if isinstance(learner, GivenScores):
        return "The provider's own class scores were taken as the probabilities, with nothing fitted to them."
    if isinstance(learner, Fusion):
        members = " ".join(f"For '{name}': {describe(member)}" for name, member in learner.members.items())
        return (
            "Each provider had its own model, and a penalised logistic regression on their out-of-fold log "
            f"odds combined them (late fusion). {members}"
        )
    recipe = learner.candidates[learner.best()].recipe
    parts = [*_preparation(learner, recipe), *_selection(learner, recipe), *_classifier(recipe)]
    if len(learner.counts) > 1:
        values = {name: {getattr(each, name) for each in learner.counts} for name in Recipe._fields}
        searched = ", ".join(
            name.replace("pca_variance", "pca") for name, seen in values.items() if len(seen) > 1
        )
        parts.append(
            f"These settings were chosen by cross-validated AUC among {len(learner.candidates):,} candidates "
            f"(searching: {searched})."
        )
    return " ".join(parts)


def _preparation(search: Search, recipe: Recipe) -> list[str]:
    parts = [
        f"Features that were constant, or missing in more than {search.settings.max_missing:.0%} of training "
        "cases, were dropped, and other gaps were filled with the training median."
    ]
    if search.settings.combat:
        parts.append("Site effects were removed with ComBat, without the outcome as a covariate.")
    centred = "centred and " if recipe.scaler == "zscore" or (recipe.scaler == "l2" and recipe.center) else ""
    parts.append(f"Each feature was {centred}{_SCALERS[recipe.scaler]}.")
    if recipe.pca_variance:
        parts.append(f"Principal components holding {recipe.pca_variance:.0%} of the variance replaced them.")
    elif recipe.cosine < 1:
        parts.append(
            f"Of each pair whose {'' if recipe.center else 'un'}centred cosine similarity was above "
            f"{recipe.cosine:g} in size, one was dropped, {_ORDERS[recipe.order]}."
        )
    return parts


def _selection(search: Search, recipe: Recipe) -> list[str]:
    if recipe.selector == "none":
        return []
    counts, ranked = search.counts[recipe], f"The rest were ranked by {_SELECTORS[recipe.selector]}"
    if len(counts) == 1:
        return [f"{ranked}, and the best {counts[0]} were kept."]
    rule = (
        "the one with the highest"
        if search.settings.rule == "best"
        else "the smallest within one standard error of the best"
    )
    return [
        f"{ranked}, and the count, from {counts[0]} to {counts[-1]}, was {rule} mean cross-validated AUC."
    ]


def _classifier(recipe: Recipe) -> list[str]:
    given = {"C": recipe.C} if recipe.C else {}
    details = ", ".join(f"{name} = {value}" for name, value in (given | recipe.settings()["params"]).items())
    scale = (
        ", penalised on the standardised scale" if recipe.C and recipe.classifier not in SEES_SCALER else ""
    )
    parts = [
        f"Classification was by {MENU[recipe.classifier][0]}{f' ({details})' if details else ''}{scale}."
    ]
    if recipe.balance != "none":
        parts.append(f"Classes were balanced by {_BALANCES[recipe.balance]}, in training rows only.")
    if recipe.needs_calibration:
        parts.append(
            "Scores were calibrated to the real prevalence on out-of-fold predictions (Platt scaling)."
        )
    return parts
