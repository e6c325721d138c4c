"""A study's labelled cases and their split, as `run`, `train` and `select-and-fit` must all see them."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from radiopipe.cohort.exclusion import exclusion_reasons
from radiopipe.cohort.labels import encode_labels
from radiopipe.cohort.manifest import Manifest, Row
from radiopipe.cohort.splits import Ids, assign_splits, patient_folds
from radiopipe.errors import InputError
from radiopipe.study.pipeline import Pipeline


def labelled_rows(manifest: Manifest, pipeline: Pipeline) -> tuple[list[Row], NDArray, list[str]]:
    """The rows that have an outcome and are not excluded, their class codes, and the classes."""
    outcome, source = pipeline.outcome, manifest.path
    manifest.require(outcome.column)
    reasons = exclusion_reasons(
        pipeline.exclude,
        lambda name: manifest.column(name) if manifest.has(name) else None,
        len(manifest.rows),
        source,
    )
    kept = [row for row, reason in zip(manifest.rows, reasons, strict=True) if not reason]
    labels = encode_labels([row.cell(outcome.column) for row in kept], outcome, source)
    rows = [row for row, code in zip(kept, labels.codes, strict=True) if code >= 0]
    return rows, labels.codes[labels.codes >= 0], labels.classes


def split_cases(
    patients: Ids, codes: NDArray, pipeline: Pipeline, given: Sequence[str] = (), source: object = ""
) -> NDArray:
    """The sheet's own split or, without one, the pipeline's random one."""
    test, validation = pipeline.evaluation.test_size, pipeline.evaluation.validation_size
    return assign_splits(
        patients,
        codes,
        given,
        seed=pipeline.seed,
        test_fraction=test,
        validation_fraction=validation,
        source=source,
    )


def check_events(
    patients: NDArray, codes: NDArray, classes: list[str], folds: int, seed: int, source: object
) -> None:
    """Refuse training cases that are too few to cross-validate."""
    fold_of = patient_folds(patients, codes, folds, seed) if len(codes) else codes
    for code, name in enumerate(classes):
        count = len(np.unique(patients[codes == code]))
        if count < folds or len(set(fold_of[codes == code])) < 3:
            fewer = f", or set 'evaluation: {{folds: {count}}}' in the pipeline file" * (3 <= count < folds)
            raise InputError(
                f"{source}: too few events for {folds} folds: the training set has "
                f"{count} patient{'s' * (count != 1)} of class '{name}'. Add patients{fewer}."
            )
