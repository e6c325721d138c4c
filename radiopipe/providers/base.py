"""What a feature provider is."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar, Generic, Self, TypeVar

from radiopipe.cohort.manifest import Row
from radiopipe.providers.case import Case
from radiopipe.settings import Settings

S = TypeVar("S", bound=Settings)
Features = dict[str, float]


@dataclass(frozen=True)
class Learned:
    """What a provider that learned from labels declares, so that evaluation can keep its patients apart."""

    split: dict[str, str]  # patient ID: train, validation or test
    seen: list[str]  # patients whose labels shaped the weights or chose a checkpoint
    classes: list[str]  # in the order of the label codes; with two, the second is the positive one
    out_of_fold: list[str] = field(default_factory=list)  # features that never saw their own row's label
    image_hashes: list[str] = field(default_factory=list)  # `Case.image_hash` of the seen patients' cases


class Provider(ABC, Generic[S]):
    """Maps a case to named numbers. Raise `InputError` to fail the case; NaN means "not measurable".

    A provider is built once in each process, so load weights lazily and keep them on `self`.
    """

    settings_type: ClassVar[type[Settings]] = Settings
    libraries: ClassVar[tuple[str, ...]] = ()  # further distributions whose versions shape its values
    incidental: ClassVar[tuple[str, ...]] = ()  # settings that change no value of any column
    batch_size: int = 1
    single_worker: bool = False  # true for a provider that holds a GPU

    def __init__(self, name: str, settings: S) -> None:
        self.name = name
        self.settings = settings

    @abstractmethod
    def extract(self, case: Case) -> Features:
        """The case's features, without the provider's prefix. Those named `meta.*` are never fitted on."""

    def extract_batch(self, cases: Sequence[Case]) -> list[Features]:
        """Features of up to `batch_size` cases. If it raises, each case is tried again alone."""
        return [self.extract(case) for case in cases]

    def check(self, case: Case) -> None:
        """For `radiopipe check`: open what `extract` would, and raise the errors that need no computing."""
        for column in self.images():
            case.image(column)
        for column in self.masks():
            case.mask(column, next(iter(self.images()), "image"))

    def repeats(self, case: Case) -> dict[str, Features]:
        """Features measured again with perturbed masks, by the perturbation's name, for the ICC filter."""
        return {}

    def images(self) -> list[str]:
        """The manifest columns, or other providers' images (`kinetics.ktrans`), that it reads as images."""
        return ["image"]

    def masks(self) -> list[str]:
        """The manifest columns that it reads as masks. The first one outlines the lesion."""
        return ["mask"]

    def files(self) -> list[Path]:
        """Files or folders that its settings name, such as weights. Their contents key the cache."""
        return []

    def for_cohort(self, rows: Sequence[Row]) -> Self:
        """The provider with any settings filled in that depend on the whole manifest. They are stored."""
        return self

    def learned(self) -> Learned | None:
        """The patients it saw, if it learned from labels."""
        return None

    def methods(self) -> str:
        """A few sentences for the report's Methods, from the settings in use."""
        return f"Features named '{self.name}' came from the provider {type(self).__name__}."

    def stored_settings(self) -> dict[str, Any]:
        """The settings as `features.json` keeps them: enough to build the same provider again."""
        return self.settings.model_dump(mode="json", by_alias=True)
