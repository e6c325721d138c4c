"""The class scores and embedding of a network that `radiopipe train` made."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from pydantic import Field

from radiopipe.cohort.manifest import Row
from radiopipe.errors import InputError, require_extra
from radiopipe.imaging.preview import png_bytes
from radiopipe.networks.methods import describe_training
from radiopipe.networks.record import Record, read_record
from radiopipe.networks.registry import build_inputs
from radiopipe.networks.samples import Inputs, Samples
from radiopipe.providers.base import Features, Learned, Provider
from radiopipe.providers.case import Case
from radiopipe.settings import Settings, SettingsPath

if TYPE_CHECKING:
    from radiopipe.networks.store import TrainedNetwork


class NetworkProviderSettings(Settings):
    network: str | None = None
    """The entry under `networks:` that `run` trains for it. By default, the provider's own name."""
    path: SettingsPath | None = None
    """The trained network's folder, `DIR/NAME` after `train -o DIR`. `run` fills it in."""
    embedding: bool = False
    """Also give the last hidden layer of the first fold's network."""
    gradcam: bool = False
    """Save a Grad-CAM overlay of each case beside the table."""
    digest: str | None = Field(None, pattern="^[0-9a-f]{16}$")
    """Identifies the weights, and is filled in at extraction. A folder with others is refused."""


class NetworkProvider(Provider[NetworkProviderSettings]):
    """Columns are `score` (of the positive class) or `score.CLASS`, and `embedding.N`."""

    settings_type = NetworkProviderSettings
    libraries = ("torch", "timm")
    incidental = ("network", "path", "embedding", "gradcam")

    @cached_property
    def folder(self) -> Path:
        if self.settings.path is None:
            raise InputError(
                f"The provider '{self.name}' needs a trained network. Use 'radiopipe run', which trains it "
                "first, or run 'radiopipe train -o DIR' and set the provider's 'path' to DIR/NAME."
            )
        return self.settings.path

    @cached_property
    def record(self) -> Record:
        record = read_record(self.folder)
        if self.settings.digest not in (None, record.digest):
            raise InputError(
                f"{self.folder} was trained again after these features were extracted. Run the study again."
            )
        return record

    @cached_property
    def inputs(self) -> Inputs[Any]:
        return build_inputs(self.record.settings.input)

    @cached_property
    def trained(self) -> "TrainedNetwork":
        from radiopipe.networks.store import TrainedNetwork

        return TrainedNetwork(self.folder, self.record)

    @property
    def score_columns(self) -> dict[str, int]:
        """Each score's column, with its class code."""
        classes = self.record.classes
        return {"score": 1} if len(classes) == 2 else {f"score.{name}": k for k, name in enumerate(classes)}

    def for_cohort(self, rows: Sequence[Row]) -> Self:
        require_extra("deep", "The provider 'network'", "torch", "timm", "safetensors")
        self.settings = self.settings.model_copy(update={"digest": self.record.digest})
        return self

    def extract(self, case: Case) -> Features:
        samples = self.inputs.prepare(case)
        arrays = samples.without_extras()
        scorers = self.record.scorers(self._recognise(case, samples))
        # Folds share no basis, so every embedding comes from the first.
        needed = {*scorers, 0} if self.settings.embedding else scorers
        outputs = {index: self.trained.apply(index, arrays) for index in needed}
        features = dict.fromkeys(self.score_columns, np.nan)
        if scorers:
            scores = np.mean([outputs[index][0] for index in scorers], axis=0)
            features = {column: float(scores[:, code].mean()) for column, code in self.score_columns.items()}
            if self.settings.gradcam:
                from radiopipe.networks.gradcam import explain

                networks = [self.trained.member(index) for index in scorers]
                case.attach(
                    "gradcam.png", png_bytes(explain(networks, arrays, self.inputs.picture(arrays), scores))
                )
        else:
            case.note(f"'{self.name}' gives no score, because its one network trained on this patient.")
        if self.settings.embedding:
            vector = outputs[0][1].mean(axis=0).tolist()
            features |= {f"embedding.{index}": value for index, value in enumerate(vector)}
        return features

    def _recognise(self, case: Case, samples: Samples) -> str | None:
        """The seen patient whose scan this is. An ID alone proves nothing: other hospitals use them too."""
        found = [self.record.image_hashes.get(case.image_hash(column)) for column in self.images()]
        return next(filter(None, [*found, self.record.sample_hashes.get(samples.digest())]), None)

    def images(self) -> list[str]:
        return self.inputs.images()

    def masks(self) -> list[str]:
        return self.inputs.masks()

    def files(self) -> list[Path]:
        return [self.folder]

    def learned(self) -> Learned:
        record = self.record
        return Learned(
            split=record.split,
            seen=sorted(record.seen),
            classes=record.classes,
            out_of_fold=list(self.score_columns) if len(record.members) > 1 else [],
            image_hashes=sorted(record.image_hashes),
        )

    def methods(self) -> str:
        embedding = " Embeddings came from the first fold's network." * self.settings.embedding
        return f"Network '{self.name}': {self.record.methods} {describe_training(self.record)}{embedding}"
