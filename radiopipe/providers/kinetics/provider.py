"""The `kinetics` provider: voxel-wise maps of a DCE-MRI series, and their statistics."""

from pathlib import Path

import numpy as np

from radiopipe.imaging.image import Box, Image, Mask
from radiopipe.kinetics.settings import KineticsSettings
from radiopipe.providers.base import Features, Provider
from radiopipe.providers.case import Case
from radiopipe.providers.kinetics.methods import describe_method
from radiopipe.providers.kinetics.picture import draw_case
from radiopipe.providers.kinetics.series import Measured, Series, other_masks


class KineticsProvider(Provider[KineticsSettings]):
    """Columns are MAP_STATISTIC, such as `ktrans_median`. Figures of the fit's quality go under `meta.`."""

    settings_type = KineticsSettings
    incidental = ("picture", "save_maps")

    def extract(self, case: Case) -> Features:
        series = Series(case, self.settings)
        measured = self._measure(series)
        maps = {name: _map_image(values, series.lesion) for name, values in measured.maps.items()}
        for name, image in maps.items():
            case.publish(name, image)
            if self.settings.save_maps:
                from radiopipe.imaging.itk import nifti_bytes

                case.attach(f"{name}.nii.gz", nifti_bytes(image.frame(), image.grid))
        if self.settings.picture:
            shown = maps[measured.shown]
            case.attach(
                "png",
                draw_case(measured.chart, series.image, series.early, series.lesion, shown, measured.title),
            )
        quality = {"early_frame": series.early, **series.quality}
        return measured.features | {f"meta.{name}": float(value) for name, value in quality.items()}

    def _measure(self, series: Series) -> Measured:
        # Imported here because the clinical measures need no compiled code, and numba is slow to start.
        if self.settings.model == "enhancement":
            from radiopipe.providers.kinetics.enhancement import measure_enhancement

            return measure_enhancement(series)
        from radiopipe.providers.kinetics.compartments import measure_compartments

        return measure_compartments(series)

    def check(self, case: Case) -> None:
        series = Series(case, self.settings.model_copy(update={"motion_correction": False}))
        if self.settings.model == "enhancement":
            self._measure(series)
        else:
            from radiopipe.providers.kinetics.compartments import read_uptake

            read_uptake(series)

    def images(self) -> list[str]:
        return [
            column
            for column in (self.settings.image, self.settings.t10_map, self.settings.t10_series)
            if column
        ]

    def masks(self) -> list[str]:
        return [self.settings.mask, *other_masks(self.settings)]

    def files(self) -> list[Path]:
        return [self.settings.arterial_file] if self.settings.arterial_file else []

    def methods(self) -> str:
        return describe_method(self.settings)


def _map_image(values: np.ndarray, lesion: Mask) -> Image:
    """A map on the series' grid, NaN outside the lesion. Only the box that is asked for is ever built."""

    def decode(_: int, box: Box) -> np.ndarray:
        part = lesion.grid.crop(box)
        corner = [piece.indices(size)[0] for piece, size in zip(box, lesion.grid.shape, strict=True)]
        places = np.argwhere(lesion.array[lesion.bounds]) + [piece.start for piece in lesion.bounds] - corner
        within = ((places >= 0) & (places < part.shape)).all(axis=1)
        array = np.full(part.shape, np.nan, np.float32)
        array[tuple(places[within].T)] = values[within]
        return array

    return Image(lesion.grid, decode)
