from pathlib import Path

import pytest

from radiopipe import InputError
from radiopipe.cohort.digests import digest_files
from radiopipe.cohort.manifest import Row, read_manifest, with_label_as_segment


@pytest.fixture
def read(tmp_path):
    def read(text):
        (tmp_path / "manifest.csv").write_text(text, encoding="utf-8")
        return read_manifest(tmp_path / "manifest.csv")

    return read


def test_paths_are_relative_to_the_sheet_and_may_come_from_windows(read, tmp_path):
    (row,) = read("ID,Image\n007,scans\\é 1.nii | scans\\2.nii\n").rows
    assert (row.case_id, row.patient_id) == ("007", "007")
    assert row.paths("image") == [tmp_path / "scans/é 1.nii", tmp_path / "scans/2.nii"]


def test_cases_that_share_an_image_are_one_patient(read):
    rows = read("case_id,image,mask\nb,x.nii,1.nii\na,x.nii,2.nii\nc,y.nii,3.nii\n").rows
    assert [row.patient_id for row in rows] == ["a", "a", "c"]


def test_a_batch_sheet_has_no_ids_and_its_label_is_the_segment(read):
    rows = with_label_as_segment(read("Image,Mask,Label\nx.nii,m.nii,1\nx.nii,m.nii,2\n")).rows
    assert [(row.case_id, row.segment("mask"), row.cell("label")) for row in rows] == [
        ("x.nii 1", "1", ""),
        ("x.nii 2", "2", ""),
    ]


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("times", "-10 0 7.5", (-10, 0, 7.5)),
        ("times", "0 7,5 15,0", (0, 7.5, 15)),
        ("times", "0, 60, 120", (0, 60, 120)),
        ("times", "0,60,120", (0, 60, 120)),
        ("pixel_spacing_mm", "1,125", (1.125,)),
        ("pixel_spacing_mm", "0.5 x 0.7 mm", (0.5, 0.7)),
        ("pixel_spacing_mm", "0.5\\0.7", (0.7, 0.5)),  # as DICOM writes it
        ("pixel_spacing_mm", "NA", None),
    ],
)
def test_lists_of_numbers(name, text, expected):
    assert Row.from_cells({"case_id": "a", name: text}, Path()).numbers("image", name) == expected


def test_the_lesions_segment_is_not_the_references():
    row = Row.from_cells({"case_id": "a", "mask": "m", "segment": "2"})
    assert [row.segment(column) for column in ("mask", "mask_repeat", "reference_mask")] == ["2", "2", None]


def test_duplicate_ids_are_refused(read):
    with pytest.raises(InputError, match="duplicate ID 'a' in rows 2, 4"):
        read("case_id,image\na,1\nb,2\na,3\n")


def test_a_detached_header_stands_for_its_voxels_too(tmp_path):
    (tmp_path / "a.mhd").write_text("NDims = 2\nElementDataFile = voxels.raw\n")
    (tmp_path / "voxels.raw").write_bytes(b"1")
    before = digest_files(tmp_path / "a.mhd")
    (tmp_path / "voxels.raw").write_bytes(b"22")
    assert digest_files(tmp_path / "a.mhd") != before


@pytest.mark.parametrize(
    ("header", "text", "voxels"),
    [("A.HDR", "", "A.IMG"), ("a.nrrd", "NRRD0004\nData File: v.raw\n", "v.raw")],
)
def test_detached_voxels_count_under_any_spelling(tmp_path, header, text, voxels):
    (tmp_path / header).write_text(text)
    (tmp_path / voxels).write_text("1")
    before = digest_files(tmp_path / header)
    (tmp_path / voxels).write_text("22")
    assert digest_files(tmp_path / header) != before


def test_a_file_managers_hidden_files_do_not_make_another_scan(tmp_path):
    (tmp_path / "1.dcm").write_text("1")
    before = digest_files(tmp_path)
    (tmp_path / ".DS_Store").write_text("2")
    assert digest_files(tmp_path) == before != {}
