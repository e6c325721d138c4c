"""A case's signal as concentration: where TR, flip angle, relaxivity and T10 come from."""

from functools import cached_property

import numpy as np

from radiopipe.errors import InputError
from radiopipe.imaging.geometry import index_map
from radiopipe.imaging.image import Image, Mask
from radiopipe.imaging.read import read_image
from radiopipe.kinetics.constants import RELAXIVITY, T10_S, at_field
from radiopipe.kinetics.signal import fit_t1, to_concentration
from radiopipe.providers.kinetics.series import Series, voxel_curves

_BATCH = 2**15  # voxels converted at a time, which bounds the temporary arrays
_ASSUMED_TESLA = 3.0


class Converter:
    """Turns the signal of a case's regions into mM. The result leaves out skipped frames."""

    def __init__(self, series: Series, baseline: slice) -> None:
        self.series, self.settings, self.baseline = series, series.settings, baseline
        self.frames = slice(self.settings.skip_frames, None)

    def lesion(self) -> np.ndarray:
        """(voxels, frames), with NaN where a voxel does not convert."""
        signal = self.series.signal
        if self.settings.values == "concentration":
            return self._clipped(signal[:, self.frames].copy())
        t10 = self._measured_t10(self.series.lesion)
        if t10 is None:
            t10 = np.full(len(signal), self._assumed_t10("lesion", "t10_s"))
        self.series.quality["t10_s"] = _median(t10, "lesion")
        curves = np.empty(signal[:, self.frames].shape, np.float32)
        for start in range(0, len(signal), _BATCH):
            batch = slice(start, start + _BATCH)
            curves[batch] = self._convert(signal[batch], t10[batch])
        return curves

    def region(self, signal: np.ndarray, mask: Mask, tissue: str) -> np.ndarray:
        """The mean signal of the muscle or the blood in mM. Averaging first keeps noise from biasing it."""
        if self.settings.values == "concentration":
            return self._clipped(signal[self.frames])
        setting = f"{tissue}_t10_s"
        # Inflow spoils the T1 measured in an artery, so blood's is always assumed.
        t10 = self._measured_t10(mask) if tissue == "muscle" and self.settings.muscle_t10_s is None else None
        t10_s = self._assumed_t10(tissue, setting) if t10 is None else _median(t10, tissue)
        self.series.quality[setting] = t10_s
        curve = self._convert(signal, t10_s)
        if not np.isfinite(curve).all():
            raise InputError(
                f"the {tissue}'s signal is zero before contrast, or rises more than a T10 of {t10_s:.3g} s "
                f"allows. Check its mask, the flip angle, TR and {setting}, and that the series is not a "
                "subtraction."
            )
        return curve

    def _convert(self, signal: np.ndarray, t10_s: np.ndarray | float) -> np.ndarray:
        series, settings = self.series, self.settings
        tr_s, flip_deg = series.required("repetition_time_ms") / 1000, series.required("flip_angle_deg")
        relaxivity = settings.relaxivity or at_field(RELAXIVITY[settings.agent], self._tesla, "relaxivity")
        before = signal[..., self.baseline].mean(axis=-1, dtype=float)
        return self._clipped(
            to_concentration(signal[..., self.frames], before, tr_s, flip_deg, t10_s, relaxivity)
        )

    def _clipped(self, curves: np.ndarray) -> np.ndarray:
        return np.maximum(curves, 0) if self.settings.clip_negative else curves

    @cached_property
    def _tesla(self) -> float:
        if (tesla := self.series.fact("field_strength_t")) is None:
            self.series.case.note("The field strength is unknown, so 3 T is assumed. Give field_strength_t.")
        return tesla or _ASSUMED_TESLA

    def _assumed_t10(self, tissue: str, setting: str) -> float:
        return getattr(self.settings, setting) or at_field(T10_S[tissue], self._tesla, setting)

    def _measured_t10(self, mask: Mask) -> np.ndarray | None:
        """Seconds at each voxel of a mask, if the settings name a map or variable flip angles."""
        if not (column := self.settings.t10_map or self.settings.t10_series):
            return None
        image = self.series.case.image(column)
        values = _sampled(image, mask, column)
        if self.settings.t10_series:
            return fit_t1(*self._t10_protocol(image, column), values)
        if image.frames > 1:
            raise InputError(
                f"the '{column}' image has {image.frames} frames. Give one map, or use t10_series."
            )
        t10 = np.where(values[:, 0] > 0, values[:, 0], np.nan).astype(float)
        # No tissue has a T1 between 20 s and 50 ms, so the unit is never in doubt.
        typical = _median(t10, f"'{column}' map")
        if not (0.05 <= typical <= 20 or 50 <= typical <= 20_000):
            raise InputError(
                f"the '{column}' map has a median of {typical:.3g}. Give T1 in seconds or milliseconds."
            )
        return t10 / 1000 if typical > 20 else t10

    def _t10_protocol(self, image: Image, column: str) -> tuple[list[float], list[float]]:
        """The flip angle in degrees and TR in seconds of each image."""
        paths = self.series.case.row.paths(column)
        each = len(paths) == image.frames
        headers = (
            [read_image(path).acquisition for path in paths] if each else [image.acquisition] * image.frames
        )
        angles = self.settings.t10_flip_angles_deg or [header.flip_angle_deg or 0.0 for header in headers]
        if len(angles) != image.frames or len(set(angles)) < 2 or not all(angles):
            raise InputError(
                f"the '{column}' cell gives {image.frames} image(s), and T10 needs two or more flip angles. "
                "Give the angle of each, in order, under t10_flip_angles_deg."
            )
        stated = self.settings.t10_repetition_time_ms
        trs = [
            stated or header.repetition_time_ms or self.series.required("repetition_time_ms")
            for header in headers
        ]
        return angles, [tr / 1000 for tr in trs]


def _median(t10: np.ndarray, region: str) -> float:
    if np.isnan(t10).all():
        raise InputError(f"T10 is missing throughout the {region}. Check that the T1 images cover it.")
    return float(np.nanmedian(t10))


def _sampled(image: Image, mask: Mask, column: str) -> np.ndarray:
    """Another image's (voxels, frames) nearest to a mask's voxels, and NaN where it does not reach."""
    if not (image.grid.placed and mask.grid.placed):
        if image.grid.shape != mask.grid.shape:
            raise InputError(f"the '{column}' image has another size than the series. Save both on one grid.")
        return voxel_curves(image, mask)
    matrix = index_map(mask.grid.crop(mask.bounds), image.grid)
    index = np.rint(np.argwhere(mask.array[mask.bounds]) @ matrix[:3, :3].T + matrix[:3, 3]).astype(int)
    covered = ((index >= 0) & (index < image.grid.shape)).all(axis=1)
    values = np.full((len(index), image.frames), np.nan)
    if covered.any():
        low, high = index[covered].min(axis=0), index[covered].max(axis=0) + 1
        z, y, x = map(slice, low, high)
        values[covered] = image.stack((z, y, x))[:, *(index[covered] - low).T].T
    return values
