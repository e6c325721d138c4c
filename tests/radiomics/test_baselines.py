"""pyradiomics's published baselines and example parameter files."""

import csv
from ast import literal_eval
from functools import cache

import numpy as np
import pytest

from radiopipe import InputError, RadiomicsExtractor

pytestmark = pytest.mark.filterwarnings("ignore:the VOI's values run")
CLASSES = ["firstorder", "glcm", "gldm", "glrlm", "glszm", "ngtdm", "shape", "shape2D"]

# brain1's baseline predates a change to pyradiomics's mesh, and pyradiomics itself misses it by up to 9e-4.
STALE = [
    f"original_shape_{name}" for name in ("MeshVolume", "SurfaceArea", "SurfaceVolumeRatio", "Sphericity")
]


@cache
def configurations(folder, name):
    with (folder / "radiomics" / "pyradiomics" / "baseline" / f"baseline_{name}.csv").open() as file:
        keys, *columns = zip(*csv.reader(file), strict=True)
    return [dict(zip(keys, column, strict=True)) for column in columns]


@pytest.mark.parametrize("name", CLASSES)
def test_every_baseline_configuration(name, data, load):
    for baseline in configurations(data, name):
        image, mask = load(baseline["diagnostics_Configuration_TestCase"].removesuffix("_2D"))
        if name == "shape2D":  # its masks, which are not published, are one slice of the 3D ones
            z = literal_eval(baseline["diagnostics_Mask-corrected_BoundingBox"])[2]
            mask = mask[:, :, z : z + 1]
        setting = literal_eval(baseline["diagnostics_Configuration_Settings"])
        ours = RadiomicsExtractor({"setting": setting, "featureClass": {name: None}}).execute(image, mask)
        expected = {key: float(value) for key, value in baseline.items() if key.startswith("original_")}
        ours = {key: value for key, value in ours.items() if not key.startswith("diagnostics_")}
        if name == "shape" and baseline["featureName"] == "brain1":
            ours, expected = ({k: v for k, v in each.items() if k not in STALE} for each in (ours, expected))
        assert ours == pytest.approx(expected, rel=1e-6, abs=0), baseline["featureName"]


def test_the_stale_baseline_against_pyradiomics_itself(data, load, pyradiomics, differences):
    params = {"featureClass": {"shape": None}}
    theirs, baseline = pyradiomics(params, *load("brain1")), configurations(data, "shape")[0]
    assert not differences(RadiomicsExtractor(params).execute(*load("brain1")), theirs)
    assert all(theirs[name] != pytest.approx(float(baseline[name]), rel=1e-6) for name in STALE)


@pytest.mark.parametrize(
    "name",
    [
        "Params",
        "exampleCT",
        "exampleMR_3mm",
        "exampleMR_5mm",
        "exampleMR_NoResampling",
        "example_allShape",
        "MR_2D_extraction",
    ],
)
def test_example_parameter_files(name, data, load, pyradiomics, differences):
    path = data / "radiomics" / "pyradiomics" / "exampleSettings" / f"{name}.yaml"
    image, mask = load("breast1" if name == "exampleCT" else "brain2")
    if name == "MR_2D_extraction":  # pyradiomics raises on a VOI of several slices
        mask = mask[:, :]
        mask[:, :, :8] = mask[:, :, 9:] = 0
    ours, theirs = RadiomicsExtractor(path).execute(image, mask), pyradiomics(str(path), image, mask)
    assert not [key for key in differences(ours, theirs) if not key.startswith("log-")]
    assert len(differences(ours, theirs, 1e-4)) <= 0.03 * sum(key.startswith("log-") for key in ours)
    assert not differences(ours, theirs, 1e-2)


def test_2d_parameters_on_a_thick_voi_leave_out_shape(data, load, caplog):
    path = data / "radiomics" / "pyradiomics" / "exampleSettings" / "MR_2D_extraction.yaml"
    features = RadiomicsExtractor(path).execute(*load("brain2"))
    assert np.isfinite(list(features.values())).all()
    assert not any("shape" in name for name in features)
    assert "shape2D is left out" in caplog.text


def test_voxel_maps_are_refused(data):
    with pytest.raises(InputError, match="voxelSetting"):
        RadiomicsExtractor(data / "radiomics" / "pyradiomics" / "exampleSettings" / "exampleVoxel.yaml")
