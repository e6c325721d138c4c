"""The settings of the `kinetics` provider."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from radiopipe.settings import Settings, SettingsPath

Model = Literal[
    "reference_region", "reference_tofts", "tofts", "extended_tofts", "patlak", "exchange", "enhancement"
]
Agent = Literal["gadopentetate", "gadoteridol", "gadodiamide", "gadoterate", "gadobutrol", "gadobenate"]
# The bounds of these refuse the usual slips: milliseconds for seconds, and radians for degrees.
T1 = Annotated[float, Field(ge=0.05, le=10)]
FlipAngle = Annotated[float, Field(ge=1, le=90)]
Rate = Annotated[float, Field(ge=0.005, le=5)]
Frame = Annotated[int, Field(ge=0)]


class Protocol(Settings):
    """Facts of the scan. A manifest column of the same name wins over these, and these over the header."""

    repetition_time_ms: Annotated[float, Field(ge=0.5, le=100)] | None = None
    """TR of the spoiled gradient echo sequence."""
    flip_angle_deg: FlipAngle | None = None
    """Its flip angle."""
    field_strength_t: Annotated[float, Field(gt=0, le=25)] | None = None
    """Chooses the assumed T10 and relaxivity. Where nothing states it, 3 T is assumed and noted."""
    injection_time_s: float | None = None
    """When contrast was injected, on the clock of the frame times."""


class KineticsSettings(Protocol):
    """Voxel-wise kinetics of a DCE-MRI series."""

    model: Model = "reference_region"
    """`reference_*` need a muscle (`reference_tofts` has no vp); `enhancement` suits 3 to 6 phases."""
    image: str = "image"
    """The manifest column of the series."""
    mask: str = "mask"
    """The manifest column of the lesion's mask."""
    largest_lesion: bool = False
    """Where the mask holds several lesions, measure only the largest."""
    motion_correction: bool = False
    """Register every frame rigidly to the early phase, on which masks are drawn."""

    skip_frames: Frame = 0
    """Frames to ignore at the start, before the signal is steady. An odd first frame is detected."""
    baseline_frames: Annotated[int, Field(ge=1)] | None = None
    """The number of pre-contrast frames, skipped ones included. Unset, it is detected."""
    arrival_s: float | None = None
    """When the bolus reaches the lesion, on the clock of the frame times. Unset, it is detected."""
    window_s: Annotated[float, Field(gt=0)] | None = None
    """Seconds after arrival over which TTP, peak, slope and AUC are read. Unset, to the last frame."""
    early_frame: Frame | None = None
    """The early post-contrast phase. Unset, it is chosen as `frame: early` is."""

    values: Literal["signal", "concentration"] = "signal"
    """What the series holds: raw signal, or concentration in mM that needs no conversion."""
    agent: Agent = "gadopentetate"
    """The contrast agent, which gives the relaxivity. It cancels in the reference-region parameters."""
    relaxivity: Annotated[float, Field(ge=0.5, le=50)] | None = None
    """r1 in 1/(mM·s), in place of the agent's."""
    t10_s: T1 | None = None
    """The lesion's assumed pre-contrast T1. Unset, 1.27 s at 1.5 T and 1.68 s at 3 T."""
    muscle_t10_s: T1 | None = None
    """The muscle's. Unset, it is measured as the lesion's is, or else 1.01 s at 1.5 T and 1.41 s at 3 T."""
    blood_t10_s: T1 | None = None
    """That of blood, for `arterial_mask`. Unset, 1.44 s at 1.5 T and 1.63 s at 3 T."""
    t10_map: str | None = None
    """The manifest column of a pre-contrast T1 map, in seconds or milliseconds."""
    t10_series: str | None = None
    """The manifest column of pre-contrast images at several flip angles, from which T10 is fitted."""
    t10_flip_angles_deg: Annotated[list[FlipAngle], Field(min_length=2)] | None = None
    """The flip angle of each of those images. Unset, each path's header gives it."""
    t10_repetition_time_ms: Annotated[float, Field(ge=0.5, le=1000)] | None = None
    """Their TR. Unset, their headers give it, or else it is the series' TR."""

    reference_mask: str = "reference_mask"
    """The manifest column of the reference muscle's mask."""
    muscle_ktrans: Rate | Literal["tail"] = 0.07
    """The muscle's assumed Ktrans in 1/min, which scales Ktrans and vp. `tail` measures it from an artery."""
    muscle_kep: Rate | Literal["estimate"] = 0.5
    """The muscle's assumed kep in 1/min. `estimate` takes it from the lesion's voxels."""
    tail_start_s: Annotated[float, Field(ge=0)] = 120
    """Seconds after arrival at which the arterial tail starts, for `muscle_ktrans: tail`."""
    bounded: bool = True
    """Hold reference-region parameters in their physical range. `false` gives the published linear fit."""

    arterial_mask: str | None = None
    """The manifest column of an artery's mask. With no `arterial_*` setting, Parker's curve is the input."""
    arterial_curve: str | None = None
    """A manifest column of plasma concentrations in mM, one for each frame, separated by spaces."""
    arterial_file: SettingsPath | None = None
    """A sheet with one input for all cases: `time_s`, and `plasma_mm` or `blood_mm`."""
    delay_s: Annotated[float, Field(ge=-600, le=600)] | Literal["estimate"] = "estimate"
    """How long the lesion lags the input; Parker's curve starts at the arrival. One value serves a lesion."""
    dose_mmol_kg: Annotated[float, Field(gt=0, le=1)] = 0.1
    """The dose, which scales Parker's curve."""
    haematocrit: Annotated[float, Field(ge=0, le=0.8)] = 0.42
    """The red cells' share of blood, for turning blood into plasma and back."""

    clip_negative: bool = False
    """Set negative concentrations to zero, as some published analyses do. It biases noisy curves upwards."""
    min_peak_mm: Annotated[float, Field(ge=0)] = 0.01
    """Voxels whose concentration never exceeds this are counted and left out."""
    max_at_bound: Annotated[float, Field(ge=0, le=1)] = 0.5
    """A map with more than this share of its voxels at a bound is not measurable."""

    late_frame: Frame | None = None
    """The late phase of `enhancement`. Unset, the one nearest 450 s after injection, or else the last."""
    min_enhancement: Annotated[float, Field(ge=0)] = 70
    """The percent enhancement from which a voxel counts as enhancing."""
    background_percent: Annotated[float, Field(ge=0, le=100)] = 60
    """An enhancing voxel's pre-contrast signal is at least this percent of the box's 95th percentile."""
    min_neighbours: Annotated[int, Field(ge=0, le=26)] = 4
    """An enhancing voxel touches at least this many others."""
    min_ser: Annotated[float, Field(ge=0)] = 0.9
    """The signal enhancement ratio from which a voxel counts towards `ftv_ser_ml`."""
    plateau_percent: Annotated[float, Field(ge=0, le=100)] = 10
    """A late change within this percent is a plateau; above is persistent and below is washout."""

    picture: bool = True
    """Save a picture of each case's curves and map."""
    save_maps: bool = False
    """Save each map as NIfTI on the series' grid, with NaN where it has no value."""

    @property
    def uses_muscle(self) -> bool:
        return self.model in ("reference_region", "reference_tofts")

    @property
    def has_measured_input(self) -> bool:
        return bool(self.arterial_mask or self.arterial_curve or self.arterial_file)

    @model_validator(mode="after")
    def _agree(self) -> Self:
        for rivals in (
            ("t10_s", "t10_map", "t10_series"),
            ("arterial_mask", "arterial_curve", "arterial_file"),
        ):
            if len(given := [name for name in rivals if getattr(self, name) is not None]) > 1:
                raise ValueError(f"{' and '.join(given)} give the same thing. Keep one.")
        wants_tail = self.uses_muscle and self.muscle_ktrans == "tail"
        if wants_tail and not self.has_measured_input:
            raise ValueError("'muscle_ktrans: tail' needs arterial_mask, arterial_curve or arterial_file.")
        if self.has_measured_input and not wants_tail and (self.uses_muscle or self.model == "enhancement"):
            raise ValueError(
                f"the model '{self.model}' would ignore the artery. Set 'model: extended_tofts'."
            )
        if not self.bounded and not self.uses_muscle:
            raise ValueError("'bounded: false' is only for the reference-region models. Remove it.")
        if self.t10_flip_angles_deg and not self.t10_series:
            raise ValueError("t10_flip_angles_deg needs t10_series, the manifest column of those images.")
        if self.baseline_frames is not None and self.baseline_frames <= self.skip_frames:
            raise ValueError("skip_frames leaves no baseline frame. Make baseline_frames larger.")
        if self.model == "enhancement" and self.values == "concentration":
            raise ValueError("the model 'enhancement' needs raw signal. Remove 'values: concentration'.")
        return self
