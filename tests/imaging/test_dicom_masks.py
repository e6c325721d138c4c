"""Generated SEG and RTSTRUCT files, and filling contours."""

from dataclasses import replace
from fractions import Fraction

import highdicom
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydicom.sr.codedict import codes
from pydicom.uid import UltrasoundImageStorage

from radiopipe.errors import InputError
from radiopipe.imaging.contours import fill
from radiopipe.imaging.read import read_image, read_mask
from radiopipe.synthetic.dicom import save, series_datasets, write_rtstruct, write_seg, write_series

STUDY = dict.fromkeys(["PatientSex", "AccessionNumber", "StudyID", "StudyDate", "StudyTime"], "")


@pytest.fixture(scope="module")
def scan(tmp_path_factory, grid, voxels):
    folder = tmp_path_factory.mktemp("scan")
    return write_series(folder, voxels, grid, **STUDY), read_image(folder).grid


@pytest.fixture(scope="module")
def small_export(tmp_path_factory, scan, grid, lesion):
    folder = tmp_path_factory.mktemp("export")
    for number, dataset in enumerate(scan[0]):
        save(folder / "series" / str(number), dataset)
    write_seg(folder / "seg", {"a": lesion}, grid, dataset)
    write_rtstruct(folder / "rs", {"a": [square(grid, z, (1, 1), (5, 5)) for z in (1, 2)]}, dataset)
    return folder


def square(grid, z, low, high):
    """The contour, in mm, of a rectangle between two (y, x) corners."""
    corners = [(low[0], low[1]), (low[0], high[1]), (high[0], high[1]), (high[0], low[1])]
    return np.array([(grid.affine @ [z, y, x, 1])[:3] for y, x in corners])


def crossings(polygons, y, x):
    """How many edges a ray from the point towards lower x meets, in exact arithmetic."""
    return sum(
        (y0 <= y) != (y1 <= y) and x0 + (y - y0) * (x1 - x0) / (y1 - y0) <= x
        for polygon in polygons
        for (y0, x0), (y1, x1) in zip(polygon, [*polygon[1:], polygon[0]], strict=True)
    )


QUARTERS = st.integers(-8, 36).map(lambda n: Fraction(n, 4))  # often exactly on centres, and off the edges


@given(st.lists(st.lists(st.tuples(QUARTERS, QUARTERS), min_size=3, max_size=7), min_size=1, max_size=3))
def test_filling_matches_ray_casting(polygons):
    expected = [[crossings(polygons, y, x) % 2 == 1 for x in range(8)] for y in range(6)]
    assert fill([np.array(polygon, float) for polygon in polygons], (6, 8)).tolist() == expected


def test_rtstruct_with_a_hole_and_an_island(tmp_path, scan, grid):
    ring = [square(grid, z, (0.5, 0.5), (7.4, 9.4)) for z in (2, 3)] + [
        square(grid, 2, (1.6, 1.6), (6.4, 7.4))
    ]
    island = square(grid, 2, (3.5, 3.5), (4.5, 5.5))
    write_rtstruct(path := tmp_path / "rs.dcm", {"GTV": [*ring, island], "Läsion": [island] * 2}, scan[0][0])
    expected = np.zeros(grid.shape, bool)
    expected[2:4, 1:8, 1:10], expected[2, 2:7, 2:8], expected[2, 4, 4:6] = True, False, True
    mask = read_mask(path, scan[1], segment="gtv")
    assert np.array_equal(mask.array, expected) and mask.notes == ()
    assert read_mask(path, scan[1], segment="2").array.sum() == 2
    with pytest.raises(InputError, match=r"none is chosen: 1 \(GTV\), 2 \(Läsion\)"):
        read_mask(path, scan[1])


def test_rtstruct_outside_the_image(tmp_path, scan, grid):
    for contour in (square(grid, 9, (1, 1), (5, 5)), square(grid, 2, (1, 1), (5, 15))):
        write_rtstruct(tmp_path / "rs.dcm", {"GTV": [contour]}, scan[0][0])
        with pytest.raises(InputError, match="outside the image"):
            read_mask(tmp_path / "rs.dcm", scan[1])


@pytest.mark.parametrize("is_parallel", [True, False])
def test_contours_from_another_series_of_the_same_space(tmp_path, scan, grid, is_parallel):
    image = replace(grid, shape=(16, 50, 60))
    centre = (image.affine @ [7.3, 25, 30, 1])[:3]
    across, down, normal = np.reshape(grid.direction, (3, 3)).T if is_parallel else np.eye(3)
    turn = np.linspace(0, 2 * np.pi, 60, endpoint=False)[:, None]
    circle = np.cos(turn) * across + np.sin(turn) * down
    contours = [centre + h * normal + (144 - h * h) ** 0.5 * circle for h in np.arange(-11.2, 12, 1.6)]
    write_rtstruct(tmp_path / "rs.dcm", {"ball": contours}, scan[0][0])
    mask = read_mask(tmp_path / "rs.dcm", image)
    points = np.moveaxis(np.indices(image.shape), 0, -1) @ image.affine[:3, :3].T + image.origin
    radius = np.linalg.norm(points - centre, axis=-1)
    assert mask.array[radius < 11.1].all() and not mask.array[radius > 12.9].any()  # half a contour gap
    assert "resampled" in mask.notes[0]


def test_seg_with_gaps_between_its_planes(tmp_path, scan, grid, lesion):
    sparse = lesion & (np.arange(6) % 2 == 1)[:, None, None]
    write_seg(tmp_path / "seg", {"all": lesion, "sparse": sparse}, grid, scan[0][0])
    for name, expected in [("all", lesion), ("sparse", sparse)]:
        mask = read_mask(tmp_path, scan[1], segment=name)
        assert np.array_equal(mask.array, expected) and mask.notes == ()


@pytest.mark.parametrize("kind", ["BINARY", "FRACTIONAL", "LABELMAP"])
def test_seg_as_highdicom_writes_it(tmp_path, scan, lesion, kind):
    pixels = np.where(lesion, 0.6, 0.4) if kind == "FRACTIONAL" else lesion.astype(np.uint8)
    description = highdicom.seg.SegmentDescription(1, "tumour", codes.SCT.Tissue, codes.SCT.Tissue, "MANUAL")
    highdicom.seg.Segmentation(
        scan[0], pixels, kind, [description], highdicom.UID(), 2, highdicom.UID(), 1, "a", "b", "c", "d"
    ).save_as(tmp_path / "seg.dcm")
    np.testing.assert_array_equal(read_mask(tmp_path / "seg.dcm", scan[1]).array, lesion)


@given(st.sampled_from(["series/1", "seg", "rs"]), st.randoms(use_true_random=False))
@pytest.mark.filterwarnings("ignore")
def test_damaged_bytes_give_a_mask_or_an_input_error(small_export, grid, name, random):
    whole = (small_export / name).read_bytes()
    damaged = bytearray(whole)
    for _ in range(3):
        damaged[random.randrange(132, len(whole))] = random.choice(b"\0\1\xff19\\")
    (small_export / name).write_bytes(damaged)
    try:
        image = read_image(small_export / "series")
        mask = read_mask(small_export / ("rs" if name == "rs" else "seg"), image.grid)
        assert mask.array.any() and mask.array.shape == image.frame().shape
    except InputError as error:
        assert str(small_export) in str(error)
    finally:
        (small_export / name).write_bytes(whole)


def test_masks_of_another_scan_and_cut_files_fail(tmp_path, scan, grid, voxels, lesion):
    other = write_series(tmp_path / "other", voxels, grid, PatientID="someone else")[0]
    write_seg(tmp_path / "seg", {"a": lesion}, grid, other)
    write_rtstruct(tmp_path / "rs", {"a": [square(grid, z, (1, 1), (5, 5)) for z in (1, 2, 3)]}, other)
    for path in (tmp_path / "seg", tmp_path / "rs"):
        with pytest.raises(InputError, match="drawn on another scan"):
            read_mask(path, scan[1])
        path.write_bytes(path.read_bytes()[:-20])
        with pytest.raises(InputError, match="truncated"):
            read_mask(path, grid)


def test_a_seg_fits_only_the_ultrasound_still_it_was_drawn_on(tmp_path, grid, voxels, lesion):
    stills = series_datasets(voxels, grid, Modality="US", **STUDY)[:2]
    for number, still in enumerate(stills):
        del still.ImagePositionPatient, still.ImageOrientationPatient, still.FrameOfReferenceUID
        still.SOPClassUID = UltrasoundImageStorage
        save(tmp_path / str(number), still)
    tissue = highdicom.seg.SegmentDescription(1, "a", codes.SCT.Tissue, codes.SCT.Tissue, "MANUAL")
    makers = ("1.2.3", 1, "1.2.4", 1, "maker", "model", "1", "1")
    highdicom.seg.Segmentation(stills[:1], lesion[3], "BINARY", [tissue], *makers).save_as(tmp_path / "seg")
    assert np.array_equal(read_mask(tmp_path / "seg", read_image(tmp_path / "0").grid).array[0], lesion[3])
    with pytest.raises(InputError, match="another scan"):
        read_mask(tmp_path / "seg", read_image(tmp_path / "1").grid)
