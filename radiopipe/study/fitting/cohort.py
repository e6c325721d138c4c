"""The cases that `select-and-fit` works on, with their outcomes and their split."""

import logging
import re
from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from radiopipe.cohort.exclusion import exclusion_reasons
from radiopipe.cohort.labels import Labels, encode_labels
from radiopipe.cohort.patients import copy_digests, join_patients
from radiopipe.cohort.table import FeatureTable, record_path
from radiopipe.errors import InputError, listing
from radiopipe.providers.base import Learned
from radiopipe.study.labelled import split_cases
from radiopipe.study.pipeline import Pipeline

logger = logging.getLogger(__name__)

_NETWORK_COLUMN = re.compile(r"[^.]+\.(score(\..+)?|embedding\.\d+)")


@dataclass(frozen=True)
class Cohort:
    """The labelled cases that no rule excludes, sorted by ID so that the table's order changes nothing."""

    table: FeatureTable
    labels: Labels
    splits: NDArray
    is_drawn: bool  # whether the split was drawn here, and not given
    left_out: dict[str, int]
    learned: dict[str, Learned]

    @cached_property
    def patients(self) -> NDArray:
        """Each case's patient; see `FeatureTable.patients`."""
        return np.array(self.table.patients)

    @cached_property
    def sites(self) -> NDArray:
        """Each case's site, or "" where there is none."""
        return np.array(self.table.sites or [""] * len(self.splits))

    def rows(self, split: str) -> NDArray:
        """The rows of one split."""
        return np.flatnonzero(self.splits == split)

    def seen_by(self, provider: str) -> NDArray:
        """Which rows a provider's training saw, by their patient's ID or by their image."""
        learned, hashes = self.learned[provider], self.table.column("image_hash")
        by_image = np.isin(hashes, learned.image_hashes) if hashes else False
        return np.isin(self.table.patient_ids, learned.seen) | by_image


def load_cohort(table: FeatureTable, pipeline: Pipeline) -> Cohort:
    """Apply exclusions, encode the outcome and split by patient."""
    if table.labels is None:
        raise InputError(
            f"{table.path} has no 'label' column. Name the outcome's column with --label, or join a sheet "
            "of outcomes with --outcomes."
        )
    _require_record(table)
    reasons = exclusion_reasons(pipeline.exclude, table.column, len(table.case_ids), table.path)
    rows = sorted((row for row, reason in enumerate(reasons) if not reason), key=table.case_ids.__getitem__)
    if not rows:
        raise InputError(f"{table.path}: the rules under 'exclude' leave no case. Check them.")
    labels = encode_labels([table.labels[row] for row in rows], pipeline.outcome, table.path)
    known = labels.codes >= 0
    left_out = {
        "Feature extraction failed": len(table.record.get("failed", {})),
        **Counter(f"Excluded: {reason}" for reason in sorted(filter(None, reasons))),
        "No outcome": int((~known).sum()),
    }
    if not known.all():
        unlabelled = listing(table.case_ids[row] for row in np.array(rows)[~known])
        logger.warning(f"{table.path}: cases without an outcome are left out: {unlabelled}.")
    table = table.take(np.array(rows)[known])
    labels = Labels(labels.classes, labels.codes[known], labels.settings)
    learned = {
        name: Learned(**entry["learned"])
        for name, entry in table.record.get("providers", {}).items()
        if entry.get("learned")
    }
    given = _given_split(table, learned)
    patients = table.patient_ids if any(given) else table.patients
    splits = split_cases(patients, labels.codes, pipeline, given, table.path)
    if "train" not in splits:
        raise InputError(f"{table.path}: no case has the split 'train'. To apply a model, use 'predict'.")
    left_out = {reason: count for reason, count in left_out.items() if count}
    cohort = Cohort(table, labels, splits, not any(given), left_out, learned)
    for provider in learned:
        _refuse_leaks(cohort, provider)
    _refuse_shared_scans(cohort)
    cohort = _with_test_set(_without_copies(cohort))
    if len(set(cohort.labels.codes[cohort.rows("test")])) < 2:
        logger.warning(f"{table.path}: without test cases of two classes, there are no test figures.")
    return cohort


def _without_copies(cohort: Cohort) -> Cohort:
    """Leave out held-out patients who repeat a case of an earlier split: they would be no test of it."""
    table, digests = cohort.table, np.array(copy_digests(cohort.table.values))
    stage = np.select([cohort.splits == "train", cohort.splits == "validation"], [0, 1], 2)
    is_copy = np.any([(stage > k) & np.isin(digests, digests[stage == k]) for k in (0, 1)], axis=0)
    patients = np.array(table.patient_ids)
    is_lost = np.isin(patients, patients[is_copy & (digests != "")])
    if not is_lost.any():
        return cohort
    logger.warning(
        f"{table.path}: {listing(np.array(table.case_ids)[is_lost])} left out, as the patient repeats every "
        "value of a case on the other side of the 'split'. Remove the copies, or put them in one split."
    )
    return replace(
        cohort,
        table=table.take(np.flatnonzero(~is_lost)),
        labels=replace(cohort.labels, codes=cohort.labels.codes[~is_lost]),
        splits=cohort.splits[~is_lost],
        left_out=cohort.left_out | {"A copy of a patient in another split": int(is_lost.sum())},
    )


def _require_record(table: FeatureTable) -> None:
    """Only features.json tells which patients a network saw, so its columns are unsafe without it."""
    is_stray = not table.record and table.column("image_hash")
    if is_stray and (column := next(filter(_NETWORK_COLUMN.fullmatch, table.features), None)):
        raise InputError(
            f"{table.path}: '{column}' looks like a trained network's column, but the record of the patients "
            "that it saw is missing, so the figures could leak. Copy the features.json that was written with "
            f"the table to {record_path(table.path)}."
        )


def _given_split(table: FeatureTable, learned: dict[str, Learned]) -> list[str]:
    """The table's split, with blanks from a trained provider's. A patient new to that is a test one."""
    given = table.splits or [""] * len(table.case_ids)
    if not learned:
        return given
    split_of = next(iter(learned.values())).split
    return [cell or split_of.get(who, "test") for cell, who in zip(given, table.patient_ids, strict=True)]


def _with_test_set(cohort: Cohort) -> Cohort:
    """Many studies call their one held-out set "validation". If no provider saw it, it is the test set."""
    rows = cohort.rows("validation")
    if "test" in cohort.splits or not len(rows) or any(cohort.seen_by(p)[rows].any() for p in cohort.learned):
        return cohort
    logger.info("The table has no test cases, so its validation cases are the test set.")
    return replace(cohort, splits=np.where(cohort.splits == "validation", "test", cohort.splits))


def _refuse_shared_scans(cohort: Cohort) -> None:
    table = cohort.table
    patients = np.array(join_patients(table.patient_ids, table.column("image_hash")))
    split_of = dict(zip(patients, cohort.splits, strict=True))
    if divided := [who for who, split in zip(patients, cohort.splits, strict=True) if split_of[who] != split]:
        raise InputError(
            f"{table.path}: the cases {listing(np.array(table.case_ids)[patients == divided[0]])} share an "
            "image but are on both sides of the 'split', which would leak. Put them in one split, or remove "
            "the copies."
        )


def _refuse_leaks(cohort: Cohort, provider: str) -> None:
    learned, path, patients = cohort.learned[provider], cohort.table.path, np.array(cohort.table.patient_ids)
    if learned.classes != cohort.labels.classes:
        raise InputError(
            f"{path}: '{provider}' was trained for the classes {listing(learned.classes)}, but the outcome "
            f"here has {listing(cohort.labels.classes)}. Use the same outcome settings as in training."
        )
    if len(leaked := np.unique(patients[cohort.seen_by(provider) & (cohort.splits == "test")])):
        raise InputError(
            f"{path}: the provider '{provider}' was trained on test patient {listing(leaked)}, so the test "
            "would leak. Keep the split that it was trained with, or train it again on the new one."
        )
    hashes = cohort.table.column("image_hash")
    if hashes and learned.image_hashes and learned.out_of_fold:
        unknown = np.isin(patients, learned.seen) & ~np.isin(hashes, [*learned.image_hashes, ""])
        if unknown.any():
            raise InputError(
                f"{path}: patient {listing(np.unique(patients[unknown]))} has a scan that was changed or "
                f"added after '{provider}' was trained on them, so its score is not out of fold. "
                "Train it again."
            )
