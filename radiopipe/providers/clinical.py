"""Manifest columns as features."""

import math
from collections.abc import Sequence
from typing import Self

from pydantic import Field

from radiopipe.cohort.cells import NO, YES, column_key, parse_number, plain_value
from radiopipe.cohort.labels import Text
from radiopipe.cohort.manifest import Row
from radiopipe.errors import InputError, listing, suggestion
from radiopipe.providers.base import Features, Provider
from radiopipe.providers.case import Case
from radiopipe.settings import Settings

MAX_LEVELS = 30


class ClinicalSettings(Settings):
    """Named manifest columns, numeric or categorical."""

    columns: list[str] = Field(min_length=1)
    """The columns. Numbers stay as they are, yes/no becomes 1/0, and a category gets a column each."""
    categorical: list[str] = Field(default_factory=list)
    """Columns to treat as categories although they hold numbers, such as BI-RADS 2, 3, 4a."""
    levels: dict[str, list[Text]] | None = None
    """Each categorical column's values. Found from the manifest and stored, so that new cases match."""


class ClinicalProvider(Provider[ClinicalSettings]):
    """`age` stays `age`; a category becomes 0/1 columns such as `margin=irregular`."""

    settings_type = ClinicalSettings
    incidental = ("columns", "levels")

    def images(self) -> list[str]:
        return []

    def masks(self) -> list[str]:
        return []

    def for_cohort(self, rows: Sequence[Row]) -> Self:
        for column in [*self.settings.columns, *self.settings.categorical]:
            if not rows[0].has(column):
                hint = suggestion(column, rows[0].cells)
                raise InputError(
                    f"The manifest has no column '{column}' for the provider '{self.name}'. {hint}"
                )
            if column_key(column) in {"label", "split", "caseid", "patientid"}:
                raise InputError(
                    f"The provider '{self.name}' may not use '{column}' as a feature. Remove it."
                )
        if self.settings.levels is not None:
            return self
        levels = {column: found for column in self.settings.columns if (found := self._levels(column, rows))}
        return type(self)(self.name, self.settings.model_copy(update={"levels": levels}))

    def _levels(self, column: str, rows: Sequence[Row]) -> list[str]:
        """A categorical column's values; empty for numbers and yes/no."""
        numbers = {row.number: _as_number(row, column) for row in rows}
        words = [row for row in rows if numbers[row.number] is None]
        if column not in self.settings.categorical:
            if not words:
                return []
            if len(words) <= sum(value is not None and not math.isnan(value) for value in numbers.values()):
                raise InputError(
                    f"Manifest row {words[0].number}, column '{column}': '{words[0].cell(column)}' "
                    "stands among numbers. Correct it, or list the column under the provider's 'categorical'."
                )
        levels = sorted({plain_value(row.cell(column)) for row in rows} - {""})
        if len(levels) > MAX_LEVELS:
            raise InputError(
                f"The manifest's column '{column}' has {len(levels)} categories ({listing(levels, 4)}); the "
                f"limit is {MAX_LEVELS}. Group them, or remove the column from the provider '{self.name}'."
            )
        return levels

    def extract(self, case: Case) -> Features:
        features = {}
        for column in self.settings.columns:
            text, levels = plain_value(case.cell(column)), (self.settings.levels or {}).get(column)
            if levels is None:
                value = _as_number(case.row, column)
                if value is None:
                    raise InputError(
                        f"its '{column}' is '{case.cell(column)}', which is not a number. Correct it."
                    )
                features[column] = value
            elif text and text not in map(plain_value, levels):
                raise InputError(
                    f"its '{column}' is '{text}', which is not one of {listing(levels, 30)}. Correct it."
                )
            else:
                for level in levels:
                    features[f"{column}={level}"] = float(text == plain_value(level)) if text else math.nan
        return features

    def methods(self) -> str:
        return (
            f"The clinical variables were {listing(self.settings.columns, 100)}; categorical ones were coded "
            "as one indicator for each category."
        )


def _as_number(row: Row, column: str) -> float | None:
    """A cell as a number, with yes and no as 1 and 0; None for other words."""
    text = row.cell(column)
    if text == "-" or plain_value(text) not in (YES | NO) - {"t", "f"}:
        try:
            return parse_number(text, row.decimal)
        except ValueError:
            return None
    return float(plain_value(text) in YES)
