"""Settings of the `radiomics` and `pyradiomics` providers."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, NonNegativeFloat, PositiveFloat, ValidationInfo, model_validator

from radiopipe.imaging.frames import FrameChoice
from radiopipe.radiomics.params import Convention, Params, Setting
from radiopipe.radiomics.presets import DCE77
from radiopipe.settings import Settings, beside_settings, read_yaml

DEFAULT_BINS = 32  # safe for any intensity unit


class RadiomicsSettings(Settings):
    """Handcrafted features of one image and one region."""

    image: str = "image"
    """The manifest column of the image, or a map that another provider publishes, such as kinetics.ktrans."""
    mask: str = "mask"
    """The manifest column of the lesion's mask."""
    frame: FrameChoice = None
    """The frame of a series: a number from 0, a phase such as early, or an energy such as 70 keV."""
    params: Params | None = None
    """pyradiomics parameters, or their file, with pyradiomics's defaults. Without any: 32 bins."""
    as_pyradiomics: bool = False
    """Take label 1 by default, and one slice of a 3D file as a volume. True for a parameter file."""
    preset: Literal["dce77"] | None = None
    """A fixed choice of features, at 32 bins unless params say otherwise. dce77 is the DCE-MRI study's."""
    convention: Convention | None = None
    """Short for the same key under params.setting."""
    allow_flat: bool = False
    """Short for the same key under params.setting."""
    largest_lesion: bool = False
    """Where the mask holds several separate lesions, measure the largest."""
    ring_mm: PositiveFloat | tuple[NonNegativeFloat, PositiveFloat] | None = None
    """Measure a ring around the lesion instead: its width, or its inner and outer distance."""
    core_mm: PositiveFloat | None = None
    """Measure the lesion without a rim of this depth instead."""
    perturbations: Annotated[int, Field(ge=0, le=20)] = 0
    """Measure each case again with this many randomly moved outlines, for the ICC filter."""
    perturb_mm: Annotated[float, Field(gt=0, le=20)] | None = None
    """How far outlines move, as a standard deviation. Default: 1 mm, kept between one and five pixels."""

    @model_validator(mode="before")
    @classmethod
    def _read_parameter_file(cls, data: Any, info: ValidationInfo) -> Any:
        if isinstance(data, dict) and isinstance(path := data.get("params"), str | Path):
            return {"as_pyradiomics": True, **data, "params": read_yaml(beside_settings(Path(path), info))}
        return data

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.ring_mm and self.core_mm:
            raise ValueError("a provider measures one region. Give ring_mm and core_mm a provider each.")
        if self.ring_mm and self.ring_bounds[0] >= self.ring_bounds[1]:
            raise ValueError("ring_mm needs the inner distance first, and a larger outer one.")
        if self.preset and self.params and self.params.featureClass not in ({}, DCE77):
            raise ValueError("preset and params.featureClass both choose the features. Keep one.")
        if self.perturb_mm and not self.perturbations:
            raise ValueError("perturb_mm needs perturbations, such as 'perturbations: 2'.")
        return self

    @property
    def ring_bounds(self) -> tuple[float, float]:
        return self.ring_mm if isinstance(self.ring_mm, tuple) else (0.0, self.ring_mm or 0.0)

    def in_effect(self) -> Params:
        """The parameters with the default binning, the preset and the short keys applied."""
        params = self.params or Params(setting=Setting(binCount=DEFAULT_BINS))
        if self.preset:
            params = params.model_copy(update={"featureClass": DCE77})
            if not params.setting.model_fields_set & {"binWidth", "binCount"}:
                params = params.with_setting(binCount=DEFAULT_BINS)
        return params.with_setting(
            convention=self.convention or params.setting.convention,
            allow_flat=self.allow_flat or params.setting.allow_flat,
        )
