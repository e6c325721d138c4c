from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage

from radiopipe.errors import InputError
from radiopipe.imaging.image import Image, Mask
from radiopipe.imaging.panes import on_pane
from radiopipe.imaging.read import read_image
from radiopipe.kinetics.flow import match_patches
from radiopipe.kinetics.flow_field import contrast_region, flow_field
from radiopipe.kinetics.flow_settings import FlowSettings
from radiopipe.synthetic.ceus import moving_speckle

STEPS = [(2, -1), (0.3, 0.7), (-1.5, 2.5)]


def median_error(before, after, step):
    return np.nanmedian(np.hypot(*(match_patches(before, after) - np.reshape(step, (2, 1, 1)))))


def clip_and_mask(frames, times, *box):
    clip = replace(Image.from_array(frames[:, None]), times_s=None if times is None else tuple(times))
    mask = np.zeros(clip.grid.shape, bool)
    mask[(0, *box)] = True
    return clip, Mask(mask, clip.grid)


@settings(max_examples=30)
@given(st.integers(0, 999), st.integers(3, 7), st.integers(1, 4))
def test_the_match_is_that_of_a_brute_force_search(seed, patch, radius):
    before, after = np.random.default_rng(seed).uniform(0, 255, (2, 24, 27))
    found = match_patches(before, after, patch, radius)
    for row, column in np.ndindex(found.shape[1:]):
        y, x = row * patch, column * patch
        a = before[y + radius :, x + radius :][:patch, :patch]
        reach = 2 * radius + patch
        b = np.lib.stride_tricks.sliding_window_view(after[y : y + reach, x : x + reach], (patch, patch))
        distance = ((a - b) ** 2 / (b + 1)).sum(axis=(2, 3))
        best = np.subtract(np.unravel_index(distance.argmin(), distance.shape), radius)
        assert np.abs(found[:, row, column] - best).max() <= 1  # the sub-pixel step's reach


@pytest.mark.parametrize("step", STEPS)
def test_known_motion_of_noisy_speckle(step):
    assert median_error(*moving_speckle(2, 128, step), step) < 0.5


def test_sub_pixel_peaks_beat_whole_pixels():
    assert median_error(*moving_speckle(2, 128, (0.5, 0.5), noise=0), (0.5, 0.5)) < 0.5**0.5 / 2


@pytest.mark.parametrize(
    "name",
    [
        "Reg_recommendations_alines_mov1.mov",
        "Cov_convex_volpecelli_sonographic_v1.mov",
        "examples_ybr_color.dcm",
    ],
)
def test_known_shifts_of_real_clips(data, name):
    if name.endswith(".mov"):
        pytest.importorskip("av")
    frame = read_image(data / "formats" / "us_cine" / name).frame(12)[0].astype(float)
    for step in STEPS:
        assert median_error(frame, np.rint(ndimage.shift(frame, step)).clip(0, 255), step) < 0.5


def test_stillness_is_zero_and_black_is_unknown():
    frame = moving_speckle(1, 40, (0, 0))[0]
    frame[:20] = 0
    found = match_patches(frame, frame)
    assert np.isnan(found[:, :3]).all() and not found[:, 3:].any()


def test_velocity_comes_from_adjacent_frames_and_their_own_times():
    times = np.cumsum([0.1] * 20 + [0.2] * 20)
    clip, mask = clip_and_mask(moving_speckle(40, 48, (1, -2), noise=0), times, slice(0, 33), slice(9, 48))
    field = flow_field(clip, mask, FlowSettings(pairs=4))
    velocity = np.nanmedian(field.velocity, axis=(2, 3))
    np.testing.assert_allclose(velocity, [[10, -20], [10, -20], [5, -10], [5, -10]], rtol=1e-3)
    assert field.inside.shape == (7, 8) and not field.notes
    assert np.isnan(field.velocity[..., ~field.inside]).all()


def test_motion_past_the_radius_and_repeated_frames_are_noted():
    fast, mask = clip_and_mask(moving_speckle(3, 48, (0, 2.6)), range(3), slice(9, 39), slice(9, 39))
    assert "Raise 'radius'" in flow_field(fast, mask, FlowSettings(radius=2)).notes[0]
    stuck, _ = clip_and_mask(moving_speckle(3, 48, (0, 1))[[0, 0, 1]], range(3))
    assert "1 of 2 pairs" in flow_field(stuck, mask, FlowSettings()).notes[0]


@pytest.mark.parametrize(
    ("frames", "times", "side", "message"),
    [
        (np.ones((1, 20, 20)), [0], 10, "single frame"),
        (np.ones((3, 20, 20)), None, 10, "no frame times"),
        (np.ones((3, 20, 20)), range(3), 2, "too small"),
        (-np.ones((3, 20, 20)), range(3), 10, "negative"),
    ],
)
def test_unusable_clips(frames, times, side, message):
    clip, mask = clip_and_mask(frames, times, slice(side), slice(side))
    with pytest.raises(InputError, match=message):
        flow_field(clip, contrast_region(clip, mask, FlowSettings()), FlowSettings())


def test_a_mask_goes_to_the_contrast_pane():
    _, mask = clip_and_mask(np.ones((1, 20, 40)), [0], slice(2, 6), slice(5, 9))
    assert on_pane(mask, "left").bounds == on_pane(mask, "top").bounds == mask.bounds
    assert on_pane(mask, "right").bounds[1:] == (slice(2, 6), slice(25, 29))
    assert on_pane(mask, "right", 18).bounds[2] == slice(23, 27)
    assert on_pane(mask, "bottom").bounds[1:] == (slice(12, 16), slice(5, 9))
    assert on_pane(on_pane(mask, "right"), "left").bounds == mask.bounds
    both = Mask(mask.array | np.roll(mask.array, 21, 2), mask.grid)
    assert on_pane(both, "right").bounds[2] == slice(26, 30)
    with pytest.raises(InputError, match="off the frame"):
        on_pane(mask, "right", 35)
    with pytest.raises(InputError, match="crosses the middle"):
        on_pane(Mask(np.roll(mask.array, 13, 2), mask.grid), "right")
