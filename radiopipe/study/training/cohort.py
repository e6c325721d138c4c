"""The labelled cases that networks learn from, with their split, decoded once."""

from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from radiopipe.cohort.manifest import Manifest, Row
from radiopipe.cohort.patients import join_patients
from radiopipe.errors import InputError, SetupError, listing
from radiopipe.limits import memory_bytes, threads
from radiopipe.networks.folds import Dataset
from radiopipe.networks.registry import build_inputs
from radiopipe.networks.samples import CASE_LABEL, Inputs, Samples
from radiopipe.progress import track
from radiopipe.providers.case import Case
from radiopipe.study.extraction.runner import cause_of
from radiopipe.study.labelled import labelled_rows, split_cases
from radiopipe.study.pipeline import Pipeline

COPIES = 3  # of the samples in memory: by case, joined, and normalised


@dataclass(frozen=True)
class Cohort:
    """`codes` holds the cases that have a label and are not excluded; `split` and `groups`, their patients.

    Patient IDs that share a scan are in one group, which no split or fold divides.
    """

    manifest: Manifest
    classes: list[str]
    codes: dict[str, int]
    split: dict[str, str]
    groups: dict[str, str]

    @property
    def rows(self) -> list[Row]:
        """Those cases, in an order that the sheet's does not affect."""
        rows = (row for row in self.manifest.rows if row.case_id in self.codes)
        return sorted(rows, key=lambda row: row.case_id)


def split_cohort(manifest: Manifest, pipeline: Pipeline) -> Cohort:
    """The split that `select-and-fit` would make of the same cases."""
    rows, codes, classes = labelled_rows(manifest, pipeline)
    patients = [row.patient_id for row in rows]
    groups, given = patients, [row.cell("split") for row in rows]
    read = [column for one in pipeline.networks.values() for column in build_inputs(one.input).images()]
    for column in dict.fromkeys(["image", *read]):
        groups = join_patients(groups, [_digest(row, column) for row in rows])
    splits = split_cases(patients if any(given) else groups, codes, pipeline, given, manifest.path)
    return Cohort(
        manifest,
        classes,
        {row.case_id: int(code) for row, code in zip(rows, codes, strict=True)},
        dict(sorted(zip(patients, splits.tolist(), strict=True))),
        dict(zip(patients, groups, strict=True)),
    )


def _digest(row: Row, column: str) -> str:
    """Of a cell's files; empty where there are none."""
    return row.digest(column) if row.has_paths(column) and row.contents(column).is_whole else ""


class Decoded:
    """A cohort as one kind of input. Networks with the same input share it."""

    def __init__(self, cohort: Cohort, inputs: Inputs[Any]) -> None:
        self.cohort, self.inputs = cohort, inputs
        self.failed: dict[str, str] = {}
        self.cases: list[tuple[Row, Samples]] = []
        readers = ThreadPoolExecutor(min(threads(), 8))
        try:
            self._read(cohort.rows, readers)
        finally:
            readers.shutdown(cancel_futures=True)
        if all(cohort.split[row.patient_id] == "test" for row, _ in self.cases):
            causes = [f"{case}: {cause}" for case, cause in self.failed.items()]
            raise InputError(f"{self.source}: there is no usable training case. {listing(causes, 2)}".strip())
        self.image_hashes = self._owners(self._file_digests())
        self.sample_hashes = self._owners([(samples.digest(), row) for row, samples in self.cases])

    @property
    def source(self) -> Path:
        """The manifest's path, for messages."""
        return self.cohort.manifest.path

    def labels(self, row: Row, samples: Samples) -> np.ndarray:
        """The class code of each of a case's samples."""
        return np.where(samples.codes == CASE_LABEL, self.cohort.codes[row.case_id], samples.codes)

    def part(self, *splits: str) -> list[tuple[Row, Samples]]:
        """The cases in these splits."""
        return [case for case in self.cases if self.cohort.split[case[0].patient_id] in splits]

    @cached_property
    def dataset(self) -> Dataset:
        """All that training may see. No test case is in it."""
        cases = self.part("train", "validation")
        return Dataset(
            {name: np.concatenate([each.arrays[name] for _, each in cases]) for name in cases[0][1].arrays},
            np.concatenate([self.labels(*case) for case in cases]),
            np.array([row.patient_id for row, samples in cases for _ in range(len(samples))]),
            np.concatenate([samples.codes != CASE_LABEL for _, samples in cases]),
            self.cohort.classes,
            self.cohort.groups,
        )

    def _read(self, rows: list[Row], readers: ThreadPoolExecutor) -> None:
        room = memory_bytes() / COPIES
        outcomes = track(readers.map(self._prepare, rows), "Reading images", len(rows))
        for row, outcome in zip(rows, outcomes, strict=True):
            if isinstance(outcome, str):
                self.failed[row.case_id] = outcome
                continue
            self.cases.append((row, outcome))
            room -= sum(array.nbytes for array in outcome.arrays.values())
            if room < 0:
                raise InputError(
                    f"{self.source}: only {len(self.cases) - 1} of the {len(rows)} cases fit in this "
                    "machine's memory for training. Lower the network's input.size or input.frames."
                )

    def _prepare(self, row: Row) -> Samples | str:
        try:
            return self.inputs.prepare(Case(row), extras=True)
        except SetupError:
            raise
        except Exception as error:  # one odd file fails its case, not the study
            return cause_of(error, "network")

    def _file_digests(self) -> list[tuple[str, Row]]:
        """Of every scan of the split's patients, also those without a label or that could not be used."""
        return [
            (digest, row)
            for row in self.cohort.manifest.rows
            for column in dict.fromkeys([*self.inputs.images(), "image"])
            if row.patient_id in self.cohort.split and (digest := _digest(row, column))
        ]

    def _owners(self, digests: list[tuple[str, Row]]) -> dict[str, str]:
        """A patient behind each digest. Copies of a scan that could be parted would leak, or count twice."""
        split, groups, usable = (
            self.cohort.split,
            self.cohort.groups,
            {row.patient_id for row, _ in self.cases},
        )
        rows_of = defaultdict(list)
        for digest, row in digests:
            rows_of[digest].append(row)
        owners = {}
        for digest, rows in sorted(rows_of.items()):
            patients = sorted({row.patient_id for row in rows}, key=lambda who: (who not in usable, who))
            places = {(split[who], groups[who]) for who in patients}
            if len(places) > 1:
                raise InputError(
                    f"{self.source}: the cases {listing(sorted({row.case_id for row in rows}))} hold the "
                    "same image under different patients, which would leak. Give them one patient_id and "
                    "one split, or remove the copies."
                )
            owners[digest] = patients[0]
        return owners
