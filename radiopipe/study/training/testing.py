"""Each fold's network on the test patients, and how the networks of one pipeline compare."""

import time
from dataclasses import dataclass
from typing import Any

import numpy as np

from radiopipe.networks.gradcam import explain
from radiopipe.networks.record import Record
from radiopipe.networks.samples import CASE_LABEL
from radiopipe.networks.store import TrainedNetwork
from radiopipe.stats.delong import Area, auc_estimate, corrected, paired_test
from radiopipe.stats.performance import one_vs_rest
from radiopipe.stats.sample import Sample
from radiopipe.stats.settings import IntervalSettings
from radiopipe.study.training.cohort import Decoded

EXAMPLES = 6  # Grad-CAM overlays of each network


@dataclass
class TestedCase:
    """`probabilities` is (fold, sample, class); `labels` and `extra` have one entry for each sample."""

    patient: str
    label: int
    probabilities: np.ndarray
    labels: np.ndarray
    extra: np.ndarray

    @property
    def scores(self) -> np.ndarray:
        """The case's (fold, class) probabilities."""
        return self.probabilities[:, ~self.extra].mean(axis=1)


@dataclass
class Tested:
    """A network's output on the test cases, by case ID."""

    name: str
    record: Record
    cases: dict[str, TestedCase]
    milliseconds: float | None  # the median time of one fold's network on one case, after decoding
    examples: list[tuple[TestedCase, np.ndarray]]  # Grad-CAM overlays


def score_test_cases(name: str, trained: TrainedNetwork, decoded: Decoded) -> Tested:
    """Score every sample of the test cases, extra ones too."""
    members = [trained.member(index) for index in range(len(trained.record.members))]
    cases, times = {}, []
    examples: list[tuple[TestedCase, np.ndarray]] = []
    for row, samples in decoded.part("test"):
        start = time.perf_counter()
        probabilities = trained.probabilities(samples.arrays)
        extra, label = samples.codes != CASE_LABEL, decoded.cohort.codes[row.case_id]
        times.append(1000 * (time.perf_counter() - start) / len(members) * np.mean(~extra))
        case = TestedCase(
            decoded.cohort.groups[row.patient_id], label, probabilities, decoded.labels(row, samples), extra
        )
        cases[row.case_id] = case
        # The first cases of each class, whatever their scores: picking the best would flatter.
        if sum(shown.label == label for shown, _ in examples) < max(EXAMPLES // probabilities.shape[2], 1):
            arrays, scores = samples.without_extras(), probabilities[:, ~extra].mean(axis=0)
            examples.append((case, explain(members, arrays, decoded.inputs.picture(arrays), scores)))
    examples.sort(key=lambda example: example[0].label)
    return Tested(name, trained.record, cases, float(np.median(times)) if times else None, examples)


def compare_networks(tested: list[Tested], settings: IntervalSettings, seed: int) -> dict[str, Any]:
    """Each network's figures, and class-wise DeLong tests of the first against the others."""
    return {
        "networks": {one.name: _figures(one, settings, seed) for one in tested},
        "comparisons": [row for other in tested[1:] for row in _tests(tested[0], other, settings, seed)],
    }


def _sample(cases: list[TestedCase], settings: IntervalSettings, seed: int) -> Sample | None:
    labels = [case.label for case in cases]
    return Sample(labels, [case.patient for case in cases], settings, seed) if len(set(labels)) > 1 else None


def _scores(cases: list[TestedCase]) -> list[np.ndarray]:
    """The (case, class) probabilities of each fold's network, and last of their mean."""
    folds = np.stack([case.scores for case in cases], axis=1)
    return [*folds, folds.mean(axis=0)]


def _figures(one: Tested, settings: IntervalSettings, seed: int) -> dict[str, Any]:
    cases = list(one.cases.values())
    figures = {"parameters": one.record.parameters, "inference_ms": one.milliseconds, "n": len(cases)}
    sample = _sample(cases, settings, seed)
    if sample is None:
        return {**figures, "folds": [], "test": None}

    def areas(scores: np.ndarray) -> dict[str, Any]:
        if scores.shape[1] == 2:
            return {"auc": auc_estimate(sample, one_vs_rest(sample.labels, scores[:, 1]))._asdict()}
        return {
            key: auc_estimate(sample, one_vs_rest(sample.labels, scores, pooled), "bca")._asdict()
            for key, pooled in [("auc", False), ("micro_auc", True)]
        }

    *folds, mean = map(areas, _scores(cases))
    return {**figures, "folds": folds, "test": mean}


def _tests(first: Tested, other: Tested, settings: IntervalSettings, seed: int) -> list[dict[str, Any]]:
    """For each fold and for the folds' mean (fold None). p values are corrected over the classes."""
    shared = [case for case in first.cases if case in other.cases]
    ours, theirs = ([one.cases[case] for case in shared] for one in (first, other))
    sample, classes = _sample(ours, settings, seed), first.record.classes
    if sample is None:
        return []
    pairs: dict[int | None, Any] = {None: (_scores(ours)[-1], _scores(theirs)[-1])}
    if len(first.record.members) == len(other.record.members) > 1:
        pairs |= dict(enumerate(zip(_scores(ours)[:-1], _scores(theirs)[:-1], strict=True), 1))
    codes, rows = [1] if len(classes) == 2 else np.unique(sample.labels).tolist(), []
    for fold, pair in pairs.items():
        tests = [
            paired_test(sample, *(Area.of(sample.labels == k, each[:, k]) for each in pair)) for k in codes
        ]
        adjusted = corrected([test.p for test in tests], settings.correction)
        rows += [
            {"a": first.name, "b": other.name, "fold": fold, "class": classes[code]}
            | {"difference": test.difference._asdict(), "z": test.z, "p": test.p, "p_corrected": p}
            for code, test, p in zip(codes, tests, adjusted, strict=True)
        ]
    return rows
