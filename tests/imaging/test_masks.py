"""Label maps: choosing a segment, and aligning it."""

from dataclasses import replace

import nibabel
import numpy as np
import pytest
import SimpleITK as sitk
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image as Picture

from radiopipe.errors import InputError
from radiopipe.imaging.align import align
from radiopipe.imaging.image import Grid, Mask
from radiopipe.imaging.itk import from_itk, to_itk, write_image
from radiopipe.imaging.read import read_image, read_mask

PICTURE = Grid((1, 40, 50), spacing_known=False, placed=False)
DISC = np.hypot(*(np.indices((40, 50)) - np.reshape([17, 29], (2, 1, 1)))) < 11


@pytest.fixture
def stored(tmp_path, grid):
    def store(array, on=grid, name="mask.nrrd"):
        write_image(tmp_path / name, array, on)
        return tmp_path / name

    return store


@pytest.mark.parametrize("value", [np.uint8(1), np.uint8(255), np.int16(-3), np.float32(1 / 255), 1000.0])
def test_one_segment_of_any_value_needs_no_choice(stored, grid, lesion, value):
    for segment in (None, f"{value:.4g}"):
        np.testing.assert_array_equal(read_mask(stored(lesion * value), grid, segment=segment).array, lesion)


def test_choosing_among_segments(stored, grid, lesion):
    labels = lesion.astype(np.uint8) * 255
    with pytest.raises(InputError, match=r"no segment '1'. It holds: 255"):
        read_mask(stored(labels), grid, segment="1")
    labels[0, 0, :2] = 1
    with pytest.raises(InputError, match=r"2 segments and none is chosen: 1, 255.*'segment' column"):
        read_mask(stored(labels), grid)
    assert read_mask(stored(labels), grid, segment="1.0").array.sum() == 2
    with pytest.raises(InputError, match="mask is empty"):
        read_mask(stored(labels * 0), grid)


def test_layers(stored, grid, lesion):
    path = stored(np.stack([~lesion, lesion]), name="mask.nii")
    for segment in ("layer 1", "1 in layer 1"):
        np.testing.assert_array_equal(read_mask(path, grid, segment=segment).array, lesion)
    with pytest.raises(InputError, match="could be any of: 1 in layer 0, 1 in layer 1"):
        read_mask(path, grid, segment="1")
    repeated = stored(np.stack([lesion] * 3), name="mask.nii")
    np.testing.assert_array_equal(read_mask(repeated, grid).array, lesion)


def test_a_grey_image_is_no_mask_but_an_atlas_is(stored, grid, voxels):
    for grey in (voxels.astype(np.uint8), voxels / 2000):
        with pytest.raises(InputError, match="grey image"):
            read_mask(stored(grey), grid, segment="1")
    atlas = np.arange(120, dtype=np.uint8).reshape(4, 5, 6).repeat(3, 0).repeat(3, 1).repeat(3, 2)
    assert read_mask(stored(atlas, Grid(atlas.shape)), Grid(atlas.shape), segment="77").array.sum() == 27


@pytest.mark.parametrize(
    ("inside", "outside"),
    [
        ((255, 255, 255), (0, 0, 0)),
        ((0, 0, 1), (0, 0, 0)),
        ((255, 0, 0, 255), (0, 0, 0, 255)),
        ((255, 0, 0, 128), (255, 255, 255, 0)),
        ((0, 0, 0, 255), (0, 0, 0, 0)),
        (True, False),
    ],
)
def test_coloured_and_transparent_masks(tmp_path, inside, outside):
    pixels = np.array([outside, inside], bool if inside is True else np.uint8)[DISC.astype(int)]
    Picture.fromarray(pixels).save(tmp_path / "mask.png")
    np.testing.assert_array_equal(read_mask(tmp_path / "mask.png", PICTURE).array[0], DISC)


def test_palette_indices_and_colours_are_segments(tmp_path):
    picture = Picture.fromarray((DISC + 2 * np.roll(DISC, 25, 1)).astype(np.uint8))
    picture.putpalette([0, 0, 0, 255, 0, 0, 0, 255, 0])
    picture.save(tmp_path / "palette.png")
    picture.convert("RGB").save(tmp_path / "colour.png")
    for name, segment in [("palette.png", "1"), ("colour.png", "#ff0000")]:
        np.testing.assert_array_equal(read_mask(tmp_path / name, PICTURE, segment=segment).array[0], DISC)


def test_jpeg_ripples_are_removed(tmp_path):
    Picture.fromarray(DISC.astype(np.uint8) * 255).save(tmp_path / "mask.jpg", quality=75)
    mask = read_mask(tmp_path / "mask.jpg", PICTURE)
    assert np.array_equal(mask.array[0], DISC) and "JPEG" in mask.notes[0]


def test_a_picture_fits_one_slice_of_its_size_in_any_plane(tmp_path, grid):
    Picture.fromarray(DISC).save(path := tmp_path / "mask.png")
    for axis, shape in enumerate([(1, 40, 50), (40, 1, 50), (40, 50, 1)]):
        mask = read_mask(path, replace(grid, shape=shape))
        assert mask.grid.flat_axis == axis and np.array_equal(mask.array.squeeze(), DISC)
    with pytest.raises(InputError, match="size is 50 x 40 and the image's is 40 x 50"):
        read_mask(path, replace(PICTURE, shape=(1, 50, 40)))


def test_a_two_dimensional_file_fits_a_placed_slice(tmp_path, grid):
    """It cannot store the slice's depth or tilt."""
    stored = sitk.GetImageFromArray(DISC.astype(np.uint8))
    stored.SetSpacing(grid.spacing[:0:-1])
    sitk.WriteImage(stored, tmp_path / "mask.nrrd")
    mask = read_mask(tmp_path / "mask.nrrd", replace(grid, shape=(1, 40, 50)))
    np.testing.assert_array_equal(mask.array[0], DISC)


def test_a_mask_drawn_on_one_frame_of_a_clip(stored):
    labels = np.zeros((5, 40, 50), bool)
    labels[3] = DISC
    np.testing.assert_array_equal(read_mask(stored(labels, Grid(labels.shape)), PICTURE).array[0], DISC)


@settings(max_examples=60)
@given(
    st.permutations([0, 1, 2]),
    st.lists(st.booleans(), min_size=3, max_size=3),
    st.integers(0, 1),
    st.randoms(),
)
def test_cropped_flipped_permuted_and_rounded_masks_align_exactly(grid, lesion, order, flips, crop, random):
    moved = sitk.PermuteAxes(sitk.Flip(to_itk(lesion, grid)[crop:, crop:, crop:], flips), order)
    moved = sitk.ConstantPad(moved, [random.randrange(3) for _ in range(3)], [2, 0, 1])
    moved.SetOrigin(np.round(moved.GetOrigin(), 2))
    moved.SetDirection(np.round(moved.GetDirection(), 4))
    array, own = from_itk(moved)
    mask = align(Mask(array > 0, own), grid)
    assert np.array_equal(mask.array, lesion) and mask.notes == ()


@pytest.mark.parametrize("spacing", [(0.47, 0.53, 0.41), (3.1, 1.7, 1.3)])
def test_another_grid_is_resampled_as_simpleitk_does_and_noted(stored, grid, spacing):
    image = replace(grid, shape=(12, 40, 50))
    centre = (image.affine @ [5.5, 20, 25, 1])[:3]
    own = Grid((30, 31, 32), spacing, tuple(centre - 15 * np.array(spacing[::-1])))
    ball = np.linalg.norm((np.moveaxis(np.indices(own.shape), 0, -1) - 15) * spacing, axis=-1) < 5.5
    mask = read_mask(stored(ball, own), image)
    reference = to_itk(np.zeros(image.shape, bool), image)
    expected = sitk.Resample(to_itk(ball, own), reference, interpolator=sitk.sitkNearestNeighbor)
    np.testing.assert_array_equal(mask.array, sitk.GetArrayFromImage(expected))
    assert "resampled" in mask.notes[0]


def test_a_mask_outside_the_image_fails(stored, grid, lesion):
    for shift, cause in [(40, "the mask lies outside"), (3, "of the mask's 73 voxels lie outside")]:
        origin = tuple((grid.affine @ [shift, 0, 0, 1])[:3])
        with pytest.raises(InputError, match=cause):
            read_mask(stored(lesion, replace(grid, origin=origin)), grid)


def test_a_mask_that_lost_its_header_is_not_resampled(stored, grid, lesion):
    with pytest.raises(InputError, match="header is blank"):
        read_mask(stored(lesion, Grid(grid.shape)), Grid(grid.shape, (2, 2, 2), (-1, -1, -1)))


def test_disagreeing_qform_and_sform_fail_only_where_it_matters(tmp_path, grid, voxels, lesion):
    affine = np.diag([-1, -1, 1, 1]) @ grid.affine[:, [2, 1, 0, 3]]

    def save(name, array, sform_shift):
        stored = nibabel.Nifti1Image(array.T.astype(np.int16), None)
        stored.set_qform(affine, 1)
        stored.set_sform(affine + np.outer([1, 0, 0, 0], [0, 0, 0, sform_shift]), 1)
        stored.to_filename(tmp_path / name)
        return tmp_path / name

    for in_image, in_mask in [(0, 1.5), (1.5, 0)]:
        with pytest.raises(InputError, match=r"qform and sform.*ambiguous"):
            read_mask(save("mask.nii", lesion, in_mask), read_image(save("a.nii", voxels, in_image)).grid)
    both = read_mask(save("mask.nii", lesion, 1.5), read_image(save("a.nii", voxels, 1.5)).grid)
    np.testing.assert_array_equal(both.array, lesion)
