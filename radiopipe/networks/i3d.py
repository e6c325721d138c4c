"""A two-stream baseline in the style of I3D (Carreira and Zisserman, 2017), trained from random weights."""

import torch
from torch import Tensor, nn

from radiopipe.networks.ceus_settings import I3dArchitecture
from radiopipe.networks.network import Batch, Task
from radiopipe.networks.two_stream import TwoStreamNetwork


def _unit(before: int, after: int, kernel: int = 1, stride: int = 1) -> nn.Module:
    # Batch norm cannot work with one clip in a batch.
    convolution = nn.Conv3d(before, after, kernel, stride, padding=kernel // 2)
    return nn.Sequential(convolution, nn.GroupNorm(1, after), nn.ReLU())


def _pool(time_stride: int) -> nn.Module:
    return nn.MaxPool3d((2 * time_stride - 1, 3, 3), (time_stride, 2, 2), (time_stride - 1, 1, 1))


class Inception(nn.Module):
    """Four branches side by side: a 1 x 1 x 1 convolution, two of 3 x 3 x 3, and pooling."""

    def __init__(self, before: int, after: int) -> None:
        super().__init__()
        eighth = after // 8
        self.branches = nn.ModuleList(
            [
                _unit(before, 2 * eighth),
                nn.Sequential(_unit(before, 2 * eighth), _unit(2 * eighth, 4 * eighth, 3)),
                nn.Sequential(_unit(before, eighth), _unit(eighth, eighth, 3)),
                nn.Sequential(nn.MaxPool3d(3, 1, 1), _unit(before, eighth)),
            ]
        )

    def forward(self, maps: Tensor) -> Tensor:
        return torch.cat([branch(maps) for branch in self.branches], dim=1)


class Stream(nn.Module):
    """I3D's stem and four Inception blocks, then the mean over space and time."""

    def __init__(self, channels: int, width: int) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            *(_unit(channels, width, 7, 2), _pool(1)),
            *(_unit(width, width), _unit(width, 3 * width, 3), _pool(1)),
            *(Inception(3 * width, 4 * width), Inception(4 * width, 6 * width), _pool(2)),
            *(Inception(6 * width, 8 * width), Inception(8 * width, 8 * width)),
        )

    def forward(self, clips: Tensor, tap: nn.Module) -> Tensor:
        return tap(self.layers(clips.transpose(1, 2))).mean(dim=(2, 3, 4))


class TwoStreamI3d(TwoStreamNetwork):
    """One linear head on both streams' features, which is the sum of a logit from each."""

    def __init__(self, settings: I3dArchitecture, task: Task) -> None:
        super().__init__(settings, task, lambda shape: Stream(shape[1], settings.width))
        self.head = nn.Linear(len(self.streams) * 8 * settings.width, task.classes)

    def embed(self, batch: Batch) -> Tensor:
        return self.stream_features(batch)

    def methods(self) -> str:
        return (
            f"The network saw {self.subject}, through an I3D-style 3D Inception network for each stream, "
            "from random weights."
        )
