"""Any timm model as a classifier."""

from math import isqrt
from pathlib import Path
from typing import Any

from torch import Tensor, nn

from radiopipe.networks.backbones import load_backbone
from radiopipe.networks.image_network import ImageNetwork
from radiopipe.networks.network import Batch, Task
from radiopipe.networks.settings import TimmArchitecture


class TimmNetwork(ImageNetwork):
    """A backbone and a new linear head. timm adapts a pretrained first layer to the number of channels."""

    def __init__(self, settings: TimmArchitecture, task: Task) -> None:
        super().__init__(task)
        self.settings = settings
        self.backbone: Any = load_backbone(
            settings.model,
            settings.weights,
            pretrained=task.pretrained and settings.pretrained,
            channels=self.channels,
            size=self.size,
        )
        self.head = nn.Linear(self.backbone.head_hidden_size, task.classes)

    def embed(self, batch: Batch) -> Tensor:
        features = self.backbone.forward_features(batch["image"] - self.centre)
        if features.ndim == 3:  # a transformer's tokens: pool the patches, so that Grad-CAM has a map
            patches = features[:, getattr(self.backbone, "num_prefix_tokens", 0) :].transpose(1, 2)
            return self.tap(patches.unflatten(2, (isqrt(patches.shape[2]), -1))).mean(dim=(2, 3))
        channel_axis = 3 if getattr(self.backbone, "output_fmt", "") == "NHWC" else 1
        features = self.tap(features.movedim(channel_axis, 1)).movedim(1, channel_axis)
        return self.backbone.forward_head(features, pre_logits=True)

    def methods(self) -> str:
        return f"The network was {Path(self.settings.model).name} (timm), {self._start()}."

    def _start(self) -> str:
        return "from pretrained weights" if self.settings.pretrained else "from random weights"
