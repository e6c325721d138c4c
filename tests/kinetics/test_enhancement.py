"""The measures of the clinical protocol, on a lesion whose answers can be worked out by hand."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from radiopipe import InputError


@pytest.fixture
def phases(scan):
    """Four phases. The lesion's four slices are persistent, plateau, washout and barely enhancing."""
    cells = scan.write()
    curves = np.array(
        [[100, 150, 200, 250], [100, 180, 200, 205], [100, 260, 300, 200], [100, 110, 120, 130]]
    )
    series = np.full((4, *scan.grid.shape), 100, np.int16)
    series[:, *scan.regions["mask"]] = curves.T[:, :, None, None]
    return {"image": scan.save("phases", series), "mask": cells["mask"]}


@pytest.mark.parametrize(
    "timing", [{"times": "-60 60 150 450"}, {"times": "0 120 210 510", "injection_time_s": 60}]
)
def test_known_injection_time(scan, phases, timing):
    features, case = scan.measure(phases | timing, model="enhancement", picture=True)
    expected = {
        "ftv_pe_ml": 90 * 0.0045,
        "ftv_ser_ml": 60 * 0.0045,
        "enhancing_fraction": 0.75,
        **dict.fromkeys(["persistent_fraction", "plateau_fraction", "washout_fraction"], 1 / 3),
        "pe_min": 20,
        "pe_max": 200,
        "ser_min": 2 / 3,
        "ser_max": 2,
        "late_change_max": 25,
        "wash_in_rate_max": 200 / 2.5,
        "washout_rate_max": 100 / 3 / 5,
    }
    assert_allclose([features[name] for name in expected], list(expected.values()))
    assert not case.notes


@pytest.mark.parametrize("times", ["", "0 400 490 790"])
def test_rates_are_left_out_without_the_injection_time(scan, phases, times):
    features, case = scan.measure(phases | {"times": times}, model="enhancement", picture=True)
    assert not [name for name in features if "rate" in name]
    assert (features["meta.early_frame"], features["meta.late_frame"]) == (1, 3)
    assert "injection time is unknown" in case.notes[0]


def test_a_lesion_that_does_not_enhance_has_no_volume_and_no_curve_type(scan, phases):
    features, _ = scan.measure(phases, model="enhancement", min_enhancement=300, picture=True)
    assert features["ftv_pe_ml"] == 0
    assert np.isnan([features["washout_fraction"], features["ser_median"]]).all()


def test_phases_that_all_follow_the_injection_are_refused(scan, phases):
    with pytest.raises(InputError, match="a pre-contrast, an early and a later phase"):
        scan.measure(phases | {"times": "60 150 300 450", "injection_time_s": 0}, model="enhancement")


@pytest.mark.parametrize("times", ["-1 1 2.5 7.5", "-60000 60000 150000 450000"])
def test_times_in_another_unit_are_refused(scan, phases, times):
    with pytest.raises(InputError, match="not minutes or milliseconds"):
        scan.measure(phases | {"times": times}, model="enhancement")


def test_a_pre_contrast_phase_listed_last_is_refused(scan, phases):
    series = np.multiply.outer([200, 220, 100], np.ones(scan.grid.shape, np.int16)).astype(np.int16)
    with pytest.raises(InputError, match="frame 2 is 50% darker"):
        scan.measure(phases | {"image": scan.save("shuffled", series)}, model="enhancement")
