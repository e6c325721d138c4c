"""Time-intensity and particle flow features of a contrast-enhanced ultrasound clip."""

import numpy as np
from pydantic import Field

from radiopipe.errors import InputError
from radiopipe.imaging.frames import first_enhanced
from radiopipe.imaging.image import Image, Mask, require_finite
from radiopipe.kinetics.flow_field import contrast_region, flow_field
from radiopipe.kinetics.flow_settings import FlowSettings
from radiopipe.kinetics.perfusion import CURVE_FEATURES, curve_features, flow_features, linearise
from radiopipe.providers.base import Features, Provider
from radiopipe.providers.case import Case

FRAMES_AT_ONCE = 256  # keeps the memory of a long clip bounded
LEAST_BASELINE_FRAMES = 3


class PerfusionSettings(FlowSettings):
    dynamic_range_db: float | None = Field(None, gt=0, le=200)
    """The display's dynamic range. If given, grey levels are linearised to echo power before averaging."""
    white: float = Field(255, gt=0)
    """The grey level at the top of the dynamic range."""
    smoothing_s: float = Field(1.0, ge=0, le=30)
    """The width of the moving average that takes the pulse and the speckle out of the curve."""
    window_s: float | None = Field(None, gt=0)
    """Describe only this long after arrival. Set it where clips differ in length."""
    flow: bool = True
    """Add statistics of the particle flow after arrival."""


class PerfusionProvider(Provider[PerfusionSettings]):
    """Speeds carry their unit in their name, so clips with and without a pixel size never share a column."""

    settings_type = PerfusionSettings

    def check(self, case: Case) -> None:
        self._open(case)

    def _open(self, case: Case) -> tuple[Image, Mask]:
        settings = self.settings
        clip = case.image(settings.image)
        region = contrast_region(clip, case.mask(settings.mask, on=settings.image), settings)
        case.note(*region.notes)
        return clip, region

    def extract(self, case: Case) -> Features:
        settings = self.settings
        clip, region = self._open(case)
        times = np.asarray(clip.times_s)
        injection = clip.acquisition.injection_time_s
        times = times - (times[0] if injection is None else injection)
        curve = self._curve(clip, region)

        features = dict.fromkeys(CURVE_FEATURES, np.nan)
        if (first := first_enhanced(curve)) is None:
            case.note("The region does not enhance, so it has no time-intensity features.")
        else:
            features = curve_features(times, curve, first, settings.smoothing_s, settings.window_s)
            if first < LEAST_BASELINE_FRAMES:
                case.note("The clip may start after the contrast arrived: its baseline is doubtful.")
            if settings.window_s and features["arrival"] + settings.window_s > times[-1]:
                case.note(f"The clip ends less than window_s ({settings.window_s:g} s) after arrival.")
        features["meta.clip_length_s"] = float(times[-1] - times[0])
        if settings.flow:
            field = flow_field(clip, region, settings)
            case.note(*field.notes)
            unit = "mm" if clip.grid.spacing_known else "px"
            enhanced = field.velocity[field.starts >= (first or 0)]
            features |= flow_features(enhanced, field.inside, np.array(clip.grid.spacing[1:]), unit)
            features["meta.flow_at_limit"] = field.at_limit
        return features

    def _curve(self, clip: Image, region: Mask) -> np.ndarray:
        """The region's mean in every frame."""
        decibels, white = self.settings.dynamic_range_db, self.settings.white
        means = []
        for start in range(0, clip.frames, FRAMES_AT_ONCE):
            frames = range(start, min(start + FRAMES_AT_ONCE, clip.frames))
            values = clip.stack(region.bounds, frames)[:, region.array[region.bounds]]
            require_finite(values)
            if decibels and values.max() > white:
                raise InputError(f"grey levels pass {white:g}. Set 'white' to the display's brightest level.")
            means.append(
                (linearise(values, decibels, white) if decibels else values).mean(axis=1, dtype=float)
            )
        return np.concatenate(means)

    def images(self) -> list[str]:
        return [self.settings.image]

    def masks(self) -> list[str]:
        return [self.settings.mask]

    def methods(self) -> str:
        settings = self.settings
        scale = "Intensities were not linearised: they are the display's log-compressed grey levels."
        if settings.dynamic_range_db:
            scale = f"Grey levels were linearised to echo power (range {settings.dynamic_range_db:g} dB)."
        flow = (
            f" Particle flow was measured by matching {settings.patch} × {settings.patch} patches in "
            f"{settings.pairs} pairs of adjacent frames, and summarised after arrival."
        )
        return (
            f"Perfusion features ('{self.name}') describe the region's mean time-intensity curve above its "
            f"baseline, smoothed over {settings.smoothing_s:g} s. {scale}{flow * settings.flow}"
        )
