"""Which columns could name a patient, and so stay out of a report that is meant to be shared."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from radiopipe.cohort.cells import column_key
from radiopipe.report.rivals import as_numbers

_KEYS = {"dob", "birthdate", "patientid", "patient", "surname", "firstname", "lastname", "initials"}
_NAMED = re.compile(r"(?i:(?<![a-z])(id|uid|name|date|mrn|accession)(?![a-z]))|[a-z](ID|Id|Name|Date)$")
_NUMBERED = re.compile(r"((?i:(?<![a-z])(no|nr|num|code)|number|#)|[a-z]No)\W*$")


def is_identifier(name: str, cells: Sequence[Any]) -> bool:
    """Whether it is named like one, or holds serial numbers: whole, and either called numbers or long."""
    if column_key(name) in _KEYS or _NAMED.search(name):
        return True
    numbers = as_numbers(cells)
    if numbers is None or not len(known := numbers[np.isfinite(numbers)]) or (known % 1).any():
        return False
    if _NUMBERED.search(name):  # unlike a count of nodes, a hospital's number seldom repeats
        return bool(len(set(known)) > max(len(known) / 4, 30) or known.min() >= 1000)
    return bool(known.min() >= 1e6 and np.ptp(np.floor(np.log10(known))) == 0)
