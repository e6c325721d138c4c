import logging
import warnings
from functools import cache

import numpy as np
import pytest
import SimpleITK as sitk


@pytest.fixture(scope="session")
def load(data):
    """The image and mask of one of pyradiomics's cases."""

    @cache
    def load(name):
        folder = data / "radiomics" / "pyradiomics"
        return tuple(sitk.ReadImage(folder / f"{name}_{part}.nrrd") for part in ("image", "label"))

    return load


@pytest.fixture(scope="session")
def itk():
    """An array as a SimpleITK image; spacing and origin are (x, y, z)."""

    def itk(array, spacing=None, origin=None):
        image = sitk.GetImageFromArray(array.astype(np.uint8) if array.dtype == bool else array)
        image.SetSpacing([float(step) for step in spacing or image.GetSpacing()])
        image.SetOrigin([float(place) for place in origin or image.GetOrigin()])
        return image

    return itk


@pytest.fixture
def pyradiomics(monkeypatch):
    """pyradiomics's own features for (params, image, mask)."""
    module = pytest.importorskip("radiomics.featureextractor")
    import scipy.special as special

    def sph_harm(m, n, azimuth, polar):  # LBP3D imports this function, which SciPy 1.17 removed
        return special.sph_harm_y(n, m, polar, azimuth)

    monkeypatch.setattr(special, "sph_harm", sph_harm, raising=False)
    logging.getLogger("radiomics").setLevel(logging.CRITICAL)

    def run(params, image, mask):
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            values = module.RadiomicsFeatureExtractor(params, additionalInfo=False).execute(image, mask)
        return {name: float(value) for name, value in values.items()}

    return run


@pytest.fixture(scope="session")
def differences():
    """The features that differ by more than `rtol`, with both values. Names and order must be the same."""

    def differences(ours, theirs, rtol=1e-6):
        assert list(ours) == list(theirs)
        # These are square roots, which magnify rounding where the true value is 0.
        roots = ("MCC", "Imc2", "AxisLength", "Flatness", "Elongation")
        return {
            name: (ours[name], value)
            for name, value in theirs.items()
            if not np.isclose(ours[name], value, rtol, 1e-6 if name.endswith(roots) else 1e-9, equal_nan=True)
        }

    return differences
