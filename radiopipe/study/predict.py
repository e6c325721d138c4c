"""`predict`: a results folder applied to new cases. With outcomes, it is an external validation."""

import logging
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from radiopipe.cohort.cells import NO, YES, plain_value
from radiopipe.cohort.labels import OutcomeSettings, encode_labels
from radiopipe.cohort.sheets import read_sheet
from radiopipe.cohort.table import META, FeatureTable, read_table
from radiopipe.errors import InputError
from radiopipe.files import check_output_folder, output_folder
from radiopipe.report.results import write_results
from radiopipe.study.finished import Finished
from radiopipe.study.fitting.model_file import ModelFile, read_model_file
from radiopipe.study.pipeline import RUN_ENTRIES
from radiopipe.study.prediction.inputs import as_manifest, extraction_pipeline, is_table
from radiopipe.study.prediction.report import Application

logger = logging.getLogger(__name__)


def predict(
    model_dir: str | Path,
    table_or_manifest: str | Path,
    output: str | Path,
    *,
    label: str | None = None,
    positive: str | None = None,
    outcomes: str | Path | None = None,
    encoding: str | None = None,
    jobs: int | None = None,
    report: bool = True,
) -> Finished:
    """Apply the models in `model_dir`, with their frozen cutoffs, and write the results folder `output`.

    Cases in a manifest, or the files in a folder of images, are first extracted with the stored settings.
    Without `report`, neither the reports nor the patients' sheets are written.
    """
    source, output, stored = Path(table_or_manifest), Path(output), read_model_file(Path(model_dir))
    check_output_folder(output, RUN_ENTRIES)
    column = label or _stored_column(stored, source, outcomes, encoding)
    pictures, failed = {}, {}
    if is_table(source, stored, encoding):
        table = read_table(source, outcomes, column, encoding)
    else:
        from radiopipe.study.extract import extract
        from radiopipe.study.prediction.sheets import outlines

        pipeline = extraction_pipeline(stored, column, source)
        with as_manifest(source, pipeline) as manifest:
            extraction = extract(manifest, output / "features.csv", pipeline, jobs, encoding)
            if (failed := extraction.failed) and not extraction.cases:
                raise InputError(
                    "Every case failed, so there is nothing to predict. Case {}: {}".format(
                        *min(failed.items())
                    )
                )
            table = read_table(extraction.table, outcomes, column, encoding if outcomes else None)
            pictures = outlines(manifest, pipeline, table.case_ids, encoding) if report else {}
    table = table.take(np.argsort(table.case_ids))
    codes = _codes(table, stored, column, positive)
    if len(known := set(codes) - {-1}) == 1:
        logger.warning(
            f"Every outcome is '{stored.classes[known.pop()]}'. Performance figures need two classes."
        )
    application = Application(stored, table, codes)
    study = application.study(column)
    with output_folder(output, RUN_ENTRIES) as draft:
        results = write_results(study, draft, render=report)
        if report:
            from radiopipe.report.sheets import write_sheets
            from radiopipe.study.prediction.sheets import Sheets

            model, x = application.models[application.primary].model, application.inputs[application.primary]
            details = Sheets(model, x, table.case_ids, application.warnings, pictures)
            write_sheets(study, draft, details, stored.cautions)
    lines = [results.summary(), f"Predictions: {output / 'predictions.csv'}"]
    lines += [f"Patients' sheets: {output / 'patients'}", f"Report: {output / 'report.html'}"] * report
    return Finished(output, results.content, "\n".join(lines), failed | application.unscored)


def _stored_column(stored: ModelFile, source: Path, outcomes: str | Path | None, encoding: str | None) -> str:
    """The column that held the outcome in training, if the new cases have it, or else `label`."""
    column, sheet = stored.pipeline.outcome.column, Path(outcomes or source)
    return (
        column if not sheet.is_dir() and read_sheet(sheet, encoding).find(column, META + column) else "label"
    )


def _codes(table: FeatureTable, stored: ModelFile, column: str, positive: str | None) -> NDArray:
    """Each case's class as the model numbers them, or -1 where it is unknown."""
    if table.labels is None or not any(table.labels):
        return np.full(len(table.case_ids), -1)
    trained = stored.pipeline.outcome
    if positive is not None:
        settings = _other_words(table.labels, stored.classes, column, str(positive))
        return encode_labels(table.labels, settings, table.path).codes
    if trained.cut and column != trained.column and set(table.labels) <= {"", "0", "1"}:
        raise InputError(
            f"{table.path}: the model's outcome was cut from '{trained.column}', but "
            f"'{column}' holds only 0 and 1. If those are the classes already, add --positive 1."
        )
    try:
        return encode_labels(table.labels, trained.override(column), table.path).codes
    except InputError as error:
        hint = f" If the sheet has its own words, give the one for '{stored.classes[1]}' with --positive."
        raise InputError(f"{error}{hint * (len(stored.classes) == 2)}") from None


def _other_words(labels: list[str], classes: list[str], column: str, positive: str) -> OutcomeSettings:
    """How to read a sheet that has its own words for the model's two classes, or for just one of them."""
    if len(classes) > 2:
        raise InputError(
            f"The model has {len(classes)} classes, so none is the positive one. Drop --positive."
        )
    word, words = plain_value(positive), {plain_value(label) for label in labels} - {""}
    is_code = word.lstrip("-").isdigit() or word in YES | NO  # its meaning may differ between sheets
    if word == plain_value(classes[0]) and not is_code:
        raise InputError(
            f"The model gives the probability of '{classes[1]}', so '--positive {positive}' would turn every "
            f"figure upside down. Give the sheet's word for '{classes[1]}', or drop --positive."
        )
    if len(words) > 1:
        return OutcomeSettings(column=column, positive=positive)
    return OutcomeSettings(column=column, classes=[next(iter(words - {word}), f"not {positive}"), positive])
