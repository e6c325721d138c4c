"""A case's enhancement maps and functional tumour volume, from the few phases of a clinical protocol."""

import numpy as np

from radiopipe.errors import InputError
from radiopipe.kinetics.enhancement import curve_fractions, enhancement_maps, with_neighbours
from radiopipe.kinetics.summary import summarise
from radiopipe.providers.kinetics.picture import INPUT, TUMOUR, Chart, Curve
from radiopipe.providers.kinetics.series import Measured, Series

_LEAST_SIGNAL = 0.75  # of the pre-contrast signal; leaves room for motion and drift


def measure_enhancement(series: Series) -> Measured:
    """PE and wash-in cover the whole mask. The other maps are ratios of noise unless a voxel enhances."""
    settings, times = series.settings, series.image.times_s
    injection = series.fact("injection_time_s") if times else None
    baseline, early, late = _phases(series, injection)
    before = series.signal[:, baseline].mean(axis=1, dtype=float)
    maps = enhancement_maps(
        before, series.signal[:, early].astype(float), series.signal[:, late].astype(float)
    )
    measured = np.isfinite(maps["pe"]) & np.isfinite(series.signal[:, late])
    _count_left_out(series, measured)
    _check_order(series, baseline)
    enhancing = _enhancing(series, baseline, before, np.where(measured, maps["pe"], np.nan))

    features = {
        "ftv_pe_ml": np.count_nonzero(enhancing & (maps["ser"] >= 0)) * series.voxel_ml,
        "ftv_ser_ml": np.count_nonzero(enhancing & (maps["ser"] >= settings.min_ser)) * series.voxel_ml,
        "enhancing_fraction": float(enhancing[measured].mean()),
        **curve_fractions(maps["late_change"][enhancing], settings.plateau_percent),
    }
    for name in ("ser", "late_change"):
        maps[name] = np.where(enhancing & np.isfinite(maps[name]), maps[name], np.nan)
    if times and injection is not None:
        maps["wash_in_rate"] = maps["pe"] / ((times[early] - injection) / 60)
        maps["washout_rate"] = -maps["late_change"] / ((times[late] - times[early]) / 60)
    else:
        series.case.note(
            "Wash-in and washout rates are left out: the injection time is unknown, and frame times alone "
            "do not give it. Give 'times' in seconds from injection (negative before it), or "
            "injection_time_s."
        )
    for name, values in maps.items():
        features |= {f"{name}_{statistic}": value for statistic, value in summarise(values).items()}
    chart = _chart(series, baseline, measured, enhancing, injection)
    return Measured(maps, features, chart, "ser", "Signal enhancement ratio of enhancing voxels")


def _phases(series: Series, injection: float | None) -> tuple[slice, int, int]:
    """The pre-contrast frames, and the early and late frame."""
    settings, last = series.settings, series.image.frames - 1
    if injection is not None and settings.baseline_frames is None:
        first = int(np.searchsorted(series.image.times_s or (), injection, side="right"))
    else:
        first = series.first_enhanced(series.mean) or settings.skip_frames + 1
    if settings.early_frame is None:
        series.early = min(max(series.early, first), last - 1)
    late = settings.late_frame
    if late is None:
        late = last if injection is None else max(series.phase("late"), series.early + 1)
    if not settings.skip_frames < first <= series.early < late <= last:
        raise InputError(
            "a pre-contrast, an early and a later phase are needed, but contrast seems to start at frame "
            f"{first} of frames 0 to {last}. Check the phases' order and the injection time, or set "
            "baseline_frames, early_frame and late_frame."
        )
    series.quality |= {"baseline_frames": first - settings.skip_frames, "late_frame": late}
    return slice(settings.skip_frames, first), series.early, late


def _count_left_out(series: Series, measured: np.ndarray) -> None:
    voxels, lost = len(measured), int((~measured).sum())
    series.quality |= {"voxels": voxels, "voxels_left_out": lost}
    count = (
        f"{lost:,} of the mask's {voxels:,} voxels lack a positive signal before contrast or a value after it"
    )
    if lost > voxels / 2:
        raise InputError(f"{count}. Give the phases themselves, not subtractions, and check the mask.")
    if lost:
        series.case.note(f"{count}, and were left out.")


def _check_order(series: Series, baseline: slice) -> None:
    """Contrast only brightens these images. Phases out of order would pass for a lesion that is inactive."""
    shares = series.mean[baseline.stop :] / series.mean[baseline].mean()
    if shares.min() < _LEAST_SIGNAL:
        raise InputError(
            f"frame {baseline.stop + shares.argmin()} is {1 - shares.min():.0%} darker in the mask than the "
            "pre-contrast phase. Give the phases in the order taken, on one intensity scale, and not as "
            "subtractions."
        )


def _enhancing(series: Series, baseline: slice, before: np.ndarray, pe: np.ndarray) -> np.ndarray:
    """Which of the mask's voxels are tissue, enhance, and are not isolated."""
    settings, box = series.settings, series.lesion.bounds
    frames = range(baseline.start, baseline.stop)
    surroundings = sum(series.image.frame(frame, box).astype(np.float32) for frame in frames) / len(frames)
    is_tissue = before >= settings.background_percent / 100 * np.nanpercentile(surroundings, 95)
    inside = series.lesion.array[box]
    passing = np.zeros(inside.shape, bool)
    passing[inside] = is_tissue & (pe >= settings.min_enhancement)
    enhancing = with_neighbours(passing, settings.min_neighbours)[inside]
    if is_tissue.mean() < 0.5:
        series.case.note(
            f"{1 - is_tissue.mean():.0%} of the mask is dark enough before contrast to count as background. "
            "If fat is not suppressed, set background_percent to 0."
        )
    if not enhancing.any():
        series.case.note(
            f"No voxel enhances by {settings.min_enhancement:g}%, so SER and curve types are not measurable."
        )
    return enhancing


def _chart(
    series: Series, baseline: slice, measured: np.ndarray, enhancing: np.ndarray, injection: float | None
) -> Chart:
    curves = []
    for label, voxels, colour in (("Whole mask", measured, INPUT), ("Enhancing voxels", enhancing, TUMOUR)):
        if voxels.any():
            mean = series.signal.mean(axis=0, dtype=float, where=voxels[:, None])
            curves.append(Curve(label, 100 * (mean / mean[baseline].mean() - 1), colour))
    x, label = np.arange(series.image.frames, dtype=float), "Phase"
    if times := series.image.times_s:
        x = np.subtract(times, times[0] if injection is None else injection) / 60
        label = f"Minutes after {'the first phase' if injection is None else 'injection'}"
    return Chart(x, label, "Enhancement of the mean signal, %", curves)
