"""Test figures by patch, for networks whose cases have extra samples, as a mammogram does."""

from typing import Any

import numpy as np

from radiopipe.report.document import Table
from radiopipe.report.wording import fixed, with_interval
from radiopipe.stats.delong import Area, auc_estimate
from radiopipe.stats.estimate import Estimate
from radiopipe.stats.rates import rates
from radiopipe.stats.sample import Sample
from radiopipe.stats.settings import IntervalSettings
from radiopipe.study.training.testing import Tested

SCOPES = {"axillary": "Axillary patches alone", "all": "Axillary and non-axillary patches"}
METRICS = {
    "accuracy": "Accuracy",
    "ppv": "Precision",
    "sensitivity": "Sensitivity",
    "specificity": "Specificity",
    "f1": "F1",
    "auc": "AUC",
}


def judge_patches(
    tested: list[Tested], settings: IntervalSettings, cutoff: object, seed: int
) -> dict[str, Any]:
    """Figures by network and scope, at a fixed `cutoff` or else 0.5. Intervals resample whole patients."""
    threshold = cutoff if isinstance(cutoff, float) else 0.5
    figures: dict[str, Any] = {}
    for one in tested:
        cases = list(one.cases.values())
        if {case.label for case in cases} != {0, 1} or len(one.record.classes) > 2:
            continue
        extra = np.concatenate([case.extra for case in cases])
        if not extra.any():
            continue
        truth = np.concatenate([case.labels for case in cases]) == 1
        scores = np.concatenate([case.probabilities.mean(axis=0)[:, 1] for case in cases])
        patients = np.array([case.patient for case in cases for _ in case.extra])
        figures[one.name] = {
            scope: _judge(
                Sample(truth[rows].astype(int), patients[rows], settings, seed), scores[rows], threshold
            )
            for scope, rows in zip(SCOPES, [~extra, np.ones_like(extra)], strict=True)
        }
    return figures


def _judge(sample: Sample, scores: np.ndarray, cutoff: float) -> dict[str, Any]:
    truth, calls = sample.labels == 1, scores >= cutoff
    estimates = {"auc": auc_estimate(sample, Area.of(truth, scores)), **rates(sample, truth, calls)}
    return {
        "n": len(truth),
        "cutoff": cutoff,
        "false_positives": int((calls & ~truth).sum()),
        "false_negatives": int((~calls & truth).sum()),
        **{name: estimates[name]._asdict() for name in METRICS},
    }


def patch_table(figures: dict[str, Any], settings: IntervalSettings) -> Table:
    """What `judge_patches` found, under a subheading for each scope."""
    rows = []
    for scope, title in SCOPES.items():
        judged = [scopes[scope] for scopes in figures.values()]
        rows.append([f"{title} (n = {judged[0]['n']:,})"])
        rows.append(["False positives", *(str(one["false_positives"]) for one in judged)])
        for metric, name in METRICS.items():
            rows.append([name, *(with_interval(Estimate(**one[metric]), fixed) for one in judged)])
    note = (
        f"A patch is called positive from a score of {judged[0]['cutoff']:g}. Non-axillary patches count as "
        "negatives. Intervals are 95%."
    )
    if settings.rate_interval == "percentile":
        note += (
            f" They come from {settings.bootstraps:,} bootstraps of patients or, at 0 and 1, a closed form."
        )
    return Table("Test patches", ["", *figures], rows, note)
