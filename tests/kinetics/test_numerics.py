"""The numerics against closed forms, SciPy's solvers and brute force."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.ndimage import convolve as filter_sum
from scipy.optimize import minimize
from scipy.signal import lsim

from radiopipe import InputError, kinetics
from radiopipe.kinetics.convolution import convolve
from radiopipe.kinetics.enhancement import with_neighbours
from radiopipe.kinetics.signal import spoiled_signal
from radiopipe.kinetics.summary import summarise

MINUTES = np.cumsum([0, 0.2, 0.2, *[0.1] * 10, *[0.3] * 13])
PLASMA = kinetics.parker_blood(MINUTES - 0.45) / 0.58
seeds = st.integers(0, 2**32 - 1)


def leak(kep):
    return convolve(MINUTES, PLASMA, np.atleast_1d(kep))


@pytest.mark.parametrize("rate", [0, 1e-7, 0.004, 0.5, 300])
def test_convolution_of_a_ramp_is_exact(rate):
    t = MINUTES
    exact = t**2 / 2 - rate * t**3 / 6 if rate < 1e-6 else (rate * t + np.expm1(-rate * t)) / rate**2
    assert_allclose(convolve(t, t, np.array([rate]))[0], exact, rtol=1e-9)


@given(st.floats(0.02, 0.8), st.floats(0.05, 5), st.floats(0, 0.19))
def test_noise_free_parameters_come_back(ve, kep, vp):
    fit = kinetics.fit_extended_tofts(MINUTES, ve * kep * leak(kep) + vp * PLASMA, PLASMA)
    assert_allclose([fit.ktrans[0], fit.kep[0], fit.ve[0]], [ve * kep, kep, ve], rtol=1e-3)
    assert_allclose(fit.vp, vp, atol=1e-4)


@settings(max_examples=30)
@given(seeds)
def test_no_constrained_optimiser_fits_better(seed):
    rng = np.random.default_rng(seed)
    ve, kep, vp = rng.uniform(0, 1.3), np.exp(rng.uniform(-4, 2)), rng.uniform(-0.05, 0.2)
    curve = ve * kep * leak(kep)[0] + vp * PLASMA + rng.normal(0, 0.03, len(MINUTES))

    def cost(x):
        return ((x[0] * np.exp(x[1]) * leak(np.exp(x[1]))[0] + x[2] * PLASMA - curve) ** 2).sum()

    bounds, room = [(0, 1), np.log([0.005, 20]), (0, 1)], {"type": "ineq", "fun": lambda x: 1 - x[0] - x[2]}
    best = min(
        minimize(cost, [0.3, start, 0.05], bounds=bounds, constraints=room).fun for start in (-3, 0, 2)
    )
    fit = kinetics.fit_extended_tofts(MINUTES, curve, PLASMA)
    assert fit.ve >= 0 and fit.vp >= 0 and fit.ve + fit.vp <= 1 + 1e-12
    assert ((fit.curves() - curve) ** 2).sum() <= best * 1.001


@pytest.mark.parametrize("model", ["tofts", "extended_tofts", "patlak", "exchange", "reference_region"])
def test_bad_voxels_are_nan_and_spoil_no_others(model):
    fit = getattr(kinetics, f"fit_{model}")
    driver = 0.07 * leak(0.5)[0] if model == "reference_region" else PLASMA
    curves = np.tile(0.25 * leak(0.6) + 0.03 * PLASMA, (4, 1))
    curves[1, 7], curves[2, 9], curves[3] = np.nan, np.inf, 0
    found = fit(MINUTES, curves, driver)
    assert_allclose(found.ktrans[0], fit(MINUTES, curves[0], driver).ktrans, rtol=1e-6)
    assert np.isnan([found.ktrans[1:3], found.kep[1:3], found.ve[1:3], found.vp[1:3]]).all()
    assert found.ktrans[3] == 0 and np.isnan(found.kep[3])
    assert fit(MINUTES, curves[:0], driver).ktrans.shape == (0,)


def test_maps_keep_the_shape_of_the_volume_across_batches():
    kep = np.linspace(0.2, 2, 5000)
    fit = kinetics.fit_tofts(MINUTES, (0.1 * leak(kep)).reshape(50, 100, -1).astype(np.float32), PLASMA)
    assert_allclose(fit.kep, kep.reshape(50, 100), rtol=1e-3)


def test_exchange_recovers_the_differential_equations():
    fp, ps, vp, ve = 0.6, 0.15, 0.06, 0.3
    minutes = np.arange(0, 5, 1 / 60)
    plasma = kinetics.parker_blood(minutes - 0.2)
    system = ([[-(fp + ps) / vp, ps / vp], [ps / ve, -ps / ve]], [[fp / vp], [0]], [[vp, ve]], [[0]])
    curve = lsim(system, plasma, minutes)[1]
    fit = kinetics.fit_exchange(minutes, curve, plasma)
    assert_allclose([fit.fp, fit.ps, fit.vp, fit.ve, fit.ktrans], [fp, ps, vp, ve, 0.12], rtol=0.01)
    assert_allclose(fit.curves()[0], curve, atol=0.002)


@pytest.mark.parametrize("bounded", [True, False])
@pytest.mark.parametrize("vp", [0, 0.04])
def test_reference_region_recovers_the_tissue_and_the_muscle(tissue, vp, bounded):
    seconds = np.arange(0, 300.0)
    minutes, curve, muscle = seconds / 60, tissue(seconds, 0.3, 0.9, vp), tissue(seconds, 0.09, 0.4, 0)
    kep = kinetics.estimate_muscle_kep(minutes, curve, muscle, extended=vp > 0)
    ktrans = kinetics.estimate_muscle_ktrans(minutes, muscle, tissue(seconds, 0, 0.4, 1), kep, 2.0)
    fit = kinetics.fit_reference_region(
        minutes, curve, muscle, muscle_ktrans=ktrans, muscle_kep=kep, extended=vp > 0, bounded=bounded
    )
    assert_allclose([kep, ktrans, fit.ktrans, fit.kep, fit.vp], [0.4, 0.09, 0.3, 0.9, vp], rtol=0.02)


@pytest.mark.parametrize(
    ("minutes", "curves", "plasma", "message"),
    [
        (MINUTES[::-1], leak(1), PLASMA, "later than the last"),
        (MINUTES, leak(1).T, PLASMA, r"as \(voxels, frames\)"),
        (MINUTES, leak(1), PLASMA[1:], "25 values for 26 times"),
        (MINUTES, leak(1), 0 * PLASMA, "never rises"),
        (60 * MINUTES, leak(1), PLASMA, "minutes, not seconds"),
    ],
)
def test_bad_arguments_are_explained(minutes, curves, plasma, message):
    with pytest.raises(InputError, match=message):
        kinetics.fit_extended_tofts(minutes, curves, plasma)


@given(st.floats(0.2, 3), st.floats(0, 10), st.floats(5, 40))
def test_conversion_inverts_the_signal_equation(t10, concentration, flip):
    before, after = spoiled_signal(1 / t10 + 4.0 * np.array([0, concentration]), 0.005, flip)
    found = kinetics.to_concentration([after], before, 0.005, flip, t10, 4.0)
    assert_allclose(found, concentration, atol=1e-6)


def test_impossible_signals_do_not_convert():
    signal = [[100, 1030], [100, 1100], [100, 5000], [0, 50], [100, 200]]  # 1,000 is about the most possible
    found = kinetics.to_concentration(signal, [100, 100, 100, 0, 100], 0.005, 15, [1.3, 1.3, 1.3, 1.3, 0], 4)
    assert np.isnan(found[:, 1]).all()


def test_curve_shape_of_a_triangle():
    times, curve = np.array([0, 1, 2, 4, 6.0]), np.array([0, 0, 3, 4, 2.0])
    shape = kinetics.describe_curves(times, np.stack([curve, curve * np.nan]), 1.0)
    expected = {"peak": 4, "time_to_peak": 3, "max_slope": 3, "wash_in": 4 / 3, "washout": 1, "area": 14.5}
    for name, value in expected.items():
        assert_allclose(getattr(shape, name), [value, np.nan])
    window = kinetics.describe_curves(times, curve, 1.0, window=2.0)
    assert_allclose([window.peak, window.area, window.washout], [3.5, 4.75, 0])


@given(seeds, st.integers(0, 26))
def test_neighbour_count_matches_a_filter(seed, least):
    passing = np.random.default_rng(seed).random((3, 5, 4)) < 0.6
    others = filter_sum(passing.astype(int), np.ones((3, 3, 3), int), mode="constant") - 1
    assert_array_equal(with_neighbours(passing, least), passing & (others >= least))


@given(seeds, st.integers(1, 40))
def test_statistics_match_numpy_and_pass_over_gaps(seed, count):
    values = np.random.default_rng(seed).normal(size=count)
    expected = [values.max(), values.min(), np.median(values), values.mean(), values.std()]
    expected += list(np.percentile(values, [10, 25, 50, 75, 90]))
    assert_allclose(list(summarise(np.append(values, np.nan)).values()), expected, atol=1e-12)
