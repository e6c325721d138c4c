"""Any timm model as a classifier."""

from math import ceil, isqrt
from pathlib import Path
from typing import Any, Self, cast

import numpy as np
import torch
from torch import Tensor, nn

from radiopipe.networks.backbones import load_backbone
from radiopipe.networks.image_network import ImageNetwork
from radiopipe.networks.network import Batch, Task
from radiopipe.networks.samples import Arrays
from radiopipe.networks.settings import TimmArchitecture

PROBE_C = 0.01  # the inverse ridge penalty of the linear probe, on standardised features


class TimmNetwork(ImageNetwork):
    """A backbone and a new linear head. timm adapts a pretrained first layer to the number of channels."""

    head: nn.Linear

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
        self.head = nn.Linear(cast(int, self.backbone.head_hidden_size), task.classes)

    def embed(self, batch: Batch) -> Tensor:
        features = self.backbone.forward_features(batch["image"] - self.centre)
        if features.ndim == 3:  # a transformer's tokens: pool the patches, so that Grad-CAM has a map
            patches = features[:, getattr(self.backbone, "num_prefix_tokens", 0) :].transpose(1, 2)
            return self.tap(patches.unflatten(2, (isqrt(patches.shape[2]), -1))).mean(dim=(2, 3))
        channel_axis = 3 if getattr(self.backbone, "output_fmt", "") == "NHWC" else 1
        features = self.tap(features.movedim(channel_axis, 1)).movedim(1, channel_axis)
        return self.backbone.forward_head(features, pre_logits=True)

    def warm_start(self, arrays: Arrays, labels: np.ndarray, rows: np.ndarray) -> None:
        """A random head's first gradients would distort good features (Kumar et al., ICLR 2022)."""
        if not self.settings.linear_probe:
            return
        from sklearn.linear_model import LogisticRegression

        self.eval()
        with torch.no_grad():
            parts = np.array_split(rows, ceil(len(rows) / 16))
            embedded = [self.embed(self.batch_of({"image": arrays["image"][part]})) for part in parts]
            features = torch.cat(embedded).double().cpu().numpy()
            mean, variance = features.mean(axis=0), features.var(axis=0)
            scale = np.sqrt(
                variance + 0.1 * variance.mean() + 1e-12
            )  # the floor tames rarely active features
            ridge = LogisticRegression(C=PROBE_C, max_iter=1000).fit((features - mean) / scale, labels[rows])
            weights = ridge.coef_ / scale
            # With two classes there is one row, the log odds of the second.
            signs = np.array([-0.5, 0.5]) if len(weights) == 1 else np.ones(len(weights))
            self.head.weight.copy_(torch.tensor(signs[:, None] * weights))
            self.head.bias.copy_(torch.tensor(signs * (ridge.intercept_ - weights @ mean)))

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        for module in self.modules() if self.settings.linear_probe else ():
            if isinstance(module, nn.BatchNorm2d):
                module.eval()
        return self

    def methods(self) -> str:
        return f"The network was {Path(self.settings.model).name} (timm), {self._start()}."

    def _start(self) -> str:
        probe = " and a linear probe, with frozen batch norms" * self.settings.linear_probe
        return f"from {'pretrained' if self.settings.pretrained else 'random'} weights{probe}"
