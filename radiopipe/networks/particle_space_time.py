"""The particle space-time distribution model for contrast-enhanced ultrasound."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from radiopipe.networks.ceus_settings import ParticleSpaceTimeArchitecture
from radiopipe.networks.network import Batch, Task
from radiopipe.networks.two_stream import TwoStreamNetwork

CHUNK_VALUES = 2**21  # of the first feature map in one pass, so that it stays in the processor's cache


def shrink_rows(weights: Tensor, threshold: float) -> Tensor:
    """The proximal step of threshold * ‖W‖₂,₁: each row u becomes max(0, 1 − threshold / ‖u‖₂) u."""
    norms = weights.norm(dim=1, keepdim=True)
    return torch.where(norms > threshold, 1 - threshold / norms, 0) * weights


class Stream(nn.Module):
    """A ConvNet on each frame, an LSTM along the frames, and the mean of the LSTM's outputs."""

    def __init__(self, settings: ParticleSpaceTimeArchitecture, shape: tuple[int, ...]) -> None:
        super().__init__()
        _, channels, height, width = shape
        self.convolutions = nn.Sequential()
        for before, after in pairwise([channels, *settings.widths]):
            self.convolutions.extend([nn.Conv2d(before, after, 3, padding=1), nn.MaxPool2d(2), nn.ReLU()])
        depth = len(settings.widths)
        self.feature = nn.Linear(
            settings.widths[-1] * (height >> depth) * (width >> depth), settings.feature_width
        )
        self.lstms = nn.ModuleList(
            nn.LSTM(before, after, batch_first=True)
            for before, after in pairwise([settings.feature_width, *settings.lstm_widths])
        )
        for layer in self.modules():  # PyTorch's default would let the signal fade through the ReLUs
            if isinstance(layer, nn.Conv2d | nn.Linear):
                nn.init.kaiming_normal_(layer.weight)
        self.chunk = max(CHUNK_VALUES // (settings.widths[0] * height * width), 1)

    def forward(self, clips: Tensor, tap: nn.Module) -> Tensor:
        # Channels last makes the pooling several times faster on a CPU.
        frames = clips.flatten(0, 1).permute(0, 2, 3, 1).clone(memory_format=torch.contiguous_format)
        maps = torch.cat([self.convolutions(part) for part in frames.permute(0, 3, 1, 2).split(self.chunk)])
        sequence = self.feature(tap(maps).flatten(1)).relu().unflatten(0, clips.shape[:2])
        for lstm in self.lstms:
            sequence, _ = lstm(sequence)
        return sequence.mean(dim=1)


class ParticleSpaceTime(TwoStreamNetwork):
    """Minimises loss + λ₁ Φ(W) + λ₂ ‖W_fusion‖₂,₁. Weight decay gives Φ, a proximal step the last term."""

    def __init__(self, settings: ParticleSpaceTimeArchitecture, task: Task) -> None:
        super().__init__(settings, task, lambda shape: Stream(settings, shape))
        self.settings = settings
        self.fusion = nn.Linear(len(self.streams) * settings.lstm_widths[-1], settings.fusion_width)
        self.head = nn.Linear(settings.fusion_width, task.classes)

    def embed(self, batch: Batch) -> Tensor:
        return self.fusion(self.stream_features(batch)).tanh()

    def loss(self, batch: Batch, labels: Tensor) -> Tensor:
        if self.settings.loss == "cross_entropy":
            return super().loss(batch, labels)
        probabilities = self(batch).softmax(dim=1)
        truth = functional.one_hot(labels, probabilities.shape[1])
        return (probabilities - truth).square().sum(dim=1).mean() / 2  # with two classes, (p − label)²

    def decayed(self) -> list[Tensor]:
        return [parameter for parameter in super().decayed() if parameter is not self.fusion.weight]

    def after_step(self, learning_rate: float) -> None:
        self.fusion.weight.copy_(shrink_rows(self.fusion.weight, learning_rate * self.settings.lambda2))

    def methods(self) -> str:
        settings = self.settings
        return (
            f"The network saw {self.subject}, through a ConvNet ({', '.join(map(str, settings.widths))} "
            f"channels; {settings.feature_width} features) and an LSTM "
            f"({', '.join(map(str, settings.lstm_widths))} units) for each stream. Its fusion layer had an "
            "l2,1 penalty, applied by a proximal step."
        )
