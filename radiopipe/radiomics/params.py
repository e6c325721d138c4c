"""Extraction parameters, under the names and defaults of a pyradiomics parameter file."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, PositiveFloat, PositiveInt, field_validator, model_validator

from radiopipe.errors import InputError, suggestion
from radiopipe.limits import MAX_GREY_LEVELS
from radiopipe.settings import Settings, validate

IMAGE_TYPES = (
    "Original", "Wavelet", "LoG", "Square", "SquareRoot",
    "Logarithm", "Exponential", "Gradient", "LBP2D", "LBP3D",
)  # fmt: skip
DEFAULT_CLASSES = ("shape", "shape2D", "firstorder", "glcm", "gldm", "glrlm", "glszm", "ngtdm")
Interpolator = Literal[
    "sitkNearestNeighbor", "sitkLinear", "sitkBSpline", "sitkGaussian", "sitkLabelGaussian",
    "sitkHammingWindowedSinc", "sitkCosineWindowedSinc", "sitkWelchWindowedSinc",
    "sitkLanczosWindowedSinc", "sitkBlackmanWindowedSinc",
]  # fmt: skip
Convention = Literal["pyradiomics", "ibsi"]
_Spacing = Annotated[list[Annotated[float, Field(ge=0)]], Field(min_length=2, max_length=3)]


class ImageTypeSetting(Settings):
    """The settings that an entry of `imageType` may give its own value."""

    binWidth: PositiveFloat = 25.0
    """Width of a grey level, in the image's units."""
    binCount: Annotated[int, Field(ge=1, le=MAX_GREY_LEVELS)] | None = None
    """Number of grey levels across the VOI's range. It replaces binWidth."""
    force2D: bool = False
    """Count texture, and apply wavelets, within slices only."""
    force2Ddimension: Literal[0, 1, 2] = 0
    """The axis across those slices: 0 is z, 1 is y, 2 is x."""
    distances: Annotated[list[Annotated[int, Field(ge=1, le=25)]], Field(min_length=1)] = Field([1])
    """Distances to the neighbours, in voxels, for GLCM, GLDM and NGTDM."""
    weightingNorm: Literal["euclidean", "manhattan", "infinity", "no_weighting"] | None = None
    """Merge the directions of GLCM and GLRLM, weighted by this norm, rather than average their features."""
    symmetricalGLCM: bool = True
    """Count each pair of voxels in both orders."""
    gldm_a: Annotated[int, Field(ge=0, le=MAX_GREY_LEVELS)] = 0
    """The largest difference in grey level at which a neighbour counts as dependent."""
    voxelArrayShift: int | float = 0
    """Added to the values for Energy, TotalEnergy and RootMeanSquared."""
    sigma: list[PositiveInt | PositiveFloat] = Field([])
    """Widths of the LoG filter in mm. As in pyradiomics, 1 and 1.0 name their columns differently."""
    wavelet: str = "coif1"
    """A discrete wavelet of PyWavelets."""
    level: Annotated[int, Field(ge=1, le=10)] = 1
    """Number of wavelet decompositions that give images."""
    start_level: Annotated[int, Field(ge=0, le=10)] = 0
    """Number of wavelet decompositions before those."""
    gradientUseSpacing: bool = True
    """Take the gradient per mm rather than per voxel."""
    lbp2DRadius: Annotated[float, Field(gt=0, le=100)] = 1
    """Radius of the LBP2D circle, in pixels."""
    lbp2DSamples: Annotated[int, Field(ge=1, le=48)] = 8
    """Points on that circle."""
    lbp2DMethod: Literal["default", "ror", "uniform", "var"] = "uniform"
    """How LBP2D codes the points, as in scikit-image."""
    lbp3DLevels: Annotated[int, Field(ge=1, le=10)] = 2
    """Degrees of spherical harmonics for LBP3D."""
    lbp3DIcosphereRadius: Annotated[float, Field(gt=0, le=100)] = 1
    """Radius of the LBP3D sphere, in voxels."""
    lbp3DIcosphereSubdivision: Annotated[int, Field(ge=0, le=3)] = 1
    """Subdivisions of that sphere's icosahedron."""

    @model_validator(mode="before")
    @classmethod
    def _blank_is_default(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        blank = {key for key in cls.model_fields if data.get(key, 0) is None} - {"interpolator"}
        return {key: value for key, value in data.items() if key not in blank}

    @field_validator("wavelet")
    @classmethod
    def _known_wavelet(cls, name: str) -> str:
        if name != "coif1":
            import pywt

            if name not in (known := pywt.wavelist(kind="discrete")):
                raise ValueError(f"unknown wavelet '{name}'. {suggestion(name, known)}")
        return name

    @property
    def across(self) -> int | None:
        """The array axis that texture does not cross."""
        return self.force2Ddimension if self.force2D else None


class Setting(ImageTypeSetting):
    """The `setting` section."""

    convention: Convention = "pyradiomics"
    """Whose definitions hold where pyradiomics departs from the IBSI standard."""
    allow_flat: bool = False
    """Let `extract` go on where the VOI's values span less than one bin."""
    label: PositiveInt | None = None
    """The mask's value in the VOI."""
    label_channel: Annotated[int, Field(ge=0)] | None = None
    """The channel of a mask that has several, from 0."""
    correctMask: bool = False
    """Resample a mask on another grid to the image's, by nearest neighbour."""
    geometryTolerance: PositiveFloat | None = None
    """How far the grids of image and mask may differ: a share of a voxel, or a direction cosine."""
    minimumROIDimensions: Literal[1, 2, 3] = 2
    """Fail a VOI that extends along fewer axes."""
    minimumROISize: PositiveInt | None = None
    """Fail a VOI of this many voxels or fewer."""
    normalize: bool = False
    """Scale the whole image to mean 0 and standard deviation normalizeScale."""
    normalizeScale: PositiveFloat = 1
    """The standard deviation after normalising."""
    removeOutliers: PositiveFloat | None = None
    """When normalising, clip at this many standard deviations."""
    resampledPixelSpacing: _Spacing | None = None
    """Resample to this (x, y, z) spacing in mm; 0 keeps an axis."""
    interpolator: Interpolator | Annotated[int, Field(ge=1, le=10)] | None = "sitkBSpline"
    """The image's interpolator in SimpleITK. A blank turns resampling off."""
    roundIntensities: bool | None = None
    """Under `convention: ibsi`, round after resampling. By default, images of whole numbers are rounded."""
    padDistance: Annotated[int, Field(ge=0, le=10_000)] = 5
    """Voxels kept around the VOI by resampling and preCrop. Filters see only that crop."""
    preCrop: bool = False
    """Crop before filtering. It changes filtered values as it does in pyradiomics, and gains no speed."""
    resegmentRange: Annotated[list[float], Field(min_length=1, max_length=2)] | None = None
    """Keep the voxels from a lower bound, or between two bounds."""
    resegmentMode: Literal["absolute", "relative", "sigma"] = "absolute"
    """The bounds' unit: image values, shares of the VOI's maximum, or standard deviations from its mean."""
    resegmentOutliers: PositiveFloat | None = None
    """After resegmentRange, also drop the voxels more than this many standard deviations from the mean."""
    resegmentShape: bool = False
    """Measure shape on the resegmented mask."""
    additionalInfo: bool = False
    """Have `RadiomicsExtractor` return `diagnostics_*` entries. `extract` always writes features.json."""

    @property
    def resamples(self) -> bool:
        return self.resampledPixelSpacing is not None and self.interpolator is not None

    @property
    def is_ibsi(self) -> bool:
        return self.convention == "ibsi"


class Params(Settings):
    """A pyradiomics parameter file."""

    setting: Setting = Field(default_factory=Setting)
    """Preprocessing, binning and texture settings."""
    imageType: dict[str, dict[str, Any] | None] = Field({})
    """The original and filtered images to measure, each with any settings of its own. Default: Original."""
    featureClass: dict[str, list[str] | None] = Field({})
    """The classes to compute, each with a list of features, or blank for its usual ones. Default: all."""

    @model_validator(mode="before")
    @classmethod
    def _segment_based(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        if data.get("voxelSetting"):
            raise ValueError("'voxelSetting' is not supported: there are no voxel-wise maps. Remove it.")
        return {
            key: value
            for key, value in data.items()
            if key != "voxelSetting" and not (value is None and key in cls.model_fields)
        }

    @field_validator("imageType")
    @classmethod
    def _known_types(cls, types: dict[str, dict[str, Any] | None]) -> dict[str, dict[str, Any] | None]:
        checked: dict[str, dict[str, Any] | None] = {}
        for name, own in types.items():
            if name not in IMAGE_TYPES:
                raise ValueError(f"unknown image type '{name}'. {suggestion(name, IMAGE_TYPES)}")
            for key in own or {}:
                if key in Setting.model_fields and key not in ImageTypeSetting.model_fields:
                    raise ValueError(f"'{key}' cannot be set for {name} alone. Move it to 'setting'.")
            given, values = {key.lower() for key in own or {}}, validate(ImageTypeSetting, own or {}, name)
            checked[name] = {key: value for key, value in values if key.lower() in given}
        return checked

    @field_validator("featureClass")
    @classmethod
    def _known_features(cls, classes: dict[str, list[str] | None]) -> dict[str, list[str] | None]:
        from radiopipe.radiomics.catalogue import CLASSES

        for name, features in classes.items():
            if name not in CLASSES:
                raise InputError(f"unknown feature class '{name}'. {suggestion(name, CLASSES)}")
            known = [feature.name for feature in CLASSES[name]]
            for feature in features or []:
                if feature not in known:
                    raise InputError(f"{name} has no feature '{feature}'. {suggestion(feature, known)}")
        return classes

    def image_types(self) -> dict[str, Setting]:
        """Each enabled image type with the settings that hold for it; none if only shape is wanted."""
        if self.featureClass and all(name.startswith("shape") for name in self.featureClass):
            return {}
        return {
            name: Setting.model_validate(dict(self.setting) | own) if own else self.setting
            for name, own in (self.imageType or {"Original": {}}).items()
        }

    def with_setting(self, **changes: Any) -> Self:
        return self.model_copy(update={"setting": self.setting.model_copy(update=changes)})
