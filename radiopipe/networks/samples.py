"""How a study feeds the trainer: its `Inputs` turn a case into samples."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from hashlib import sha256
from typing import Generic, Protocol, TypeVar

import numpy as np

from radiopipe.imaging.image import Image, Mask
from radiopipe.settings import Settings

S = TypeVar("S", bound=Settings)
Arrays = dict[str, np.ndarray]
CASE_LABEL = -1


class Scan(Protocol):
    """What input preparation needs of a case."""

    def image(self, column: str = ...) -> Image: ...
    def mask(self, column: str = ..., on: str = ..., segment: str | None = ...) -> Mask: ...
    def cell(self, column: str) -> str: ...
    def note(self, *texts: str) -> None: ...


@dataclass(frozen=True)
class Samples:
    """What a network sees of one case: named arrays whose first axis counts the samples.

    Every case must give the same shapes after that axis. Any number type will do: batches are made float32.
    Only an array named `image`, as (sample, channel, y, x) with black at 0, can be augmented.

    `labels` gives each sample its own class code, or `CASE_LABEL`. A sample with its own label is an *extra*
    one: it serves training under `extra_samples: true`, and has no part in the case's score.
    """

    arrays: Arrays
    labels: np.ndarray | None = None

    def __len__(self) -> int:
        return len(next(iter(self.arrays.values())))

    @property
    def codes(self) -> np.ndarray:
        """`labels`, filled in."""
        return np.full(len(self), CASE_LABEL) if self.labels is None else np.asarray(self.labels)

    def without_extras(self) -> Arrays:
        """The arrays of the samples that stand for the case."""
        own = self.codes == CASE_LABEL
        return self.arrays if own.all() else {name: array[own] for name, array in self.arrays.items()}

    def digest(self) -> str:
        """Recognises the same pixels in a file of another format."""
        return sha256(b"".join(array.tobytes() for array in self.without_extras().values())).hexdigest()


class Inputs(ABC, Generic[S]):
    """Decodes and crops a case, once. Nothing here may be learned from data: see `Network.calibrate`."""

    def __init__(self, settings: S) -> None:
        self.settings = settings

    @abstractmethod
    def prepare(self, case: Scan, extras: bool = False) -> Samples:
        """The case's samples; extra ones are needed only if asked for. `InputError` fails the case."""

    @abstractmethod
    def methods(self) -> str:
        """A sentence or two for the report's Methods."""

    @abstractmethod
    def images(self) -> list[str]:
        """The manifest columns read as images."""

    def masks(self) -> list[str]:
        """The manifest columns read as masks."""
        return []

    def picture(self, arrays: Arrays) -> np.ndarray:
        """A (sample, y, x) grey picture of each sample, on any scale, to draw Grad-CAM over."""
        first = next(iter(arrays.values()))
        return first.reshape(len(first), -1, *first.shape[-2:]).mean(axis=1)
