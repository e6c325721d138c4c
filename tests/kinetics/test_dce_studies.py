"""The DCE-MRI pipelines as users run them, on real scans and on the synthetic cohort."""

import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.io import loadmat

import radiopipe
from radiopipe.cohort.sheets import write_sheet
from radiopipe.imaging.image import Grid
from radiopipe.imaging.read import read_image
from radiopipe.synthetic.dce import write_dce_study
from radiopipe.synthetic.dicom import write_series


def words(numbers):
    return " ".join(map(str, np.ravel(numbers)))


def test_the_command_recovers_the_truth_at_five_second_frames(tmp_path):
    manifest = write_dce_study(tmp_path, 8, frame_s=5, repeats=0, variation=0)
    command = ["extract", manifest, "-p", "dce-aln-burden", "-o", tmp_path / "features.csv", "-j", "1"]
    subprocess.run([sys.executable, "-m", "radiopipe", *command], check=True)
    table, truth = pd.read_csv(tmp_path / "features.csv"), pd.read_csv(tmp_path / "truth.csv")
    for name in ("ktrans_median", "kep_median"):
        assert_allclose(table[f"kinetics.{name}"], truth[name], rtol=0.1)
    assert sum(column.startswith("radiomics.") for column in table) == 77
    assert len(list(tmp_path.glob("features.files/*/kinetics.png"))) == 8


def test_a_dicom_folder_needs_no_settings(scan):
    cells = scan.write(np.arange(0, 260, 10.0))
    series = read_image(scan.folder / cells["image"]).stack()
    header = {"RepetitionTime": 5, "FlipAngle": 15, "MagneticFieldStrength": 3}
    write_series(
        scan.folder / "dicom", np.rint(10 * series).astype(np.int16), scan.grid, range(0, 260, 10), **header
    )
    found, case = scan.measure(
        {"image": "dicom", "mask": cells["mask"], "reference_mask": cells["reference_mask"]}
    )
    stated, _ = scan.measure(cells)
    assert_allclose(*([each["ktrans_median"], each["kep_median"]] for each in (found, stated)), rtol=0.02)
    assert not case.notes


def test_radiomics_reads_a_kinetic_map(tmp_path):
    params = {"featureClass": {"firstorder": ["Median", "Maximum"]}, "setting": {"binCount": 32}}
    providers = {
        "kinetics": {"type": "kinetics"},
        "texture": {"type": "radiomics", "image": "kinetics.ktrans", "params": params},
    }
    radiopipe.extract(
        write_dce_study(tmp_path, 2), tmp_path / "features.csv", {"providers": providers}, jobs=1
    )
    table = pd.read_csv(tmp_path / "features.csv")
    assert_allclose(table["texture.original_firstorder_Median"], table["kinetics.ktrans_median"], rtol=1e-6)


def test_check_finds_a_missing_flip_angle_before_any_extraction(tmp_path):
    manifest = write_dce_study(tmp_path, 2)
    rows = pd.read_csv(manifest)
    rows.loc[1, "flip_angle_deg"] = np.nan
    rows.to_csv(manifest, index=False)
    failed = radiopipe.check(manifest, "dce-aln-burden", output=tmp_path / "check.html").failed
    assert list(failed) == ["synthetic-002"] and "flip_angle_deg" in failed["synthetic-002"]


def test_the_synthetic_cohort_is_the_same_for_one_seed(tmp_path):
    first, second, other = (
        write_dce_study(tmp_path / name, 2, seed=seed).parent
        for name, seed in zip("abc", (1, 1, 2), strict=True)
    )
    scans = [(folder / "scans/synthetic-002_image.nii").read_bytes() for folder in (first, second, other)]
    assert scans[0] == scans[1] != scans[2]


def test_functional_tumour_volume_matches_the_publishers(data, tmp_path):
    folder = data / "kinetics/breast_dce"
    files = [folder / "dynamic", folder / "tissue_seg.dcm"]
    rows = [["headers", *files, ""], ["timed", *files, "-230 177 531"]]
    write_sheet(tmp_path / "manifest.csv", ["case_id", "image", "mask", "times"], rows)
    assert not radiopipe.extract(tmp_path / "manifest.csv", tmp_path / "f.csv", "dce-clinical", jobs=1).failed
    table = pd.read_csv(tmp_path / "f.csv", index_col="case_id")
    assert_allclose(table[["kinetics.ftv_pe_ml", "kinetics.ftv_ser_ml"]], [[40.643, 30.170]] * 2, rtol=0.005)
    assert_allclose(table["kinetics.wash_in_rate_mean"], table["kinetics.pe_mean"] / [np.nan, 177 / 60])
    assert "injection time is unknown" in str(
        json.loads((tmp_path / "f.json").read_text())["notes"]["headers"]
    )


@pytest.fixture
def in_vivo(data, scan):
    folder, grid = data / "kinetics/breast_invivo_slice", Grid((1, 192, 192))
    given, masks = loadmat(folder / "invivo.mat"), np.load(folder / "derived_masks.npz")
    cells = {
        "image": scan.save("dce", given["DCEdata"][:, None], grid),
        "angles": scan.save("angles", given["T1data"][:, None], grid),
        "mask": scan.save("tumour", masks["tumour"][None], grid),
        "reference_mask": scan.save("muscle", masks["pectoralis"][None], grid),
        "times": words(given["t"]),
        "plasma": words(given["Cp"]),
    }
    protocol = {"repetition_time_ms": 7.939, "flip_angle_deg": 20, "relaxivity": 4.5, "t10_series": "angles"}
    protocol["t10_flip_angles_deg"] = given["T1flip"].ravel().tolist()
    return lambda **settings: scan.measure(cells, **protocol, **settings)


def test_extended_tofts_on_a_real_slice(in_vivo):
    features, _ = in_vivo(model="extended_tofts", arterial_curve="plasma")
    assert_allclose([features["ktrans_median"], features["kep_median"]], [0.113, 0.40], rtol=0.2)
    assert_allclose(features["meta.t10_s"], 2.09, rtol=0.05)


def test_reference_region_on_a_real_slice(in_vivo):
    features, case = in_vivo()
    assert_allclose([features["relative_ktrans_median"], features["kep_median"]], [4.5, 0.52], rtol=0.3)
    assert features["meta.vp_at_lower_bound"] > 0.5 and np.isnan(features["mtt_mean"])
    assert any("muscle curve's noise" in note for note in case.notes)


def test_the_authors_settings_are_within_the_providers_reach(data, scan):
    given, theirs = (
        loadmat(data / "kinetics/rrift_gbm" / stage / "TCGA-06-0185-2.mat", squeeze_me=True)
        for stage in ("c01_preprocessed", "c02_postprocessed")
    )
    series = np.column_stack([given["Ct"], given["Crr"]])[:, None, None]
    grid, is_muscle = Grid(series.shape[1:]), np.arange(series.shape[3]) == series.shape[3] - 1
    cells = {
        "image": scan.save("curves", series, grid),
        "mask": scan.save("tumour", ~is_muscle[None, None], grid),
        "reference_mask": scan.save("muscle", is_muscle[None, None], grid),
        "times": words(60 * given["t"]),
        "plasma": words(given["Cp"]),
    }
    tail = {
        "muscle_ktrans": "tail",
        "arterial_curve": "plasma",
        "arrival_s": 20,
        "tail_start_s": 60 * given["t"][32] - 21,
    }
    _, case = scan.measure(
        cells, values="concentration", clip_negative=True, bounded=False, muscle_kep="estimate", **tail
    )
    ours = case.image("kinetics.ktrans").frame()
    assert (
        np.percentile(np.abs(ours[np.isfinite(ours)] / theirs["mapKtR"].T[theirs["maskCt"].T > 0] - 1), 99)
        < 1e-4
    )
