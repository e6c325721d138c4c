"""The description of a feature, kept beside the code that computes it."""

from typing import NamedTuple

EPS = 2.0**-52  # pyradiomics adds this inside logarithms and to some divisors


class Feature(NamedTuple):
    """A column of a kernel's result. One that is not `usual` is given only when asked for by name."""

    name: str
    formula: str
    ibsi: str = ""  # the permanent identifier in the IBSI reference manual
    usual: bool = True
    column: str = ""  # the feature that it equals, if it is only another name
