import csv

import numpy as np
import pytest

from radiopipe.stats.icc import icc


def test_all_forms_match_shrout_and_fleiss(data):
    folder = data / "statistics/icc_shrout_fleiss"
    ratings = np.loadtxt(folder / "ratings.csv", delimiter=",", skiprows=1)[:, 1:]
    with (folder / "expected.csv").open() as file:
        expected = {row["form"]: float(row["computed"]) for row in csv.DictReader(file)}
    assert len(expected) == 6
    assert {form: float(icc(ratings, form)) for form in expected} == pytest.approx(expected, abs=1e-12)


def test_a_steady_offset_spoils_agreement_but_not_consistency():
    ratings = np.arange(5.0)[:, None] + [0, 1]
    assert icc(ratings) == pytest.approx(5 / 6)
    assert icc(ratings, "ICC(3,1)") == pytest.approx(1)


def test_each_feature_stands_alone_whatever_its_scale_or_gaps():
    rng = np.random.default_rng(0)
    one = rng.normal(size=(20, 1)) + rng.normal(0, 0.5, (20, 2))
    gappy = one.copy()
    gappy[:3, 1] = np.nan
    features = np.stack([one, one * 1e200, one + 1e6, gappy, np.full((20, 2), 0.1), one * np.nan], axis=-1)
    wanted = [icc(one)] * 3 + [icc(one[3:]), np.nan, np.nan]
    assert icc(features) == pytest.approx(np.array(wanted), nan_ok=True)
