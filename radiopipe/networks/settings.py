"""The settings of an entry under `networks:` in a pipeline file."""

from itertools import product
from math import prod
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, ValidationInfo, model_validator

from radiopipe.errors import suggestion
from radiopipe.networks.backbones import ModelName
from radiopipe.networks.ceus_settings import CeusInput, I3dArchitecture, ParticleSpaceTimeArchitecture
from radiopipe.settings import Settings, SettingsPath, validate

MAX_CANDIDATES = 200
Probability = Annotated[float, Field(ge=0, le=1)]
Width = Annotated[int, Field(ge=1, le=1024)]
Size = Annotated[int, Field(ge=16, le=1024)]


class LesionInput(Settings):
    """Grey crops of the lesion, from a picture, frames of a clip, or a volume's largest slice."""

    type: Literal["lesion"] = "lesion"
    image: str = "image"
    """The manifest column of the image or clip."""
    mask: str = "mask"
    """The manifest column of the lesion's mask."""
    size: Size = 224
    """The side of the square input, in pixels."""
    region: Literal["masked", "box", "both", "whole"] = "masked"
    """The lesion on black; its box; both, with their scores averaged; or the whole image, without a mask."""
    margin: float = Field(0.2, ge=0, le=5)
    """Context added on each side of the lesion's box, as a fraction of its extent."""
    fit: Literal["pad", "stretch", "native"] = "pad"
    """Resize the crop and pad it with black; stretch it to the square; or pad it, and never enlarge it."""
    window: tuple[float, float] | Literal["auto"] = "auto"
    """The grey values of black and white. `auto` is an 8-bit image's range, or else the crop's."""
    frames: int = Field(8, ge=1, le=1000)
    """The most frames taken from a clip, evenly spaced. The case's score is their mean."""

    @model_validator(mode="after")
    def _check_window(self) -> Self:
        if self.window != "auto" and self.window[0] >= self.window[1]:
            raise ValueError("window is [black, white], so its first value must be the lower")
        return self


class SpectralInput(Settings):
    """The lesion's largest axial slice, with one channel for each energy of a spectral CT."""

    type: Literal["spectral"] = "spectral"
    image: str = "image"
    """The manifest column of the energies: a 4D file, a DICOM folder, or paths joined by `|`."""
    mask: str = "mask"
    """The manifest column of the node's mask."""
    size: Size = 176
    """The side of the square input, in pixels."""
    energies_kev: list[Annotated[float, Field(gt=0)]] = Field(list(range(40, 141, 10)), min_length=1)
    """The energies that each image holds, in the order of its frames where the files do not say."""
    use_kev: list[float] | None = Field(None, min_length=1)
    """The energies that the network sees. By default, all."""

    @model_validator(mode="after")
    def _check_energies(self) -> Self:
        if missing := set(self.use_kev or []) - set(self.energies_kev):
            raise ValueError(f"use_kev names {min(missing):g} keV, which is not in energies_kev")
        return self


class MammogramInput(Settings):
    """The axillary patch of a mediolateral oblique view, and non-axillary ones as extra samples."""

    type: Literal["mammogram"] = "mammogram"
    image: str = "image"
    """The manifest column of the view. It needs no mask."""
    size: Size = 224
    """The side of the square input, in pixels."""
    patch_mm: float = Field(105, ge=30, le=200)
    """The side of a patch: 1500 pixels of 0.07 mm."""
    height_fraction: float = Field(0.45, ge=0.15, le=1)
    """The side of a patch as a share of the image's height, where the pixel size is unknown."""


class TimmArchitecture(Settings):
    """Any timm model, with a new head."""

    type: Literal["timm"] = "timm"
    model: ModelName = "resnet18.a1_in1k"
    """A timm model's name, a Hugging Face repository, or a folder with config.json and the weights."""
    pretrained: bool = True
    """Start from the model's published weights, or from `weights`. If false, start at random."""
    weights: SettingsPath | None = None
    """A local file or folder with the starting weights, in place of a download."""
    linear_probe: bool = False
    """For small cohorts: fit the head to the pretrained features first, and freeze the batch norms."""

    @model_validator(mode="after")
    def _check_weights(self) -> Self:
        if self.weights and not self.pretrained:
            raise ValueError("'weights' would be ignored with 'pretrained: false'. Remove one of them")
        return self


class RepVggCbamArchitecture(TimmArchitecture):
    """RepVGG with CBAM attention before the ReLU of its first and last stages."""

    type: Literal["repvgg_cbam"] = "repvgg_cbam"  # type: ignore[assignment]
    model: str = Field("repvgg_a0.rvgg_in1k", pattern="^repvgg_")
    """The RepVGG's name in timm."""


class SpaceSqueezeArchitecture(Settings):
    """The dual-energy study's network: a 1 x 1 convolution, channel attention and two strided ones."""

    type: Literal["space_squeeze"] = "space_squeeze"
    attention: bool = True
    """Squeeze-and-excitation after the 1 x 1 convolution."""
    squeeze_width: Width = 4
    """Hidden units of the squeeze-and-excitation block."""
    virtual_class: bool = True
    """Add the virtual class's logit to the training loss."""
    widths: tuple[Width, Width, Width] = (11, 16, 28)
    """Output channels of the three convolutions."""


def _default_type(kind: str) -> BeforeValidator:
    return BeforeValidator(lambda data: {"type": kind, **data} if isinstance(data, dict) else data)


InputSettings = Annotated[
    LesionInput | SpectralInput | MammogramInput | CeusInput,
    Field(discriminator="type"),
    _default_type("lesion"),
]
ArchitectureSettings = Annotated[
    TimmArchitecture
    | RepVggCbamArchitecture
    | SpaceSqueezeArchitecture
    | ParticleSpaceTimeArchitecture
    | I3dArchitecture,
    Field(discriminator="type"),
    _default_type("timm"),
]


class AugmentSettings(Settings):
    """Random changes to training images, drawn afresh each epoch. All are off unless set."""

    flip_horizontal: Probability = 0
    """The chance of a left-right flip."""
    flip_vertical: Probability = 0
    """The chance of an up-down flip."""
    quarter_turn: Probability = 0
    """The chance of a turn by 90, 180 or 270 degrees."""
    rotate: Probability = 0
    """The chance of a rotation by up to `degrees` either way."""
    degrees: float = Field(18, gt=0, le=180)
    """The largest rotation."""
    sharpen: Probability = 0
    """The chance of an unsharp mask (3 x 3, strength 0.5 to 1.5)."""
    noise: Probability = 0
    """The chance of Gaussian noise, of up to 10% of the image's standard deviation."""
    contrast: Probability = 0
    """The chance of scaling the contrast by 0.8 to 1.2."""
    fourfold: bool = False
    """Show images plain, flipped, turned by 180° or both; rarer classes in up to all four each epoch."""


class TrainingSettings(Settings):
    """The optimiser, its schedule and the choice of checkpoint."""

    epochs: int = Field(30, ge=1, le=100_000)
    """The most passes over the training samples."""
    batch_size: int = Field(16, ge=1, le=4096)
    """Samples in each step."""
    optimiser: Literal["adam", "sgd"] = "adam"
    """Adam, or stochastic gradient descent with momentum."""
    learning_rate: float = Field(3e-4, gt=0, le=10)
    """The learning rate of the first epoch."""
    momentum: float = Field(0.9, ge=0, lt=1)
    """The momentum of `sgd`."""
    weight_decay: float = Field(0, ge=0, le=10)
    """Adds this times each weight to its gradient: twice the factor of an L2 penalty."""
    step_epochs: int | None = Field(None, ge=1)
    """Multiply the learning rate by `step_factor` after every so many epochs."""
    step_factor: float = Field(0.5, gt=0, le=1)
    """The factor of each step."""
    cosine: bool = False
    """Also let the learning rate fall to zero along half a cosine."""
    patience: int | None = Field(None, ge=1)
    """Stop after this many epochs without a better checkpoint."""
    checkpoint: Literal["loss", "auc", "last"] = "loss"
    """Keep the epoch with the lowest validation loss, the highest validation (micro) AUC, or the last."""
    extra_samples: bool = False
    """Also use samples that carry their own label, such as a mammogram's non-axillary patches."""


class NetworkSettings(Settings):
    """One network: what it sees, what it is and how it learns."""

    input: InputSettings = LesionInput()
    """How a case becomes samples."""
    architecture: ArchitectureSettings = TimmArchitecture()
    """The network."""
    training: TrainingSettings = TrainingSettings()
    """How it is trained."""
    augment: AugmentSettings = AugmentSettings()
    """How training images are varied."""
    folds: int = Field(3, ge=1, le=20)
    """One network is trained for each fold. With 1, training patients get no score, so fusion is refused."""
    validation_fraction: float = Field(0.15, gt=0, le=0.5)
    """The share of each network's patients set aside to choose its checkpoint."""
    search: dict[str, Annotated[list[Any], Field(min_length=1)]] = Field(default_factory=dict)
    """Values to try, such as `training.batch_size: [8, 16]`. In each fold the lowest loss wins."""
    search_folds: int = Field(1, ge=1, le=20)
    """With 2 or more, candidates are judged by cross-validation within the fold's patients."""
    start_from: str | None = None
    """An earlier network to fine-tune. Its folds, architecture, weights and searched values carry over."""

    @model_validator(mode="after")
    def _check_search(self, info: ValidationInfo) -> Self:
        if not self.search:
            return self
        if prod(map(len, self.search.values())) > MAX_CANDIDATES:
            raise ValueError(f"search has over {MAX_CANDIDATES} combinations. Try fewer values")
        sections = ["architecture", "training", "augment"]
        known = [f"{part}.{key}" for part in sections for key in type(getattr(self, part)).model_fields]
        known = ["architecture", *(key for key in known if key != "training.extra_samples")]
        for key in self.search:
            if key not in known:
                raise ValueError(f"search cannot vary '{key}'. {suggestion(key, known)}")
            if self.start_from and key.startswith("architecture"):
                raise ValueError(f"search cannot vary '{key}': the architecture comes from start_from")
        folder = (info.context or {}).get("folder", Path())
        for key, values in self.search.items():  # check each value, and make paths absolute
            section, _, name = key.partition(".")
            parts = [getattr(self.choose({key: value}, folder), section) for value in values]
            dumps = [part.model_dump(mode="json") for part in parts]
            self.search[key] = [dump[name] if name else dump for dump in dumps]
        return self

    def choices(self) -> list[dict[str, Any]]:
        """Every combination of the searched values. Without a search, one empty combination."""
        return [dict(zip(self.search, values, strict=True)) for values in product(*self.search.values())]

    def choose(self, choice: dict[str, Any], folder: Path = Path()) -> "NetworkSettings":
        """These settings with one combination filled in, and nothing left to search."""
        data = self.model_dump(mode="json", exclude={"search"})
        for key, value in sorted(choice.items()):
            section, _, name = key.partition(".")
            data[section] = {**data[section], name: value} if name else value
        return validate(NetworkSettings, data, "search", folder)
