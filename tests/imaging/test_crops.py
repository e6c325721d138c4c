from itertools import permutations

import numpy as np
import pytest
import SimpleITK as sitk
from hypothesis import given
from hypothesis import strategies as st

from radiopipe.errors import InputError
from radiopipe.imaging.crops import crop_lesion, spread
from radiopipe.imaging.image import Grid, Image, Mask
from radiopipe.imaging.itk import from_itk, to_itk


def crop(array, lesion, size, grid=None, **options):
    image = Image.from_array(array, grid)
    return crop_lesion(image, Mask(lesion.reshape(image.grid.shape), image.grid), size, **options)


def block(shape, *box):
    lesion = np.zeros(shape, bool)
    lesion[box] = True
    return lesion


@pytest.mark.parametrize("corner", [0, 1, 15, 30])
@pytest.mark.parametrize("region", ["box", "masked"])
def test_at_its_own_size_the_crop_is_the_box_with_black_past_the_edge(corner, region):
    array = np.random.default_rng(0).integers(1, 256, (40, 40), np.uint8)
    lesion = block((40, 40), slice(corner, corner + 10), slice(corner, corner + 10))
    expected = np.pad(array * (lesion if region == "masked" else 1), 2)[corner:, corner:][:14, :14] / 255
    crops = crop(array, lesion, 14, region=region, margin=0.2)
    np.testing.assert_allclose(crops.pixels[0, 0], expected, atol=1e-6)
    np.testing.assert_array_equal(crops.inside[0], expected > 0)


@pytest.mark.parametrize(("fit", "shape"), [("pad", (16, 32)), ("stretch", (32, 32)), ("native", (10, 20))])
def test_fits_of_a_lesion_twice_as_wide_as_high_in_millimetres(fit, shape):
    lesion = block((30, 30), slice(5, 15), slice(5, 15))
    inside = crop(np.ones((30, 30)), lesion, 32, Grid((1, 30, 30), (1, 0.5, 1)), fit=fit).inside[0]
    assert (inside.any(axis=1).sum(), inside.any(axis=0).sum()) == shape


def test_slices_of_a_volume():
    array = np.arange(9.0)[:, None, None] * np.ones((9, 12, 12))
    lesion = block(array.shape, slice(2, 7), slice(4, 8), slice(4, 8))
    lesion[5, 3:9, 3:9] = True

    def middles(**options):
        return crop(array, lesion, 16, window=None, **options).pixels[:, 0, 8, 8].tolist()

    assert middles() == [5]
    assert middles(slices="pooled") == [6, 5, 4, 3, 2]
    assert middles(slices="pooled", most_slices=2) == [5, 3]
    axial, coronal, sagittal = crop(array, lesion, 16, window=None, slices="three_planes").pixels[:, 0]
    assert axial[8, 8] == 5
    assert coronal[3, 8] > coronal[12, 8] and sagittal[3, 8] > sagittal[12, 8]  # the head is up


@pytest.mark.parametrize("order", list(permutations(range(3))))
def test_the_order_in_which_a_file_stores_its_axes_changes_nothing(order):
    rng = np.random.default_rng(1)
    array, grid = rng.random((8, 14, 12)), Grid((8, 14, 12), (3, 1, 0.8))
    lesion = block(array.shape, slice(1, 7), slice(3, 12), slice(2, 9)) & (rng.random(array.shape) > 0.3)
    (other, other_grid), (other_lesion, _) = (
        from_itk(sitk.Flip(sitk.PermuteAxes(to_itk(part, grid), order), [True, False, True]))
        for part in (array, lesion.astype(np.uint8))
    )
    for slices in ("largest", "three_planes"):
        np.testing.assert_array_equal(
            crop(other, other_lesion > 0, 20, other_grid, slices=slices, margin=0.2).pixels,
            crop(array, lesion, 20, grid, slices=slices, margin=0.2).pixels,
        )


def test_phases_share_one_window_whatever_the_scanner_s_scale():
    series = np.stack([np.full((1, 8, 8), level) for level in (100.0, 300.0, 200.0)])
    for scale in (1, 37):
        pixels = crop(series * scale, np.ones((8, 8), bool), 8, frames=[0, 1, 2]).pixels
        np.testing.assert_allclose(pixels[0, :, 4, 4], [0, 1, 0.5])


def test_missing_values_fail_only_where_they_would_be_seen():
    array, lesion = np.arange(100.0).reshape(10, 10), block((10, 10), slice(3, 8), slice(3, 8))
    array[2, 2] = np.nan
    assert np.isfinite(crop(array, lesion, 16, margin=0.2).pixels).all()
    with pytest.raises(InputError, match="NaN"):
        crop(array, lesion, 16, margin=0.2, region="box")


@given(st.integers(1, 300), st.integers(1, 300))
def test_spread_is_even_and_repeats_only_when_it_must(count, wanted):
    chosen = spread(count, wanted)
    assert len(chosen) == wanted and len(set(chosen)) == min(count, wanted)
    assert chosen[0] >= 0 and chosen[-1] < count
    assert wanted == 1 or np.ptp(np.diff(chosen)) <= 1
