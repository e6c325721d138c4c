from types import SimpleNamespace

import numpy as np
import pytest
from scipy.signal import lsim

from radiopipe.imaging.image import Grid
from radiopipe.imaging.itk import write_image
from radiopipe.kinetics.inputs import parker_blood
from radiopipe.providers.case import Case
from radiopipe.providers.registry import build_provider

GRID = Grid((6, 14, 12), (3.0, 1.5, 1.0), (10.0, -20.0, 5.0), (0.0, -1.0, 0.0, 1.0, 0.0, 0.0, 0.0, 0.0, 1.0))
REGIONS = {"mask": np.s_[1:5, 2:7, 2:8], "reference_mask": np.s_[:, 10:, :], "artery": np.s_[:, :2, 10:]}


@pytest.fixture(scope="session")
def tissue():
    """Extended Tofts curves from SciPy's solver of linear systems, with Parker's plasma from `arrival_s`."""
    fine = np.arange(0, 400, 0.25)
    solved = {}

    def curve(seconds, ktrans, kep, vp, arrival_s=22.0):
        plasma = parker_blood(fine / 60) / 0.58
        if kep not in solved:
            solved[kep] = lsim(([1], [1, kep]), plasma, fine / 60)[1]
        return np.interp(seconds - arrival_s, fine, ktrans * solved[kep] + vp * plasma, left=0)

    return curve


@pytest.fixture
def scan(tmp_path, tissue):
    """Write a 3 T series with a uniform lesion, a muscle and an artery, and measure it with any settings."""

    def spoiled(t10, concentration, flip=15):
        decay, angle = np.exp(-0.005 * (1 / t10 + 3.7 * concentration)), np.radians(flip)
        return 5000 * np.sin(angle) * (1 - decay) / (1 - decay * np.cos(angle))

    def save(name, array, grid=GRID):
        write_image(tmp_path / f"{name}.nii", array, grid)
        return f"{name}.nii"

    def write(seconds=None, lesion=(0.25, 0.6, 0.03), muscle=(0.07, 0.5, 0), t10=1.68, lag_s=0, edit=None):
        seconds = np.arange(0, 300, 5.0) if seconds is None else np.asarray(seconds, float)
        curves = {
            "mask": spoiled(t10, tissue(seconds - lag_s, *lesion)),
            "reference_mask": spoiled(1.41, tissue(seconds, *muscle)),
            "artery": spoiled(1.63, tissue(seconds, 0, 0.5, 0.58)),
        }
        series = np.full((len(seconds), *GRID.shape), 100, np.float32)
        cells = {"times": " ".join(map(str, seconds)), "repetition_time_ms": 5, "flip_angle_deg": 15}
        for name, region in REGIONS.items():
            series[:, *region] = curves[name][:, None, None, None]
            mask = np.zeros(GRID.shape, np.uint8)
            mask[region] = 1
            cells[name] = save(name, mask)
        if edit:
            edit(series)
        return cells | {"image": save("series", series), "field_strength_t": 3}

    def measure(cells, **settings):
        case = Case.from_cells(cells, tmp_path)
        case.provider = "kinetics"
        return build_provider("kinetics", {"picture": False, **settings}, folder=tmp_path).extract(case), case

    return SimpleNamespace(
        write=write, measure=measure, save=save, spoiled=spoiled, grid=GRID, regions=REGIONS, folder=tmp_path
    )
