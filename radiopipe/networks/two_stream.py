"""What the networks of a clip's frames and flow share."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor, nn

from radiopipe.errors import InputError
from radiopipe.networks.ceus_settings import StreamSettings
from radiopipe.networks.network import Batch, Network, Task
from radiopipe.networks.samples import Arrays

SUBJECTS = {"both": "the frames and the particle flow", "frames": "the frames", "flow": "the particle flow"}


class TwoStreamNetwork(Network):
    """A module for each stream in use, built from the stream's (frame, channel, y, x) shape.

    Each stream is divided by its root mean square in training. Nothing is subtracted: black and rest stay 0.
    """

    scales: Tensor

    def __init__(
        self, settings: StreamSettings, task: Task, build: Callable[[tuple[int, ...]], nn.Module]
    ) -> None:
        super().__init__()
        names = ["frames", "flow"] if settings.streams == "both" else [settings.streams]
        if not set(names) <= set(task.shapes):
            raise InputError("this architecture takes frames and flow. Set 'input: {type: ceus}'.")
        self.subject = SUBJECTS[settings.streams]
        self.streams = nn.ModuleDict({name: build(task.shapes[name]) for name in names})
        self.register_buffer("scales", torch.ones(len(names)))

    def calibrate(self, arrays: Arrays, rows: np.ndarray) -> None:
        for index, name in enumerate(self.streams):
            square = np.mean([np.square(arrays[name][row], dtype=np.float64).mean() for row in rows])
            self.scales[index] = float(np.sqrt(square)) or 1.0

    def stream_features(self, batch: Batch) -> Tensor:
        """The streams' (sample, feature) outputs, side by side. Each module is handed the tap."""
        pairs = zip(self.streams.items(), self.scales, strict=True)
        return torch.cat([stream(batch[name] / scale, self.tap) for (name, stream), scale in pairs], dim=1)
