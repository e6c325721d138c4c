"""The compartment models from generated raw signal, through the provider."""

import io
from dataclasses import replace

import numpy as np
import pytest
import SimpleITK as sitk
from numpy.testing import assert_allclose
from PIL import Image as Picture
from scipy.ndimage import gaussian_filter, shift

from radiopipe import InputError
from radiopipe.imaging.image import Grid
from radiopipe.providers.registry import build_provider

TRUE = [0.25, 0.6, 0.03]
PAPER_MAPS = ["ktrans", "kep", "vp", "voxel_value", "ttp", "bf", "bv", "max_conc", "max_slope", "auc", "mtt"]
STATISTICS = ["max", "min", "median", "mean", "std", "area", "p10", "p25", "p50", "p75", "p90"]


def medians(features, names=("ktrans", "kep", "vp")):
    return [features[f"{name}_median"] for name in names]


def test_the_papers_maps_have_their_closed_form_values(scan, tissue):
    features, case = scan.measure(scan.write())
    assert {f"{name}_{statistic}" for name in PAPER_MAPS for statistic in STATISTICS} <= set(features)
    assert_allclose(medians(features), TRUE, rtol=0.05)
    assert not case.notes

    seconds = np.arange(0, 300, 5.0)
    curve, arrival = tissue(seconds, *TRUE), features["meta.arrival_s"]
    assert abs(arrival - 22) < 5
    assert abs(seconds[int(features["meta.early_frame"])] - arrival - 150) <= 2.5
    expected = {
        "voxel_value": scan.spoiled(1.68, curve[int(features["meta.early_frame"])]),
        "max_conc": curve.max(),
        "ttp": (seconds[curve.argmax()] - arrival) / 60,
        "max_slope": np.diff(curve).max() * 12,
        "auc": np.trapezoid(curve, seconds / 60),
        "bv": features["vp_median"] / 0.58,
        "mtt": features["bv_median"] / features["bf_median"],
        "relative_ktrans": features["ktrans_median"] / 0.07,
    }
    assert_allclose(medians(features, expected), list(expected.values()), rtol=1e-3)
    assert_allclose(features["ktrans_area"], features["ktrans_mean"] * 120 * 0.0045)


def test_the_assumed_muscle_ktrans_scales_absolute_values_only(scan):
    cells = scan.write()
    usual, halved = (scan.measure(cells, muscle_ktrans=value)[0] for value in (0.07, 0.035))
    scaled, same = ("ktrans", "vp", "bf"), ("relative_ktrans", "relative_vp", "relative_ve", "kep", "mtt")
    assert_allclose(np.divide(medians(halved, scaled), medians(usual, scaled)), 0.5)
    assert_allclose(medians(halved, same), medians(usual, same))


def test_muscle_constants_can_be_measured(scan):
    cells = scan.write(np.arange(0, 300, 2.0), muscle=(0.11, 0.35, 0))
    features, _ = scan.measure(cells, muscle_kep="estimate", muscle_ktrans="tail", arterial_mask="artery")
    found = [features["meta.muscle_ktrans"], features["meta.muscle_kep"], *medians(features)]
    assert_allclose(found, [0.11, 0.35, *TRUE], rtol=0.05)


def test_uneven_frames_and_an_unsteady_first_one(scan):
    def brighten(series):
        series[0] *= 1.6

    cells = scan.write([0, 4, 15, *range(20, 70, 3), *range(75, 330, 25)], edit=brighten)
    (features, case), (told, _) = scan.measure(cells), scan.measure(cells, skip_frames=1)
    assert_allclose(medians(features), TRUE, rtol=0.05)
    assert features == told and "first frame is brighter" in case.notes[0]


def test_timing_can_be_set(scan):
    features, _ = scan.measure(scan.write(), baseline_frames=2, arrival_s=20, window_s=30, early_frame=9)
    assert [features[f"meta.{name}"] for name in ("baseline_frames", "arrival_s", "early_frame")] == [
        2,
        20,
        9,
    ]
    assert features["ttp_max"] <= 0.5


@pytest.mark.parametrize("source", ["population", "mask", "curve", "file"])
def test_arterial_inputs_with_a_delay(scan, tissue, source):
    seconds = np.arange(0, 300, 2.0)
    cells, plasma = scan.write(seconds, lag_s=6), tissue(seconds, 0, 0.5, 1)
    (scan.folder / "input.csv").write_text(
        "time_s,blood_mm\n"
        + "".join(f"{t},{0.58 * value}\n" for t, value in zip(seconds, plasma, strict=True))
    )
    settings = {
        "mask": {"arterial_mask": "artery"},
        "curve": {"arterial_curve": "aif"},
        "file": {"arterial_file": "input.csv"},
    }
    cells["aif"] = " ".join(map(str, plasma))
    features, _ = scan.measure(cells, model="extended_tofts", **settings.get(source, {}))
    assert_allclose(medians(features), TRUE, rtol=0.03)
    start = features["meta.arrival_s"] if source == "population" else 22
    assert_allclose(start + features["meta.delay_s"], 28, atol=0.5)


@pytest.mark.parametrize(
    ("model", "lesion", "absent"),
    [
        ("tofts", (0.25, 0.6, 0), "vp"),
        ("reference_tofts", (0.25, 0.6, 0), "mtt"),
        ("patlak", (0.03, 0, 0.05), "kep"),
    ],
)
def test_simpler_models_leave_out_what_they_lack(scan, model, lesion, absent):
    features, _ = scan.measure(scan.write(lesion=lesion), model=model, picture=True)
    assert_allclose(features["ktrans_median"], lesion[0], rtol=0.03)
    assert f"{absent}_median" not in features


def test_exchange_does_not_report_a_flow_that_the_data_lack(scan):
    features, case = scan.measure(scan.write(), model="exchange", arrival_s=22, delay_s=0, picture=True)
    assert_allclose(features["ktrans_median"], 0.25, rtol=0.1)
    assert np.isnan(medians(features, ("fp", "bf", "mtt"))).all()
    assert "Not measurable: fp, bf, mtt" in case.notes[0]


@pytest.mark.parametrize("source", ["stated", "seconds", "coarse_milliseconds", "flip_angles"])
def test_sources_of_t10(scan, source):
    cells = scan.write(t10=2.2)
    t10 = np.full(scan.grid.shape, 1.41, np.float32)
    t10[:, :9] = 2.2
    cells["t1"] = {
        "coarse_milliseconds": lambda: scan.save(
            "t1", 1000 * t10[:, ::3], replace(scan.grid, shape=(6, 5, 12), spacing=(3, 4.5, 1))
        ),
        "flip_angles": lambda: "|".join(
            scan.save(f"fa{flip}", scan.spoiled(t10, 0, flip)) for flip in (2, 8, 15)
        ),
    }.get(source, lambda: scan.save("t1", t10))()
    settings = {
        "stated": {"t10_s": 2.2},
        "flip_angles": {"t10_series": "t1", "t10_flip_angles_deg": [2, 8, 15]},
    }
    features, _ = scan.measure(cells, **settings.get(source, {"t10_map": "t1"}))
    assert_allclose([features["meta.t10_s"], features["meta.muscle_t10_s"]], [2.2, 1.41], rtol=1e-3)
    assert_allclose(medians(features), TRUE, rtol=0.05)


def test_a_map_mostly_at_its_bound_is_not_measurable(scan):
    cells = scan.write(lesion=(0.25, 0.6, 0), lag_s=4)
    features, case = scan.measure(cells)
    assert features["meta.vp_at_lower_bound"] == 1
    assert np.isnan([features[f"{name}_{each}"] for name in ("vp", "bv", "mtt") for each in STATISTICS]).all()
    assert np.isfinite(medians(features, ("ktrans", "kep", "bf"))).all()
    assert "vp is at a bound in 100% of voxels" in case.notes[0]
    assert scan.measure(cells, bounded=False)[0]["vp_median"] < 0


def test_unfit_voxels_are_counted_and_left_out(scan):
    def spoil(series):
        series[20, 2, 3, 2] = 1e5
        series[:, 2, 3, 3] = 0
        series[9, 2, 3, 4] = np.nan
        series[:, 2, 3, 5] = 100

    features, case = scan.measure(scan.write(edit=spoil))
    assert (features["meta.voxels_left_out"], features["meta.voxels_not_converted"]) == (4, 3)
    assert_allclose(features["ktrans_min"], features["ktrans_max"])
    assert np.isnan(case.image("kinetics.ktrans").frame()[2, 3, 2:6]).all()
    assert "4 of the lesion's 120 voxels" in case.notes[0]


def test_only_the_largest_lesion_is_measured(scan):
    cells, mask = scan.write(), np.zeros(scan.grid.shape, np.uint8)
    mask[scan.regions["mask"]] = mask[0, 0, 0] = mask[1, 1, 9] = 1
    cells["mask"] = scan.save("several", mask)
    features, case = scan.measure(cells, largest_lesion=True)
    assert features["meta.voxels"] == 120 and "3 separate lesions" in case.notes[0]


def test_saved_maps_lie_on_the_series_and_the_picture_shows_the_lesion(scan):
    features, case = scan.measure(scan.write(), save_maps=True, picture=True)
    (scan.folder / "map.nii.gz").write_bytes(case.attachments["ktrans.nii.gz"])
    saved, mask = (sitk.ReadImage(scan.folder / name) for name in ("map.nii.gz", "mask.nii"))
    assert saved.IsSameImageGeometryAs(mask)
    assert_allclose(sitk.GetArrayFromImage(saved)[scan.regions["mask"]], features["ktrans_mean"], rtol=1e-6)
    part = case.image("kinetics.ktrans").frame(0, np.s_[2:3, 5:9, 0:3])
    assert np.isfinite(part).sum() == 2 and np.isfinite(part[0, :2, 2]).all()
    panel = np.asarray(Picture.open(io.BytesIO(case.attachments["png"])))[36:366, 520:850].astype(int)
    assert_allclose((np.ptp(panel, axis=2) > 50).sum(), 5 * 1.5 * 6 * (330 / 21) ** 2, rtol=0.05)


@pytest.mark.parametrize("slices", [14, 1])
def test_motion_correction_restores_the_curves(scan, tissue, slices):
    rng, seconds = np.random.default_rng(0), np.array([0, 10, 20, 30, 40, 60, 120, 180, 240.0])
    grid = Grid((slices, 40, 36), (2.0, 1.0, 1.2))
    anatomy = gaussian_filter(rng.normal(size=grid.shape), 1.5)
    anatomy = np.exp(0.4 * anatomy / anatomy.std())
    lesion = np.zeros(grid.shape, np.uint8)
    lesion[slices // 3 : slices // 3 + 5, 15:25, 13:23] = 1
    around = gaussian_filter(lesion.astype(float), 2) > 0.1
    still = np.stack([anatomy * scan.spoiled(1.68, value * around) for value in tissue(seconds, *TRUE)])
    moved = still.copy()
    moved[:5] = shift(still[:5], (0, 0.4 * (slices > 1), 2, -1.5), mode="nearest")

    def error(series, **settings):
        cells = {
            "image": scan.save("s", series, grid),
            "mask": scan.save("m", lesion, grid),
            "times": " ".join(map(str, seconds)),
        }
        features, _ = scan.measure(cells, model="enhancement", baseline_frames=3, early_frame=7, **settings)
        return features["pe_std"] / features["pe_mean"], features.get("meta.motion_mm")

    (before, _), (after, found_mm) = error(moved), error(moved, motion_correction=True)
    assert after < before / 4
    assert_allclose(found_mm, np.linalg.norm([0.8 * (slices > 1), 2, 1.8]), atol=0.4)


@pytest.mark.parametrize(
    ("written", "cells", "message"),
    [
        ({}, {"repetition_time_ms": ""}, "does not give repetition_time_ms"),
        ({}, {"repetition_time_ms": 0.005}, "repetition_time_ms: Input should be greater"),
        ({}, {"flip_angle_deg": 0.26}, "flip_angle_deg: Input should be greater"),
        ({}, {"flip_angle_deg": 5}, "120 did not convert"),
        ({}, {"field_strength_t": 7}, "not 7 T"),
        ({}, {"times": ""}, "'times' column"),
        ({}, {"times": " ".join(str(n / 12) for n in range(60))}, "span 4.9"),
        ({}, {"times": " ".join(str(n * 5000) for n in range(60))}, "not minutes or milliseconds"),
        ({}, {"reference_mask": "mask.nii"}, "overlaps the lesion"),
        ({"muscle": (0, 0.5, 0)}, {}, "does not enhance above its noise"),
        ({"lesion": (0, 0.5, 0)}, {}, "the lesion does not enhance"),
        ({"seconds": [0, 90, 180, 270]}, {}, "dce-clinical"),
        ({"seconds": range(30, 300, 5)}, {"injection_time_s": 15}, "no frame comes before the contrast"),
    ],
)
def test_doubtful_cases_fail_with_their_cause(scan, written, cells, message):
    with pytest.raises(InputError, match=message):
        scan.measure(scan.write(**written) | cells)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"t10_s": 1400}, "less than or equal to 10"),
        ({"t10_s": 1.4, "t10_map": "t1"}, "Keep one"),
        ({"arterial_mask": "aorta"}, "would ignore the artery"),
        ({"muscle_ktrans": "tail"}, "needs arterial_mask"),
        ({"model": "tofts", "bounded": False}, "only for the reference-region"),
    ],
)
def test_contradictory_settings_are_refused(settings, message):
    with pytest.raises(InputError, match=message):
        build_provider("kinetics", settings)


def test_methods_state_the_assumptions():
    text = build_provider("kinetics", {"muscle_ktrans": 0.1, "t10_s": 1.5}).methods()
    assert all(fact in text for fact in ("0.1/min", "0.5/min", "1.5 s", "indices, not measurements"))
