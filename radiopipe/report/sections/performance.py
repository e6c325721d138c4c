"""The primary model's performance in full."""

from collections.abc import Callable, Iterator
from statistics import fmean
from typing import Any

import numpy as np

from radiopipe.report.document import Block, Columns, Heading, Paragraph, Section, Table, Widget
from radiopipe.report.evaluation import Judged, sample_of
from radiopipe.report.plots import calibration_chart, decision_chart, precision_recall_chart, waterfall_chart
from radiopipe.report.results import Results
from radiopipe.report.rivals import cell_text
from radiopipe.report.study import BY_SITE
from radiopipe.report.wording import (
    NONE,
    class_names,
    counted,
    fine_percent,
    fixed,
    micro_chance,
    p_value,
    part_name,
    significant,
    three,
    unit,
    with_interval,
)
from radiopipe.stats.delong import auc_estimate
from radiopipe.stats.performance import Performance, one_vs_rest

MEASURES: dict[str, tuple[str, Callable[[float], str]]] = {
    "auc": ("AUC", three),
    "micro_auc": ("Micro AUC", three),
    "sensitivity": ("Sensitivity", fine_percent),
    "specificity": ("Specificity", fine_percent),
    "ppv": ("PPV (precision)", fine_percent),
    "npv": ("NPV", fine_percent),
    "accuracy": ("Accuracy", fine_percent),
    "lr_positive": ("Positive likelihood ratio", fixed),
    "lr_negative": ("Negative likelihood ratio", fixed),
    "f1": ("F1", three),
    "average_precision": ("Average precision", three),
    "calibration_slope": ("Calibration slope", fixed),
    "calibration_intercept": ("Calibration intercept", fixed),
    "brier": ("Brier score", three),
}
_MOST_SITES = 30


def performance_section(results: Results, headline: Judged) -> Section:
    """Figures on every part of the cases, then a closer look at the headline's."""
    parts = results.judged[headline.model.name]
    blocks: list[Block] = [_measures(list(parts.values()))]
    if "cv" not in parts and headline.model.no_cv_reason:
        blocks.append(Paragraph(headline.model.no_cv_reason, "No cross-validated figure."))
    blocks += [_confusion(headline), *_stability(parts), *_by_site(parts.get(BY_SITE, headline))]
    blocks.append(Widget("explorer", _explorer(headline)))
    if headline.model.output != "call":
        blocks.append(Heading(f"A closer look: {part_name(results.study, headline.part).lower()}"))
        charts = [precision_recall_chart(headline)]
        if headline.model.output == "probability":
            charts = [calibration_chart(headline), *charts, decision_chart(headline)]
        if isinstance(headline.model.cutoff, float):
            charts.append(waterfall_chart(headline, headline.model.cutoff))
        blocks += [Columns([[chart] for chart in charts[at : at + 2]]) for at in range(0, len(charts), 2)]
    return Section("Performance", blocks)


def _measures(parts: list[Judged]) -> Table:
    study, model = parts[0].study, parts[0].model
    columns = {
        f"{part_name(study, one.part)} (n\u00a0=\u00a0{len(one.rows):,})": one.performance for one in parts
    }
    if parts[-1].at_youden and model.youden_cutoff is not None:
        columns[f"The same, at Youden’s cutoff ({significant(model.youden_cutoff)})"] = parts[-1].at_youden
    rows = _rows(list(columns.values()))
    if not study.binary:
        rows[0][0] = "Macro AUC"
        for code, name in enumerate(class_names(study)):
            rows += [
                [f"{name}, against the rest"],
                *_rows([one.classes.get(code) for one in columns.values()]),
            ]
    note = "95% intervals in brackets; a dash where a figure is undefined."
    if not study.binary:
        note += f" {part_name(study, parts[-1].part)}: {micro_chance(parts[-1].labels)}"
    if model.output == "probability":
        note += " The ideal calibration slope is 1, the ideal intercept 0, and a lower Brier score is better."
    is_found = model.cutoff is not None and not isinstance(model.cutoff_rule, float)
    if is_found and parts[0].part == "cv" and model.predictions["cv"].cutoffs is not None:
        note += " In cross-validation, each fold was called by a cutoff found without it."
    return Table(f"Performance of {model.name}.", ["Measure", *columns], rows, note)


def _rows(columns: list[Performance | None]) -> list[list[str]]:
    return [
        [title, *(with_interval(one[key], style) if one else NONE for one in columns)]
        for key, (title, style) in MEASURES.items()
        if any(one and key in one.estimates for one in columns)
    ]


def _confusion(judged: Judged) -> Table:
    names = class_names(judged.study)
    order = [1, 0] if judged.study.binary else list(range(len(names)))
    counts = judged.performance.confusion[np.ix_(order, order)]
    titles = [*(f"Truly {names[code]}" for code in order), "Total"]
    rows = [
        [title, *(f"{count:,}" for count in (*row, row.sum()))]
        for title, row in zip(titles, [*counts, counts.sum(axis=0)], strict=True)
    ]
    caption = f"Confusion matrix: {part_name(judged.study, judged.part).lower()}."
    return Table(caption, ["", *(f"Called {names[code]}" for code in order), "Total"], rows)


def _stability(parts: dict[str, Judged]) -> Iterator[Block]:
    """How far the figures move between folds and splits, and what shuffled labels reach."""
    cv, model = parts.get("cv"), next(iter(parts.values())).model
    folds = cv.by_fold() if cv else []
    spreads = {
        f"{MEASURES[key][0]} in each fold": [fold[key] for fold in folds if key in fold]
        for key in ("auc", "average_precision", "accuracy")
    }
    spreads["Test AUC on repeated random splits"] = list(model.repeated_aucs)
    spreads["Cross-validated AUC with shuffled labels"] = list(model.permuted_aucs)
    rows = [
        [title, f"{len(values):,}", three(fmean(values)), three(min(values)), three(max(values))]
        for title, values in spreads.items()
        if values
    ]
    p = cv.permutation_p if cv else None
    note = (
        ""
        if p is None
        else f"Permutation test of the cross-validated AUC: p {'' if p < 0.001 else '= '}{p_value(p)}."
    )
    if rows:
        yield Table("Spread of the figures.", ["Figure", "Count", "Mean", "Lowest", "Highest"], rows, note)


def _by_site(judged: Judged) -> Iterator[Table]:
    study = judged.study
    if "site" not in study.cases.meta:
        return
    sites = np.array([cell_text(study.cases.meta["site"][row]) for row in judged.rows])
    if not 1 < len(set(sites)) <= _MOST_SITES:
        return
    rows = []
    for site in np.unique(sites):
        inside = sites == site
        labels, area = judged.labels[inside], None
        if len(set(labels)) > 1:
            area = auc_estimate(
                sample_of(study, judged.rows[inside]), one_vs_rest(labels, judged.scores[inside])
            )
        right = fine_percent(np.mean(judged.calls[inside] == labels))
        rows.append([str(site) or "Not given", f"{inside.sum():,}", with_interval(area), right])
    caption = f"Performance by site: {part_name(study, judged.part).lower()}."
    yield Table(caption, ["Site", f"{unit(study).capitalize()}s", "AUC (95% CI)", "Accuracy"], rows)


def _explorer(judged: Judged) -> dict[str, Any]:
    """Sorted scores by outcome, which say nothing of whose they are."""
    names, cutoff = class_names(judged.study), judged.model.cutoff
    return {
        "cases": counted(len(judged.rows), unit(judged.study)),
        "output": judged.model.output,
        "frozen": judged.model.predictions[judged.part].cutoffs is None,
        "classes": [
            {
                "name": names[code],
                "cutoff": cutoff[code] if isinstance(cutoff, list) else 0.5 if cutoff is None else cutoff,
                "positive": np.sort(scores[truth]).tolist(),
                "negative": np.sort(scores[~truth]).tolist(),
            }
            for code, truth, scores, _ in judged.against_rest()
        ],
    }
