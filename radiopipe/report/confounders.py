"""What lesion size, pixel size and site achieve alone. A model that only matches them may rest on them."""

from dataclasses import dataclass

import numpy as np
import scipy
from numpy.typing import NDArray

from radiopipe.cohort.splits import patient_folds
from radiopipe.report.evaluation import Evaluation, in_id_order, sample_of
from radiopipe.report.rivals import as_numbers, cell_text
from radiopipe.report.study import Study
from radiopipe.stats.auc import auc
from radiopipe.stats.delong import Difference, auc_estimate, paired_test
from radiopipe.stats.estimate import Estimate
from radiopipe.stats.performance import one_vs_rest

CONFOUNDERS = {
    "lesion_size": "Lesion size",
    "pixel_size_mm": "Pixel size",
    "site": "Site",
    "scanner": "Scanner",
}
_FOLDS = 10
_CATEGORIES = {"site", "scanner"}


@dataclass
class Confounder:
    """One variable used as if it were the model. Without `overall` it does not vary."""

    column: str
    overall: Estimate | None = None  # on all cases, those that set its direction among them
    held_out: Estimate | None = None  # on the headline's cases
    model_gain: Difference | None = None  # the primary model's AUC minus this one's, on those cases


def confounders(evaluation: Evaluation) -> list[Confounder]:
    """The check for each such variable that the cases carry."""
    study, headline, found = evaluation.study, evaluation.headline, []
    if headline is None:
        return []
    for column in CONFOUNDERS:
        values = _values(study, column)
        if values is None:
            continue
        rows = np.flatnonzero(
            ~np.isnan(values) & np.isin(study.cases.splits, ["train", "validation", "test"])
        )
        rows = rows[in_id_order(study, rows)]
        if not len(rows):
            continue
        found.append(check := Confounder(column))
        if len(set(values[rows])) < 2 or len(set(study.cases.labels[rows])) < 2:
            continue
        # Two categories have only a direction to learn, as a number has.
        scores = _scores(study, values, rows, column in _CATEGORIES and len(set(values[rows])) > 2)
        check.overall = auc_estimate(
            sample_of(study, rows), one_vs_rest(study.cases.labels[rows], scores[rows])
        )
        shared = np.isin(headline.rows, rows)
        labels = headline.labels[shared]
        if len(set(labels)) > 1:
            sample, alone = (
                sample_of(study, headline.rows[shared]),
                one_vs_rest(labels, scores[headline.rows[shared]]),
            )
            check.held_out = auc_estimate(sample, alone)
            check.model_gain = paired_test(sample, one_vs_rest(labels, headline.scores[shared]), alone)
    return found


def _values(study: Study, column: str) -> NDArray | None:
    """The column as numbers, or as codes of its categories; NaN where missing."""
    cells = study.cases.meta.get(column)
    if cells is None:
        return None
    if column not in _CATEGORIES:
        return as_numbers(cells)
    texts = np.array([cell_text(cell) for cell in cells])
    return np.where(texts == "", np.nan, np.unique(texts, return_inverse=True)[1])


def _scores(study: Study, values: NDArray, rows: NDArray, is_category: bool) -> NDArray:
    """The best use of the variable, learned on training cases where there are any.

    A number is given its better direction, and a category its rank by its share of each class.
    """
    cases = study.cases
    training = rows[np.asarray(cases.splits)[rows] == "train"]
    source = training if len(set(cases.labels[training])) > 1 else rows
    truths = cases.labels[:, None] == np.arange(len(cases.classes))
    if is_category:
        levels = np.nan_to_num(values).astype(int)
        scores = _ranks(levels, truths, source)
        # Many small sites would fit any labels, so a case's own label stays out of its score.
        folds = patient_folds(np.asarray(cases.patients)[source], cases.labels[source], _FOLDS, study.seed)
        for fold in np.unique(folds) if folds.any() else []:
            inside = source[folds == fold]
            scores[inside] = _ranks(levels, truths, source[folds != fold])[inside]
    else:
        falls = [truth.any() and auc(truth, values[source]) < 0.5 for truth in truths[source].T]
        scores = values[:, None] * np.where(falls, -1, 1)
    return scores[:, 1] if study.binary else scores


def _ranks(levels: NDArray, truths: NDArray, source: NDArray) -> NDArray:
    """For each case, its category's rank by each class's share of it among `source`, or of all if it is new.

    The shares themselves fall in a fold that holds out more of a class, which would lower the pooled AUC.
    """
    hits = np.zeros((levels.max() + 1, truths.shape[1]))
    np.add.at(hits, levels[source], truths[source])
    hits[~hits.any(axis=1)] = hits.sum(axis=0)
    return scipy.stats.rankdata(hits / hits.sum(axis=1, keepdims=True), axis=0)[levels]
