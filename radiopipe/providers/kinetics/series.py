"""A case's dynamic series as curves: its lesion, protocol and timing, and the signal inside any mask."""

import math
from dataclasses import dataclass

import numpy as np

from radiopipe.errors import InputError
from radiopipe.imaging.frames import first_enhanced, phase_frame
from radiopipe.imaging.image import Image, Mask
from radiopipe.imaging.lesions import largest_lesion
from radiopipe.kinetics.settings import KineticsSettings, Protocol
from radiopipe.providers.base import Features
from radiopipe.providers.case import Case
from radiopipe.providers.kinetics.picture import Chart
from radiopipe.settings import validate

_STACK_VOXELS = 2**24  # of a box, over as many frames as are read together
_LARGE_MOTION_MM = 10.0
_SPAN_S = (30, 7200)  # times in another unit fall outside


@dataclass(frozen=True)
class Measured:
    """What a model leaves. Each map has one value for each voxel of the lesion, or NaN."""

    maps: dict[str, np.ndarray]
    features: Features
    chart: Chart
    shown: str  # the map in the picture
    title: str


class Series:
    """The frames of one case. Frame numbers count from the file's first, skipped ones included."""

    def __init__(self, case: Case, settings: KineticsSettings) -> None:
        self.case, self.settings = case, settings
        self.image = case.image(settings.image)
        lesion = self.mask(settings.mask)
        self.lesion = largest_lesion(lesion) if settings.largest_lesion else lesion
        case.note(*self.lesion.notes)
        self.quality: Features = {}
        self._check_frames()
        self.stated = self._stated_protocol()
        self.signal = voxel_curves(self.image, self.lesion)
        self.mean = mean_of(self.signal, "lesion")
        self._skip_unsteady_frame()
        self.early = self.phase("early") if settings.early_frame is None else settings.early_frame
        if settings.motion_correction:
            self._correct_motion()

    def mask(self, column: str) -> Mask:
        return self.case.mask(column, self.settings.image)

    def fact(self, name: str) -> float | None:
        """A field of `Protocol`, from the manifest, the settings or else the header."""
        stated, header = getattr(self.stated, name), getattr(self.image.acquisition, name)
        if stated is None:
            source = (
                f"the header of {self.case.cell(self.settings.image)} (state the right value in the manifest)"
            )
            return getattr(validate(Protocol, {name: header}, source), name)
        if header is not None and not math.isclose(stated, header, rel_tol=0.02):
            self.case.note(f"{name} is taken as {stated:g}, although the header says {header:g}.")
        return stated

    def required(self, name: str) -> float:
        """A fact without which signal cannot become concentration."""
        if (value := self.fact(name)) is None:
            raise InputError(
                f"the header of {self.case.cell(self.settings.image)} does not give {name}, which "
                "concentrations need. Add a manifest column of that name, or set it for the kinetics "
                "provider."
            )
        return value

    def phase(self, name: str) -> int:
        """The frame that `frame: early` or `frame: late` names."""
        start = self.fact("injection_time_s")
        return phase_frame(
            name, self.mean, self.image.times_s, self.settings.arrival_s if start is None else start
        )

    def first_enhanced(self, curve: np.ndarray) -> int | None:
        """The first frame of a mean curve that contrast has reached, unless the settings say."""
        settings = self.settings
        if settings.baseline_frames is not None:
            return settings.baseline_frames
        if settings.arrival_s is not None and self.image.times_s:
            return int(np.searchsorted(self.image.times_s, settings.arrival_s, side="right"))
        first = first_enhanced(curve[settings.skip_frames :])
        return None if first is None else first + settings.skip_frames

    def _check_frames(self) -> None:
        frames = self.image.frames
        if frames - self.settings.skip_frames < 3 or self.image.energies_kev:
            raise InputError(
                f"{self.case.cell(self.settings.image)} has {frames} frame(s), but kinetics need at least "
                "three phases. Give the whole dynamic series: a 4D file, a DICOM folder, or paths joined by "
                "'|'."
            )
        if (times := self.image.times_s) and not _SPAN_S[0] <= (span := times[-1] - times[0]) <= _SPAN_S[1]:
            raise InputError(
                f"the {frames} frames of {self.case.cell(self.settings.image)} span {span:,g} s, which no "
                "contrast study does. Give their times in seconds, not minutes or milliseconds, in a 'times' "
                "column."
            )
        for name in ("baseline_frames", "early_frame", "late_frame"):
            if (getattr(self.settings, name) or 0) >= frames:
                raise InputError(f"{name} is past the series' {frames} frames, which count from 0. Lower it.")

    def _skip_unsteady_frame(self) -> None:
        """The first frame may be taken before the magnetisation settles, and would spoil the baseline."""
        others = self.mean[1 : self.first_enhanced(self.mean) or 1]
        if self.settings.skip_frames or len(others) < 2:
            return
        level = np.median(others)
        if self.settings.values == "signal" and self.mean[0] - level > max(
            0.05 * level, 3 * np.ptp(others[:3])
        ):
            self.settings = self.settings.model_copy(update={"skip_frames": 1})
            self.case.note("The first frame is brighter than the rest of the baseline, so it was skipped.")

    def _stated_protocol(self) -> Protocol:
        values = {name: getattr(self.settings, name) for name in Protocol.model_fields}
        for name in values:
            if numbers := self.case.row.numbers(self.settings.image, name):
                values[name] = numbers[0] if len(numbers) == 1 else numbers
        return validate(Protocol, values, "manifest")

    def _correct_motion(self) -> None:
        from radiopipe.kinetics.motion import correct_motion

        region = self.lesion.array
        for column in other_masks(self.settings):
            region = region | self.mask(column).array
        self.image, moved = correct_motion(self.image, Mask(region, self.lesion.grid), self.early)
        self.signal = voxel_curves(self.image, self.lesion)
        self.mean = mean_of(self.signal, "lesion")
        self.quality["motion_mm"] = moved
        advice = " That is a lot: look at the picture." if moved > _LARGE_MOTION_MM else ""
        self.case.note(f"Motion correction moved the frames by up to {moved:.1f} mm.{advice}")

    @property
    def voxel_ml(self) -> float:
        """NaN where the file gives no voxel size."""
        if not self.image.grid.spacing_known:
            self.case.note(
                "The voxel size is unknown, so volumes and areas are left out. Give pixel_spacing_mm."
            )
            return math.nan
        return math.prod(self.image.grid.spacing) / 1000


def other_masks(settings: KineticsSettings) -> list[str]:
    """The manifest columns of the muscle and the artery, where the model reads them."""
    muscle = [settings.reference_mask] if settings.uses_muscle else []
    return muscle + ([settings.arterial_mask] if settings.arterial_mask else [])


def voxel_curves(image: Image, mask: Mask) -> np.ndarray:
    """The values inside a mask as (voxels, frames), without holding all the frames of a large box."""
    inside = mask.array[mask.bounds]
    curves = np.empty((image.frames, np.count_nonzero(inside)), np.float32)
    together = max(_STACK_VOXELS // inside.size, 1)
    for start in range(0, image.frames, together):
        frames = range(start, min(start + together, image.frames))
        curves[start : start + together] = image.stack(mask.bounds, frames)[:, inside]
    return curves.T


def mean_of(curves: np.ndarray, region: str) -> np.ndarray:
    """The mean of the curves that have a value in every frame."""
    whole = np.isfinite(curves).all(axis=1)
    if not whole.any():
        raise InputError(
            f"no voxel of the {region} has a value in every frame. Check the series and the mask."
        )
    return curves.mean(axis=0, dtype=float, where=whole[:, None])
