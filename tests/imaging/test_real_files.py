"""Public files from scanners and other programs, against the answers that come with them."""

import tarfile

import numpy as np
import pytest
import SimpleITK as sitk
from PIL import Image as Picture
from pydicom import dcmread
from pydicom.pixels import apply_color_lut, pixel_array

from radiopipe.errors import InputError
from radiopipe.imaging.frames import choose_frame
from radiopipe.imaging.itk import from_itk
from radiopipe.imaging.read import read_image, read_mask


@pytest.mark.parametrize(
    ("seg", "segment", "nrrd", "label", "count", "mean"),
    [
        ("liver.dcm", None, "liver_seg.nrrd", None, 107_098, 37.329),
        ("partial_overlaps.dcm", "GREEN", "partial_overlaps-1.nrrd", 1, 9_602, 53.395),
        ("partial_overlaps.dcm", "2", "partial_overlaps-2.nrrd", None, 11_888, -21.803),
        ("partial_overlaps.dcm", "purple", "partial_overlaps-3.nrrd", 3, 10_743, 11.005),
        ("partial_overlaps.dcm", "LIGHT_BLUE", "partial_overlaps-1.nrrd", 4, 6_693, -446.350),
        ("partial_overlaps.dcm", "5", "partial_overlaps-1.nrrd", 5, 4_713, -506.182),
    ],
)
def test_seg_equals_its_nrrd(data, seg, segment, nrrd, label, count, mean):
    folder = data / "formats/dcmqi_seg"
    image = read_image(folder / "ct-3slice")
    mask = read_mask(folder / seg, image.grid, segment=segment).array
    assert np.array_equal(mask, read_mask(folder / nrrd, image.grid, segment=label).array)
    assert (mask.sum(), image.frame()[mask].mean()) == pytest.approx((count, mean), abs=5e-4)


def test_seg_frames_that_end_inside_a_byte(data):
    folder = data / "formats/dcmqi_seg/23x38x3"
    classic, enhanced = read_image(folder / "image"), read_image(folder / "multiframe/mf.dcm")
    assert np.array_equal(classic.frame(), enhanced.frame())
    np.testing.assert_allclose(classic.grid.affine, enhanced.grid.affine)
    assert enhanced.grid.spacing == pytest.approx((2.5, 0.7, 0.7))
    mask = read_mask(folder / "seg/label.seg", enhanced.grid).array
    assert mask.sum() == 322 and np.array_equal(
        mask, read_mask(folder / "nrrd/label.nrrd", classic.grid).array
    )


def test_sarcoma_rtstruct_equals_the_publishers_mask(data):
    folder = data / "formats/sarcoma_rtstruct"
    image = read_image(folder)
    mask = read_mask(folder / "RS.dcm", image.grid, segment="GTV_Mass_MR_T1").array
    assert np.array_equal(mask, read_mask(folder / "mask.nii.gz", image.grid).array)
    assert (mask.sum(), image.frame()[mask].mean()) == pytest.approx((117_145, 325.7937), abs=5e-5)


def test_ibsi_dicom_equals_its_nifti(data):
    folder = data / "radiomics/ibsi1_ct_phantom"
    dicom, nifti = read_image(folder / "dicom/image"), read_image(folder / "nifti/image/phantom.nii.gz")
    assert np.array_equal(dicom.frame(), nifti.frame())
    expected = read_mask(folder / "nifti/mask/mask.nii.gz", nifti.grid).array
    for grid in (dicom.grid, nifti.grid):
        assert np.array_equal(read_mask(folder / "dicom/mask", grid).array, expected)


def test_breast_dce(data, tmp_path):
    folder = data / "kinetics/breast_dce"
    image = read_image(folder / "dynamic")
    assert image.grid.shape == (60, 256, 256) and image.grid.spacing == pytest.approx((2, 0.703125, 0.703125))
    assert image.times_s == (0, 177 + 230, 531 + 230)
    acquisition = image.acquisition
    assert (acquisition.field_strength_t, acquisition.repetition_time_ms, acquisition.flip_angle_deg) == (
        1.5,
        8.2,
        20,
    )
    mask = read_mask(folder / "tissue_seg.dcm", image.grid)
    before, early, _ = curves = image.stack()[:, mask.array].astype(float)
    assert curves.shape[1] == 82_527 and curves.mean(axis=1) == pytest.approx(
        [51.642, 88.118, 93.404], abs=5e-4
    )
    assert [choose_frame(image, phase, mask) for phase in ("pre", "early", "late")] == [0, 1, 2]
    with tarfile.open(folder / "reference_maps.tar.gz") as archive:
        archive.extractall(tmp_path, filter="data")
    enhancement, ratio = (read_image(tmp_path / f"image_dce_{n}").frame()[mask.array] for n in ("pe1", "ser"))
    assert np.abs(100 * (early - before) / before - enhancement - 0.5)[enhancement != 0].max() < 0.501
    assert np.count_nonzero(ratio) == 41_105 and ratio.max() == 3


def test_slicer_segments_by_name_and_layer(data):
    folder = data / "formats/slicer_seg_nrrd"
    grid = read_image(folder / "CTChest4.nrrd").grid
    counts = {
        "ribs": 8_487,
        "2": 1_216,
        "3": 2_712,
        "4": 3_259,
        "right lung": 34_450,
        "6": 33_700,
        "7": 154_589,
    }
    for path in folder.glob("*.seg.nrrd"):
        assert {name: read_mask(path, grid, segment=name).array.sum() for name in counts} == counts
    overlapping = folder / "SegmentationOverlapping.seg.nrrd"
    assert read_mask(overlapping, grid, segment="overlapping sphere").array.sum() == 19_139
    with pytest.raises(InputError, match=r"1 in layer 0 \(ribs\), 1 in layer 1 \(overlapping sphere\)"):
        read_mask(overlapping, grid, segment="1")


@pytest.mark.parametrize(
    ("name", "shape", "mean", "spacing"),
    [
        ("dicom_variants/RG3_J2KI.dcm", (1, 1, 1760, 1760), 690.283, None),
        ("dicom_variants/eCT_Supplemental.dcm", (1, 2, 512, 512), -643.962, (10, 0.388672, 0.388672)),
        ("dicom_variants/emri_small.dcm", (1, 10, 64, 64), 109.699, None),
        ("dicom_variants/emri_small_RLE.dcm", (1, 10, 64, 64), 109.699, None),
        ("dicom_variants/emri_small_jpeg_2k_lossless.dcm", (1, 10, 64, 64), 109.699, None),
        ("dicom_variants/emri_small_jpeg_ls_lossless.dcm", (1, 10, 64, 64), 109.699, None),
        ("mammogram_crop/crop.dcm", (1, 1, 409, 660), 33272.349, None),
        ("ultrasound/JPGLosslessP14SV1_1s_1f_8b.dcm", (1, 1, 768, 1024), 17.258, (1, 0.2548, 0.2548)),
    ],
)
def test_dicom_variants(data, name, shape, mean, spacing):
    image = read_image(data / "formats" / name)
    assert image.stack().shape == shape and image.stack().mean() == pytest.approx(mean, abs=5e-4)
    assert image.grid.spacing_known == bool(spacing)
    assert image.grid.spacing == pytest.approx(spacing or (1, 1, 1), abs=5e-5)


@pytest.mark.parametrize("folder", ["ultrasound", "us_cine"])
def test_ybr_cine_with_a_stale_region(data, folder):
    path = data / "formats" / folder / "examples_ybr_color.dcm"
    image = read_image(path)
    assert np.array_equal(
        image.stack()[:, 0], pixel_array(path, as_rgb=False, decoding_plugin="pillow")[..., 0]
    )
    assert image.stack().mean() == pytest.approx((pixel_array(path) @ [0.299, 0.587, 0.114]).mean(), rel=0.01)
    assert image.times_s == pytest.approx(np.arange(30) * 0.033333)
    assert not image.grid.spacing_known and "do not fit" in image.notes[0]


def test_palette_cine(data):
    path = data / "formats/ultrasound/OBXXXX1A_rle_2frame.dcm"
    image, dataset = read_image(path), dcmread(path)
    expected = apply_color_lut(dataset.pixel_array, dataset) // 256 @ [0.299, 0.587, 0.114]
    assert np.abs(image.stack()[:, 0] - expected).max() < 0.51
    assert image.grid.spacing[1:] == pytest.approx((0.2623, 0.2623), abs=5e-5) and image.times_s is None


@pytest.mark.parametrize(("name", "energies"), [("IQon", (50, 100, 150)), ("CT7500", (60, 100, 160))])
def test_spectral_ct(data, name, energies):
    folder = data / "formats/spectral_ct_phantom" / name
    for source in (folder, sorted(folder.iterdir())):
        image = read_image(source)
        assert image.energies_kev == energies
        for kev in energies:
            expected = sitk.GetArrayFromImage(sitk.ReadImage(folder / f"{kev}.dcm"))
            assert np.array_equal(image.frame(choose_frame(image, f"{kev} keV")), expected)


@pytest.mark.parametrize(
    ("name", "frames", "rate"),
    [("Reg_recommendations_alines_mov1.mov", 180, 18), ("Cov_convex_volpecelli_sonographic_v1.mov", 403, 39)],
)
def test_video_clips(data, name, frames, rate):
    pytest.importorskip("av")
    clip = read_image(data / "formats/us_cine" / name)
    assert clip.frames == frames and (frames - 1) / clip.times_s[-1] == pytest.approx(rate, rel=0.03)
    assert clip.frame(frames - 1).std() > 5


def test_slicer_multivolume(data):
    path = data / "kinetics/qin_breast_curves/QINBreast001-phantom.nrrd"
    image = read_image(path)
    assert np.array_equal(image.stack(), from_itk(sitk.ReadImage(path))[0]) and image.frames == 32
    assert np.diff(image.times_s)[:2] == pytest.approx([56.9, 18.2], abs=0.05)
    assert (image.acquisition.flip_angle_deg, image.acquisition.repetition_time_ms) == (10, 6.13)


def test_ispy2_masks(data):
    paths = sorted((data / "kinetics/ispy2_masks").glob("*.nii.gz"))
    assert [read_mask(path, read_image(path).grid).array.sum() for path in paths] == [42_423, 36_332, 104_785]


@pytest.mark.parametrize(("name", "count"), [("mias_mlo", 12), ("ddsm_mlo_tissue", 6)])
def test_film_mammograms(data, name, count):
    paths = list((data / "formats" / name / "images").iterdir())
    assert len(paths) == count
    for path in paths:
        image = read_image(path)
        assert np.array_equal(image.frame()[0], sitk.GetArrayFromImage(sitk.ReadImage(path)))
        for kind, segment in [("masks", None), ("tissue", 255)]:
            if (drawn := path.parents[1] / kind / path.name).exists():
                with Picture.open(drawn) as picture:
                    expected = np.asarray(picture) == 255
                assert np.array_equal(read_mask(drawn, image.grid, segment=segment).array[0], expected)


@pytest.mark.parametrize("case", ["case001", "case002"])
def test_rgba_ultrasound_equals_its_grey_copy(data, case):
    folder = data / "cohorts/breast_usg"
    image = read_image(folder / f"original_rgba/{case}.png")
    assert np.array_equal(image.frame(), read_image(folder / f"images/{case}.png").frame())
    masks = (folder / f"original_rgba/{case}_tumor.png", folder / f"masks/{case}.png")
    assert np.array_equal(*(read_mask(path, image.grid).array for path in masks))


@pytest.mark.parametrize(
    "name",
    [
        "formats/mammogram_crop/crop.dcm",
        "formats/mias_mlo/images/mdb003.png",
        "formats/ddsm_mlo_tissue/images/B_3623_1_RIGHT_MLO.png",
        "formats/ultrasound/JPGLosslessP14SV1_1s_1f_8b.dcm",
        "cohorts/breast_usg/images/case009.png",
    ],
)
def test_grey_images_are_refused_as_masks(data, name):
    with pytest.raises(InputError, match="grey image"):
        read_mask(data / name, read_image(data / name).grid, segment="100")
