"""Plain files, written by other libraries."""

import gzip
from dataclasses import replace

import nibabel
import numpy as np
import pytest
import SimpleITK as sitk
from PIL import Image as Picture

from radiopipe.errors import InputError
from radiopipe.imaging.itk import from_itk, grid_of, nifti_bytes, to_itk, write_image
from radiopipe.imaging.read import read_image, read_mask

ENDINGS = [".nii", ".nii.gz", ".hdr", ".nrrd", ".nhdr", ".mha", ".mhd"]


@pytest.mark.parametrize("ending", ENDINGS)
@pytest.mark.parametrize("compressed", [False, True])
@pytest.mark.parametrize("dtype", ["u1", "i1", "i2", "u2", "i4", "u4", "i8", "f4", "f8"])
def test_volumes_keep_values_type_and_geometry(tmp_path, grid, voxels, ending, compressed, dtype):
    path = tmp_path / f"scan{ending}"
    sitk.WriteImage(to_itk(voxels.astype(dtype), grid), path, compressed)
    image = read_image(path)
    np.testing.assert_array_equal(image.frame(), voxels.astype(dtype), strict=True)
    np.testing.assert_allclose(image.grid.affine, grid.affine, atol=1e-5)
    assert image.grid.spacing == pytest.approx(grid_of(sitk.ReadImage(path)).spacing, rel=1e-12)
    assert not image.stored_2d and not image.notes


@pytest.mark.parametrize("ending", [".nii", ".nii.gz", ".nrrd", ".mha"])
@pytest.mark.parametrize("as_vector", [False, True])
@pytest.mark.parametrize("compressed", [False, True])
def test_series_in_one_file(tmp_path, grid, voxels, ending, as_vector, compressed):
    series = np.stack([voxels + 7 * frame for frame in range(5)])
    stored = sitk.Compose([to_itk(frame, grid) for frame in series]) if as_vector else to_itk(series, grid)
    sitk.WriteImage(stored, tmp_path / f"dce{ending}", compressed)
    image, box = read_image(tmp_path / f"dce{ending}"), np.s_[1:4, 2:, :5]
    np.testing.assert_array_equal(image.stack(box, [3, 0, 3]), series[[3, 0, 3], *box])
    np.testing.assert_array_equal(image.stack(), series)
    np.testing.assert_allclose(image.grid.affine, grid.affine, atol=1e-5)
    assert image.times_s is None  # a step of 1 is the writer's placeholder


@pytest.mark.parametrize("ending", [".nii.gz", ".nrrd", ".mha"])
def test_two_dimensional_files(tmp_path, voxels, ending):
    stored = sitk.GetImageFromArray(voxels[0])
    stored.SetSpacing((0.3, 0.7))
    stored.SetOrigin((4, -2))
    stored.SetDirection((0.6, -0.8, 0.8, 0.6))
    sitk.WriteImage(stored, tmp_path / f"slice{ending}")
    image = read_image(tmp_path / f"slice{ending}")
    assert image.stored_2d
    np.testing.assert_array_equal(image.frame(), voxels[:1])
    np.testing.assert_allclose(image.grid.affine, grid_of(stored).affine, atol=1e-6)


@pytest.mark.parametrize("kind", [nibabel.Nifti1Image, nibabel.Nifti2Image])
@pytest.mark.parametrize("order", "<>")
def test_nifti_scaling_times_and_left_handed_qform(tmp_path, grid, voxels, kind, order):
    affine = np.diag([-1, -1, 1, 1]) @ grid.affine[:, [2, 1, 0, 3]] @ np.diag([1, 1, -1, 1])
    stored = kind(np.stack([voxels, voxels + 1]).T, None, kind.header_class(endianness=order))
    stored.set_data_dtype("i2")
    stored.set_qform(affine, 1)
    stored.header.set_slope_inter(0.5, 10)
    stored.header.set_xyzt_units("mm", "msec")
    stored.header["pixdim"][4] = 4500
    stored.to_filename(tmp_path / "scan.nii")
    image = read_image(tmp_path / "scan.nii")
    np.testing.assert_array_equal(image.stack().T, nibabel.load(tmp_path / "scan.nii").get_fdata())
    np.testing.assert_allclose(image.grid.affine, grid.affine @ np.diag([-1, 1, 1, 1]), atol=1e-5)
    assert image.times_s == (0, 4.5)


def test_nrrd_as_other_writers_spell_it(tmp_path):
    (tmp_path / "a.nrrd").write_text(
        "NRRD0005\n# a comment: ignored\ntype: unsigned short int\ndimension: 4\nsizes: 2 3 1 1\nspace: RAS\n"
        "space directions: none (2, 0, 0) (0,3,0) (0,0,4)\nkinds: list domain domain domain\n"
        'units: "s" "" "" ""\n'
        "space origin: (1,2,3)\nencoding: ASCII\naxis 0 index values:=0 7.5\n\n1 2 3 4 5 6\n"
    )
    image = read_image(tmp_path / "a.nrrd")
    assert image.stack().tolist() == [[[[1, 3, 5]]], [[[2, 4, 6]]]]
    assert (image.grid.affine @ [0, 0, 1, 1]).tolist() == [-3, -2, 3, 1]
    assert image.times_s == (0, 7.5)


@pytest.mark.parametrize(
    ("name", "dtype"), [("a.png", "u1"), ("a.png", "u2"), ("a.tif", "u2"), ("a.TIFF", "f4"), ("a.bmp", "u1")]
)
def test_pictures_have_no_pixel_size_whatever_their_dpi(tmp_path, voxels, name, dtype):
    Picture.fromarray(voxels[0].astype(dtype)).save(tmp_path / name, dpi=(300, 300))
    image = read_image(tmp_path / name)
    np.testing.assert_array_equal(image.frame(), voxels[:1].astype(dtype), strict=True)
    assert image.grid.spacing == (1, 1, 1) and not image.grid.spacing_known
    sized = read_image(tmp_path / name, pixel_spacing_mm=[0.2, 0.3]).grid
    assert sized.spacing == (1, 0.3, 0.2) and sized.spacing_known


@pytest.mark.parametrize("name", ["a.png", "a.jpg", "a.tif", "a.nrrd", "a.mha"])
def test_colour_becomes_luma(tmp_path, name):
    sitk.WriteImage(sitk.GetImageFromArray(np.full((8, 16, 3), (200, 100, 50), "u1"), True), tmp_path / name)
    assert read_image(tmp_path / name).stack().tolist() == np.full((1, 1, 8, 16), 124).tolist()


@pytest.mark.parametrize("dtype", ["i1", "i2"])
def test_signed_tiff(tmp_path, voxels, dtype):
    sitk.WriteImage(sitk.GetImageFromArray(voxels.astype(dtype)), tmp_path / "a.tif")
    np.testing.assert_array_equal(read_image(tmp_path / "a.tif").frame(), voxels.astype(dtype))


def test_tiff_pages_are_slices_or_with_times_frames(tmp_path, voxels):
    first, *rest = (Picture.fromarray(plane.astype("u2")) for plane in voxels)
    first.save(path := tmp_path / "a.tif", save_all=True, append_images=rest)
    np.testing.assert_array_equal(read_image(path).frame(), voxels.astype("u2"))
    with pytest.raises(InputError, match="three numbers"):
        read_image(path, pixel_spacing_mm=[0.5])
    clip = read_image(path, times_s=range(6), pixel_spacing_mm=[0.5])
    np.testing.assert_array_equal(clip.stack()[:, 0], voxels.astype("u2"))


def test_files_joined_or_numbered_in_a_folder_are_frames(tmp_path, grid, voxels):
    paths = [tmp_path / f"phase{number}.nii.gz" for number in (1, 2, 10)]
    for number, path in enumerate(paths):
        write_image(path, voxels + number, grid)
    for source in (paths, tmp_path):
        assert (read_image(source).stack() - voxels).mean(axis=(1, 2, 3)).tolist() == [0, 1, 2]
    write_image(tmp_path / "mask.nii", voxels, replace(grid, origin=(0, 0, 0)))
    with pytest.raises(InputError, match="another size or position"):
        read_image([*paths, tmp_path / "mask.nii"])
    with pytest.raises(InputError, match="several images"):
        read_image(tmp_path)


def test_times_from_the_manifest(tmp_path, grid, voxels):
    write_image(path := tmp_path / "a.nii", np.stack([voxels] * 3), grid, frame_step_s=20)
    assert read_image(path).times_s == (0, 20, 40)
    image = read_image(path, times_s=[-230, 177, 531])
    assert (image.times_s, image.acquisition.injection_time_s) == ((-230, 177, 531), 0)
    with pytest.raises(InputError, match="do not increase: 0, 60, 60"):
        read_image(path, times_s=[0, 60, 60])
    with pytest.raises(InputError, match="2 values for 3 frames"):
        read_image(path, times_s=[0, 60])


def test_pixel_size_replaces_a_placeholder_but_never_contradicts_a_file(tmp_path, grid, voxels, lesion):
    write_image(tmp_path / "a.nii", voxels, grid)
    assert read_image(tmp_path / "a.nii", pixel_spacing_mm=[0.6, 0.8]).notes == ()
    with pytest.raises(InputError, match=r"file states 0.6 x 0.8 mm"):
        read_image(tmp_path / "a.nii", pixel_spacing_mm=[0.8, 0.6])
    for name, array in [("a.nii", voxels), ("mask.nii", lesion)]:
        write_image(tmp_path / name, array, replace(grid, spacing=(1, 1, 1)))
    image = read_image(tmp_path / "a.nii", pixel_spacing_mm=[0.6, 0.8, 2.5])
    assert image.grid.spacing == grid.spacing
    np.testing.assert_array_equal(read_mask(tmp_path / "mask.nii", image.grid).array, lesion)


@pytest.mark.parametrize("ending", [".nii", ".nii.gz", ".nrrd", ".mha", ".png", ".jpg", ".tif"])
@pytest.mark.parametrize("compressed", [False, True])
@pytest.mark.parametrize("share", [0.01, 0.5, 0.9])
def test_truncated_files_fail_by_name(tmp_path, ending, compressed, share):
    noise = np.random.default_rng(0).integers(0, 255, (60, 70), dtype=np.uint8)
    sitk.WriteImage(sitk.GetImageFromArray(noise), path := tmp_path / f"cut{ending}", compressed)
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    with pytest.raises(InputError, match=f"cut{ending}.*truncated"):
        read_image(path).frame(0, np.s_[:, :2, :2])


def test_a_cut_or_corrupt_series_fails_whichever_frame_is_read(tmp_path, grid, voxels):
    write_image(path := tmp_path / "a.nii.gz", np.stack([voxels + n * 99 for n in range(9)]), grid)
    whole = path.read_bytes()
    path.write_bytes(whole[:-200])
    with pytest.raises(InputError, match="truncated"):
        read_image(path).frame(0)
    path.write_bytes(whole[:-8] + b"\0\0\0\0" + whole[-4:])  # the checksum
    with pytest.raises(InputError, match="damaged"):
        read_image(path).stack()


def test_gzip_in_several_members_is_whole(tmp_path, grid, voxels):
    content = gzip.decompress(nifti_bytes(np.stack([voxels] * 3), grid))
    (tmp_path / "a.nii.gz").write_bytes(gzip.compress(content[:999]) + gzip.compress(content[999:]))
    np.testing.assert_array_equal(read_image(tmp_path / "a.nii.gz").frame(1), voxels)


def test_missing_empty_and_unknown_files_are_told_apart(tmp_path):
    (tmp_path / "empty.nii").touch()
    (tmp_path / "text.png").write_text("not a picture")
    (tmp_path / "folder").mkdir()
    causes = {
        "gone.nii": "No such file",
        "empty.nii": "empty",
        "text.png": "not an image",
        "folder": "no images",
    }
    for name, cause in causes.items():
        with pytest.raises(InputError, match=f"{name}: .*{cause}"):
            read_image(tmp_path / name)


def test_paths_in_any_script(tmp_path, grid, voxels):
    (path := tmp_path / "患者 é 50%.nii.gz").write_bytes(nifti_bytes(voxels, grid))
    np.testing.assert_array_equal(read_image(path).frame(), voxels)


def test_simpleitk_round_trip(grid, voxels):
    image = to_itk(voxels, grid)
    assert image.TransformIndexToPhysicalPoint((3, 2, 1)) == pytest.approx((grid.affine @ [1, 2, 3, 1])[:3])
    array, again = from_itk(image)
    assert again == grid and np.array_equal(array, voxels)


@pytest.mark.parametrize(("name", "codec"), [("a.mp4", "mpeg4"), ("a.avi", "mjpeg"), ("a.mkv", "ffv1")])
def test_video(tmp_path, name, codec):
    av = pytest.importorskip("av")
    levels = np.arange(12) * 20 + 10
    with av.open(path := tmp_path / name, "w") as container:
        stream = container.add_stream(codec, 25, width=48, height=32)
        stream.pix_fmt = "yuvj420p" if codec == "mjpeg" else "yuv420p"
        for level in levels:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(np.full((32, 48, 3), level, "u1"))))
        container.mux(stream.encode())
    clip = read_image(path)
    assert clip.times_s == pytest.approx(np.arange(12) / 25)
    assert [clip.frame(index).mean() for index in (7, 2, 11)] == pytest.approx(levels[[7, 2, 11]], abs=3)
    path.write_bytes(path.read_bytes()[:-700])
    with pytest.raises(InputError, match="truncated"):
        read_image(path).stack()


@pytest.mark.parametrize(("step", "times"), [(0.0045, None), (4.5, (0, 4.5))])
def test_a_repetition_time_is_not_taken_for_the_time_between_volumes(tmp_path, step, times):
    image = nibabel.Nifti1Image(np.zeros((4, 3, 2, 2), np.int16), np.eye(4))
    image.header.set_xyzt_units("mm", "sec")
    image.header.set_zooms((1, 1, 1, step))
    nibabel.save(image, tmp_path / "dce.nii")
    assert read_image(tmp_path / "dce.nii").times_s == times


def test_a_2d_mask_cut_from_an_oblique_volume_fits_its_slice(tmp_path, grid, lesion):
    sitk.WriteImage(to_itk(lesion, grid)[:, :, 3], tmp_path / "mask.nrrd")
    mask = read_mask(tmp_path / "mask.nrrd", grid.crop((slice(3, 4), slice(None), slice(None))))
    assert np.array_equal(mask.array[0], lesion[3])


@pytest.mark.parametrize("change", ["crop", "flip", "blank header"])
def test_a_mask_drawn_on_a_picture_keeps_its_place(tmp_path, lesion, change):
    Picture.fromarray(lesion[3]).convert("L").save(tmp_path / "image.png")
    drawn, path = sitk.JoinSeries([sitk.ReadImage(tmp_path / "image.png")]), tmp_path / "mask.nii"
    sitk.WriteImage(drawn[2:, 1:8, :] if change == "crop" else drawn, path)
    if change == "flip":
        nibabel.save(nibabel.as_closest_canonical(nibabel.load(path, mmap=False)), path)
    if change == "blank header":
        nibabel.save(nibabel.Nifti1Image(lesion[3:4].T.astype(np.uint8), np.eye(4)), path)
    assert np.array_equal(read_mask(path, read_image(tmp_path / "image.png").grid).array[0], lesion[3])
