"""A frozen model as the report takes it, for both `select-and-fit` and `predict`."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from radiopipe.cohort.table import FeatureTable
from radiopipe.modelling.classifiers import Linear
from radiopipe.modelling.cleaning import without_overflow
from radiopipe.modelling.explain import permutation_importance
from radiopipe.modelling.model import Model
from radiopipe.report import study as report
from radiopipe.report.nomogram import printable
from radiopipe.stats.settings import CutoffRule
from radiopipe.study.fitting.model_file import Frozen, per_score

MOST_IMPORTANCES = 50


def predictions(
    rows: NDArray, probabilities: NDArray, cutoffs: NDArray | None = None, folds: NDArray | None = None
) -> report.Predictions:
    """Predictions from arrays (rows, scores)."""
    column = 0 if probabilities.shape[1] == 1 else slice(None)
    return report.Predictions(
        rows, probabilities[:, column], None if cutoffs is None else cutoffs[:, column], folds
    )


def reported(name: str, frozen: Frozen, rule: CutoffRule) -> report.Model:
    """The model's description, cutoff and formula, as yet without predictions."""
    model = frozen.model
    return report.Model(
        name,
        {},
        cutoff=per_score(frozen.cutoffs),
        cutoff_rule=rule,
        youden_cutoff=per_score(frozen.youden) if rule != "youden" and len(frozen.youden) == 1 else None,
        description=frozen.description,
        features=model.features,
        linear=formula(model),
        components=[
            report.Model(key, {}, features=member.features, linear=formula(member))
            for key, member in model.members.items()
        ],
    )


def formula(model: Model) -> report.Linear | None:
    """The terms of a binary linear model. After ComBat there is none in raw units: each site has its own."""
    if not isinstance(model.head, Linear) or len(model.head.intercept) > 1 or model.combat is not None:
        return None
    inputs = model.inputs
    columns = [model.head.weights[:, 0], inputs.mean, inputs.sd, inputs.low, inputs.high, inputs.fill]
    terms = [
        report.Term(name, *row)
        for name, row in zip(inputs.names, np.transpose(columns).tolist(), strict=True)
    ]
    return report.Linear(float(model.head.intercept[0]), terms)


def add_importance(entry: report.Model, model: Model, x: NDArray, labels: NDArray, seed: int) -> None:
    """Give a model that has no printable formula its inputs' permutation importance, on the cases `x`."""
    if model.head is None or printable(entry) or len(np.unique(labels)) < 2:
        return
    falls = permutation_importance(model, x, labels, seed)
    best = np.argsort(-falls, kind="stable")[:MOST_IMPORTANCES]
    entry.importance = {model.inputs.names[index]: float(falls[index]) for index in best}


def model_methods(paragraphs: Mapping[str, str]) -> dict[str, str]:
    """Each model's Methods under its heading. What an earlier paragraph has said is not said again."""
    said: dict[str, str] = {}
    for name, text in paragraphs.items():
        earlier = next((other for other in said if text in said[other]), None)
        said[name] = (
            text if earlier is None else f"It was fitted on its own features, as described under '{earlier}'."
        )
    return {"Model" if len(said) == 1 else f"Model '{name}'": text for name, text in said.items()}


def missing_counts(table: FeatureTable) -> dict[str, int]:
    """The cases that lack each feature, where any do. What a trained provider withholds is not missing."""
    missing = np.isnan(without_overflow(table.values))
    for provider, entry in table.record.get("providers", {}).items():
        if learned := entry.get("learned"):
            own = np.char.startswith(table.features, f"{provider}.")
            missing[np.ix_(np.isin(table.patient_ids, learned["seen"]), own)] = False
    counts = missing.sum(axis=0).tolist()
    return {name: count for name, count in zip(table.features, counts, strict=True) if count}


def described_cases(
    table: FeatureTable, codes: NDArray, classes: list[str], splits: list[str]
) -> report.Cases:
    """The table's cases, with the columns that describe them."""
    return report.Cases(table.case_ids, table.patients, codes, classes, splits, table.meta)
