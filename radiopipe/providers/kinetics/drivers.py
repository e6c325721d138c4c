"""Fitting a case's lesion against its muscle, or against an artery."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from radiopipe.cohort.sheets import read_sheet
from radiopipe.errors import InputError
from radiopipe.imaging.frames import curve_noise
from radiopipe.kinetics.arterial import estimate_delay, fit_extended_tofts, fit_patlak, fit_tofts
from radiopipe.kinetics.exchange import fit_exchange
from radiopipe.kinetics.fit import Fit
from radiopipe.kinetics.inputs import PARKER_DOSE, Artery, parker_blood
from radiopipe.kinetics.reference import estimate_muscle_kep, estimate_muscle_ktrans, fit_reference_region
from radiopipe.providers.kinetics.series import Series

ARTERIAL_FITS = {
    "tofts": fit_tofts,
    "extended_tofts": fit_extended_tofts,
    "patlak": fit_patlak,
    "exchange": fit_exchange,
}
_MAX_DELAY = 0.5  # minutes
_FINE_STEP = 0.5 / 60  # minutes; resolves the first pass of a population curve
_NOISY_MUSCLE = 0.1  # noise over peak; at this, simulated Ktrans errs by about 15%


@dataclass(frozen=True)
class Uptake:
    """A case's concentration curves in mM. Times are minutes on the series' clock."""

    minutes: np.ndarray
    arrival: float
    tissue: np.ndarray  # (voxels, frames), of the voxels that can be fitted
    muscle: np.ndarray | None
    blood: np.ndarray | None


def fit_against_muscle(series: Series, uptake: Uptake, muscle: np.ndarray) -> Fit:
    """The reference-region fit, with the muscle's constants assumed or estimated as the settings say."""
    settings, minutes = series.settings, uptake.minutes
    extended = settings.model == "reference_region"
    _check_muscle(series, uptake, muscle)
    kep, ktrans = settings.muscle_kep, settings.muscle_ktrans
    if kep == "estimate":
        kep = estimate_muscle_kep(minutes, uptake.tissue, muscle, extended=extended)
    if ktrans == "tail":
        own_minutes, plasma = _plasma(series, uptake)
        at_frames = Artery(minutes, plasma, own_minutes).plasma
        ktrans = estimate_muscle_ktrans(
            minutes, muscle, at_frames, kep, uptake.arrival + settings.tail_start_s / 60
        )
    if not (0.005 <= kep <= 5 and 0.005 <= ktrans <= 5):
        raise InputError(
            f"the muscle's constants came out as Ktrans {ktrans:.3g}/min and kep {kep:.3g}/min, which no "
            "muscle has. Check its mask, or give muscle_ktrans and muscle_kep values."
        )
    series.quality |= {"muscle_ktrans": ktrans, "muscle_kep": kep}
    return fit_reference_region(
        minutes,
        uptake.tissue,
        muscle,
        muscle_ktrans=ktrans,
        muscle_kep=kep,
        extended=extended,
        bounded=settings.bounded,
    )


def fit_against_artery(series: Series, uptake: Uptake) -> Fit:
    """An arterial model's fit, with one delay for the lesion."""
    settings, minutes = series.settings, uptake.minutes
    own_minutes, plasma = _plasma(series, uptake)
    fit = partial(ARTERIAL_FITS[settings.model], plasma_minutes=own_minutes)
    if settings.delay_s != "estimate":
        delay = settings.delay_s / 60
    else:
        # An artery in the scan fills first. Any other curve may start either side of the lesion's.
        in_scan = settings.arterial_mask or settings.arterial_curve
        reach = max(_MAX_DELAY, float(np.median(np.diff(minutes))))
        limits = (0.0 if in_scan else -reach, min(reach, (minutes[-1] - uptake.arrival) / 2))
        mean = uptake.tissue.mean(axis=0, dtype=float)
        delay = estimate_delay(minutes, mean, plasma, plasma_minutes=own_minutes, fit=fit, limits=limits)
        if delay in limits and delay != 0:
            raise InputError(
                f"the lesion's curve is at least {abs(60 * delay):.0f} s out of step with the arterial "
                "input. Check the input's times, or set delay_s."
            )
    series.quality["delay_s"] = 60 * delay
    return fit(minutes, uptake.tissue, plasma, delay=delay)


def _plasma(series: Series, uptake: Uptake) -> tuple[np.ndarray, np.ndarray]:
    """The input's own minutes, on the series' clock, and its plasma concentration."""
    settings, minutes = series.settings, uptake.minutes
    plasma_share = 1 - settings.haematocrit
    if uptake.blood is not None:
        return minutes, uptake.blood / plasma_share
    if column := settings.arterial_curve:
        plasma = series.case.row.numbers("image", column) or ()
        if len(plasma) != series.image.frames:
            raise InputError(
                f"the '{column}' cell has {len(plasma)} values for {series.image.frames} frames. Give one "
                "each."
            )
        values = np.array(plasma[settings.skip_frames :])
        return minutes, np.maximum(values, 0) if settings.clip_negative else values
    if settings.arterial_file:
        return _read_input(settings.arterial_file, plasma_share, minutes[-1])
    fine = np.arange(0, minutes[-1] - minutes[0] + _MAX_DELAY, _FINE_STEP)
    return uptake.arrival + fine, parker_blood(fine) * settings.dose_mmol_kg / PARKER_DOSE / plasma_share


def _read_input(path: Path, plasma_share: float, last_minute: float) -> tuple[np.ndarray, np.ndarray]:
    sheet = read_sheet(path)
    minutes = np.array(sheet.numbers(sheet.require("time_s"))) / 60
    if not len(minutes) or minutes[-1] < last_minute - _MAX_DELAY:
        raise InputError(
            f"{path}: time_s must reach the series' last frame, at {60 * last_minute:g} s. Extend it."
        )
    if blood := sheet.find("blood_mm"):
        return minutes, np.array(sheet.numbers(blood)) / plasma_share
    return minutes, np.array(sheet.numbers(sheet.require("plasma_mm")))


def _check_muscle(series: Series, uptake: Uptake, muscle: np.ndarray) -> None:
    """Every voxel inherits the muscle curve's faults."""
    after = muscle[uptake.minutes > uptake.arrival]
    noise = curve_noise(after)
    if after.mean() <= max(2 * noise, 0.002):
        raise InputError(
            f"the muscle in '{series.settings.reference_mask}' does not enhance above its noise. Draw a "
            "larger region inside the pectoralis, clear of fat and of ghosts of the heart."
        )
    if after.mean() > 2 * uptake.tissue[:, -len(after) :].mean():
        series.case.note(
            "The muscle enhances far more than the lesion. Check that their masks are not swapped."
        )
    series.quality["muscle_noise"] = share = float(noise / after.max())
    if share > _NOISY_MUSCLE:
        series.case.note(
            f"The muscle curve's noise is {share:.0%} of its peak, so the maps are uncertain. Draw more "
            "muscle."
        )
