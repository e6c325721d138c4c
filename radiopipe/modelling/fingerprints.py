"""Recognising a model's training patients in a new table, by content as well as by ID.

A case's fingerprint is a short hash of each of a few feature values, so it survives new IDs, a spreadsheet's
rounding and the loss of some columns.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from hashlib import sha256
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

from radiopipe.cohort.table import FeatureTable

PROBES = 24  # features in a fingerprint
DIGITS = 4  # significant digits that count
TOKENS = 2**16  # hashes of a value
COMMON = 0.02  # a value that more than this share of the cases have identifies no one
TELLING = 0.3  # a probe tells cases apart if it has at least this many distinct values for each case
ENOUGH_PROBES = 3  # so many telling probes identify a case without its ID
AGREEMENT = 0.7  # the share of probes that must match, since rounding can flip a last digit


@dataclass(frozen=True)
class Fingerprints:
    """The training cases, as `model.json` holds them. All lists but `probes` and `images` are by case."""

    probes: list[str]
    patients: list[str]  # hashes of IDs
    cases: list[str]  # four hexadecimal digits for each probe
    images: list[str]  # content hashes of the images that the models or their networks saw


@dataclass(frozen=True)
class Overlap:
    """For each new case: whether its patient was trained on, or merely has the ID of one who was."""

    trained_on: NDArray
    same_id_only: NDArray


def take_fingerprints(
    table: FeatureTable, rows: NDArray, preferred: Sequence[str], images: Sequence[str]
) -> Fingerprints:
    """Fingerprint the training rows, partly on `preferred` features, which a new table is sure to have."""
    position = {name: index for index, name in enumerate(table.features)}
    spread = table.features[:: max(1, len(position) // (2 * PROBES))]
    pool = list(dict.fromkeys([*preferred[: PROBES // 2], *spread]))
    tokens = _tokens(table.values[np.ix_(rows, np.array([position[name] for name in pool], int))])
    hashes = np.array(table.column("image_hash") or [""] * len(table.case_ids))[rows].tolist()
    chosen = np.argsort(~_telling(tokens), kind="stable")[:PROBES]
    return Fingerprints(
        [pool[index] for index in chosen],
        [_hash_id(patient) for patient in np.array(table.patient_ids)[rows]],
        [row.astype(">u2").tobytes().hex() for row in tokens[:, chosen]],
        sorted({*images, *hashes} - {""}),
    )


def find_overlap(known: Fingerprints, table: FeatureTable) -> Overlap:
    """Match a table's cases against the training cases.

    An ID alone proves nothing, since two hospitals both count from 1. It is believed when most of the shared
    IDs are confirmed by content, which shows that the table uses the training set's numbering.
    """
    position = {name: index for index, name in enumerate(table.features)}
    at_hand = [index for index, name in enumerate(known.probes) if name in position]
    old = np.array([np.frombuffer(bytes.fromhex(case), ">u2") for case in known.cases], int)[:, at_hand]
    new = _tokens(table.values[:, [position[known.probes[index]] for index in at_hand]])
    patients = np.array([_hash_id(patient) for patient in table.patient_ids])
    rows_of: dict[str, list[int]] = {}
    for row, patient in enumerate(known.patients):
        rows_of.setdefault(patient, []).append(row)
    same_id = np.array([patient in rows_of for patient in patients])
    same_image = np.isin(table.column("image_hash") or [""] * len(new), known.images)
    agreement = [
        (old[rows_of.get(patient, [])] == row).sum(axis=1).max(initial=0)
        for patient, row in zip(patients, new, strict=True)
    ]
    telling = _telling(old)
    needed = max(len(at_hand) * (AGREEMENT if telling.all() else 1), 1)
    confirmed = same_id & ((np.array(agreement) >= needed) | same_image)
    found = confirmed | same_image
    if telling.sum() >= ENOUGH_PROBES:
        found |= _same_values(old[:, telling], new[:, telling])
    if 2 * len(set(patients[confirmed])) > len(set(patients[same_id])):
        found |= same_id
    trained_on = np.isin(patients, patients[found])
    return Overlap(trained_on, same_id & ~trained_on)


def _hash_id(patient: str) -> str:
    return sha256(patient.encode()).hexdigest()[:12]


def _tokens(values: NDArray) -> NDArray:
    tokens = [crc32(f"{value + 0.0:.{DIGITS}g}".encode()) % TOKENS for value in values.ravel().tolist()]
    return np.array(tokens, int).reshape(values.shape)


def _telling(tokens: NDArray) -> NDArray:
    return np.array(
        [len(set(column)) >= max(TELLING * len(column), 10) for column in tokens.T.tolist()], bool
    )


def _same_values(old: NDArray, new: NDArray) -> NDArray:
    """Which new rows agree with some one old row. Gaps, and common values such as 0, are no evidence."""
    from scipy.sparse import csr_array

    offsets = np.arange(old.shape[1]) * TOKENS
    is_evidence = np.bincount((old + offsets).ravel(), minlength=offsets[-1] + TOKENS) <= 3 + COMMON * len(
        old
    )
    is_evidence[offsets + _tokens(np.array([np.nan]))] = False

    def one_hot(tokens: NDArray) -> csr_array:
        rows, probes = np.nonzero(is_evidence[tokens + offsets])
        places = (rows, tokens[rows, probes] + offsets[probes])
        return csr_array((np.ones(len(rows), np.int8), places), shape=(len(tokens), len(is_evidence)))

    evidence = one_hot(new)
    matches = (evidence @ one_hot(old).T).max(axis=1).toarray().ravel()
    return matches >= np.maximum(AGREEMENT * evidence.sum(axis=1), ENOUGH_PROBES)
