"""The numerics against OSIPI's test vectors, at their official tolerances, and against published fits."""

import csv
from itertools import groupby

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.io import loadmat

from radiopipe import kinetics

SCANS = ["0185-2", "0185-3", "0881-1", "0881-2", "1802-1"]


@pytest.fixture
def vectors(data):
    def read(name, count):
        with (data / "kinetics/osipi" / f"{name}.csv").open(encoding="utf-8-sig") as file:
            rows = [
                {
                    key.strip(): cell if key == "label" else np.array(cell.split(), float)
                    for key, cell in row.items()
                }
                for row in csv.DictReader(file)
            ]
        assert count is None or len(rows) == count
        return rows

    return read


def fit_with_delay(fit, seconds, curve, plasma, true_delay, free_delay):
    delay = (
        kinetics.estimate_delay(seconds / 60, curve, plasma, fit=fit, limits=(-1 / 6, 1 / 6))
        if free_delay
        else 0
    )
    assert_allclose(60 * delay, true_delay, atol=1)
    return fit(seconds / 60, curve, plasma, delay=delay)


@pytest.mark.parametrize("delay", [0, 5])
@pytest.mark.parametrize(("model", "count"), [("tofts", 25), ("extended_tofts", 15)])
def test_osipi_tofts(vectors, model, count, delay):
    for row in vectors(f"dce_DRO_data_{model}", count):
        late = np.interp(row["t"] - delay, row["t"], row["C"], left=0)
        fit = fit_with_delay(getattr(kinetics, f"fit_{model}"), row["t"], late, row["ca"], delay, delay)
        assert_allclose(fit.ktrans, row["Ktrans"], atol=0.005, rtol=0.1)
        assert_allclose(fit.ve, row["ve"], atol=0.05, rtol=0)
        assert_allclose(fit.vp, row.get("vp", 0), atol=0.025, rtol=0)


@pytest.mark.parametrize("delay", [0, 5])
def test_osipi_patlak(vectors, delay):
    for row in vectors(f"patlak_sd_0.02_delay_{delay}", 9):
        fit = fit_with_delay(
            kinetics.fit_patlak, row["t"], row["C_t"], row["cp_aif"], row["arterial_delay"], delay
        )
        assert_allclose(fit.ktrans, row["ps"], atol=0.005, rtol=0.1)
        assert_allclose(fit.vp, row["vp"], atol=0.025, rtol=0)


@pytest.mark.parametrize("delay", [0, 5])
def test_osipi_exchange(vectors, delay):
    for row in vectors(f"2cxm_sd_0.001_delay_{delay}", 24):
        fit = fit_with_delay(
            kinetics.fit_exchange, row["t"], row["C_t"], row["cp_aif"], row["arterial_delay"], delay
        )
        assert_allclose(fit.ps, row["ps"], atol=0.005, rtol=0.1)
        assert_allclose(100 * fit.fp, row["fp"], atol=5, rtol=0.1)
        assert_allclose(fit.ve, row["ve"], atol=0.05, rtol=0)
        assert_allclose(fit.vp, row["vp"], atol=0.025, rtol=0)


@pytest.mark.parametrize(
    ("name", "count", "tr_unit", "r1"),
    [
        ("brain", 76, 1, lambda row: row["R1"]),
        ("quiba", 45, 1, lambda row: 1000 * row["R1"]),
        ("prostate", 50, 1e-3, lambda row: 1000 / row["T1 nonlinear"]),
    ],
)
def test_osipi_t1(vectors, name, count, tr_unit, r1):
    for row in vectors(f"t1_{name}_data", count):
        assert_allclose(
            1 / kinetics.fit_t1(row["FA"], row["TR"] * tr_unit, row["s"]), r1(row), atol=0.05, rtol=0.05
        )


def test_osipi_signal_to_concentration(vectors):
    for row in vectors("SI2Conc_data", 5):
        baseline = row["s"][1 : int(row["numbaselinepts"][0])].mean()
        found = kinetics.to_concentration(
            row["s"], baseline, *(row[key][0] for key in ("TR", "FA", "T1base", "r1"))
        )
        assert_allclose(found, row["conc"], atol=1e-5, rtol=1e-5)


@pytest.mark.parametrize(("name", "atol", "rtol"), [("ref", 1e-4, 0.01), ("ref_with_delay", 0.1, 0.1)])
def test_osipi_parker(vectors, name, atol, rtol):
    for _, rows in groupby(vectors(f"ParkerAIF_{name}", None), key=lambda row: row["label"]):
        minutes, blood, delay = np.hstack([[row["time"], row["Cb"], row["delay"]] for row in rows])
        assert_allclose(kinetics.parker_blood(minutes - delay / 60), blood, atol=atol, rtol=rtol)


@pytest.mark.parametrize("scan", SCANS)
def test_reference_region_matches_the_authors_maps(data, scan):
    given, theirs = (
        loadmat(data / "kinetics/rrift_gbm" / stage / f"TCGA-06-{scan}.mat", squeeze_me=True)
        for stage in ("c01_preprocessed", "c02_postprocessed")
    )
    minutes, tissue, muscle, plasma = (
        given["t"],
        *(np.maximum(given[key], 0).T for key in ("Ct", "Crr", "Cp")),
    )
    tissue = tissue[tissue.max(axis=1) > 0.01]
    kep = kinetics.estimate_muscle_kep(minutes, tissue, muscle)
    ktrans = kinetics.estimate_muscle_ktrans(minutes, muscle, plasma, kep, minutes[32])
    assert_allclose([kep, ktrans], [theirs["estKepRR"], theirs["estKtRR"]], rtol=1e-5)

    fit = kinetics.fit_reference_region(
        minutes, tissue, muscle, muscle_ktrans=ktrans, muscle_kep=kep, bounded=False
    )
    for ours, name in [(fit.ktrans, "Kt"), (fit.kep, "Kep"), (fit.ve, "Ve"), (fit.vp, "Vp")]:
        expected = theirs[f"map{name}R"].T[theirs["maskCt"].T > 0]
        assert np.percentile(np.abs(ours / expected - 1), 99) < 1e-4
