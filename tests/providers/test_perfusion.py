import subprocess
import sys

import numpy as np
import pytest
from PIL import Image as Picture

from radiopipe.cohort.manifest import read_manifest
from radiopipe.providers.case import Case
from radiopipe.providers.registry import build_provider
from radiopipe.synthetic.ceus import moving_speckle, write_ceus_study

TIMES = np.arange(0, 60, 0.25)


@pytest.fixture
def measure(tmp_path):
    """Features and notes of (frame, y, x) grey levels, in a square region on the left."""

    def run(frames, times=TIMES, spacing="", **settings):
        first, *rest = (Picture.fromarray(frame.astype(np.float32)) for frame in frames)
        first.save(tmp_path / "clip.tif", save_all=True, append_images=rest)
        mask = np.zeros(frames.shape[1:], np.uint8)
        mask[6:26, 6:26] = 255
        Picture.fromarray(mask).save(tmp_path / "mask.png")
        cells = {"image": "clip.tif", "mask": "mask.png", "times": " ".join(map(str, times))}
        case = Case.from_cells({**cells, "pixel_spacing_mm": spacing}, tmp_path)
        return build_provider("perfusion", settings).extract(case), case.notes

    return run


def uniform(curve):
    return curve[:, None, None] * np.ones((32, 32))


def test_a_triangular_bolus_has_its_closed_form_features(measure):
    features, notes = measure(
        uniform(np.interp(TIMES, [8, 18, 58], [20, 120, 20])), smoothing_s=0, flow=False
    )
    expected = {
        "baseline": 20, "arrival": 8, "peak": 100, "time_to_peak": 10, "wash_in": 10, "max_slope": 10,
        "washout": 100 / 41.75, "area": 2500, "mean_transit_time": (10 + 50) / 3, "meta.clip_length_s": 59.75,
    }  # fmt: skip
    assert features == pytest.approx(expected, rel=1e-3)
    assert not notes


def test_linearising_recovers_the_echo_power_and_the_methods_say_so(measure):
    power = np.interp(TIMES, [8, 18, 58], [0.001, 0.501, 0.001])
    grey = 255 * (1 + 10 * np.log10(power) / 50)
    features, _ = measure(uniform(grey), dynamic_range_db=50, smoothing_s=0, flow=False)
    assert [features[name] for name in ("baseline", "peak", "area")] == pytest.approx(
        [0.001, 0.5, 12.5], 1e-3
    )
    assert "were linearised" in build_provider("perfusion", {"dynamic_range_db": 50}).methods()
    assert "not linearised" in build_provider("perfusion", {}).methods()


def test_smoothing_takes_out_the_pulse_and_keeps_the_area(measure):
    bolus = np.interp(TIMES, [8, 18, 30, 58], [0, 100, 100, 0])
    features, _ = measure(uniform(20 + bolus * (1 + 0.2 * np.sin(2 * np.pi * TIMES))), flow=False)
    assert [features["peak"], features["area"]] == pytest.approx([100, 3100], rel=0.02)


@pytest.mark.parametrize(("spacing", "unit", "size"), [("", "px", 1), ("0.2", "mm", 0.2)])
def test_flow_on_the_contrast_pane_in_named_units(measure, spacing, unit, size):
    panes = [moving_speckle(6, 32, step, noise=0) for step in [(0, 0), (-1, 2)]]
    features, notes = measure(np.concatenate(panes, axis=2), TIMES[:6], spacing, pane="right")
    found = [
        features[f"flow_{name}_{unit}_s"] for name in ("drift_y", "drift_x", "speed_median", "steady_speed")
    ]
    assert found == pytest.approx(np.multiply([-1, 2, 5**0.5, 5**0.5], 4 * size), rel=1e-3)
    assert [features["flow_coherence"], features["flow_inwardness"]] == pytest.approx([1, 0], abs=1e-3)
    assert any("moved by 32 pixels" in note for note in notes)


def test_a_region_that_never_enhances_is_not_measurable(measure):
    features, notes = measure(uniform(np.full(len(TIMES), 7)))
    assert all(np.isnan(value) for name, value in features.items() if name != "meta.clip_length_s")
    assert any("does not enhance" in note for note in notes)


def test_inwardness_finds_the_generated_class_without_torch(tmp_path):
    manifest = write_ceus_study(tmp_path, patients=4, frames=40, size=48)
    for row in read_manifest(manifest).rows:
        inwardness = build_provider("perfusion", {}).extract(Case(row))["flow_inwardness"]
        assert inwardness * (1 if row.cell("label") == "1" else -1) > 0.5
    code = "import sys, radiopipe.providers.perfusion; sys.exit('torch' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
