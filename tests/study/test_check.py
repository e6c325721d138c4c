import csv
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image as Picture
from typer.testing import CliRunner

import radiopipe
from radiopipe.cli.main import app
from radiopipe.imaging.image import Grid
from radiopipe.imaging.itk import write_image
from radiopipe.synthetic.dicom import write_series

GRID = Grid((4, 10, 12), (2.0, 0.8, 0.6))
VOXELS = np.random.default_rng(0).integers(0, 900, GRID.shape).astype(np.int16)
LESION = np.pad(np.ones((2, 4, 5), bool), [(1, 1), (2, 4), (3, 4)])


@pytest.fixture
def sheet(tmp_path):
    write_image(tmp_path / "mask.nii", LESION, GRID)
    for number in range(4):
        write_image(tmp_path / f"{number}.nii", VOXELS + number, GRID)

    def write(*lines):
        (tmp_path / "manifest.csv").write_text("\n".join(lines))
        return tmp_path / "manifest.csv"

    return write


def test_every_problem_is_listed_at_once(tmp_path, sheet):
    write_image(tmp_path / "nan.nii", np.where(LESION, np.nan, VOXELS), GRID)
    write_image(tmp_path / "dce.nii", np.stack([VOXELS] * 3), GRID)
    write_image(tmp_path / "empty.nii", LESION & False, GRID)
    write_image(tmp_path / "far.nii", LESION, replace(GRID, origin=(99, 0, 0)))
    for name, plane in [("us.png", VOXELS[1]), ("us_mask.png", LESION[1])]:
        Picture.fromarray(plane.astype(np.uint8)).save(tmp_path / name)
    manifest = sheet(
        "case_id,patient_id,image,mask,label,split,mask_repeat",
        "good,P1,0.nii,mask.nii,yes,train,",
        "good,P1,1.nii,mask.nii,no,test,",
        "both,P2,gone.nii,lost.nii,maybe,train,",
        "nan,P3,nan.nii,mask.nii,no,train,",
        "series,P4,dce.nii,mask.nii,no,train,",
        "masks,P5,2.nii,empty.nii,no,train,far.nii",
        "still,P6,us.png,us_mask.png,no,train,",
        "copy,P7,0.nii,mask.nii,no,test,",
    )
    failed = radiopipe.check(manifest, output=tmp_path / "out", jobs=2).failed
    expected = {
        "manifest": ["duplicate ID 'good'", "'maybe'", "P1 is on both sides", "not for still", "same image"],
        "both": ["gone.nii", "lost.nii"],
        "nan": ["NaN"],
        "series": ["time series"],
        "masks": ["mask is empty", "outside the image"],
    }
    assert failed.keys() == expected.keys()
    for case_id, causes in expected.items():
        for cause, line in zip(causes, failed[case_id].splitlines(), strict=True):
            assert cause in line


def test_the_pipeline_decides_what_is_needed(tmp_path, sheet):
    write_image(tmp_path / "dce.nii", np.stack([VOXELS, VOXELS * 2]), GRID)
    pipeline = {"providers": {"radiomics": {"frame": "early"}}}
    assert not radiopipe.check(
        sheet("id,image,mask", "a,dce.nii,mask.nii"), pipeline, output=tmp_path / "out"
    ).failed
    failed = radiopipe.check(sheet("id,image", "a,gone.nii"), pipeline, output=tmp_path / "out").failed
    assert "no column 'mask'" in failed["manifest"] and "gone.nii" in failed["a"]


def test_contact_sheet_and_outliers(tmp_path, sheet):
    for number in range(5):
        tags = {"MagneticFieldStrength": 1.5 if number == 3 else 3, "Manufacturer": "<b>Acme</b>"}
        grid = replace(GRID, spacing=(6.0 if number == 4 else 2.0, 0.8, 0.6))
        write_series(tmp_path / f"s{number}", VOXELS + number, grid, **tags)
    manifest = sheet("case_id,image,mask", *(f"<i>{n},s{n},mask.nii" for n in range(4)), "thick,s4,s4.nii")
    write_image(tmp_path / "s4.nii", LESION, grid)
    findings = radiopipe.check(manifest, output=tmp_path / "out")
    page = findings.contact_sheet.read_text(encoding="utf-8")
    assert not findings.failed and page.count("data:image/png") == 10
    assert "<i>" not in page and "<b>" not in page and page.count('class="outlier"') == 2
    with (tmp_path / "out/acquisition.csv").open(encoding="utf-8") as file:
        assert [row["outlier"] for row in csv.DictReader(file)] == [
            "",
            "",
            "",
            "field_strength_t",
            "slice_spacing_mm",
        ]


def test_the_command_prints_every_problem_and_exits_with_one(tmp_path, sheet, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert CliRunner().invoke(app, ["check", str(sheet("image,mask", "0.nii,mask.nii"))]).exit_code == 0
    manifest = sheet("image,mask", *(f"gone{number}.nii,mask.nii" for number in range(30)))
    result = CliRunner().invoke(app, ["check", str(manifest)])
    assert result.exit_code == 1 and all(
        f"gone{number}.nii: No such" in result.output for number in range(30)
    )
    assert (tmp_path / "manifest-check/contact_sheet.html").exists()


def test_every_mask_is_drawn_with_the_segment_that_the_provider_uses(tmp_path, sheet):
    write_image(tmp_path / "two.nii", LESION.astype(np.uint8) + 1, GRID)
    manifest = sheet("id,image,mask,mask_reader2,reference_mask", "a,0.nii,two.nii,two.nii,mask.nii")
    findings = radiopipe.check(manifest, {"setting": {"label": 2}}, output=tmp_path / "out")
    page = findings.contact_sheet.read_text(encoding="utf-8")
    assert not findings.failed
    assert all(f">{name} on image, 40 voxels" in page for name in ("mask", "mask_reader2", "reference_mask"))
