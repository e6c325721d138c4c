"""Features of a pretrained image network, which is never trained on the study."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from radiopipe.cohort.manifest import Row
from radiopipe.errors import InputError, require_extra
from radiopipe.imaging.crops import Fit, Region, Slices, Window, crop_lesion, spread
from radiopipe.imaging.frames import FrameChoice, choose_frame
from radiopipe.imaging.image import Image, Mask
from radiopipe.networks.backbones import ModelName, local_files
from radiopipe.providers.base import Features, Provider
from radiopipe.providers.case import Case
from radiopipe.settings import Settings, SettingsPath

if TYPE_CHECKING:
    from radiopipe.networks.embedder import Embedder

_REGIONS = {
    "masked": "the lesion's box plus {:.0%} on each side, with the background set to black",
    "box": "the lesion's box plus {:.0%} on each side",
    "whole": "the whole image",
}
_SLICES = {
    "largest": "the slice with the largest lesion area",
    "three_planes": "the lesion's largest section in each of three planes",
    "pooled": "evenly spaced slices through the lesion",
}


class EmbeddingSettings(Settings):
    model: ModelName = "resnet18.a1_in1k"
    """A timm model's name, a Hugging Face repository, or a folder with config.json and the weights."""
    weights: SettingsPath | None = None
    """A local checkpoint of the model, in place of the download."""
    image: str = "image"
    """The manifest column of the image."""
    mask: str | None = "mask"
    """The manifest column of the mask; null where there is none, with `crop: whole`."""
    crop: Region = "masked"
    """The lesion's box with its background zeroed (`masked`), the `box` as it is, or the `whole` image."""
    margin: float = Field(0.2, ge=0, le=5)
    """The share of the box's height and width that is added on each side."""
    fit: Fit = "pad"
    """`pad` to a square, keeping the physical aspect; `stretch`; or pad without enlarging (`native`)."""
    size: int | None = Field(None, ge=32, le=1024)
    """The side of the network's input, in pixels. By default, the one it was trained on."""
    window: Window = "auto"
    """The grey values shown as black and white. `auto`: 0 to 255 for 8-bit images, else percentiles."""
    slices: Slices = "largest"
    """For volumes: the `largest` slice, `three_planes`, or `pooled` slices."""
    most_slices: int = Field(16, ge=1, le=256)
    """The most slices that `pooled` takes."""
    frame: FrameChoice | Annotated[list[FrameChoice], Field(min_length=1, max_length=64)] = None
    """The phase of a series, or a list of phases, each with its own columns."""
    clip_frames: int | None = Field(None, ge=1, le=256)
    """For clips: pool this many evenly spaced frames, instead of choosing one."""
    pooling: Literal["mean", "max"] = "mean"
    """How the vectors of slices, planes and a clip's frames become one."""
    precision: Literal["float32", "bfloat16"] = "float32"
    """bfloat16 is faster where the processor has it, far slower elsewhere, and differs between machines."""
    device: str = "cpu"
    """A PyTorch device, such as `cuda`."""
    batch_size: int = Field(4, ge=1, le=256)
    """Pictures in each pass of the network. A GPU gains from 32 or more."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.frame is not None and self.clip_frames:
            raise ValueError("give 'frame' or 'clip_frames', not both")
        if self.mask is None and self.crop != "whole":
            raise ValueError("without a mask there is no lesion to crop. Set 'crop: whole'")
        if isinstance(self.frame, list) and len(set(self.frame) - {None}) < len(self.frame):
            raise ValueError("'frame' must list each phase once")
        if self.window != "auto" and self.window[0] >= self.window[1]:
            raise ValueError("'window' is [black, white], with black the lower")
        return self


class EmbeddingProvider(Provider[EmbeddingSettings]):
    """Columns are `f0`, `f1`, ... or, for a list of phases, `frame_PHASE_f0`, ..."""

    settings_type = EmbeddingSettings
    libraries = ("torch", "timm")
    incidental = ("device", "batch_size")

    def __init__(self, name: str, settings: EmbeddingSettings) -> None:
        super().__init__(name, settings)
        self.batch_size = 2 * settings.batch_size
        self.single_worker = settings.device != "cpu"

    @cached_property
    def embedder(self) -> "Embedder":
        from radiopipe.networks.embedder import Embedder

        chosen = self.settings
        return Embedder(
            chosen.model, chosen.weights, chosen.size, chosen.batch_size, chosen.precision, chosen.device
        )

    def for_cohort(self, rows: Sequence[Row]) -> Self:
        require_extra("deep", "The provider 'embedding'", "torch", "timm")
        if missing := [path for path in self.files() if not path.exists()]:
            raise InputError(f"{missing[0]}: no such model or weights. Check the provider '{self.name}'.")
        return self

    def extract(self, case: Case) -> Features:
        return self.extract_batch([case])[0]

    def extract_batch(self, cases: Sequence[Case]) -> list[Features]:
        crops = [self._crop(case) for case in cases]
        shapes = [crop.shape[:2] for crop in crops]
        vectors = self.embedder([picture for crop in crops for view in crop for picture in view])
        if not np.isfinite(vectors).all():
            raise InputError(f"'{self.settings.model}' gave values that are not finite. Check its weights.")
        parts = np.split(vectors, np.cumsum(np.prod(shapes, axis=1))[:-1])
        return [self._name(part.reshape(*shape, -1)) for part, shape in zip(parts, shapes, strict=True)]

    def _crop(self, case: Case) -> np.ndarray:
        settings = self.settings
        image, mask, frames = self._open(case)
        options = settings.model_dump(include={"margin", "slices", "most_slices", "fit", "window"})
        return crop_lesion(
            image, mask, self.embedder.size, frames=frames, region=settings.crop, **options
        ).pixels

    def check(self, case: Case) -> None:
        self._open(case)

    def _open(self, case: Case) -> tuple[Image, Mask | None, list[int]]:
        settings = self.settings
        image = case.image(settings.image)
        mask = case.mask(settings.mask, on=settings.image) if settings.mask else None
        if settings.clip_frames:
            return image, mask, spread(image.frames, min(settings.clip_frames, image.frames))
        choices = settings.frame if isinstance(settings.frame, list) else [settings.frame]
        return image, mask, [choose_frame(image, choice, mask) for choice in choices]

    def _name(self, vectors: np.ndarray) -> Features:
        """Pool (view, frame, feature) vectors into columns."""
        pool = np.mean if self.settings.pooling == "mean" else np.max
        if isinstance(self.settings.frame, list):
            prefixes = [f"frame_{choice}_".replace(" ", "") for choice in self.settings.frame]
            rows = pool(vectors, axis=0).tolist()
        else:
            prefixes, rows = [""], [pool(vectors, axis=(0, 1)).tolist()]
        return {
            f"{prefix}f{index}": value
            for prefix, row in zip(prefixes, rows, strict=True)
            for index, value in enumerate(row)
        }

    def images(self) -> list[str]:
        return [self.settings.image]

    def masks(self) -> list[str]:
        return [self.settings.mask] if self.settings.mask else []

    def files(self) -> list[Path]:
        return local_files(self.settings.model, self.settings.weights)

    def methods(self) -> str:
        settings = self.settings
        clip = f" {settings.clip_frames} frames of each clip were pooled." if settings.clip_frames else ""
        return (
            f"Deep features ('{self.name}') were the pooled last layer of {Path(settings.model).name} (timm, "
            f"pretrained weights, not fine-tuned, {settings.precision}), applied to "
            f"{_REGIONS[settings.crop].format(settings.margin)}. Volumes, if any, were represented by "
            f"{_SLICES[settings.slices]}.{clip}"
        )
