"""The reference-region model, which drives the tissue by a muscle's curve Cr instead of an artery's.

With the muscle's constants Kr and kr, R = Ktrans/Kr and V = vp/Kr:

    C = R·(Cr + (kr - kep)·Cr * exp(-kep·t)) + V·(Cr' + kr·Cr)

The data give only R, V, kep and (weakly) kr, so Ktrans and vp scale with the Kr that is assumed. Fits are
made to the running integral I[C], where the noisy derivative Cr' does not appear. The linear forms are
those of Ahmed and Levesque (doi:10.1002/mrm.27913).
"""

import numpy as np
from numpy.typing import ArrayLike

from radiopipe.errors import InputError
from radiopipe.kinetics.curves import running_integral
from radiopipe.kinetics.fit import Fit, as_voxels, tofts_fit
from radiopipe.kinetics.inputs import Muscle, checked_curve
from radiopipe.kinetics.separable import ROWS, rate_at, solve

KEP_LIMITS = (0.005, 5.0)  # 1/min; a faster rate would follow the noise of the muscle's slope


def fit_reference_region(
    minutes: ArrayLike,
    tissue: ArrayLike,
    muscle: ArrayLike,
    *,
    muscle_ktrans: float = 0.07,
    muscle_kep: float = 0.5,
    extended: bool = True,
    bounded: bool = True,
) -> Fit:
    """Fit (voxels, frames) curves against the mean muscle curve, both in mM, with its constants held.

    `extended` includes vp. `bounded` keeps ve ≥ 0, vp ≥ 0 and ve + vp ≤ 1; without it the published
    linear form is solved, and may give negative values.
    """
    source = Muscle(*checked_curve(minutes, muscle, "muscle"), muscle_ktrans, muscle_kep)
    curves, shape = as_voxels(tissue, len(source.minutes))
    if not bounded:
        return _fit_linear(source, curves, shape, extended)
    rates = rate_at(np.arange(ROWS), KEP_LIMITS)
    table = running_integral(source.minutes, rates[:, None] * source.response(rates))
    vascular = _plasma_integral(source) * extended
    return tofts_fit(
        solve(running_integral(source.minutes, curves), table, vascular), KEP_LIMITS, source, shape
    )


def estimate_muscle_kep(
    minutes: ArrayLike, tissue: ArrayLike, muscle: ArrayLike, *, extended: bool = True
) -> float:
    """The muscle's kep in 1/min, pooled over the voxels whose free fit has no negative parameter."""
    times, reference = checked_curve(minutes, muscle, "muscle")
    curves = as_voxels(tissue, len(times))[0]
    once, reference_once = running_integral(times, curves), running_integral(times, reference)
    with np.errstate(divide="ignore", invalid="ignore"):
        if extended:
            # I[C] = b1·I[Cr] + b2·I[I[Cr]] + V·Cr - kep·I[I[C]]
            # kr is the smaller root of V·z² - b1·z + b2
            shared = [reference_once, running_integral(times, reference_once), reference]
            kep, b1, b2, v, _ = _regress(once, -running_integral(times, once), shared)
            kr = (b1 / v - np.sqrt(np.maximum((b1 / v) ** 2 - 4 * b2 / v, 0))) / 2
            estimates = kr[(kr > 0) & (kep > 0) & (v > 0) & (b1 - v * (kep + kr) > 0)]
        else:
            # C = R·Cr + R·kr·I[Cr] - kep·I[C]
            kep, r, r_kr, _ = _regress(curves, -once, [reference, reference_once])
            estimates = (r_kr / r)[(kep > 0) & (r > 0) & (r_kr > 0)]
    if not len(estimates):
        raise InputError("no voxel gives a positive estimate of the muscle's kep. Give muscle_kep a value.")
    low, high = np.percentile(estimates, [25, 75], method="hazen")
    middle = estimates[(estimates > low) & (estimates < high)]
    return float(middle.mean() if extended and len(middle) else np.median(estimates))


def estimate_muscle_ktrans(
    minutes: ArrayLike, muscle: ArrayLike, plasma: ArrayLike, muscle_kep: float, tail_start: float
) -> float:
    """The muscle's Ktrans in 1/min, from the arterial curve's tail, which slow frames sample well.

    From the first frame t0 at or after `tail_start` minutes: Cr - Cr(t0) + kr·I[Cr] = Kr·I[Cp]
    """
    times, reference = checked_curve(minutes, muscle, "muscle")
    tail = times >= tail_start
    if tail.sum() < 3:
        raise InputError("fewer than three frames lie in the arterial tail. Start the tail earlier.")
    supply = running_integral(times[tail], checked_curve(minutes, plasma, "plasma")[1][tail])
    uptake = (
        reference[tail] - reference[tail][0] + muscle_kep * running_integral(times[tail], reference[tail])
    )
    return float(supply @ uptake / (supply @ supply))


def _plasma_integral(source: Muscle) -> np.ndarray:
    """I[Cp] = (Cr + kr·I[Cr])/Kr"""
    return (source.curve + source.kep * running_integral(source.minutes, source.curve)) / source.ktrans


def _fit_linear(source: Muscle, curves: np.ndarray, shape: tuple[int, ...], extended: bool) -> Fit:
    supply, once = _plasma_integral(source), running_integral(source.minutes, curves)
    if extended:
        # I[C] = (Ktrans + vp·kep)·I[I[Cp]] + vp·I[Cp] - kep·I[I[C]]
        shared = [running_integral(source.minutes, supply), supply]
        kep, slope, vp, gain = _regress(once, -running_integral(source.minutes, once), shared)
        ktrans = slope - vp * kep
    else:
        # C = Ktrans·I[Cp] - kep·I[C]
        kep, ktrans, gain = _regress(curves, -once, [supply])
        vp = 0 * ktrans
    ktrans, kep, vp, gain = (part.reshape(shape) for part in (ktrans, kep, vp, gain))
    with np.errstate(divide="ignore", invalid="ignore"):
        return Fit(ktrans, kep, ktrans / kep, vp, gain, source, {})


def _regress(target: np.ndarray, own: np.ndarray, shared: list[np.ndarray]) -> list[np.ndarray]:
    """Regress each voxel on a curve of its own and on shared ones: their coefficients, then the gain."""
    axes, triangle = np.linalg.qr(np.transpose(shared))
    target_along, own_along = target @ axes, own @ axes
    own_rest = own - own_along @ axes.T
    product = np.einsum("ij,ij->i", own_rest, target)
    with np.errstate(divide="ignore", invalid="ignore"):
        first = product / np.einsum("ij,ij->i", own_rest, own_rest)
    others = np.linalg.pinv(triangle) @ (target_along - first[:, None] * own_along).T
    return [first, *others, (target_along**2).sum(axis=1) + first * product]
