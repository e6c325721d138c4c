"""`compare`: readers' and other models' scores, judged with the same statistics and report."""

import logging
import math
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from radiopipe.cohort.exclusion import exclusion_reasons
from radiopipe.cohort.labels import encode_labels
from radiopipe.cohort.patients import named_patients
from radiopipe.cohort.sheets import read_sheet
from radiopipe.cohort.splits import assign_splits
from radiopipe.errors import InputError, listing
from radiopipe.files import check_output_folder, output_folder
from radiopipe.report.identifiers import is_identifier
from radiopipe.report.results import write_results
from radiopipe.report.rivals import find_column, rival
from radiopipe.report.study import Cases, Model, Study
from radiopipe.settings import validate
from radiopipe.stats.settings import CutoffRule, IntervalSettings
from radiopipe.study.finished import Finished
from radiopipe.study.pipeline import Pipeline, PipelineLike, load_pipeline
from radiopipe.study.score_sheet import ScoreSheet, read_scores, score_columns

logger = logging.getLogger(__name__)

MOST_COLUMNS = 100


def compare(
    scores: str | Path,
    output: str | Path,
    pipeline: PipelineLike = None,
    *,
    label: str | None = None,
    positive: str | None = None,
    columns: str | Sequence[str] | None = None,
    any_of: str | Sequence[str] | Mapping[str, Sequence[str]] | None = None,
    cutoff: float | None = None,
    interval: str | None = None,
    seed: int | None = None,
    encoding: str | None = None,
    report: bool = True,
) -> Finished:
    """Judge each column of scores or calls in the sheet `scores`, and write the results folder `output`.

    `columns` picks and orders them; the first is the primary one. `any_of` adds OR-combinations, each as
    "a,b" or "name=a,b". `cutoff` fixes the cutoff of every score, and `interval` names the AUC's interval.
    """
    output, settings = Path(output), load_pipeline(pipeline).with_options(label, positive, seed)
    check_output_folder(output)
    if cutoff is not None and not math.isfinite(cutoff):
        raise InputError("--cutoff must be a number, such as 0.2.")
    opened = read_sheet(scores, encoding)
    outcome = opened.require(settings.outcome.column)
    sheet = read_scores(opened, outcome)
    labels = encode_labels(sheet.cells[outcome], settings.outcome, sheet.path)
    cases, kept, left_out = _cases(sheet, labels.codes, labels.classes, settings)
    others = [outcome, *settings.meta, *(rule.column for rule in settings.exclude)]
    if not columns:
        others += _identifiers(sheet, outcome)
    # Calls are spelled as the outcome is in the sheet, whatever the report calls its classes.
    found = score_columns(sheet, labels.settings.classes or labels.classes, _names(columns, sheet), others)
    if len(found) > MOST_COLUMNS:
        raise InputError(
            f"{sheet.path} has {len(found):,} columns of scores, and compare takes {MOST_COLUMNS}. Pick some "
            "with --columns or, if they are features, use select-and-fit."
        )
    evaluation = _evaluation(settings, interval, _combinations(any_of, sheet))
    rule: CutoffRule = settings.evaluation.cutoff if cutoff is None else float(cutoff)
    models = [
        _tested(rival(name, values[kept], cases, evaluation.reader_cutoffs.get(name, rule), settings.seed))
        for name, values in found.items()
    ]
    study = Study(
        "comparison", cases, models, evaluation, settings.report, settings.seed, outcome, left_out=left_out
    )
    with output_folder(output) as draft:
        results = write_results(study, draft, render=report)
    last = f"Report: {output / 'report.html'}" if report else f"Results: {output / 'results.json'}"
    return Finished(output, results.content, f"{results.summary()}\n{last}")


def _cases(
    sheet: ScoreSheet, codes: np.ndarray, classes: list[str], settings: Pipeline
) -> tuple[Cases, np.ndarray, dict[str, int]]:
    """The cases to judge, their rows in the sheet, and the rest by reason."""
    excluded = exclusion_reasons(settings.exclude, sheet.column, len(sheet.ids), sheet.path)
    reasons = [
        f"excluded, as {why}" if why else "no outcome" * (code < 0)
        for why, code in zip(excluded, codes.tolist(), strict=True)
    ]
    kept = np.flatnonzero([not reason for reason in reasons])
    if len(set(codes[kept])) < 2:
        raise InputError(f"{sheet.path}: the cases that are not excluded need two or more classes.")
    if left_out := dict(Counter(filter(None, reasons))):
        logger.warning(f"Left out: {listing(f'{count} ({reason})' for reason, count in left_out.items())}.")

    def cells(name: str) -> list[str]:
        column = sheet.column(name)
        return [column[row] if column else "" for row in kept]

    ids = [sheet.ids[row] for row in kept]
    patients = named_patients(cells("patient_id"), ids)
    splits = ["test"] * len(ids)
    if any(cells("split")):
        given = assign_splits(patients, codes[kept], cells("split"), source=sheet.path).tolist()
        if "test" in given and len(set(given)) > 1:
            logger.info(
                "The sheet has a split: its test cases are judged, and its training cases set the cutoffs."
            )
            splits = given
    described = ["site", *settings.meta, *(name for name in sheet.cells if name.startswith("meta."))]
    meta = {name.removeprefix("meta."): cells(name) for name in described if sheet.column(name)}
    return Cases(ids, patients, codes[kept], classes, splits, meta), kept, left_out


def _identifiers(sheet: ScoreSheet, outcome: str) -> list[str]:
    """Columns such as a hospital's numbers, which as scores would be written into the report."""
    found = [name for name, cells in sheet.cells.items() if name != outcome and is_identifier(name, cells)]
    if unused := [name for name in found if name != find_column("patient_id", sheet.cells)]:
        logger.warning(
            f"{sheet.path}: passed over, as they look like identifiers: {listing(unused)}. If one groups a "
            "patient's rows, call it patient_id. If one is a score, name it with --columns."
        )
    return found


def _tested(model: Model) -> Model:
    """Whether a score given for a training case had seen its outcome is unknown, so only test cases count."""
    if "test" not in model.predictions:
        raise InputError(f"Column '{model.name}' is empty for every test case. Fill it in, or drop it.")
    model.predictions = {"test": model.predictions["test"]}
    model.no_cv_reason = "The scores were given, so no model was fitted or cross-validated."
    return model


def _names(given: str | Sequence[str] | None, sheet: ScoreSheet) -> list[str]:
    """Names, each of which may be a list with commas, unless a column has a comma in its name."""
    texts = [given] if isinstance(given, str) else given or []
    return [
        name.strip()
        for text in texts
        for name in ([text] if text in sheet.cells else text.split(","))
        if name
    ]


def _combinations(
    given: str | Sequence[str] | Mapping[str, Sequence[str]] | None, sheet: ScoreSheet
) -> dict[str, list[str]]:
    if isinstance(given, Mapping):
        return {name: _names(members, sheet) for name, members in given.items()}
    found = {}
    for text in [given] if isinstance(given, str) else given or []:
        name, _, listed = text.rpartition("=")
        members = [find_column(member, sheet.cells) or member for member in _names(listed, sheet)]
        if len(members) < 2:
            raise InputError(f"--or {text}: name two or more columns, as in --or either=reader,model.")
        found[name.strip() or " or ".join(members)] = members
    return found


def _evaluation(settings: Pipeline, interval: str | None, any_of: dict[str, list[str]]) -> IntervalSettings:
    """The pipeline's settings with the command's options. Here every reader is a column like any other."""
    chosen = settings.evaluation.model_dump(include=set(IntervalSettings.model_fields))
    chosen |= {"readers": [], "any_of": chosen["any_of"] | any_of}
    return validate(IntervalSettings, chosen | ({"auc_interval": interval} if interval else {}), "compare")
