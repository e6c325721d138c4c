"""Scoring samples with a trained network's folder."""

from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file

from radiopipe.errors import InputError
from radiopipe.networks.network import Network, Task, reproducible
from radiopipe.networks.record import Record, read_record
from radiopipe.networks.registry import build_network
from radiopipe.networks.samples import Arrays

CHUNK = 16  # samples in one pass. Cases never share a pass, so a score does not depend on its neighbours.


class TrainedNetwork:
    """The fold networks of a folder, each loaded on first use. Nothing is downloaded."""

    def __init__(self, folder: Path, record: Record | None = None, device: str = "cpu") -> None:
        self.folder, self.device = folder, device
        self.record = record or read_record(folder)
        self._members: dict[int, Network] = {}

    def member(self, index: int) -> Network:
        """One fold's network, ready for inference."""
        if index not in self._members:
            member = self.record.members[index]
            with reproducible():
                task = Task(self.record.shapes, len(self.record.classes))
                network = build_network(member.settings.architecture, task)
                network.load_state_dict(load_file(self.folder / member.file))
                network.eval().simplify()
            self._members[index] = network.requires_grad_(False).to(self.device)
        return self._members[index]

    def apply(self, index: int, arrays: Arrays) -> tuple[np.ndarray, np.ndarray]:
        """One member's (sample, class) probabilities and (sample, feature) embeddings."""
        network = self.member(index)
        logits, embeddings = [], []
        with reproducible(), torch.no_grad():
            for start in range(0, len(next(iter(arrays.values()))), CHUNK):
                batch = network.batch_of({name: part[start : start + CHUNK] for name, part in arrays.items()})
                embeddings.append(network.embed(batch))
                logits.append(network.head(embeddings[-1]))
        probabilities = torch.cat(logits).double().softmax(dim=1).cpu().numpy()
        if not np.isfinite(probabilities).all():
            raise InputError("the network's output is not finite. Check the image's values and units.")
        return probabilities, torch.cat(embeddings).double().cpu().numpy()

    def probabilities(self, arrays: Arrays) -> np.ndarray:
        """(member, sample, class) probabilities, which are honest only for a patient that no member saw."""
        return np.stack([self.apply(index, arrays)[0] for index in range(len(self.record.members))])
