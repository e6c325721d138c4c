from dataclasses import replace

import numpy as np
import pytest

from radiopipe.errors import InputError
from radiopipe.imaging.frames import choose_frame, contrast_start, first_enhanced
from radiopipe.imaging.image import Acquisition, Grid, Image, Mask
from radiopipe.imaging.preview import OUTLINE_COLOUR, outline


def series(curve, **details):
    return replace(Image.from_array(np.reshape(curve, (-1, 1, 1, 1))), **details)


def uptake(times, arrival, rate):
    return 100 + 150 * (1 - np.exp(-np.maximum(times - arrival, 0) / rate))


@pytest.mark.parametrize(("step", "arrival"), [(5, 42), (15, 50), (15, 5), (60, 70)])
@pytest.mark.parametrize("rate", [20, 120])
@pytest.mark.parametrize("noise", [0, 0.3])
def test_arrival_is_found(step, arrival, rate, noise):
    times = np.arange(0, 480, step)
    curve = uptake(times, arrival, rate) + np.random.default_rng(0).normal(0, noise, len(times))
    first, start = contrast_start(curve, times)
    assert first == np.searchsorted(times, arrival)
    assert times[first - 1] <= start <= times[first]


def test_noise_and_falling_curves_have_no_arrival():
    random = np.random.default_rng(0)
    assert sum(first_enhanced(random.normal(100, 2, 26)) is not None for _ in range(200)) < 10
    assert first_enhanced(np.array([5, 4, 3])) is None


def test_named_phases():
    times = np.arange(26) * 20.0
    curve = uptake(times, 70, 60)
    phases = ("pre", "early", "late", "peak")
    assert [choose_frame(series(curve, times_s=tuple(times)), phase) for phase in phases] == [3, 11, 25, 25]
    injected = series(curve, times_s=tuple(times), acquisition=Acquisition(injection_time_s=25))
    assert [choose_frame(injected, phase) for phase in phases] == [1, 9, 24, 25]
    assert [choose_frame(series(curve), phase) for phase in phases] == [3, 4, 25, 25]
    assert choose_frame(series([100, 101, 180, 170]), "early") == 2
    assert choose_frame(series([1]), "early") == choose_frame(series([1]), None) == 0


@pytest.mark.parametrize(
    ("choice", "details", "cause"),
    [
        (None, {}, "time series of 2 frames.*frame: early"),
        (2, {}, "no frame 2"),
        ("early", {"energies_kev": (40, 70)}, "frame: 40 keV"),
        ("50 keV", {"energies_kev": (40, 70)}, "only 40, 70 keV"),
    ],
)
def test_impossible_choices(choice, details, cause):
    with pytest.raises(InputError, match=cause):
        choose_frame(series([1, 2], **details), choice)


def test_nan_inside_the_mask_fails():
    with pytest.raises(InputError, match="1 NaN"):
        choose_frame(series([1, np.nan, 3]), "early", Mask(np.ones((1, 1, 1), bool), Grid((1, 1, 1))))


def test_an_ultrasound_banner_is_blanked():
    image = replace(Image.from_array(np.arange(2500.0).reshape(50, 50)[::-1]), acquisition=Acquisition("US"))
    picture = outline(image, None, size=50)
    assert not picture[:5].any() and picture[5].all()


def test_outline_has_square_pixels_and_the_head_up():
    grid = Grid((20, 1, 10), (1, 1, 4))  # coronal, stored from the feet up
    inside = np.zeros(grid.shape, bool)
    inside[15:, :, :5] = True
    picture = outline(Image.from_array(inside * 9.0, grid), Mask(inside, grid), size=80)
    rows, columns = np.nonzero((picture == OUTLINE_COLOUR).all(axis=2))
    assert picture.shape == (40, 80, 3)
    assert (rows.min(), rows.max(), columns.min(), columns.max()) == (0, 9, 0, 39)
    assert picture[5, 20].tolist() == [255] * 3
