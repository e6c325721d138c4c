"""Splits and folds by patient, stratified by outcome. None depends on the order of the rows."""

import math
from collections.abc import Sequence

import numpy as np

from radiopipe.errors import InputError, listing

Ids = Sequence[str] | np.ndarray
_SPLIT_OF = {
    **dict.fromkeys(["train", "training"], "train"),
    **dict.fromkeys(["validation", "val", "valid"], "validation"),
    **dict.fromkeys(["test", "testing"], "test"),
}


def _shuffled_strata(patient_ids: Ids, codes: np.ndarray, seed: int) -> tuple[list[np.ndarray], np.ndarray]:
    """The patients of each stratum in random order, and each row's patient.

    A patient whose cases differ belongs to the stratum of the highest class.
    """
    patients, patient_of = np.unique(np.asarray(patient_ids), return_inverse=True)
    stratum = np.full(len(patients), -1)
    np.maximum.at(stratum, patient_of, np.asarray(codes, dtype=int))
    random = np.random.default_rng(seed)
    return [random.permutation(np.flatnonzero(stratum == code)) for code in np.unique(stratum)], patient_of


def split_patients(patient_ids: Ids, codes: np.ndarray, fractions: Sequence[float], seed: int) -> np.ndarray:
    """Each row's part, as an index into `fractions`. Later parts round up; the first takes the rest."""
    strata, patient_of = _shuffled_strata(patient_ids, codes, seed)
    sizes = np.array([len(members) for members in strata])
    part_of, taken = np.zeros(sizes.sum(), dtype=int), np.zeros_like(sizes)
    for part in range(len(fractions) - 1, 0, -1):
        total = math.ceil(sizes.sum() * fractions[part] / sum(fractions) - 1e-9)
        quota = sizes * total / sizes.sum()
        counts = np.floor(quota).astype(int)
        counts[np.argsort(counts - quota, kind="stable")[: total - counts.sum()]] += 1  # largest remainders
        for members, start, count in zip(strata, taken, counts, strict=True):
            part_of[members[start : start + count]] = part
        taken += counts
    return part_of[patient_of]


def patient_folds(patient_ids: Ids, codes: np.ndarray, folds: int, seed: int) -> np.ndarray:
    """Each row's fold, from 0. Each class's patients are dealt out in turn, so folds are even."""
    strata, patient_of = _shuffled_strata(patient_ids, codes, seed)
    order = np.concatenate(strata)
    fold_of = np.empty(len(order), dtype=int)
    fold_of[order] = np.arange(len(order)) % folds
    return fold_of[patient_of]


def assign_splits(
    patient_ids: Ids,
    codes: np.ndarray,
    given: Sequence[str] | None = None,
    *,
    seed: int = 0,
    test_fraction: float = 0.3,
    validation_fraction: float = 0.0,
    source: object = "the sheet",
) -> np.ndarray:
    """Each row's "train", "validation" or "test": the sheet's own `split` cells, or else drawn by patient.

    Pass only the labelled rows that are not excluded.
    """
    if given is None or not any(given):
        fractions = [1 - test_fraction - validation_fraction, validation_fraction, test_fraction]
        return np.array(["train", "validation", "test"])[split_patients(patient_ids, codes, fractions, seed)]
    splits = [_SPLIT_OF.get(text.strip().lower(), "") for text in given]
    if bad := [
        f"{who} ('{text}')" for who, text, split in zip(patient_ids, given, splits, strict=True) if not split
    ]:
        raise InputError(
            f"{source}: the 'split' of {listing(bad, 4)} is not train, validation or test. "
            "Fill it in for every case, or remove the column."
        )
    split_of = dict(zip(patient_ids, splits, strict=True))
    if both := sorted(
        {who for who, split in zip(patient_ids, splits, strict=True) if split_of[who] != split}
    ):
        raise InputError(
            f"{source}: patient {listing(both)} is on both sides of the 'split', which would leak. "
            "Put all of a patient's cases in one split."
        )
    return np.array(splits, dtype="<U10")
