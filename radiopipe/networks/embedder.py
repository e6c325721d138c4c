"""A frozen backbone that turns grey pictures into feature vectors."""

from collections.abc import Iterable
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import torch

from radiopipe.errors import InputError
from radiopipe.networks.backbones import load_backbone


class Embedder:
    """Every batch has one shape, so a picture's numbers do not depend on the pictures beside it."""

    def __init__(
        self, model: str, weights: Path | None, size: int | None, batch: int, precision: str, device: str
    ) -> None:
        self.device, self.dtype = _checked_device(device), getattr(torch, precision)
        network: Any = load_backbone(model, weights, size=size).eval()
        config = network.pretrained_cfg
        self.size: int = size or config["input_size"][-1]
        self.batch = batch
        self.mean, self.std = (
            torch.tensor(config[key], device=self.device).view(1, -1, 1, 1) for key in ("mean", "std")
        )
        self.network = network.to(self.device, self.dtype, memory_format=torch.channels_last)

    def __call__(self, pictures: Iterable[np.ndarray]) -> np.ndarray:
        """(picture, feature) float32, from (size, size) pictures in 0..1, which are drawn as needed."""
        remaining, vectors = iter(pictures), []
        while chunk := list(islice(remaining, self.batch)):
            padded = np.stack(chunk + [chunk[-1]] * (self.batch - len(chunk)))
            vectors.append(self._forward(padded)[: len(chunk)])
        return np.concatenate(vectors)

    @torch.inference_mode()
    def _forward(self, pictures: np.ndarray) -> np.ndarray:
        grey = torch.from_numpy(pictures).to(self.device)[:, None]
        colour = ((grey - self.mean) / self.std).to(self.dtype, memory_format=torch.channels_last)
        # By default a GPU would round float32 to 10 bits (TF32), and disagree with other machines.
        with torch.backends.cudnn.flags(enabled=True, deterministic=True, allow_tf32=False):
            return self.network(colour).float().cpu().numpy()


def _checked_device(name: str) -> torch.device:
    try:
        return torch.empty(0, device=name).device
    except (RuntimeError, AssertionError):
        raise InputError(f"PyTorch cannot use the device '{name}' here. Set 'device: cpu'.") from None
