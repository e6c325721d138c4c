"""What drives a tissue: plasma in an artery, or the plasma that a reference muscle implies.

Both kinds give the plasma curve Cp, and `Cp * exp(-rate·t)`, at the times of the frames.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from radiopipe.errors import InputError
from radiopipe.kinetics.convolution import convolve

PARKER_DOSE = 0.1  # mmol/kg
_LONGEST_SCAN = 120.0  # minutes


def parker_blood(minutes: ArrayLike) -> np.ndarray:
    """Parker's population curve (2006) in whole blood, in mM, at minutes since the bolus. Zero before it."""
    t = np.maximum(minutes, 0.0)
    passes = sum(
        area / (width * np.sqrt(2 * np.pi)) * np.exp(-((t - centre) ** 2) / (2 * width**2))
        for area, centre, width in ((0.809, 0.17046, 0.0563), (0.330, 0.365, 0.132))
    )
    tail = 1.050 * np.exp(-0.1685 * t) / (1 + np.exp(-38.078 * (t - 0.483)))
    return np.where(np.less(minutes, 0), 0.0, passes + tail)


def checked_curve(minutes: ArrayLike, curve: ArrayLike, name: str) -> tuple[np.ndarray, np.ndarray]:
    """The times and values of an input curve as vectors, or an error that says what is wrong with them."""
    times, values = checked_times(minutes), np.asarray(curve, float).ravel()
    if len(values) != len(times):
        raise InputError(f"the {name} curve has {len(values)} values for {len(times)} times. Give one each.")
    if not np.isfinite(values).all() or values.max() <= 0:
        raise InputError(f"the {name} curve has missing values or never rises above zero. Check its source.")
    return times, values


def checked_times(minutes: ArrayLike) -> np.ndarray:
    """Times as a vector, which must increase."""
    times = np.asarray(minutes, float).ravel()
    if len(times) < 4 or not np.isfinite(times).all() or (times[1:] <= times[:-1]).any():
        raise InputError("a kinetic fit needs four or more times, each later than the last.")
    if times[-1] - times[0] > _LONGEST_SCAN:
        raise InputError(f"the times span {times[-1] - times[0]:g} minutes. Give minutes, not seconds.")
    return times


class Artery:
    """A plasma curve, linear between its own samples, that reaches the tissue `delay` minutes later."""

    def __init__(
        self,
        minutes: ArrayLike,
        plasma: ArrayLike,
        plasma_minutes: ArrayLike | None = None,
        delay: float = 0.0,
    ) -> None:
        self.minutes = checked_times(minutes)
        own, plasma = checked_curve(minutes if plasma_minutes is None else plasma_minutes, plasma, "plasma")
        wanted = self.minutes - delay
        if wanted[-1] <= own[0]:
            raise InputError("the plasma curve starts after the last frame. Check its times and the delay.")
        self._grid = np.union1d(own[own < wanted[-1]], wanted[wanted > own[0]])
        self._curve = np.interp(self._grid, own, plasma)
        self._frames = np.searchsorted(self._grid, wanted)  # earlier frames get sample 0, before any uptake
        self.plasma = np.interp(wanted, own, plasma, left=0.0)
        self.peak = float(self._curve.max())

    def response(self, rates: np.ndarray) -> np.ndarray:
        """`Cp * exp(-rate·t)` as (rates, frames)."""
        return convolve(self._grid, self._curve, rates).take(self._frames, axis=1)


@dataclass(frozen=True)
class Muscle:
    """A reference curve Cr that follows the Tofts model with known constants Kr and kr."""

    minutes: np.ndarray
    curve: np.ndarray
    ktrans: float
    kep: float

    @property
    def plasma(self) -> np.ndarray:
        """Cp = (Cr' + kr·Cr)/Kr"""
        return (np.gradient(self.curve, self.minutes) + self.kep * self.curve) / self.ktrans

    @property
    def peak(self) -> float:
        """The highest mean of Cp between two frames, which is how tissue slopes are measured too."""
        slopes = np.diff(self.curve) / np.diff(self.minutes)
        return float((slopes + self.kep * (self.curve[1:] + self.curve[:-1]) / 2).max() / self.ktrans)

    def response(self, rates: np.ndarray) -> np.ndarray:
        """`Cp * exp(-rate·t) = (Cr + (kr - rate)·Cr * exp(-rate·t))/Kr`, as (rates, frames)."""
        return (
            self.curve + (self.kep - rates[:, None]) * convolve(self.minutes, self.curve, rates)
        ) / self.ktrans
