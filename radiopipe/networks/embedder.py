"""A frozen backbone that turns grey pictures into feature vectors."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import torch

from radiopipe.errors import SetupError
from radiopipe.limits import threads
from radiopipe.networks.backbones import load_backbone
from radiopipe.networks.network import reproducible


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

    def __call__(self, pictures: Sequence[np.ndarray]) -> np.ndarray:
        """(picture, feature) float32, from (size, size) pictures in 0..1."""
        padded = [*pictures, *[pictures[-1]] * (-len(pictures) % self.batch)]
        batches = [padded[start : start + self.batch] for start in range(0, len(padded), self.batch)]
        # Threads share out whole batches: within one, they would change the order of its sums.
        before = torch.get_num_threads()
        torch.set_num_threads(1)
        try:
            with reproducible(), ThreadPoolExecutor(threads() if self.device.type == "cpu" else 1) as pool:
                return np.concatenate(list(pool.map(self._forward, batches)))[: len(pictures)]
        finally:
            torch.set_num_threads(before)

    @torch.inference_mode()
    def _forward(self, pictures: Sequence[np.ndarray]) -> np.ndarray:
        grey = torch.from_numpy(np.stack(pictures)).to(self.device)[:, None]
        colour = ((grey - self.mean) / self.std).to(self.dtype, memory_format=torch.channels_last)
        return self.network(colour).float().cpu().numpy()


def _checked_device(name: str) -> torch.device:
    try:
        return torch.empty(0, device=name).device
    except (RuntimeError, AssertionError):
        raise SetupError(f"PyTorch cannot use the device '{name}' here. Set 'device: cpu'.") from None
