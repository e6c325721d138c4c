"""From the text of an outcome column to class codes."""

import math
import operator
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Self

import numpy as np
from pydantic import BeforeValidator, Field, field_validator, model_validator

from radiopipe.cohort.cells import NO, YES, is_missing, parse_number, plain_value
from radiopipe.errors import InputError, listing
from radiopipe.settings import Settings

MAX_UNDECLARED_CLASSES = 5
_CUT = re.compile(r"(>=|≥|>)\s*(-?\d+(?:\.\d+)?)")
_NOT_KNOWN = {"unknown", "missing", "not available", "not known", "pending", "—"}
_SYMBOL = {">=": "≥"}
_OPPOSITE = {">": "≤", "≥": "<"}

Text = Annotated[str, BeforeValidator(str)]  # YAML reads 1 and true as a number and a boolean


class OutcomeSettings(Settings):
    """The outcome to predict."""

    column: str = "label"
    """The column that holds it."""
    positive: Text | None = None
    """The positive one of two classes, where that is not evident."""
    classes: list[Text] | None = Field(None, min_length=2)
    """Every class, in order; of two, the second is positive. Needed for more than five."""
    cut: list[str] = Field(default_factory=list)
    """Thresholds that cut a count into classes: `"> 2"`, or `["> 0", "> 2"]`."""
    names: list[Text] | None = Field(None, min_length=2)
    """What to call the classes, in order, such as `[low burden, high burden]`."""

    @field_validator("cut", mode="before")
    @classmethod
    def _parse_cuts(cls, value: Any) -> list[str]:
        cuts = [_CUT.fullmatch(str(cut).strip()) for cut in (value if isinstance(value, list) else [value])]
        found = [cut for cut in cuts if cut]
        if len(found) < len(cuts):
            raise ValueError('write each cut in quotes, as "> 2" or ">= 3"')
        return [
            f"{_SYMBOL.get(cut[1], cut[1])} {cut[2]}" for cut in sorted(found, key=lambda cut: float(cut[2]))
        ]

    @model_validator(mode="after")
    def _one_definition(self) -> Self:
        if self.cut and self.classes:
            raise ValueError("give either 'cut' or 'classes'; 'names' names the classes of a cut")
        return self

    def override(self, column: str | None = None, positive: object = None) -> Self:
        """These settings with a command's --label and --positive applied."""
        chosen = self.positive if positive is None else str(positive)
        return self.model_copy(update={"column": column or self.column, "positive": chosen})


@dataclass(frozen=True)
class Labels:
    """`codes` index `classes`, and are -1 where the label is missing. Of two classes, 1 is positive.

    `settings` encode another sheet the same way, also where it lacks a class.
    """

    classes: list[str]
    codes: np.ndarray
    settings: OutcomeSettings


def encode_labels(
    values: Sequence[str], settings: OutcomeSettings | None = None, source: object = ""
) -> Labels:
    """Encode an outcome column. `source` is the file to name in messages."""
    settings = settings or OutcomeSettings()
    place = f"{source}, column '{settings.column}'".removeprefix(", ")
    blanks = () if "+" in values else ("-", "--", "–")
    texts = [
        "" if is_missing(value.strip()) or value.strip() in blanks else value.strip() for value in values
    ]
    if not any(texts):
        raise InputError(f"{place}: no case has an outcome. Fill it in, or name another with --label.")
    if settings.cut:
        classes, codes = _cut(texts, settings.cut, place)
    else:
        classes = _positive_last(settings.classes or _find_classes(texts, settings, place), settings, place)
        codes = _look_up(texts, classes, place)
        settings = settings.model_copy(update={"classes": classes, "positive": None})
    if settings.names and len(settings.names) != len(classes):
        raise InputError(f"{place}: 'names' has {len(settings.names)} names for classes {listing(classes)}.")
    return Labels(list(settings.names or classes), np.array(codes), settings)


def _cut(texts: list[str], cuts: list[str], place: str) -> tuple[list[str], list[int]]:
    rules = [(operator.gt if cut[0] == ">" else operator.ge, float(cut[1:])) for cut in cuts]
    codes = []
    for text in texts:
        try:
            count = parse_number(text)
        except ValueError:
            raise InputError(f"{place}: '{text}' is not a number, so it cannot be cut. Correct it.") from None
        codes.append(-1 if math.isnan(count) else sum(passes(count, limit) for passes, limit in rules))
    below = [_OPPOSITE[cut[0]] + cut[1:] for cut in cuts]
    between = [f"{low} and {high}" for low, high in zip(cuts, below[1:], strict=False)]
    return [below[0], *between, cuts[-1]], codes


def _truth(text: str) -> bool | None:
    plain = plain_value(text)
    return True if plain in YES else False if plain in NO else None


def _find_classes(texts: list[str], settings: OutcomeSettings, place: str) -> list[str]:
    """The classes in a column, each under its commonest spelling, in an order that the rows do not affect."""
    spelling: dict[str, str] = {}
    for text, _ in sorted(Counter(filter(None, texts)).items(), key=lambda item: (-item[1], item[0])):
        plain = plain_value(text)
        spelling.setdefault(plain, plain if _is_number(plain) else " ".join(text.split()))
    found = list(spelling.values())
    by_truth = {truth: [name for name in found if _truth(name) is truth] for truth in (False, True, None)}
    is_count = len(found) > 2 and all(map(_is_number, found))
    if by_truth[False] and by_truth[True] and not is_count:
        if by_truth[None]:
            raise InputError(
                f"{place}: {listing(map(repr, by_truth[None]))} stands among {by_truth[False][0]} and "
                f"{by_truth[True][0]}. Correct or empty it, or list every class in outcome.classes."
            )
        return [by_truth[False][0], by_truth[True][0]]
    if unknown := [name for name in found if plain_value(name) in _NOT_KNOWN]:
        raise InputError(
            f"{place}: '{unknown[0]}' looks like a missing outcome, not a class. Empty those cells, or list "
            "every class in outcome.classes."
        )
    found.sort(key=lambda name: (0, float(name), "") if _is_number(name) else (1, 0.0, name.casefold()))
    if len(found) < 2:
        raise InputError(f"{place}: there is only one class ('{found[0]}'). A model needs two or more.")
    if len(found) > MAX_UNDECLARED_CLASSES:
        raise InputError(
            f"{place}: {len(found)} different values ({listing(found)}). To cut a count into classes, put "
            'outcome: {cut: "> 2"} in the pipeline file; to keep them all, list them in outcome.classes.'
        )
    if len(found) == 2 and settings.positive is None and found != ["-1", "1"]:
        raise InputError(
            f"{place}: it is not evident which of '{found[0]}' and '{found[1]}' is the positive class. "
            "Name it with --positive, or outcome.positive in the pipeline file."
        )
    return found


def _positive_last(classes: list[str], settings: OutcomeSettings, place: str) -> list[str]:
    if settings.positive is None:
        return classes
    if len(classes) > 2:
        raise InputError(
            f"{place}: a positive class is named, but there are {len(classes)} classes ({listing(classes)}). "
            "Correct any that are mistyped, or leave --positive out."
        )
    index = _index(settings.positive, classes)
    if index is None:
        raise InputError(
            f"{place}: the positive class '{settings.positive}' is not one of {listing(classes)}."
        )
    return [classes[1 - index], classes[index]]


def _index(text: str, classes: list[str]) -> int | None:
    plain = [plain_value(name) for name in classes]
    if plain_value(text) in plain:
        return plain.index(plain_value(text))
    truths = [_truth(name) for name in classes]
    if _truth(text) is not None and truths in ([False, True], [True, False]):
        return truths.index(_truth(text))
    return None


def _look_up(texts: list[str], classes: list[str], place: str) -> list[int]:
    code_of = {"": -1}
    for text in sorted(set(texts) - {""}):
        index = _index(text, classes)
        if index is None:
            raise InputError(f"{place}: '{text}' is not one of the classes {listing(classes)}. Correct it.")
        code_of[text] = index
    return [code_of[text] for text in texts]


def _is_number(text: str) -> bool:
    return re.fullmatch(r"-?\d+(\.\d+)?", text) is not None
