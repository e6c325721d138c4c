"""The `radiomics` provider: handcrafted features from radiopipe's own engine."""

import math
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from radiopipe.errors import InputError, listing
from radiopipe.imaging.align import align
from radiopipe.imaging.frames import choose_frame
from radiopipe.imaging.image import Grid, Image, Mask, require_finite
from radiopipe.imaging.lazy import naming
from radiopipe.imaging.lesions import largest_lesion
from radiopipe.imaging.read import MaskFile, open_mask
from radiopipe.imaging.segments import choose_segment
from radiopipe.providers.base import Features, Provider
from radiopipe.providers.case import Case
from radiopipe.providers.radiomics.methods import describe
from radiopipe.providers.radiomics.settings import RadiomicsSettings
from radiopipe.radiomics.preprocess import flatness, preprocess
from radiopipe.radiomics.scan import Scan, Voi

if TYPE_CHECKING:
    from radiopipe.radiomics.engine import Engine


class RadiomicsProvider(Provider[RadiomicsSettings]):
    """Shape, first-order and texture features of one frame, in the lesion or a region made from it."""

    settings_type = RadiomicsSettings
    software = "radiopipe's engine"

    def __init__(self, name: str, settings: RadiomicsSettings) -> None:
        super().__init__(name, settings)
        self.params = settings.in_effect()

    def images(self) -> list[str]:
        return [self.settings.image]

    def masks(self) -> list[str]:
        return [self.settings.mask]

    def methods(self) -> str:
        return describe(self.name, self.settings, self.params, self.software)

    def stored_settings(self) -> dict[str, Any]:
        return self.settings.model_copy(update={"params": self.params}).model_dump(mode="json")

    def extract(self, case: Case) -> Features:
        lesion = self._lesion(case)
        return self._measure_region(case, lesion, self._frame(case, lesion))

    def check(self, case: Case) -> None:
        lesion = self._lesion(case)
        inputs = self._inputs(
            case.image(self.settings.image), self._frame(case, lesion), self._region(lesion)
        )
        scan, voi, _ = preprocess(*inputs, self.params.setting)
        require_finite(scan.values(voi))
        self.check_flatness(case, flatness(scan, voi, self.params.image_types()))

    def repeats(self, case: Case) -> dict[str, Features]:
        if not self.settings.perturbations:
            return {}
        from radiopipe.radiomics.regions import perturbed, pixel_size

        lesion, quiet = self._lesion(case), replace(case, notes=[])
        frame, shift = self._frame(quiet, lesion), self.settings.perturb_mm
        if shift:
            _require_spacing(lesion, "perturb_mm")
        else:
            shift = min(max(1.0, pixel_size(lesion)), 5 * pixel_size(lesion))
        repeats = {}
        for number in range(1, self.settings.perturbations + 1):
            try:
                repeats[f"perturbed_{number}"] = self._measure_region(
                    quiet, perturbed(lesion, shift, number), frame
                )
            except InputError as error:
                case.note(f"Perturbed mask {number} is left out of the ICC: {error}")
        return repeats

    @cached_property
    def engine(self) -> "Engine":
        from radiopipe.radiomics.engine import Engine

        return Engine(self.params)

    def measure(self, case: Case, scan: Scan, voi: Voi) -> Features:
        """The features of a prepared image and VOI."""
        result = self.engine.measure(scan, voi)
        self.check_flatness(case, result.flatness)
        case.note(*result.notes)
        if undefined := [name for name, value in result.features.items() if math.isnan(value)]:
            case.note(f"The VOI is too small or scattered to define {listing(undefined, 3)}.")
        if self.params.setting.additionalInfo:
            case.note(f"'{self.name}' measured {result.voxels:,} voxels.")
        return result.features

    def check_flatness(self, case: Case, warning: str) -> None:
        if warning and not self.params.setting.allow_flat:
            raise InputError(f"{warning} To accept flat texture, set 'allow_flat: true'.")
        if warning:
            case.note(f"Flat texture was allowed: {warning}")

    def _lesion(self, case: Case) -> Mask:
        settings, setting = self.settings, self.params.setting
        has_channel = setting.label_channel is not None or case.cell("label_channel")
        if settings.as_pyradiomics or has_channel or setting.geometryTolerance:
            mask = self._mask_as_pyradiomics(case)
        else:
            mask = case.mask(settings.mask, on=settings.image, segment=str(setting.label or "") or None)
        if settings.largest_lesion:
            mask = largest_lesion(mask)
        case.note(*mask.notes)
        case.used[settings.mask] = mask
        return mask

    def _mask_as_pyradiomics(self, case: Case) -> Mask:
        """The mask on its own grid where that grid shapes pyradiomics's values; else on the image's."""
        settings, setting = self.settings, self.params.setting
        image, (path, *others) = case.image(settings.image), case.row.paths(settings.mask)
        if others:
            raise InputError(f"the '{settings.mask}' cell names several files. Give one mask.")
        source, grid = open_mask(path), image.grid
        with naming(path):
            mask = source.mask(choose_segment(source.segments, self._segment(case, source)), grid)
            if not mask.array.any():
                raise InputError("the segment is empty. Draw it again, or choose another.")
            aligned = mask if mask.grid == grid else align(mask, grid)
        matters = settings.as_pyradiomics and (setting.resamples or setting.correctMask)
        is_located = grid.placed and mask.grid.placed and image.frames == 1 and not grid.as_stored
        is_plain = not (settings.ring_mm or settings.core_mm or settings.perturbations)
        return mask if (matters or setting.geometryTolerance) and is_located and is_plain else aligned

    def _segment(self, case: Case, source: MaskFile) -> str | None:
        """The manifest's choice, else the parameters', else pyradiomics's label 1 in channel 0."""
        setting = self.params.setting
        is_implied = self.settings.as_pyradiomics and len(source.segments) > 1
        label = case.row.segment(self.settings.mask) or str(setting.label or ("1" if is_implied else ""))
        channel = case.cell("label_channel").removesuffix(".0") or setting.label_channel
        if channel is None and is_implied and label.isdigit():
            channel = 0
        if channel is None or "layer" in label.lower():
            return label or None
        return f"{label} in layer {channel}" if label else f"layer {channel}"

    def _frame(self, case: Case, lesion: Mask) -> np.ndarray:
        image = case.image(self.settings.image)
        index = choose_frame(image, self.settings.frame, lesion)
        if image.frames > 1:
            case.note(f"'{self.name}' measured frame {index} of {image.frames}, counted from 0.")
        return image.frame(index)

    def _measure_region(self, case: Case, lesion: Mask, frame: np.ndarray) -> Features:
        image, mask = case.image(self.settings.image), self._region(lesion)
        if self.settings.image in case.published:
            known = mask.array & np.isfinite(frame)
            if np.count_nonzero(known) < 2:
                case.note(f"'{self.name}' has no values: {self.settings.image} is undefined in its region.")
                return {}
            if missing := np.count_nonzero(mask.array) - np.count_nonzero(known):
                case.note(
                    f"'{self.name}' leaves out {missing:,} voxels where {self.settings.image} is undefined."
                )
            # Filters need values around the VOI; its mean adds the least edge.
            mask, frame = Mask(known, mask.grid), np.where(np.isfinite(frame), frame, frame[known].mean())
        return self.measure(case, *self._inputs(image, frame, mask))

    def _region(self, lesion: Mask) -> Mask:
        ring_mm, core_mm = self.settings.ring_mm, self.settings.core_mm
        if not (ring_mm or core_mm):
            return lesion
        from radiopipe.radiomics.regions import core, ring

        _require_spacing(lesion, "ring_mm" if ring_mm else "core_mm")
        return core(lesion, core_mm) if core_mm else ring(lesion, *self.settings.ring_bounds)

    def _inputs(self, image: Image, frame: np.ndarray, mask: Mask) -> tuple[Scan, Voi]:
        """A single slice is 2D, unless the settings are those of a volume."""
        grid = image.grid
        if self.settings.as_pyradiomics:  # it takes a pixel of unknown size as 1 mm
            grid = replace(grid, spacing_known=True)
        axis = grid.flat_axis
        is_volume = self.settings.as_pyradiomics or self.params.setting.force2D
        if axis is None or self.settings.preset or (is_volume and not image.stored_2d):
            return Scan(frame, grid), Voi.of(mask)
        if axis > 0:
            order = [axis, *(other for other in range(3) if other != axis)]
            frame, array = (
                frame.transpose(order),
                (mask if mask.grid == image.grid else align(mask, grid)).array,
            )
            z, y, x = (grid.spacing[k] for k in order)
            grid = Grid(frame.shape, (z, y, x), spacing_known=grid.spacing_known)
            mask = Mask(array.transpose(order), grid)
        return Scan(frame, grid, planar=True), Voi.of(mask)


def _require_spacing(mask: Mask, setting: str) -> None:
    if not mask.grid.spacing_known:
        raise InputError(
            f"{setting} is in millimetres, but the image states no pixel size. Give the manifest a "
            "'pixel_spacing_mm' column."
        )
