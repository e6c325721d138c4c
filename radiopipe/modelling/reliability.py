"""The ICC filter: features must hold still when the lesion is outlined again."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from radiopipe.cohort.table import FeatureTable
from radiopipe.errors import InputError
from radiopipe.modelling.settings import IccSettings
from radiopipe.stats.icc import icc

_KINDS = {"mask_repeat": "the same reader's second outline", "mask_reader2": "a second reader's outline"}


@dataclass(frozen=True)
class Reliability:
    """For each kind of repeat: the training patients that have one, and the ICC of each column."""

    settings: IccSettings
    patients: dict[str, int]
    iccs: dict[str, NDArray]

    @property
    def passed(self) -> NDArray:
        """Which columns stay. One with no ICC does: it was not repeated, or it did not vary at all."""
        return ~np.any([values <= self.settings.threshold for values in self.iccs.values()], axis=0)

    def methods(self) -> str:
        """The filter, in words for the report."""
        kinds = [
            f"{_KINDS.get(kind, repr(kind))} ({count} patients)" for kind, count in self.patients.items()
        ]
        return (
            f"Features were kept only if {self.settings.form} was above {self.settings.threshold:g} between "
            f"the original outline and {', and also '.join(kinds)}. This used training patients only, and no "
            f"outcomes. {self.passed.sum()} of {len(self.passed)} features passed."
        )


def measure_reliability(table: FeatureTable, train: NDArray, settings: IccSettings) -> Reliability | None:
    """ICCs on the rows `train`; None if the filter is off or the table has no repeats."""
    if not settings.enabled or not table.repeats:
        return None
    row_of, patient_ids = {table.case_ids[row]: row for row in train}, table.patient_ids
    patients, iccs = {}, {}
    for kind, repeat in sorted(table.repeats.items()):
        pairs = sorted((row_of[case], place) for place, case in enumerate(repeat.case_ids) if case in row_of)
        patients[kind] = len({patient_ids[row] for row, _ in pairs})
        if patients[kind] < settings.min_patients:
            raise InputError(
                f"{table.path}: only {patients[kind]} training patients have a '{kind}', and the ICC filter "
                f"needs {settings.min_patients}. Outline more of them again, or put "
                "'icc: {enabled: false}' in the pipeline file."
            )
        rows, places = np.transpose(pairs)
        iccs[kind] = icc(np.stack([table.values[rows], repeat.values[places]], axis=1), settings.form)
    return Reliability(settings, patients, iccs)
