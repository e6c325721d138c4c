"""The space-squeeze network for dual-energy CT."""

import torch
from timm.layers import SqueezeExcite
from torch import Tensor, nn
from torch.nn import functional

from radiopipe.networks.image_network import ImageNetwork
from radiopipe.networks.network import Batch, Task
from radiopipe.networks.settings import SpaceSqueezeArchitecture


def virtual_class_loss(features: Tensor, weights: Tensor, labels: Tensor) -> Tensor:
    """Cross-entropy over the logits W x and one more, |W_y| |x|.

    The virtual logit is never below the true class's, so the loss is never below log 2.
    """
    virtual = weights.norm(dim=1)[labels] * features.norm(dim=1)
    return functional.cross_entropy(torch.column_stack([features @ weights.T, virtual]), labels)


class _Mixing(nn.Conv2d):
    """A 1 x 1 convolution as a matrix product, which is faster with few channels."""

    def forward(self, image: Tensor) -> Tensor:
        weights = self.weight.flatten(1).expand(len(image), -1, -1)
        return weights.bmm(image.flatten(2)).unflatten(2, image.shape[2:])


def _block(channels: int, width: int, kernel: int, stride: int) -> nn.Sequential:
    kind = _Mixing if kernel == 1 else nn.Conv2d
    convolution = kind(channels, width, kernel, stride, padding=kernel // 2, bias=False)
    nn.init.xavier_uniform_(convolution.weight)
    return nn.Sequential(convolution, nn.BatchNorm2d(width), nn.ReLU(inplace=True))


class SpaceSqueeze(ImageNetwork):
    """A 1 x 1 convolution mixes the energies, attention weighs the mixtures, and two convolutions follow."""

    head: nn.Linear

    def __init__(self, settings: SpaceSqueezeArchitecture, task: Task) -> None:
        super().__init__(task)
        self.settings = settings
        spectral, first, second = settings.widths
        self.spectral = _block(self.channels, spectral, 1, 1)
        self.spatial = nn.Sequential(_block(spectral, first, 3, 2), _block(first, second, 3, 2))
        self.head = nn.Linear(second, task.classes, bias=False)
        nn.init.xavier_uniform_(self.head.weight)
        # Made last, so that variants of an ablation start from the same weights elsewhere.
        self.attention = (
            SqueezeExcite(spectral, rd_channels=settings.squeeze_width)
            if settings.attention
            else nn.Identity()
        )

    def embed(self, batch: Batch) -> Tensor:
        # Not channels-last: with so few channels, its batch norm is slower on two cores than on one.
        return self.tap(self.spatial(self.attention(self.spectral(batch["image"])))).mean(dim=(2, 3))

    def loss(self, batch: Batch, labels: Tensor) -> Tensor:
        if not self.settings.virtual_class:
            return super().loss(batch, labels)
        return virtual_class_loss(self.embed(batch), self.head.weight, labels)

    def decayed(self) -> list[Tensor]:
        """The three convolutions' kernels."""
        return [block.get_parameter("0.weight") for block in (self.spectral, *self.spatial)]

    def methods(self) -> str:
        settings = self.settings
        attention = f", squeeze-and-excitation with {settings.squeeze_width} hidden units"
        return (
            f"The network had a 1 × 1 convolution{attention if settings.attention else ''} and two strided "
            f"3 × 3 convolutions{'; a virtual class joined its training loss' * settings.virtual_class}."
        )
