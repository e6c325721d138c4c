"""What the trainer asks of an architecture."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from radiopipe.networks.samples import Arrays

Batch = dict[str, Tensor]


def device() -> str:
    """The GPU if there is one, else the CPU."""
    return "cuda" if torch.cuda.is_available() else "cpu"


@contextmanager
def reproducible() -> Iterator[None]:
    """Repeatable, full-precision kernels on a GPU. The caller's random state is put back afterwards."""
    flags = torch.backends.cudnn.flags(enabled=True, benchmark=False, deterministic=True, allow_tf32=False)
    with flags, torch.random.fork_rng(devices=[]):
        yield


@dataclass(frozen=True)
class Task:
    """What an architecture is built for."""

    shapes: dict[str, tuple[int, ...]]  # of one sample's arrays
    classes: int
    pretrained: bool = False  # load the settings' starting weights; false when trained ones will follow


class Network(nn.Module, ABC):
    """A classifier, built as `Kind(settings, task)`: `embed`, then `head`.

    Pass the last convolutional feature map through `self.tap`, which is where Grad-CAM looks. The map is
    (sample, channel, y, x), (sample * frame, channel, y, x) or (sample, channel, frame, y, x). Each stream
    may pass its own. Do not change it in place afterwards.
    """

    head: nn.Module

    def __init__(self) -> None:
        super().__init__()
        self.tap = nn.Identity()

    @abstractmethod
    def embed(self, batch: Batch) -> Tensor:
        """The (sample, feature) input of the head."""

    @abstractmethod
    def methods(self) -> str:
        """A sentence or two for the report's Methods."""

    def forward(self, batch: Batch) -> Tensor:
        """One logit for each real class."""
        return self.head(self.embed(batch))

    def loss(self, batch: Batch, labels: Tensor) -> Tensor:
        """The mean training loss. Checkpoints are judged by the plain cross-entropy of `forward`."""
        return functional.cross_entropy(self(batch), labels)

    def calibrate(self, arrays: Arrays, rows: np.ndarray) -> None:
        """Learn what `normalise` needs from these training rows, into buffers, which are stored."""

    def warm_start(self, arrays: Arrays, labels: np.ndarray, rows: np.ndarray) -> None:
        """Learn starting weights from these training rows, after `calibrate`."""

    def normalise(self, arrays: Arrays) -> Arrays:
        """Scale samples without changing them in place. It runs once for each fold, before augmentation."""
        return arrays

    def batch_of(self, arrays: Arrays) -> Batch:
        """Samples as `forward` takes them."""
        return {
            name: torch.tensor(array, dtype=torch.float32, device=next(self.parameters()).device)
            for name, array in self.normalise(arrays).items()
        }

    def decayed(self) -> list[Tensor]:
        """The parameters that weight decay applies to."""
        return [parameter for parameter in self.parameters() if parameter.ndim > 1]

    def after_step(self, learning_rate: float) -> None:
        """Runs without gradients after each step of the optimiser: the place for a proximal step."""

    def simplify(self) -> None:
        """Become a faster network with equal outputs. It is not trained or stored afterwards."""
