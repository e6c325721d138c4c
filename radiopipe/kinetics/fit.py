"""The result of fitting a compartment model."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike

from radiopipe.errors import InputError
from radiopipe.kinetics.inputs import Artery, Muscle
from radiopipe.kinetics.separable import ROWS, Solution, rate_at

ALL = slice(None)


@dataclass(frozen=True)
class Fit:
    """One value for each curve, NaN where the curve could not be fitted.

    A curve without uptake has a Ktrans of zero and no kep.
    """

    ktrans: np.ndarray  # 1/min
    kep: np.ndarray  # 1/min
    ve: np.ndarray  # fraction of the voxel
    vp: np.ndarray  # fraction of the voxel
    gain: np.ndarray  # the sum of squares that the model explains; larger is better
    source: Artery | Muscle = field(repr=False)
    at_bound: dict[tuple[str, str], np.ndarray] = field(repr=False)  # by parameter, and "lower" or "upper"

    def curves(self, voxels: np.ndarray | slice = ALL) -> np.ndarray:
        """The fitted curves as (voxels, frames): C = vp·Cp + Ktrans·Cp * exp(-kep·t)"""
        ktrans, kep, vp = (np.ravel(part)[voxels] for part in (self.ktrans, self.kep, self.vp))
        return ktrans[:, None] * self.source.response(np.nan_to_num(kep)) + vp[:, None] * self.source.plasma


def as_voxels(tissue: ArrayLike, frames: int) -> tuple[np.ndarray, tuple[int, ...]]:
    """(..., frames) curves as (voxels, frames), with the shape that their maps should have."""
    curves = np.asarray(tissue)
    if curves.shape[-1:] != (frames,):
        raise InputError(
            f"the tissue curves have the shape {curves.shape}, but there are {frames} times. "
            "Give them as (voxels, frames)."
        )
    return curves.reshape(-1, frames), curves.shape[:-1]


def is_full(volume: np.ndarray) -> np.ndarray:
    """Where the compartments fill the whole voxel."""
    return volume >= 1 - 1e-12


def tofts_fit(
    solution: Solution, limits: tuple[float, float], source: Artery | Muscle, shape: tuple[int, ...]
) -> Fit:
    """Read a solution whose table is `kep·Cp * exp(-kep·t)`, so that a is ve and b is vp."""
    row, ve, vp, gain = (
        part.reshape(shape) for part in (solution.row, solution.a, solution.b, solution.gain)
    )
    kep, leaks = rate_at(row, limits), ve > 0
    at_bound = {
        ("ktrans", "lower"): ve == 0,
        ("ktrans", "upper"): (row == ROWS - 1) & leaks,  # there it is ve times kep's limit
        ("kep", "lower"): (row == 0) & leaks,
        ("kep", "upper"): (row == ROWS - 1) & leaks,
        ("ve", "upper"): is_full(ve + vp) & leaks,
        ("vp", "lower"): vp == 0,
        ("vp", "upper"): is_full(vp),
    }
    return Fit(ve * kep, np.where(leaks, kep, np.nan), ve, vp, gain, source, at_bound)
