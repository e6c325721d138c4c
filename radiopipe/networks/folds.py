"""Who trains, stops and is scored by each network, and the search and training of one fold."""

import logging
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors.torch import load_file

from radiopipe.cohort.splits import patient_folds, split_patients
from radiopipe.errors import InputError
from radiopipe.networks.network import Task, device, reproducible
from radiopipe.networks.record import Fold, History, Member, Trial
from radiopipe.networks.registry import build_network
from radiopipe.networks.samples import Arrays
from radiopipe.networks.settings import NetworkSettings
from radiopipe.networks.trainer import Diverged, State, Trainer

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Dataset:
    """The samples of all training and validation cases. Each array has one entry for each sample."""

    arrays: Arrays
    labels: np.ndarray
    patients: np.ndarray
    extra: np.ndarray
    classes: list[str]
    groups: dict[str, str] = field(default_factory=dict)  # patients of one group are never parted

    @property
    def shapes(self) -> dict[str, tuple[int, ...]]:
        """The shapes of one sample's arrays."""
        return {name: array.shape[1:] for name, array in self.arrays.items()}

    def rows(self, patients: Collection[str], extras: bool = False) -> np.ndarray:
        """The samples of these patients."""
        return np.flatnonzero(np.isin(self.patients, list(patients)) & (extras | ~self.extra))

    def deal(self, patients: Collection[str], parts: int, seed: int) -> list[tuple[list[str], list[str]]]:
        """For each stratified fold of the patients: the others, and its own."""
        rows = self.rows(patients)
        fold_of = patient_folds(self._groups(rows), self.labels[rows], parts, seed)
        return [self._sides(rows, fold_of == fold) for fold in range(parts)]

    def set_aside(self, patients: Collection[str], share: float, seed: int) -> tuple[list[str], list[str]]:
        """The rest, and a stratified share of the patients."""
        rows = self.rows(patients)
        part_of = split_patients(self._groups(rows), self.labels[rows], [1 - share, share], seed)
        return self._sides(rows, part_of == 1)

    def _groups(self, rows: np.ndarray) -> list[str]:
        return [self.groups.get(patient, patient) for patient in self.patients[rows]]

    def _sides(self, rows: np.ndarray, chosen: np.ndarray) -> tuple[list[str], list[str]]:
        patients = self.patients[rows]
        return np.unique(patients[~chosen]).tolist(), np.unique(patients[chosen]).tolist()


def plan_folds(data: Dataset, split: dict[str, str], settings: NetworkSettings, seed: int) -> list[Fold]:
    """A fold's network stops on some of its own patients, never on those that it will score.

    Only a lone network uses the study's validation patients, to stop on.
    """
    present = set(data.patients.tolist())
    train, validation = (
        sorted(patient for patient in present if split[patient] == part) for part in ("train", "validation")
    )
    _check_counts(data, train, settings)
    if settings.folds == 1 and validation:
        return [Fold(trained_on=train, stopped_on=validation)]
    folds = []
    for others, own in data.deal(train, settings.folds, seed) if settings.folds > 1 else [(train, [])]:
        rest, aside = data.set_aside(others, settings.validation_fraction, seed)
        folds.append(Fold(trained_on=rest, stopped_on=aside, held_out=own))
    return folds


def _check_counts(data: Dataset, train: list[str], settings: NetworkSettings) -> None:
    rows, needed = data.rows(train), max(settings.folds, settings.search_folds, 3) + 1
    for code, name in enumerate(data.classes):
        count = len(set(data.patients[rows[data.labels[rows] == code]]))
        if count < needed:
            raise InputError(
                f"class '{name}' has {count} usable training patient(s), and this network needs {needed}. "
                "Add patients, merge classes, or lower 'folds'."
            )


@dataclass(frozen=True)
class FoldJob:
    """Searches and trains one fold. Each run keeps its state in `work`, so none is ever done twice."""

    title: str
    data: Dataset
    fold: Fold
    settings: NetworkSettings
    seed: int
    work: Path
    start: tuple[Member, Path] | None = None  # the network to fine-tune, and its weights

    def run(self) -> tuple[State, dict[str, Any]]:
        """The weights, and the fields of the fold's `Member` that training decides."""
        choices = self.settings.choices()
        trials = [self._try(number, choice) for number, choice in enumerate(choices) if len(choices) > 1]
        losses = {number: trial.loss for number, trial in enumerate(trials) if trial.loss is not None}
        if trials and not losses:
            raise Diverged(f"{self.title}: every candidate diverged. Lower the learning rates.")
        winner = min(losses, key=losses.__getitem__, default=0)
        choice = {**(self.start[0].choice if self.start else {}), **choices[winner]}
        settings = self._settings(choices[winner])
        weights, history = self._fit(f"{winner}", settings, self.fold.trained_on, self.fold.stopped_on)
        return weights, {"settings": settings, "choice": choice, "trials": trials, "history": history}

    def _settings(self, choice: dict[str, Any]) -> NetworkSettings:
        if not self.start:
            return self.settings.choose(choice)
        earlier = self.start[0]
        kept = {key: value for key, value in earlier.choice.items() if not key.startswith("architecture")}
        architecture = earlier.settings.architecture.model_dump(mode="json")
        return self.settings.choose({**kept, **choice, "architecture": architecture})

    def _try(self, number: int, choice: dict[str, Any]) -> Trial:
        log.info("%s: trying %s.", self.title, ", ".join(f"{key} = {value}" for key, value in choice.items()))
        settings, fold, parts = self._settings(choice), self.fold, self.settings.search_folds
        runs = {f"{number}": (fold.trained_on, fold.stopped_on)}
        if parts > 1:
            dealt = self.data.deal(fold.trained_on + fold.stopped_on, parts, self.seed)
            runs = {f"{number}-{part}": sides for part, sides in enumerate(dealt)}
        try:
            losses = [self._fit(key, settings, *sides)[1].kept_loss for key, sides in runs.items()]
        except Diverged as error:
            log.warning("%s This candidate is passed over.", error)
            return Trial(choice=choice, loss=None)
        return Trial(choice=choice, loss=float(np.mean(losses)))

    def _fit(
        self, key: str, settings: NetworkSettings, patients: list[str], validation: list[str]
    ) -> tuple[State, History]:
        data, extras = self.data, settings.training.extra_samples
        rows = data.rows(patients, extras)
        with reproducible():
            torch.manual_seed(self.seed)
            task = Task(data.shapes, len(data.classes), pretrained=not self.start)
            network = build_network(settings.architecture, task).to(device())
            if self.start:
                network.load_state_dict(load_file(self.start[1]))
            else:
                network.calibrate(data.arrays, rows)
                network.warm_start(data.arrays, data.labels, rows)
            trainer = Trainer(
                network, settings, data.arrays, data.labels, rows, data.rows(validation, extras), self.seed
            )
            return trainer.fit(self.work / f"{key}.safetensors", self.title)
