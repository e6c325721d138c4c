"""From a study to its results folder: results.json, predictions.csv and the reports."""

import math
from collections.abc import Iterator
from dataclasses import asdict
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from radiopipe import __version__
from radiopipe.cohort.sheets import write_sheet
from radiopipe.files import write_json
from radiopipe.report.confounders import Confounder, confounders
from radiopipe.report.document import Paragraph
from radiopipe.report.evaluation import Comparison, Evaluation, Judged, Test
from radiopipe.report.limits import limits, verdict
from radiopipe.report.nomogram import formula, nomogram, printable
from radiopipe.report.rivals import with_rivals
from radiopipe.report.study import BY_SITE, JUDGED, Model, Study, calls_of
from radiopipe.report.wording import (
    class_names,
    counted,
    cutoff_text,
    part_name,
    percent,
    unit,
    with_interval,
)
from radiopipe.stats.estimate import Estimate
from radiopipe.stats.performance import Performance


class Results(Evaluation):
    """An evaluation with its checks and limits. `content` is what results.json holds."""

    @cached_property
    def confounders(self) -> list[Confounder]:
        """What lesion size, pixel size and site achieve alone."""
        return confounders(self)

    @cached_property
    def limits(self) -> list[Paragraph]:
        """What page one warns of."""
        return limits(self, self.confounders)

    @cached_property
    def content(self) -> dict[str, Any]:
        """Plain data, in which None stands for an undefined or infinite number."""
        study = self.study
        content = {
            "primary": self.primary.name,
            "kind": study.kind,
            "classes": study.cases.classes,
            "models": {model.name: _model(model, self.judged[model.name]) for model in study.models},
            "comparisons": [_comparison(study, one) for one in self.comparisons],
            "confounders": {
                check.column: {
                    "auc": check.overall,
                    "held_out_auc": check.held_out,
                    "model_gain": check.model_gain and vars(check.model_gain),
                }
                for check in self.confounders
            },
            "limits": [f"{limit.lead} {limit.text}".strip() for limit in self.limits],
            "left_out": study.left_out,
            "evaluation": study.evaluation.model_dump(mode="json"),
            "synthetic": study.report.synthetic,
            "seed": study.seed,
            "radiopipe_version": __version__,
        }
        return plain(content | study.extra)

    def summary(self) -> str:
        """A few lines for the terminal."""
        study, lines = self.study, []
        area = "macro-AUC" if len(class_names(study)) > 2 else "AUC"
        for model in study.models:
            for part, judged in self.judged[model.name].items():
                if part == "test" or model is self.primary:
                    cases = f"{part_name(study, part).lower()} (n = {len(judged.rows):,})"
                    lines.append(f"{model.name}, {cases}: {area} {with_interval(judged.performance['auc'])}")
        if isinstance(self.primary.cutoff, float):
            lines.append(f"At or above {cutoff_text(self.primary)}: {class_names(study)[1]}.")
            if self.headline:
                found, cleared = (self.headline.performance[name] for name in ("sensitivity", "specificity"))
                lines[-1] += (
                    f" Sensitivity {with_interval(found, percent)}, specificity "
                    f"{with_interval(cleared, percent)}."
                )
        if self.headline is None:
            scored = {row for part in self.primary.predictions.values() for row in part.rows.tolist()}
            lines.append(f"Scored {counted(len(scored), unit(study))}. Performance was not measured.")
        elif warning := verdict(self):
            lines.append(warning.lead)
        return "\n".join(lines)


def evaluate(study: Study) -> Results:
    """Judge the study's models, and the rivals that its settings name. Nothing is written."""
    return Results(with_rivals(study))


def write_results(study: Study, folder: Path, render: bool = True) -> Results:
    """Write results.json and predictions.csv and, with `render`, the reports and figures/."""
    results = evaluate(study)
    write_json(folder / "results.json", results.content)
    scores = ["probability"] if study.binary else [f"probability.{name}" for name in study.cases.classes]
    header = ["case_id", "model", "split", "label", *scores, "call", *study.columns]
    write_sheet(folder / "predictions.csv", header, _prediction_rows(results.study))
    if render:
        # matplotlib is slow to load
        from radiopipe.report.compose import compose
        from radiopipe.report.output import write_document

        write_document(compose(results), folder / "report.html", study.report.word)
    return results


def _prediction_rows(study: Study) -> Iterator[list[object]]:
    cases = study.cases
    for model in study.models:
        found: list[tuple[int, list[float], int]] = []
        for part, predictions in model.predictions.items():
            if part != BY_SITE:  # those cases already have a row, and it would be unclear which is which
                scores = np.column_stack([predictions.scores]).tolist()
                found += zip(predictions.rows, scores, calls_of(model, predictions), strict=True)
        for row, row_scores, call in sorted(found, key=lambda entry: cases.ids[entry[0]]):
            label = cases.classes[cases.labels[row]] if cases.labels[row] >= 0 else ""
            more = [cells[row] for cells in study.columns.values()]
            yield [
                cases.ids[row],
                model.name,
                cases.splits[row],
                label,
                *row_scores,
                cases.classes[call],
                *more,
            ]


def _model(model: Model, judged: dict[str, Judged]) -> dict[str, Any]:
    entry: dict[str, Any] = {
        "features": model.features,
        "cutoff": model.cutoff,
        "cv": None,
        "test": None,
        **{part: _part(judged[part]) for part in JUDGED if part in judged},
        "output": model.output,
        "cutoff_rule": model.cutoff_rule
        if isinstance(model.cutoff_rule, str | float)
        else dict(model.cutoff_rule),
    }
    if "cv" not in judged:
        entry["cv_reason"] = model.no_cv_reason or "Nothing was fitted on these cases."
    if linear := printable(model):
        entry |= {"formula": formula(linear), "nomogram": asdict(nomogram(linear))}
    optional = {
        "description": model.description,
        "youden_cutoff": model.youden_cutoff,
        "linear": model.linear and asdict(model.linear),
        "importance": model.importance,
        "selection": model.selection and asdict(model.selection),
        "repeated_aucs": list(model.repeated_aucs),
        "permuted_aucs": list(model.permuted_aucs),
        "permutation_p": judged["cv"].permutation_p if "cv" in judged else None,
    }
    return entry | {name: value for name, value in optional.items() if value} | model.extra


def _part(judged: Judged) -> dict[str, Any]:
    entry = {"n": len(judged.rows), "patients": judged.sample.patient_count, **_figures(judged.performance)}
    if classes := judged.performance.classes:
        entry["classes"] = {judged.study.cases.classes[code]: _figures(one) for code, one in classes.items()}
    if judged.at_youden:
        entry["at_youden"] = _figures(judged.at_youden)
    if judged.folds is not None:
        entry["folds"] = judged.by_fold()
    return entry


def _figures(performance: Performance) -> dict[str, Any]:
    entry: dict[str, Any] = {**performance.estimates, "confusion": performance.confusion}
    if len(performance.confusion) == 2:
        entry |= dict(zip(("tn", "fp", "fn", "tp"), performance.confusion.ravel(), strict=True))
    return entry


def _comparison(study: Study, comparison: Comparison) -> dict[str, Any]:
    def entry(test: Test) -> dict[str, Any]:
        return {**vars(test.result), "p_adjusted": test.p_adjusted}

    found = {"a": comparison.a, "b": comparison.b, "n": comparison.n, **entry(comparison.overall)}
    if comparison.at_cutoff:
        found["at_cutoff"] = entry(comparison.at_cutoff)
    if comparison.classes:
        found["classes"] = {
            study.cases.classes[code]: entry(test) for code, test in comparison.classes.items()
        }
    return found


def plain(value: Any) -> Any:
    """Data as JSON can hold it: estimates become mappings, and NaN and infinity None."""
    if isinstance(value, Estimate):
        return plain(value._asdict())
    if isinstance(value, dict):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, np.ndarray | np.generic):
        return plain(value.tolist())
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
