"""`RadiomicsExtractor` without outside data: closed forms, invariances, threads and bad input."""

import subprocess
import sys
from math import sqrt
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from scipy.ndimage import label
from scipy.spatial.distance import pdist

from radiopipe import InputError, RadiomicsExtractor
from radiopipe.limits import THREADS_VARIABLE

LEVELS = arrays(
    np.int16, array_shapes(min_dims=3, max_dims=3, max_side=6), elements=st.integers(0, 4), fill=st.nothing()
)
NOISE = np.random.default_rng(0).normal(0, 80, (8, 9, 10))
FULL = np.ones(NOISE.shape, bool)


def short(features):
    return {name.removeprefix("original_"): value for name, value in features.items()}


def test_a_box(itk):
    """Its mesh is the box with each edge bevelled by half a voxel."""
    features = short(RadiomicsExtractor().execute(itk(NOISE, [2, 2, 2]), itk(FULL, [2, 2, 2])))
    a, b, c = 7, 8, 9
    faces, edges = 2 * (a * b + b * c + a * c), 4 * (a + b + c)
    assert features["shape_MeshVolume"] == pytest.approx(8 * (a * b * c + faces / 2 + edges / 8 + 8 / 48))
    assert features["shape_SurfaceArea"] == pytest.approx(4 * (faces + edges / sqrt(2) + sqrt(3)))
    assert features["shape_Maximum3DDiameter"] == pytest.approx(2 * sqrt(a**2 + b**2 + (c + 1) ** 2))
    assert features["shape_MajorAxisLength"] == pytest.approx(8 * sqrt((10**2 - 1) / 12))


def test_first_order_features_that_pyradiomics_lacks(itk):
    x = NOISE.ravel() + 500
    expected = {f"{q}Percentile": np.percentile(x, q) for q in (5, 15, 25, 75, 85, 95)}
    expected |= {"Sum": x.sum(), "StandardDeviation": x.std()}
    extractor = RadiomicsExtractor({"featureClass": {"firstorder": list(expected)}})
    values = extractor.execute(itk(NOISE + 500), itk(FULL)).values()
    assert list(values) == pytest.approx(list(expected.values()))


@pytest.mark.filterwarnings("ignore")
@settings(max_examples=60)
@given(LEVELS.filter(lambda levels: np.count_nonzero(levels) > 1))
def test_zones_and_diameter_against_brute_force(itk, levels):
    extractor = RadiomicsExtractor(binWidth=1, minimumROIDimensions=1)
    features = short(extractor.execute(itk(levels, [1, 2, 3]), itk(levels > 0, [1, 2, 3])))
    sizes = np.concatenate(
        [np.bincount(label(levels == k, np.ones((3, 3, 3)))[0].ravel())[1:] for k in range(1, 5)]
    )
    assert features["glszm_LargeAreaEmphasis"] == pytest.approx(np.mean(sizes**2))
    tips = np.argwhere(levels)[:, None] + np.r_[np.eye(3), -np.eye(3)] / 2
    assert features["shape_Maximum3DDiameter"] == pytest.approx(pdist(tips.reshape(-1, 3) * [3, 2, 1]).max())


@pytest.mark.filterwarnings("ignore")
@settings(max_examples=40)
@given(
    LEVELS.filter(lambda levels: np.count_nonzero(levels) > 1), st.permutations(range(3)), st.integers(0, 2)
)
def test_texture_does_not_depend_on_orientation(itk, levels, order, axis):
    classes = dict.fromkeys(["firstorder", "glcm", "glrlm", "glszm", "gldm", "ngtdm"])
    extractor = RadiomicsExtractor({"featureClass": classes}, binWidth=1, minimumROIDimensions=1)
    turned = np.flip(levels.transpose(order), axis)
    first, second = (extractor.execute(itk(each), itk(each > 0)) for each in (levels, turned))
    assert first == pytest.approx(second, abs=1e-6, nan_ok=True)


@pytest.mark.parametrize(
    "params",
    [
        {},
        {"setting": {"weightingNorm": "euclidean"}},
        {"imageType": {"Wavelet": {}, "LoG": {"sigma": [1, 2]}}},
    ],
)
def test_threads_change_no_value(params, itk, monkeypatch):
    image = itk(np.random.default_rng(1).normal(0, 80, (40, 40, 40)))
    results = []
    for count in "1", "3":
        monkeypatch.setenv(THREADS_VARIABLE, count)
        results.append(list(RadiomicsExtractor(params).execute(image, image > -150).items()))
    assert results[0] == results[1]


def test_pyradiomics_scripts_can_switch_things_on_and_off(itk):
    extractor = RadiomicsExtractor()
    extractor.disableAllFeatures()
    extractor.enableFeaturesByName(firstorder=["Entropy"])
    extractor.enableImageTypeByName("Square")
    extractor.settings["binCount"] = 1
    zero = pytest.approx(0)
    expected = {"original_firstorder_Entropy": zero, "square_firstorder_Entropy": zero}
    assert extractor.execute(itk(NOISE), itk(FULL)) == expected
    extractor.addProvenance()
    assert extractor.execute(itk(NOISE), itk(FULL))["diagnostics_Mask-original_VoxelNum"] == FULL.size


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"setting": {"binWidht": 5}}, "Did you mean 'binWidth'"),
        ({"setting": {"binWidth": 0}}, "setting.binWidth"),
        ({"setting": {"binWidth": 1e-9}}, "grey levels"),
        ({"setting": {"binCount": 10**9}}, "setting.binCount"),
        ({"setting": {"resampledPixelSpacing": [1e-4] * 3}}, "coarser"),
        ({"setting": {"resampledPixelSpacing": [2, 2]}}, "x, y and z"),
        ({"setting": {"resegmentRange": [900]}}, "after resegmentation"),
        ({"setting": {"minimumROISize": 720}}, "minimumROISize"),
        ({"setting": {"label": 3}}, "Choose from: 1"),
        ({"setting": {"label_channel": 1}}, "label_channel"),
        ({"setting": {"wavelet": "coif"}}, "unknown wavelet"),
        ({"imageType": {"Wavlet": {}}}, "Did you mean 'Wavelet'"),
        ({"imageType": {"LoG": {"sigmas": [1]}}}, "Did you mean 'sigma'"),
        ({"imageType": {"LoG": {"normalize": True}}}, "Move it to 'setting'"),
        ({"featureClass": {"glcm": ["Contrst"]}}, "Did you mean 'Contrast'"),
    ],
)
def test_bad_parameters_are_refused_by_name(params, message, itk):
    with pytest.raises(InputError, match=message):
        RadiomicsExtractor(params).execute(itk(NOISE), itk(FULL))


def test_bad_inputs(itk, tmp_path):
    for image, mask, message in [
        (itk(NOISE), itk(~FULL), "It is empty"),
        (itk(NOISE), itk(NOISE.max() == NOISE), "single voxel"),
        (itk(NOISE), itk(FULL[1:]), "sizes differ"),
        (itk(NOISE), itk(FULL[0]), "mask is 2D"),
        (NOISE, FULL, "path or a SimpleITK image"),
        (tmp_path / "absent.nrrd", itk(FULL), "absent.nrrd"),
    ]:
        with pytest.raises(InputError, match=message):
            RadiomicsExtractor().execute(image, mask)


def test_a_second_process_loads_the_kernels_without_the_compiler(itk):
    RadiomicsExtractor().execute(itk(NOISE), itk(FULL))
    script = (
        "import sys, SimpleITK as sitk, radiopipe; image = sitk.Image([4] * 3, sitk.sitkUInt8) + 1;"
        "radiopipe.RadiomicsExtractor().execute(image, image); sys.exit('scipy.linalg' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


def test_the_list_of_features_is_current():
    docs = Path(__file__).parents[2] / "docs"
    page = subprocess.check_output([sys.executable, docs / "generate_features.py"]).decode()
    assert page == (docs / "features.md").read_text(encoding="utf-8"), "see the top of that page"
