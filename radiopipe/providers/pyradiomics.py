"""The `pyradiomics` provider: pyradiomics itself, on the same inputs and under the same column names."""

import logging
from typing import Any

import numpy as np

from radiopipe.errors import InputError, require_extra
from radiopipe.imaging.image import Grid
from radiopipe.providers.base import Features
from radiopipe.providers.case import Case
from radiopipe.providers.radiomics.provider import RadiomicsProvider
from radiopipe.providers.radiomics.settings import RadiomicsSettings
from radiopipe.radiomics.params import DEFAULT_CLASSES
from radiopipe.radiomics.preprocess import flatness, preprocess
from radiopipe.radiomics.scan import Scan, Voi

_OURS = {"convention", "allow_flat", "roundIntensities", "resegmentOutliers"}
_DONE_BY_US = {"label", "label_channel", "additionalInfo"}


class PyradiomicsProvider(RadiomicsProvider):
    """Takes the `radiomics` provider's settings, but for those that pyradiomics does not have."""

    software = "pyradiomics"
    libraries = ("pyradiomics", "pyradiomics-cuda")

    def __init__(self, name: str, settings: RadiomicsSettings) -> None:
        super().__init__(name, settings)
        setting = self.params.setting
        if settings.preset or setting.is_ibsi or setting.resegmentOutliers:
            raise InputError(
                f"providers.{name}: pyradiomics has no preset, 'convention: ibsi' or resegmentOutliers. Use "
                "'type: radiomics'."
            )
        require_extra("pyradiomics", f"The provider '{name}'", "radiomics")

    def measure(self, case: Case, scan: Scan, voi: Voi) -> Features:
        from radiomics.featureextractor import RadiomicsFeatureExtractor

        from radiopipe.radiomics.binning import discretise
        from radiopipe.radiomics.lattice import Lattice

        # Our checks come first: pyradiomics bins NaN like a number, and takes any number of grey levels.
        checked, region, outline = preprocess(scan, voi, self.params.setting)
        types = self.params.image_types()
        if original := types.get("Original"):
            discretise(checked.values(region), Lattice(region.mask, checked.spacing), original)
        self.check_flatness(case, flatness(checked, region, types))
        logging.getLogger("radiomics").setLevel(logging.ERROR)
        extractor = RadiomicsFeatureExtractor(self._parameters(scan, outline))
        values = extractor.execute(_image(scan.array, scan.grid, scan), _image(voi.whole(), voi.grid, scan))
        for kind in types.keys() & {"LBP2D", "LBP3D"}:
            if not any(name.startswith(f"lbp-{kind[3:]}") for name in values):
                case.note(
                    f"pyradiomics left out {kind}: it needs scikit-image (2D) or SciPy before 1.17 (3D)."
                )
        return {name: float(value) for name, value in values.items()}

    def _parameters(self, scan: Scan, outline: Voi) -> dict[str, Any]:
        setting = self.params.setting.model_dump(exclude=_OURS | _DONE_BY_US, exclude_defaults=True)
        # With a whole-numbered width, its bin edges overflow on 8-bit images.
        setting |= {"additionalInfo": False, "binWidth": self.params.setting.binWidth}
        if scan.planar and "resampledPixelSpacing" in setting:
            setting["resampledPixelSpacing"] = setting["resampledPixelSpacing"][:2]
        classes = dict(self.params.featureClass or dict.fromkeys(DEFAULT_CLASSES))
        across = self.params.setting.across
        if not scan.planar and across is not None and outline.mask.shape[across] > 1:
            classes.pop("shape2D", None)  # pyradiomics means to skip it, but raises
        return {"setting": setting, "imageType": self.params.imageType, "featureClass": classes}


def _image(array: np.ndarray, grid: Grid, scan: Scan) -> Any:
    from radiopipe.imaging.itk import to_itk

    image = to_itk(array, grid)
    return image[:, :, 0] if scan.planar else image
