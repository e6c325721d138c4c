"""The one training loop."""

import json
import logging
import time
from math import ceil, cos, isfinite, pi
from pathlib import Path

import numpy as np
import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor

from radiopipe.errors import InputError
from radiopipe.files import atomic_path
from radiopipe.networks.augment import augment, epoch_order
from radiopipe.networks.network import Batch, Network, device
from radiopipe.networks.record import History
from radiopipe.networks.samples import Arrays
from radiopipe.networks.settings import AugmentSettings, NetworkSettings, TrainingSettings
from radiopipe.progress import track
from radiopipe.stats.auc import auc

log = logging.getLogger(__name__)
State = dict[str, Tensor]
NOTE_SECONDS = 60  # between lines of progress, for logs that show no bar
SAVE_SHARE = 0.02  # of training time, at most, goes on writing the state that a later run resumes from


class Diverged(InputError):
    """Training gave no usable checkpoint."""


def learning_rate(settings: TrainingSettings, epoch: int) -> float:
    """rate * factor ** (epoch // step) * (1 + cos(pi * epoch / epochs)) / 2, for the parts that are on."""
    steps = epoch // settings.step_epochs if settings.step_epochs else 0
    fall = (1 + cos(pi * epoch / settings.epochs)) / 2 if settings.cosine else 1
    return settings.learning_rate * settings.step_factor**steps * fall


def make_optimiser(network: Network, settings: TrainingSettings) -> torch.optim.Optimizer:
    """Adam or SGD, with weight decay on the parameters that the network names."""
    decayed = {id(parameter) for parameter in network.decayed()}
    groups = [
        {"params": [p for p in network.parameters() if (id(p) in decayed) == decays], "weight_decay": decay}
        for decays, decay in [(True, settings.weight_decay), (False, 0.0)]
    ]
    if settings.optimiser == "sgd":
        return torch.optim.SGD(groups, settings.learning_rate, settings.momentum, fused=True)
    return torch.optim.Adam(groups, settings.learning_rate, fused=True)


class Trainer:
    """Trains one network on `rows` of the samples, and chooses its checkpoint on `validation_rows`.

    All randomness of an epoch comes from the seed and the epoch's number, so a run that resumes from
    `state_file` ends with the very same weights as one that was never stopped.
    """

    def __init__(
        self,
        network: Network,
        settings: NetworkSettings,
        arrays: Arrays,
        labels: np.ndarray,
        rows: np.ndarray,
        validation_rows: np.ndarray,
        seed: int,
    ) -> None:
        self.augments = settings.augment != AugmentSettings()
        if self.augments and "image" not in arrays:
            raise InputError(f"input of type '{settings.input.type}' cannot be augmented. Remove 'augment'.")
        self.network = network.to(device())
        self.settings, self.seed = settings, seed
        self.arrays, self.labels = network.normalise(arrays), labels
        self.rows, self.validation_rows = rows, validation_rows
        self.optimiser = make_optimiser(network, settings.training)
        self.history = History()
        self.best: State = {}
        size = min(settings.training.batch_size, 4 * max(len(rows), len(validation_rows)))
        self._buffers = {
            name: torch.empty(size, *array.shape[1:], device=device()) for name, array in self.arrays.items()
        }

    def fit(self, state_file: Path, title: str) -> tuple[State, History]:
        """Train to the end, and return the best weights."""
        self._resume(state_file, title)
        training, history = self.settings.training, self.history
        if history.finished:
            return self.best, history
        next_save, next_note = 0.0, time.monotonic() + NOTE_SECONDS
        for epoch in track(range(len(history.train_loss), training.epochs), title):
            if not self.run_epoch(epoch):
                self._diverged(title, epoch)
                break
            if epoch - history.kept == training.patience:
                break
            if time.monotonic() >= next_note:
                next_note = time.monotonic() + NOTE_SECONDS
                log.info("%s: epoch %d, validation loss %.3f.", title, epoch + 1, history.validation_loss[-1])
            if (start := time.monotonic()) >= next_save:
                self._save(state_file)
                next_save = start + (time.monotonic() - start) / SAVE_SHARE
        history.finished = True
        self._save(state_file)
        return self.best, history

    def run_epoch(self, epoch: int) -> bool:
        """Train, validate, and keep the weights if they are the best so far. False if the loss diverged."""
        figures = self.train_epoch(epoch), *self.validate()
        if finite := all(map(isfinite, figures)):
            self._record(epoch, *figures)
        return finite

    def train_epoch(self, epoch: int) -> float:
        """One pass over the training samples. Returns their mean loss."""
        rng = np.random.default_rng([self.seed, epoch])
        torch.manual_seed(int(rng.integers(2**63)))
        rate = learning_rate(self.settings.training, epoch)
        for group in self.optimiser.param_groups:
            group["lr"] = rate
        positions, variants = epoch_order(self.labels[self.rows], self.settings.augment, rng)
        total = torch.zeros((), device=device())
        self.network.train()
        for part in self._parts(len(positions)):
            rows = self.rows[positions[part]]
            batch = self._gather(rows)
            if self.augments:
                augment(batch["image"], variants[part], self.settings.augment, rng)
            loss = self.network.loss(batch, torch.as_tensor(self.labels[rows], device=device()))
            self.optimiser.zero_grad()
            loss.backward()
            self.optimiser.step()
            with torch.no_grad():
                self.network.after_step(rate)
                total += loss * len(rows)
        return total.item() / len(positions)

    @torch.no_grad()
    def validate(self) -> tuple[float, float]:
        """The validation samples' cross-entropy, and their AUC (micro one-vs-rest past two classes)."""
        self.network.eval()
        rows = self.validation_rows
        logits = torch.cat([self.network(self._gather(rows[part])) for part in self._parts(len(rows))])
        if not logits.isfinite().all():
            return np.inf, 0.0
        logs = logits.double().log_softmax(dim=1).cpu().numpy()
        truth = np.eye(logs.shape[1], dtype=bool)[self.labels[rows]]
        scored = slice(1, 2) if logs.shape[1] == 2 and truth.any(axis=0).all() else slice(None)
        return float(-logs[truth].mean()), float(auc(truth[:, scored].ravel(), logs[:, scored].ravel()))

    def _parts(self, count: int) -> list[np.ndarray]:
        """Batches of nearly equal size: a tiny last one would jolt the batch norms."""
        return np.array_split(np.arange(count), ceil(count / self.settings.training.batch_size))

    def _gather(self, rows: np.ndarray) -> Batch:
        """A copy of these samples, which the next batch overwrites."""
        for name, buffer in self._buffers.items():
            for place, row in enumerate(rows):
                buffer[place] = torch.as_tensor(self.arrays[name][row])
        return {name: buffer[: len(rows)] for name, buffer in self._buffers.items()}

    def _record(self, epoch: int, loss: float, validation_loss: float, validation_auc: float) -> None:
        history, criterion = self.history, self.settings.training.checkpoint
        history.train_loss.append(loss)
        history.validation_loss.append(validation_loss)
        history.validation_auc.append(validation_auc)
        if history.kept < 0 or history.merit(epoch, criterion) > history.merit(history.kept, criterion):
            history.kept = epoch
            self.best = {key: value.to("cpu", copy=True) for key, value in self.network.state_dict().items()}

    def _diverged(self, title: str, epoch: int) -> None:
        message = f"{title}: the loss stopped being finite in epoch {epoch + 1}. Lower the learning rate."
        if not self.best:
            raise Diverged(message)
        log.warning("%s The checkpoint of epoch %d is kept.", message, self.history.kept + 1)

    def _save(self, path: Path) -> None:
        parts = {"best": self.best}
        if not self.history.finished:
            parts["latest"] = self.network.state_dict()
            parts |= {str(index): state for index, state in self.optimiser.state_dict()["state"].items()}
        tensors = {f"{part}/{key}": value for part, state in parts.items() for key, value in state.items()}
        with atomic_path(path) as draft:
            save_file(tensors, draft, {"history": json.dumps(vars(self.history))})

    def _resume(self, path: Path, title: str) -> None:
        parts: dict[str, State] = {}
        try:
            with safe_open(path, "pt") as stored:
                self.history = History(**json.loads(stored.metadata()["history"]))
                for name in stored.keys():  # noqa: SIM118 (not a mapping)
                    part, _, key = name.partition("/")
                    parts.setdefault(part, {})[key] = stored.get_tensor(name).clone()
        except (FileNotFoundError, SafetensorError):  # nothing stored yet, or cut short by a power failure
            return
        self.best = parts.pop("best")
        if not self.history.finished:
            log.info("%s: resuming after epoch %d.", title, len(self.history.train_loss))
            self.network.load_state_dict(parts.pop("latest"))
            state = {int(index): tensors for index, tensors in parts.items()}
            self.optimiser.load_state_dict({**self.optimiser.state_dict(), "state": state})
