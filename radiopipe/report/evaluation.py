"""A study's predictions, judged and compared. Nothing here is formatted or written."""

from dataclasses import dataclass, field
from functools import cached_property
from itertools import combinations, islice

import numpy as np
from numpy.typing import NDArray

from radiopipe.report.study import JUDGED, Model, Study, calls_of, cutoffs_of
from radiopipe.stats.auc import average_precision
from radiopipe.stats.delong import Area, Difference, corrected, paired_test
from radiopipe.stats.performance import Performance, binary_performance, multiclass_performance, one_vs_rest
from radiopipe.stats.sample import Sample

ALL_PAIRS_UP_TO = 10  # with more models than this, each is compared with the primary one alone


@dataclass
class Judged:
    """One model on one part of the labelled cases, in the order of their IDs."""

    study: Study
    model: Model
    part: str
    rows: NDArray
    scores: NDArray
    cutoffs: NDArray
    calls: NDArray
    folds: NDArray | None

    @property
    def labels(self) -> NDArray:
        """The true classes."""
        return self.study.cases.labels[self.rows]

    @cached_property
    def sample(self) -> Sample:
        """The cases, grouped by patient."""
        return sample_of(self.study, self.rows)

    @cached_property
    def performance(self) -> Performance:
        """Every figure, at the frozen cutoff."""
        if self.study.binary:
            return self.called(self.calls == 1)
        return multiclass_performance(
            self.sample, self.scores, self.cutoffs, self.model.output == "probability"
        )

    @cached_property
    def at_youden(self) -> Performance | None:
        """The figures at Youden's cutoff, on test cases, where another rule set the frozen one."""
        youden = self.model.youden_cutoff
        if youden is None or youden == self.model.cutoff or self.part != "test" or not self.study.binary:
            return None
        return self.called(self.scores >= youden)

    @property
    def permutation_p(self) -> float | None:
        """The share of fits on shuffled labels, with this one among them, that reach this AUC."""
        shuffled = np.array(self.model.permuted_aucs)
        reached = int((shuffled >= self.performance["auc"].value).sum())
        return (1 + reached) / (1 + len(shuffled)) if len(shuffled) else None

    def called(self, calls: NDArray) -> Performance:
        """The figures for two classes, given these calls."""
        return binary_performance(
            self.sample, self.labels == 1, self.scores, calls, self.model.output == "probability"
        )

    def against_rest(self) -> list[tuple[int, NDArray, NDArray, Performance]]:
        """The class, truth, scores and figures of the positive class or, past two, of each class."""
        if self.study.binary:
            return [(1, self.labels == 1, self.scores, self.performance)]
        return [(k, self.labels == k, self.scores[:, k], one) for k, one in self.performance.classes.items()]

    def by_fold(self) -> list[dict[str, float]]:
        """Each fold's size, accuracy and, if it has two classes, AUC and average precision."""
        figures = []
        for fold in [] if self.folds is None else np.unique(self.folds):
            inside = self.folds == fold
            labels, scores = self.labels[inside], self.scores[inside]
            found = {"n": len(labels), "accuracy": float(np.mean(self.calls[inside] == labels))}
            if len(set(labels)) > 1:
                found["auc"] = one_vs_rest(labels, scores).value
                if self.study.binary:
                    found["average_precision"] = float(average_precision(labels == 1, scores))
            figures.append(found)
        return figures


@dataclass
class Test:
    """A paired test, with its p value corrected for the others of its family."""

    result: Difference
    p_adjusted: float = np.nan


@dataclass
class Comparison:
    """Two models on the cases that both have."""

    a: str
    b: str
    n: int
    overall: Test
    at_cutoff: Test | None = None  # both as calls, where only one has scores: like against like
    classes: dict[int, Test] = field(default_factory=dict)


class Evaluation:
    """Every model's figures. `headline` is the primary model on the cases most strictly held out."""

    def __init__(self, study: Study) -> None:
        self.study = study
        self.primary = study.models[0]
        self.judged = {
            model.name: {part: found for part in JUDGED if (found := _judge(study, model, part))}
            for model in study.models
        }
        parts = self.judged[self.primary.name]
        self.headline = next((parts[part] for part in ("test", "validation", "cv") if part in parts), None)

    @property
    def contenders(self) -> list[Judged]:
        """Every model that has figures on the headline's part of the cases."""
        part = self.headline.part if self.headline else ""
        return [parts[part] for parts in self.judged.values() if part in parts]

    @cached_property
    def comparisons(self) -> list[Comparison]:
        """Paired DeLong tests between the contenders."""
        pairs = combinations(self.contenders, 2)
        # The primary model's pairs come first.
        count = None if len(self.contenders) <= ALL_PAIRS_UP_TO else len(self.contenders) - 1
        found = [comparison for a, b in islice(pairs, count) if (comparison := _compare(a, b))]
        for family in (
            [one.overall for one in found],
            [one.at_cutoff for one in found if one.at_cutoff],
            [test for one in found for test in one.classes.values()],
        ):
            adjusted = corrected([test.result.p for test in family], self.study.evaluation.correction)
            for test, p in zip(family, adjusted, strict=True):
                test.p_adjusted = p
        return found


def sample_of(study: Study, rows: NDArray) -> Sample:
    """These labelled rows, ready to resample."""
    patients = [study.cases.patients[row] for row in rows]
    return Sample(study.cases.labels[rows], patients, study.evaluation, study.seed)


def in_id_order(study: Study, rows: NDArray) -> NDArray:
    """Places in `rows` of its labelled cases, sorted by ID, so that no figure depends on the rows' order."""
    order = np.argsort([study.cases.ids[row] for row in rows], kind="stable")
    return order[study.cases.labels[rows[order]] >= 0]


def _judge(study: Study, model: Model, part: str) -> Judged | None:
    predictions = model.predictions.get(part)
    if predictions is None or not len(predictions.rows):
        return None
    rows = np.asarray(predictions.rows)
    order = in_id_order(study, rows)
    if len(set(study.cases.labels[rows[order]])) < 2:
        return None
    scores, cutoffs, calls = predictions.scores, cutoffs_of(model, predictions), calls_of(model, predictions)
    folds = None if predictions.folds is None else predictions.folds[order]
    return Judged(
        study, model, part, rows[order], scores[order].astype(float), cutoffs[order], calls[order], folds
    )


def _compare(a: Judged, b: Judged) -> Comparison | None:
    in_a, in_b = np.isin(a.rows, b.rows), np.isin(b.rows, a.rows)
    labels = a.labels[in_a]
    if len(set(labels)) < 2:
        return None
    sample = sample_of(a.study, a.rows[in_a])

    def test(first: Area, second: Area) -> Test:
        return Test(paired_test(sample, first, second))

    first, second = a.scores[in_a], b.scores[in_b]
    found = Comparison(
        a.model.name, b.model.name, len(labels), test(one_vs_rest(labels, first), one_vs_rest(labels, second))
    )
    if not a.study.binary:
        for k in np.unique(labels).tolist():
            found.classes[k] = test(Area.of(labels == k, first[:, k]), Area.of(labels == k, second[:, k]))
    elif (a.model.output == "call") != (b.model.output == "call"):
        found.at_cutoff = test(one_vs_rest(labels, a.calls[in_a]), one_vs_rest(labels, b.calls[in_b]))
    return found
