import csv
import shutil
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image as Picture

import radiopipe
from radiopipe.imaging.image import Grid
from radiopipe.imaging.itk import write_image
from radiopipe.providers.case import Case
from radiopipe.synthetic.dicom import write_dicom_export, write_rtstruct, write_seg, write_series

GRID = Grid((4, 10, 12), (2.0, 0.8, 0.6), (3.0, 4.0, 5.0))
VOXELS = np.random.default_rng(0).integers(0, 900, GRID.shape).astype(np.int16)
LESION = np.pad(np.ones((2, 4, 5), bool), [(1, 1), (2, 4), (3, 4)])


def drafted(folder):
    draft = radiopipe.scan(folder, folder / "manifest.csv")
    with draft.manifest.open(encoding="utf-8") as file:
        return list(csv.DictReader(file)), draft


def test_an_export_extracts_as_drafted_and_no_output_names_the_patient(tmp_path):
    write_dicom_export(tmp_path, patients=3)
    out = tmp_path / "out"
    draft = radiopipe.scan(tmp_path / "export", out / "manifest.csv")
    findings = radiopipe.check(draft.manifest, output=out / "check", jobs=1)
    extraction = radiopipe.extract(draft.manifest, out / "features.csv", jobs=1)
    assert (draft.cases, draft.unpaired, findings.problems, extraction.cases) == (3, [], [], 3)
    for path in out.rglob("*.*"):
        assert path.is_dir() or not any(text in path.read_bytes() for text in (b"Synthetic^", b"19010203"))


def test_a_flat_folder_is_paired_by_uid(tmp_path):
    t1 = write_series(tmp_path, VOXELS, GRID, PatientID="007", SeriesDescription="T1")[0]
    t2 = write_series(tmp_path, VOXELS + 1, GRID, PatientID="007", SeriesDescription="T2")[0]
    write_series(tmp_path, VOXELS + 2, GRID, PatientID="007", SeriesDescription="unused")
    absent = write_series(tmp_path / "gone", VOXELS, GRID, PatientID="008")[0]
    shutil.rmtree(tmp_path / "gone")
    write_seg(tmp_path / "a", {"=Tumour": LESION, "Node": ~LESION}, GRID, t2)
    write_rtstruct(tmp_path / "b", {"GTV": [np.array([[4, 5, 7], [8, 5, 7], [8, 9, 7]])]}, t1)
    write_seg(tmp_path / "orphan", {"Tumour": LESION}, GRID, absent)
    rows, draft = drafted(tmp_path)
    assert [(row["case_id"], row["patient_id"], row["mask"], row["description"]) for row in rows] == [
        ("007_1", "007", "a", "MR T2"),
        ("007_2", "007", "a", "MR T2"),
        ("007_3", "007", "b", "MR T1"),
    ]
    assert "orphan: the series it was drawn on is not here" in draft.unpaired[0]
    assert "unused" in draft.unpaired[1] and len(draft.unpaired) == 2
    assert radiopipe.check(draft.manifest, output=tmp_path / "check", jobs=1).problems == []
    assert np.array_equal(Case.from_cells(rows[0], tmp_path).image().frame(), VOXELS + 1)


def test_phases_in_series_of_their_own_make_one_row(tmp_path):
    for phase in range(3):
        last = write_series(
            tmp_path / f"S{9 - phase}", VOXELS + phase, GRID, [60 * phase], SeriesDescription="dyn"
        )
    write_seg(tmp_path / "seg.dcm", {"Tumour": LESION}, GRID, last[0])
    (row,), _ = drafted(tmp_path)
    assert row["image"] == "S9|S8|S7"


@pytest.mark.parametrize(
    ("image", "mask"),
    [
        ("images/case{}.nii.gz", "masks/case{}.nii.gz"),
        ("imagesTr/lung_{}_0000.nii.gz", "labelsTr/lung_{}.nii.gz"),
        ("P{}/t1.nrrd", "P{}/Segmentation.seg.nrrd"),
        ("P{}/3 Ax T2.nrrd", "P{}/Segmentation-label.nrrd"),
        ("volume-{}.nii", "segmentation-{}.nii"),
        ("Ünal {}.nii", "Ünal {}_mask_1.nii"),
        ("case{}.mha", "case{}_tumor.mha"),
        ("case{}_ct.nii", "case{}_liver_mask.nii"),
        ("train/CT/{}.nii", "train/ROI/{}.nii"),
        ("tumor/{}.nii", "tumor/{}Mask.nii"),
    ],
)
def test_files_are_paired_by_name(tmp_path, image, mask):
    for number in (1, 2, 10, 12):
        if number != 2:
            write_image(tmp_path / image.format(number), VOXELS, GRID)
        if number != 12:
            write_image(tmp_path / mask.format(number), LESION, GRID)
    rows, draft = drafted(tmp_path)
    assert {(row["image"], row["mask"]) for row in rows} == {
        (image.format(n), mask.format(n)) for n in (1, 10)
    }
    assert len({row["patient_id"] for row in rows}) == 2
    assert {cause.split(":")[0] for cause in draft.unpaired} == {image.format(12), mask.format(2)}


def test_geometry_settles_a_choice_or_it_is_left_to_the_user(tmp_path):
    for patient, t2_grid in [("A", replace(GRID, spacing=(3, 1, 1))), ("B", GRID)]:
        write_image(tmp_path / patient / "t1.nii", VOXELS, GRID)
        write_image(tmp_path / patient / "t2.nii", VOXELS, t2_grid)
        write_image(tmp_path / patient / "mask.nii", LESION, GRID)
    (row,), draft = drafted(tmp_path)
    assert row["image"] == "A/t1.nii" and "could belong to B/t1.nii, B/t2.nii" in draft.summary()


def test_linked_folders_are_followed_once_and_archives_are_listed(tmp_path):
    write_image(tmp_path / "store/image.nii", VOXELS, GRID)
    write_image(tmp_path / "store/mask.nii", LESION, GRID)
    (export := tmp_path / "export").mkdir()
    (export / "P1").symlink_to(tmp_path / "store")
    (export / "loop").symlink_to(export)
    (export / "P2.zip").write_bytes(b"PK")
    (row,), draft = drafted(export)
    assert row["case_id"] == "P1" and "P2.zip: this is an archive" in draft.unpaired[0]


def test_an_edited_manifest_is_never_overwritten(tmp_path):
    with pytest.raises(radiopipe.InputError, match="no image"):
        drafted(tmp_path)
    write_image(tmp_path / "a.nii", VOXELS, GRID)
    assert drafted(tmp_path)[0] == drafted(tmp_path)[0]
    (tmp_path / "manifest.csv").write_text("my labels")
    with pytest.raises(radiopipe.InputError, match="left alone"):
        drafted(tmp_path)
    assert (tmp_path / "manifest.csv").read_text() == "my labels"


@pytest.mark.parametrize(
    ("folder", "masks"),
    [
        ("kinetics/breast_dce", ["tissue_seg.dcm"]),
        ("formats/sarcoma_rtstruct", ["RS.dcm", "mask.nii.gz"]),
        ("formats/slicer_seg_nrrd", ["Segmentation.seg.nrrd"] * 7 + ["SegmentationOverlapping.seg.nrrd"] * 8),
    ],
)
def test_real_exports(data, tmp_path, folder, masks):
    draft = radiopipe.scan(data / folder, tmp_path / "manifest.csv")
    with draft.manifest.open() as file:
        assert [row["mask"].split("/")[-1] for row in csv.DictReader(file)] == masks
    assert [cause for cause in draft.unpaired if "archive" not in cause] == []


def test_a_damaged_picture_is_listed_and_its_mask_goes_to_nobody_else(tmp_path):
    for name, columns in [("ann", 12), ("bea", 11), ("cy", 12)]:
        Picture.fromarray(VOXELS[1, :, :columns].astype(np.uint8)).save(tmp_path / f"{name}.png")
        Picture.fromarray(LESION[1, :, :columns]).save(tmp_path / f"{name}_mask.png")
    (tmp_path / "cy.png").write_bytes(b"")
    rows, draft = drafted(tmp_path)
    assert [row["mask"] for row in rows] == ["ann_mask.png", "bea_mask.png"]
    assert [cause.split(":")[0] for cause in draft.unpaired] == ["cy.png", "cy_mask.png"]
