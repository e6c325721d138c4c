"""What a command hands to the report: cases, each model's predictions, and how they were made.

`radiopipe.report.results.write_results` does all the evaluation. Text given here is printed as it is, so
it must hold no patient's ID and no path to a patient's file: the report is meant to be shared.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from radiopipe.report.document import Section
from radiopipe.report.settings import ReportSettings
from radiopipe.stats.settings import CutoffRule, IntervalSettings

BY_SITE = "leave_one_site_out"
JUDGED = ("cv", BY_SITE, "validation", "test")  # the parts of `Model.predictions` that get figures


@dataclass
class Cases:
    """The cases of a study. Every sequence has one entry for each case."""

    ids: Sequence[str]
    patients: Sequence[str]
    labels: NDArray  # places in `classes`; -1 where unknown
    classes: Sequence[str]  # as in the user's sheet; of two, the second is the positive one
    splits: Sequence[str]  # train, validation or test; any other word goes to predictions.csv alone
    meta: Mapping[str, Sequence[Any]] = field(default_factory=dict)  # "site" and meta.*, without the prefix


@dataclass
class Predictions:
    """One model's output for some cases."""

    rows: NDArray  # places in `Cases`
    scores: NDArray  # (rows,) for the positive class, or (rows, classes) past two classes
    cutoffs: NDArray | None = None  # like `scores`: each row's own fold's cutoff. None: the model's
    folds: NDArray | None = None  # each row's fold, from 0, for figures by fold


@dataclass
class Term:
    """One input of a linear model, in raw units, described on the training cases."""

    name: str
    coefficient: float  # log odds for one raw unit
    mean: float
    sd: float
    low: float
    high: float
    fill: float | None = None  # what a missing value becomes


@dataclass
class Linear:
    """probability = 1 / (1 + exp(-(intercept + sum of coefficient * value))), exactly as `predict` has it."""

    intercept: float
    terms: list[Term]


@dataclass
class Selection:
    """How the features were chosen."""

    funnel: list[tuple[str, int]] = field(default_factory=list)  # each step and the features left after it
    auc_by_count: dict[int, float] = field(default_factory=dict)  # the inner cross-validated AUC
    auc_errors: dict[int, float] = field(default_factory=dict)  # its standard error
    count: int | None = None  # the count that was chosen
    frequency: dict[str, float] = field(default_factory=dict)  # the share of outer folds that chose a feature
    dropped: dict[str, str] = field(default_factory=dict)  # unusable columns, and why


@dataclass
class Model:
    """A model, network, reader or combination.

    `predictions` may have "cv" (nested, out of fold), "leave_one_site_out", "validation" and "test". Rows
    without a label, and those under any other key, are written to predictions.csv but not judged.
    """

    name: str
    predictions: dict[str, Predictions]
    cutoff: float | list[float] | None = None  # frozen; one for each class past two classes
    cutoff_rule: CutoffRule = "youden"
    youden_cutoff: float | None = None  # from training cases, shown beside a cutoff set by another rule
    output: Literal["probability", "score", "call"] = "probability"  # calls are scores of 0 or 1
    description: str = ""  # such as "logistic regression on 8 features"
    features: Sequence[str] = ()
    no_cv_reason: str = ""  # a sentence, where there is no honest cross-validated figure
    linear: Linear | None = None  # for a binary linear model; shown in full up to 20 terms
    importance: dict[str, float] = field(default_factory=dict)  # the fall in AUC when an input is shuffled
    selection: Selection | None = None
    components: list["Model"] = field(default_factory=list)  # late fusion: the model behind each input
    repeated_aucs: Sequence[float] = ()  # test AUCs of the whole fit on other random splits
    permuted_aucs: Sequence[float] = ()  # cross-validated AUCs with shuffled labels
    extra: dict[str, Any] = field(default_factory=dict)  # added to this model's entry in results.json


@dataclass
class Study:
    """Everything that a results folder is made from. The first model is the primary one."""

    kind: Literal["development", "external", "comparison"]  # select-and-fit, predict, compare
    cases: Cases
    models: list[Model]
    evaluation: IntervalSettings = field(default_factory=IntervalSettings)
    report: ReportSettings = field(default_factory=ReportSettings)
    seed: int = 0
    label_column: str = "label"
    trained_on: int | None = None  # patients behind a model that was fitted elsewhere
    left_out: dict[str, int] = field(default_factory=dict)  # cases not in `cases`, by a reason without IDs
    missing: dict[str, int] = field(default_factory=dict)  # the cases that lack each feature, where any do
    record: Mapping[str, Any] = field(default_factory=dict)  # features.json: providers' methods, versions
    methods: dict[str, str] = field(default_factory=dict)  # paragraphs on the split and the fit, by heading
    limits: list[str] = field(default_factory=list)  # short sentences for page one, beyond the computed ones
    sections: list[Section] = field(default_factory=list)  # further sections, set before Methods
    columns: Mapping[str, Sequence[Any]] = field(default_factory=dict)  # more for predictions.csv, by case
    extra: dict[str, Any] = field(default_factory=dict)  # added to results.json

    @property
    def binary(self) -> bool:
        """Whether there are two classes."""
        return len(self.cases.classes) == 2


def cutoffs_of(model: Model, predictions: Predictions) -> NDArray:
    """The cutoff that applies to each score. A call is a score of 0 or 1."""
    cutoffs = model.cutoff if predictions.cutoffs is None else predictions.cutoffs
    return np.broadcast_to(np.asarray(0.5 if cutoffs is None else cutoffs, float), predictions.scores.shape)


def calls_of(model: Model, predictions: Predictions) -> NDArray:
    """The class called for each row: by the cutoff or, past two classes, the one with the highest score."""
    if predictions.scores.ndim == 2:
        return predictions.scores.argmax(axis=1)
    return (predictions.scores >= cutoffs_of(model, predictions)).astype(int)
