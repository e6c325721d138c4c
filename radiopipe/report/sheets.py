"""A one-page sheet for each new patient."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from radiopipe.report.document import SHEET_HEIGHT
from radiopipe.report.html import fill
from radiopipe.report.study import Study, calls_of
from radiopipe.report.wording import (
    SYNTHETIC,
    class_names,
    cutoff_text,
    fixed,
    new_file_name,
    outcome_text,
    rule_text,
    sentence,
    shortened,
    significant,
)

_MOST_ROWS = 20


@dataclass
class SheetDetails:
    """What a case's sheet shows beyond its score."""

    values: Mapping[str, float] = field(default_factory=dict)  # the model's inputs, raw; NaN where missing
    # Each input's push on the log odds, against the average training patient.
    contributions: Mapping[str, float] = field(default_factory=dict)
    png: bytes | None = None  # the lesion outlined on its image
    warnings: Sequence[str] = ()


def write_sheets(
    study: Study, folder: Path, details: Mapping[str, SheetDetails], cautions: Sequence[str] = ()
) -> None:
    """Write patients/CASE_ID.html for each case that the primary model scored, each with the `cautions`."""
    model, names = study.models[0], class_names(study)
    taken: set[str] = set()
    (sheets := folder / "patients").mkdir(parents=True, exist_ok=True)
    shared = {
        "outcome": sentence(outcome_text(study)),
        "population": study.report.population and sentence(study.report.population),
        "rule": rule_text(study, model),
        "synthetic": SYNTHETIC if study.report.synthetic else "",
        "model": shortened(model.name, 60),
        "trained_on": study.trained_on,
        "cutoff": model.cutoff if study.binary else None,
        "cutoff_text": cutoff_text(model),
    }
    for predictions in model.predictions.values():
        for row, scores, call in zip(
            predictions.rows, predictions.scores, calls_of(model, predictions), strict=True
        ):
            case = study.cases.ids[row]
            about = details.get(case, SheetDetails())
            rows = _rows(about)
            warnings = [shortened(text, 300) for text in (*cautions, *about.warnings)]
            page = fill(
                "sheet.html",
                case=shortened(case, 80),
                call=names[call],
                towards=names[1 if study.binary else call],
                raised=study.binary and call == 1,
                scores=dict(zip(names[-np.size(scores) :], np.atleast_1d(scores).tolist(), strict=True)),
                png=about.png,
                warnings=warnings,
                rows=rows,
                scale=_scale(len(rows), np.size(scores), warnings),
                **shared,
            )
            (sheets / f"{new_file_name(case, taken)}.html").write_text(page, encoding="utf-8")


def _scale(rows: int, scores: int, warnings: Sequence[str]) -> float:
    """How far the type shrinks, so that a full sheet stays one page. Heights are in multiples of its size."""
    height = 44 + 4 * scores + 1.7 * rows + sum(1.3 + 1.32 * math.ceil(len(text) / 105) for text in warnings)
    return min(1.0, SHEET_HEIGHT / height)


def _rows(about: SheetDetails) -> list[dict[str, object]]:
    ranked = sorted(about.contributions.items(), key=lambda item: -abs(item[1]))
    entries = []
    for name, push in ranked if len(ranked) <= _MOST_ROWS else ranked[: _MOST_ROWS - 1]:
        value = about.values.get(name)
        entries.append(
            (
                name,
                "" if value is None else significant(value, 4) if math.isfinite(value) else "missing",
                push,
            )
        )
    if rest := ranked[len(entries) :]:
        entries.append((f"The other {len(rest):,} inputs", "", sum(push for _, push in rest)))
    largest = max((abs(push) for _, _, push in entries), default=0) or 1
    return [
        {
            "name": shortened(name, 64),
            "value": value,
            "push": f"+{fixed(push)}" if push >= 0.005 else fixed(push),
            "bar": 50 * push / largest,
        }
        for name, value, push in entries
    ]
