"""Which cases belong to one patient. No split, fold or resample parts them."""

from collections import Counter
from collections.abc import Sequence
from hashlib import sha256

import numpy as np

from radiopipe.cohort.cells import one_spelling

TELLING_VALUES = 10  # two patients may well share fewer, such as age, stage and grade


def named_patients(cells: Sequence[str] | None, case_ids: Sequence[str]) -> list[str]:
    """Each case's `patient_id`, in one spelling, or else its own ID."""
    given = one_spelling(cells or [""] * len(case_ids))
    return [patient or case for patient, case in zip(given, case_ids, strict=True)]


def join_patients(patient_ids: Sequence[str], digests: Sequence[str] | None) -> list[str]:
    """Each row's patient, where IDs that share a digest count as one patient, under the first of them."""
    leader = {patient: patient for patient in patient_ids}

    def root(patient: str) -> str:
        while leader[patient] != patient:
            patient = leader[patient]
        return patient

    owner: dict[str, str] = {}
    for patient, digest in zip(patient_ids, digests or [], strict=False):
        if digest:
            first, second = sorted([root(patient), root(owner.setdefault(digest, patient))])
            leader[second] = first
    return [root(patient) for patient in patient_ids]


def copy_digests(values: np.ndarray) -> list[str]:
    """A digest of each row that another repeats in more than `TELLING_VALUES` values; "" for the rest."""
    digests = [sha256(row.tobytes()).hexdigest() for row in values]
    counts = Counter(digests)
    return [
        digest if counts[digest] > 1 and len(np.unique(row)) > TELLING_VALUES else ""
        for digest, row in zip(digests, values, strict=True)
    ]
