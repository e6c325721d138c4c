"""A trained network's folder: network.json, and one safetensors file for each fold."""

from dataclasses import dataclass, field
from hashlib import file_digest, sha256
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from radiopipe.errors import InputError
from radiopipe.files import NETWORK_FILE, read_json, write_json
from radiopipe.networks.settings import NetworkSettings


@dataclass
class History:
    """One entry for each epoch. `kept` counts from 0, and is -1 while there is no checkpoint."""

    train_loss: list[float] = field(default_factory=list)
    validation_loss: list[float] = field(default_factory=list)
    validation_auc: list[float] = field(default_factory=list)
    kept: int = -1
    finished: bool = False

    @property
    def kept_loss(self) -> float:
        """The validation loss of the checkpoint."""
        return self.validation_loss[self.kept]

    def merit(self, epoch: int, criterion: str) -> tuple[float, float]:
        """Higher is better. The loss settles ties, which a small set's AUC often has."""
        first = {"auc": self.validation_auc[epoch], "last": epoch, "loss": 0}[criterion]
        return first, -self.validation_loss[epoch]


class Fold(BaseModel):
    """The patients of one network."""

    trained_on: list[str]
    stopped_on: list[str]  # these chose the checkpoint
    held_out: list[str] = []  # training patients that it never met, and therefore scores


class Trial(BaseModel):
    """A candidate of a search. Its loss is None if it diverged."""

    choice: dict[str, Any]
    loss: float | None


class Member(Fold):
    """A fold's finished network."""

    file: str
    sha256: str
    settings: NetworkSettings  # with the search's winner filled in
    choice: dict[str, Any]
    trials: list[Trial]
    history: History


class Record(BaseModel):
    """What network.json holds."""

    fingerprint: str  # of all that the weights depend on; training is reused only where it is equal
    settings: NetworkSettings
    seed: int
    classes: list[str]
    shapes: dict[str, tuple[int, ...]]
    parameters: int
    methods: str
    split: dict[str, str]  # patient ID: train, validation or test
    image_hashes: dict[str, str]  # digests of the seen patients' files, each with its patient
    sample_hashes: dict[str, str]  # the same for their pixels, which outlast a change of file format
    versions: dict[str, str]
    members: list[Member]

    @property
    def seen(self) -> set[str]:
        """The patients whose labels shaped any weights or chose a checkpoint."""
        return {patient for member in self.members for patient in member.trained_on + member.stopped_on}

    @property
    def digest(self) -> str:
        """Identifies these very weights."""
        return sha256(" ".join(member.sha256 for member in self.members).encode()).hexdigest()[:16]

    def scorers(self, patient: str | None) -> list[int]:
        """The members whose mean is a patient's score. None stands for a new patient.

        With folds, a training patient has only the member that held them out. A lone network gives no score
        to those it trained on, and scores those that stopped it, so that a cutoff can be found.
        """
        if len(self.members) == 1:
            return [] if patient in self.members[0].trained_on else [0]
        strangers = [index for index, member in enumerate(self.members) if patient in member.held_out]
        return strangers or list(range(len(self.members)))

    def write(self, folder: Path) -> None:
        """Store the record beside its weights."""
        write_json(folder / NETWORK_FILE, self.model_dump(mode="json"))


def digest_of(path: Path) -> str:
    """The SHA-256 of a file."""
    with path.open("rb") as stream:
        return file_digest(stream, "sha256").hexdigest()


def read_record(folder: Path) -> Record:
    """The record of a trained network, after checking that its weights are the ones it describes."""
    if not (folder / NETWORK_FILE).is_file():
        raise InputError(
            f"{folder} holds no trained network ({NETWORK_FILE} is missing). Run 'radiopipe train', and give "
            "the network's own folder, DIR/NAME."
        )
    try:
        record = Record.model_validate(read_json(folder / NETWORK_FILE))
    except ValidationError:
        raise InputError(f"{folder / NETWORK_FILE} is damaged. Restore it, or train again.") from None
    for member in record.members:
        path = folder / member.file
        if not path.is_file() or digest_of(path) != member.sha256:
            raise InputError(f"{path} is missing or has changed since training. Restore it, or train again.")
    return record
