"""Leaving cases out by the value of a column."""

from collections.abc import Callable, Sequence

from pydantic import Field

from radiopipe.cohort.cells import NO, YES, is_missing, plain_value
from radiopipe.cohort.labels import Text
from radiopipe.errors import InputError, listing
from radiopipe.settings import Settings


class Exclusion(Settings):
    """A rule that leaves cases out of training and evaluation."""

    column: str
    """The column to look at."""
    values: list[Text] | None = Field(None, min_length=1)
    """Cases with one of these values are left out. Without it, the column is a yes/no flag."""
    optional: bool = False
    """Pass over the rule where the sheet has no such column."""

    @property
    def reason(self) -> str:
        """The rule in words, for the patient flow."""
        return f"{self.column} is {' or '.join(self.values or ['yes'])}"


def exclusion_reasons(
    rules: Sequence[Exclusion], column: Callable[[str], Sequence[str] | None], count: int, source: object
) -> list[str]:
    """For each of `count` cases, why it is left out, or "". `column` gives a column's cells, or None."""
    reasons = [""] * count
    for rule in rules:
        cells = column(rule.column)
        if cells is None:
            if rule.optional:
                continue
            raise InputError(f"{source}: no column '{rule.column}' to exclude by. Add it, or drop the rule.")
        found = [plain_value(cell) for cell in cells]
        if rule.values is None and (odd := {cell for cell in found if not is_missing(cell)} - YES - NO):
            raise InputError(
                f"{source}, column '{rule.column}': {listing(sorted(odd))} is neither yes nor no. "
                "List the values to exclude, under 'values'."
            )
        unwanted = {plain_value(value) for value in rule.values or YES}
        for spellings in (YES, NO):
            if unwanted & spellings and {cell for cell in found if not is_missing(cell)} <= YES | NO:
                unwanted |= spellings
        reasons = [
            old or (rule.reason if new in unwanted else "") for old, new in zip(reasons, found, strict=True)
        ]
    return reasons
