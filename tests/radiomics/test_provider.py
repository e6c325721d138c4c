"""The `radiomics` and `pyradiomics` providers, mostly through `extract`."""

import csv
import json
from collections import Counter

import numpy as np
import pytest
import SimpleITK as sitk

import radiopipe
from radiopipe import Case, InputError, RadiomicsExtractor
from radiopipe.imaging.image import Image
from radiopipe.providers.registry import build_provider

SHAPE = (14, 30, 32)
SPACING = [0.8, 0.9, 2]
NOISE = np.random.default_rng(0).normal(300, 80, SHAPE).astype(np.int16)
BALL = np.linalg.norm((np.indices(SHAPE).T - [7, 14, 15]) * SPACING[::-1], axis=-1).T <= 7


@pytest.fixture
def write(tmp_path, itk):
    """Write an image and a mask, and return their manifest cells."""

    def write(image=NOISE, mask=BALL, name="a", ending="nrrd", spacing=SPACING):
        cells = {part: tmp_path / f"{name}_{part}.{ending}" for part in ("image", "mask")}
        for array, path in zip((image, mask), cells.values(), strict=True):
            is_array = isinstance(array, np.ndarray)
            sitk.WriteImage(itk(array, spacing[: array.ndim]) if is_array else array, path)
        return cells

    return write


@pytest.fixture
def extract(tmp_path):
    """Run `extract` on rows of cells; return the features by case, and features.json."""

    def extract(rows, pipeline=None):
        with (tmp_path / "manifest.csv").open("w", newline="") as file:
            writer = csv.DictWriter(file, list(rows[0]))
            writer.writeheader()
            writer.writerows(rows)
        radiopipe.extract(tmp_path / "manifest.csv", tmp_path / "features.csv", pipeline, jobs=1)
        with (tmp_path / "features.csv").open(encoding="utf-8-sig") as file:
            table = [
                {k.removeprefix("radiomics."): float(v) for k, v in row.items() if k.startswith("radiomics.")}
                for row in csv.DictReader(file)
            ]
        return table, json.loads((tmp_path / "features.json").read_text())

    return extract


def measure(cells, **settings):
    return build_provider("radiomics", settings).extract(Case.from_cells(cells))


def test_the_default_is_32_bins_but_params_have_pyradiomics_defaults(write):
    cells = write()
    assert len(measure(cells)) == 107
    assert measure(cells) == RadiomicsExtractor(binCount=32).execute(*cells.values())
    assert measure(cells, params={}) == RadiomicsExtractor(binWidth=25).execute(*cells.values())


@pytest.mark.parametrize("axis", range(3))
def test_a_single_slice_in_any_plane_is_2d(axis, write, itk):
    image, mask = NOISE.take([SHAPE[axis] // 2], axis), BALL.take([SHAPE[axis] // 2], axis)
    spacing = np.delete(SPACING, 2 - axis).tolist()
    flat = RadiomicsExtractor(binCount=32).execute(*(itk(each.squeeze(), spacing) for each in (image, mask)))
    assert len(flat) == 102
    assert measure(write(image, mask)) == flat
    assert measure(write(image, mask), params={"setting": {"binCount": 32}}) == flat


def test_nan_fails_a_case_only_inside_the_voi(write):
    image = NOISE.astype(np.float32)
    image[0, 0, 0] = np.nan
    assert measure(write(image)) == pytest.approx(measure(write(NOISE.astype(np.float32), name="b")))
    image[7, 14, 15] = np.nan
    with pytest.raises(InputError, match="NaN or infinite in 1 of"):
        measure(write(image))


def test_a_batch_sheet_and_parameter_file(tmp_path, write, extract, itk, pyradiomics, differences):
    labels = BALL * np.where(np.indices(SHAPE)[2] < 15, 1, 2).astype(np.uint8)
    layers = sitk.Compose(itk(labels, SPACING), itk(np.roll(labels, 3, 1), SPACING))
    cases = [
        (write(mask=labels), None, None),
        (write(mask=labels, name="b"), 2, None),
        (write(mask=layers, name="c"), 2, 1),
        (write(mask=layers, name="d"), None, None),
        (write(mask=itk(labels, SPACING)[3:27, 2:, 1:], name="cropped"), 1, None),
    ]
    params = {
        "setting": {"resampledPixelSpacing": [1.1, 1.1, 1.1]},
        "imageType": {"Original": {}, "Square": {}},
    }
    (tmp_path / "params.yaml").write_text(json.dumps(params))
    rows = [
        {"Image": cells["image"], "Mask": cells["mask"], "Label": label, "Label_channel": channel}
        for cells, label, channel in cases
    ]
    table, record = extract(rows, tmp_path / "params.yaml")
    assert not record["failed"]
    for ours, (cells, label, channel) in zip(table, cases, strict=True):
        setting = params["setting"] | {"label": label or 1, "label_channel": channel or 0}
        assert not differences(ours, pyradiomics(params | {"setting": setting}, *map(str, cells.values())))


def test_a_parameter_file_keeps_one_slice_of_a_3d_file_a_volume(tmp_path, write, pyradiomics, differences):
    cells, params = write(NOISE[7:8], BALL[7:8]), {"imageType": {"Wavelet": {"binWidth": 11}}}
    params["featureClass"] = {"shape": None, "firstorder": ["TotalEnergy"]}
    (tmp_path / "params.yaml").write_text(json.dumps(params))
    ours = measure(cells, params=str(tmp_path / "params.yaml"))
    assert not differences(ours, pyradiomics(params, *map(str, cells.values())))


def test_only_a_parameter_file_resamples_pixels_of_unknown_size(write, pyradiomics, differences):
    cells = write((NOISE[7] // 4).astype(np.uint8), BALL[7], ending="png", spacing=[1, 1])
    params = {"setting": {"resampledPixelSpacing": [0.7, 0.7], "binWidth": 5.0}}
    ours = measure(cells, params=params, as_pyradiomics=True)
    assert not differences(ours, pyradiomics(params, *map(str, cells.values())))
    with pytest.raises(InputError, match="pixel_spacing_mm"):
        measure(cells, params=params)


def test_inline_params_do_not_guess_a_label(write):
    with pytest.raises(InputError, match="2 segments"):
        measure(write(mask=BALL * (1 + NOISE % 2)), params={})


@pytest.mark.parametrize("ending", ["nrrd", "png"])
def test_the_pyradiomics_provider_gives_the_same_columns(ending, write, pyradiomics, differences):
    bright = (NOISE[7] // 2).clip(0, 255).astype(np.uint8)
    cells = write() if ending == "nrrd" else write(bright, BALL[7], ending=ending)
    for params in (
        None,
        {},
        {"setting": {"force2D": ending == "nrrd"}, "imageType": {"Gradient": {"binwidth": 9}}},
    ):
        assert not differences(
            measure(cells, params=params), measure(cells, type="pyradiomics", params=params)
        )


def test_a_voi_within_one_bin_fails_unless_allowed(write, extract):
    rows = [{"case_id": "z", **write((NOISE - 300) / 80)}, {"case_id": "fine", **write(name="b")}]
    table, record = extract(rows, {"setting": {"binWidth": 25}})
    assert len(table) == 1
    assert "binCount" in record["failed"]["z"]
    assert len(extract(rows, {"setting": {"allow_flat": True}})[0]) == 2
    assert measure(rows[0], params={}, allow_flat=True)
    assert measure(rows[0], params={"featureClass": {"shape": None}})
    assert measure(write(NOISE * 0 + 7), params={})["original_firstorder_Variance"] == 0
    with pytest.warns(UserWarning, match="less than one bin"):
        RadiomicsExtractor().execute(*write((NOISE - 300) / 80).values())


def test_check_finds_what_would_fail_extract(write):
    provider, dot = build_provider("radiomics", {"params": {}}), NOISE.max() == NOISE
    provider.check(Case.from_cells(write()))
    for image, mask, message in [(NOISE, dot, "single voxel"), (NOISE / 1e3, BALL, "less than one bin")]:
        with pytest.raises(InputError, match=message):
            provider.check(Case.from_cells(write(image, mask)))


def test_the_dce_preset_and_the_largest_lesion(write):
    mask = BALL.copy()
    mask[:2, :2, :2] = True
    features = measure(write(mask=mask), preset="dce77", largest_lesion=True)
    families = Counter(name.split("_")[1] for name in features)
    assert families == {"shape": 9, "firstorder": 29, "glcm": 13, "haralick": 10, "glrlm": 16}
    assert features == measure(write(), preset="dce77")
    assert len(set(features.values())) == 77
    assert features["original_haralick_Entropy"] == measure(write())["original_glcm_JointEntropy"]
    assert len(measure(write(NOISE[7], BALL[7]), preset="dce77")) == 77


@pytest.mark.parametrize("region", [{"ring_mm": 3}, {"ring_mm": [2, 4]}, {"core_mm": 2.5}])
def test_rings_and_cores_against_all_distances(region, write):
    from scipy.spatial import KDTree

    points = np.argwhere(np.ones(SHAPE)) * SPACING[::-1]
    if "core_mm" in region:
        expected = KDTree(points[~BALL.ravel()]).query(points)[0] > region["core_mm"]
    else:
        inner, outer = [0, *np.ravel(region["ring_mm"])][-2:]
        distance = KDTree(points[BALL.ravel()]).query(points)[0]
        expected = (distance > inner + 1e-9) & (distance <= outer + 1e-9)
    assert measure(write(), **region) == measure(write(mask=expected.reshape(SHAPE), name="b"))


def test_regions_that_cannot_be_made(write):
    with pytest.raises(InputError, match="no core"):
        measure(write(), core_mm=9)
    picture = write(NOISE[7].astype(np.uint8), BALL[7], ending="png", spacing=[1, 1])
    with pytest.raises(InputError, match="pixel_spacing_mm"):
        measure(picture, ring_mm=3)
    assert measure(picture | {"pixel_spacing_mm": "0.5"}, core_mm=1)


def test_perturbed_masks_reach_the_repeats_table(tmp_path, write, extract):
    rows = [{"case_id": name, **write(mask=np.roll(BALL, k, 2), name=name)} for k, name in enumerate("ab")]
    volumes = []
    for order in rows, rows[::-1]:
        (tmp_path / "features.csv").unlink(missing_ok=True)
        table, _ = extract(order, {"providers": {"radiomics": {"perturbations": 3}}})
        with (tmp_path / "features.repeats.csv").open(encoding="utf-8-sig") as file:
            found = [
                (row["case_id"], row["radiomics.original_shape_VoxelVolume"]) for row in csv.DictReader(file)
            ]
        volumes.append(sorted(found))
    assert volumes[0] == volumes[1]
    ratios = [float(volume) / table[0]["original_shape_VoxelVolume"] for _, volume in volumes[0]]
    assert len(ratios) == 6
    assert all(0.5 < ratio < 2 and ratio != 1 for ratio in ratios)


def test_a_published_map_leaves_out_undefined_voxels(write):
    case, known = Case.from_cells(write()), BALL & (NOISE > 200)
    case.provider = "kinetics"
    case.publish("ktrans", Image.from_array(np.where(known, NOISE / 1e3, np.nan), case.image().grid))
    features = build_provider("radiomics", {"image": "kinetics.ktrans"}).extract(case)
    assert features["original_firstorder_Mean"] == pytest.approx(NOISE[known].mean() / 1e3)
    assert f"{(BALL & ~known).sum()} voxels" in case.notes[-1]


def test_the_ct_pipeline(write, extract):
    (features,), record = extract([write(NOISE - 300)], "ct")
    assert len(features) == 14 + 12 * 93
    assert np.isfinite(list(features.values())).all()
    assert features["original_glcm_JointAverage"] == pytest.approx(1000 / 25 + 0.5, abs=0.5)
    assert "1 mm × 1 mm × 1 mm" in record["providers"]["radiomics"]["methods"]


def test_the_mri_pipeline_ignores_gain_and_offset(write, extract):
    rows = [write(NOISE * 1.0), write(NOISE * 0.004 + 2, name="b")]
    (first, second), _ = extract(rows, "mri")
    assert first == pytest.approx(second, rel=1e-4, abs=1e-6)


def test_stored_settings_build_the_same_provider(write):
    settings = {"preset": "dce77", "ring_mm": [1, 4], "params": {"imageType": {"LoG": {"sigma": [2, 3.0]}}}}
    stored = json.loads(json.dumps(build_provider("radiomics", settings).stored_settings()))
    features = measure(write(), **stored)
    assert features == measure(write(), **settings)
    assert {name.split("_")[0] for name in features} == {
        "original",
        "log-sigma-2-mm-3D",
        "log-sigma-3-0-mm-3D",
    }
