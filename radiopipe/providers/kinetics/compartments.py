"""A case's maps from a compartment model."""

import numpy as np

from radiopipe.errors import InputError, listing
from radiopipe.imaging.frames import arrival_time
from radiopipe.kinetics.curves import describe_curves
from radiopipe.kinetics.fit import Fit
from radiopipe.kinetics.maps import DERIVED, MAPS, MINOR_MAPS, all_maps
from radiopipe.kinetics.summary import summarise
from radiopipe.providers.kinetics.conversion import Converter
from radiopipe.providers.kinetics.drivers import Uptake, fit_against_artery, fit_against_muscle
from radiopipe.providers.kinetics.picture import INK, INPUT, MUSCLE, TUMOUR, Chart, Curve
from radiopipe.providers.kinetics.series import Measured, Series, mean_of, voxel_curves

MIN_FRAMES, MIN_ENHANCED_FRAMES = 7, 5
_SLOW_FRAMES_S = 20.0
_DRAWN_VOXELS = 2000


def measure_compartments(series: Series) -> Measured:
    """Fit the lesion's voxels, and summarise the maps."""
    settings = series.settings
    uptake, usable = read_uptake(series)
    if uptake.muscle is None:
        fit = fit_against_artery(series, uptake)
    else:
        fit = fit_against_muscle(series, uptake, uptake.muscle)
    # A fit of zero throughout says that the model found no curve, not that Ktrans is zero.
    fitted = np.isfinite(fit.ktrans) & ((fit.ktrans != 0) | (fit.vp != 0))
    _count_left_out(series, int(fitted.sum()))
    lost = _not_measurable(series, fit, fitted)

    window = settings.window_s and settings.window_s / 60
    shape = describe_curves(uptake.minutes, uptake.tissue, uptake.arrival, window)
    found = all_maps(fit, shape, settings.haematocrit)
    maps: dict[str, np.ndarray] = {}
    features: dict[str, float] = {}
    for name in (*MAPS[settings.model], *MINOR_MAPS.get(settings.model, ())):
        maps[name] = values = np.full(len(usable), np.nan)
        if name == "voxel_value":
            values[:] = series.signal[:, series.early]
        elif name not in lost:
            values[usable] = np.where(fitted, found[name], np.nan)
        summary = summarise(values)
        summary["area"] = summary["mean"] * np.count_nonzero(np.isfinite(values)) * series.voxel_ml
        wanted = summary if name in MAPS[settings.model] else ["median"]
        features |= {f"{name}_{statistic}": summary[statistic] for statistic in wanted}
    title = (
        "Ktrans is not measurable"
        if "ktrans" in lost
        else f"Ktrans, 1/min (median {features['ktrans_median']:.3g})"
    )
    return Measured(maps, features, _chart(uptake, fit, fitted), "ktrans", title)


def read_uptake(series: Series) -> tuple[Uptake, np.ndarray]:
    """The case's curves, and which of the lesion's voxels they hold."""
    settings, seconds = series.settings, _frame_times(series)
    columns = {
        "muscle": settings.reference_mask if settings.uses_muscle else None,
        "blood": settings.arterial_mask,
    }
    masks = {tissue: series.mask(column) for tissue, column in columns.items() if column}
    signals = {tissue: mean_of(voxel_curves(series.image, mask), tissue) for tissue, mask in masks.items()}
    for tissue, mask in masks.items():
        shared = mask.array[series.lesion.bounds] & series.lesion.array[series.lesion.bounds]
        if np.count_nonzero(shared) > 0.05 * np.count_nonzero(mask.array[mask.bounds]):
            raise InputError(
                f"the {tissue} in '{columns[tissue]}' overlaps the lesion. Give it its own mask, or choose "
                f"its segment in a '{columns[tissue]}_segment' column."
            )
    baseline, arrival_s = _timing(series, seconds, signals.get("blood"))
    converter = Converter(series, baseline)
    regions = {tissue: converter.region(signals[tissue], mask, tissue) for tissue, mask in masks.items()}

    curves = converter.lesion()
    converts = np.isfinite(curves).all(axis=1)
    usable = converts & (curves.max(axis=1) > settings.min_peak_mm)
    series.quality["voxels_not_converted"] = int((~converts).sum())
    if not usable.any():
        _count_left_out(series, 0)
    minutes = seconds[settings.skip_frames :] / 60
    return Uptake(
        minutes, arrival_s / 60, curves[usable], regions.get("muscle"), regions.get("blood")
    ), usable


def _frame_times(series: Series) -> np.ndarray:
    image, name = series.image, series.case.cell(series.settings.image)
    if image.frames - series.settings.skip_frames < MIN_FRAMES:
        raise InputError(
            f"{name} has {image.frames} phases, too few to fit compartments. Use the pipeline dce-clinical, "
            "or 'model: enhancement'."
        )
    if image.times_s is None:
        raise InputError(
            f"{name} does not say when its frames were taken. Give their seconds in a 'times' column."
        )
    seconds = np.array(image.times_s)
    if (step := np.median(np.diff(seconds))) > _SLOW_FRAMES_S:
        series.case.note(
            f"Frames are {step:.0f} s apart, which misses the first pass: Ktrans and vp are biased."
        )
    return seconds


def _timing(series: Series, seconds: np.ndarray, blood: np.ndarray | None) -> tuple[slice, float]:
    """The baseline frames, and the second at which the bolus reaches the lesion."""
    settings = series.settings
    first = series.first_enhanced(series.mean)
    if first is None:
        raise InputError(
            "the lesion does not enhance, so no arrival was found. Check its mask, or set baseline_frames."
        )
    injection = series.fact("injection_time_s")
    starts_late = injection is not None and seconds[first - 1] - injection > 0 and first == 1
    if first <= settings.skip_frames or (starts_late and settings.baseline_frames is None):
        raise InputError(
            "no frame comes before the contrast. Add the pre-contrast phase, or set baseline_frames."
        )
    if len(seconds) - first < MIN_ENHANCED_FRAMES:
        raise InputError(
            f"only {len(seconds) - first} frames follow the arrival, too few to fit. Check the frames' "
            "order, or use the pipeline dce-clinical."
        )
    end = first
    if settings.baseline_frames is None:
        end = min(first, (blood is not None and series.first_enhanced(blood)) or first)
        if end - settings.skip_frames >= 4:  # the last may hold contrast too faint to detect
            end -= 1
    arrival = arrival_time(series.mean, seconds, first) if settings.arrival_s is None else settings.arrival_s
    if not seconds[settings.skip_frames] <= arrival < seconds[-3]:
        raise InputError(
            f"arrival_s lies outside the series, which runs from {seconds[0]:g} s to {seconds[-1]:g} s."
        )
    series.quality |= {"baseline_frames": end - settings.skip_frames, "arrival_s": arrival}
    return slice(settings.skip_frames, end), arrival


def _count_left_out(series: Series, fitted: int) -> None:
    voxels, unconverted = len(series.signal), int(series.quality["voxels_not_converted"])
    series.quality |= {"voxels": voxels, "voxels_left_out": voxels - fitted}
    count = (
        f"{voxels - fitted:,} of the lesion's {voxels:,} voxels could not be fitted ({unconverted:,} did not "
        f"convert to concentration, {voxels - fitted - unconverted:,} showed no uptake)"
    )
    # Voxels fail to convert where they enhance most, so the rest would be a biased sample.
    if not fitted or unconverted > voxels / 2:
        raise InputError(
            f"{count}. Check the mask, flip angle, TR and T10, and that the series is not a subtraction."
        )
    if fitted < voxels:
        series.case.note(f"{count} and were left out.")


def _not_measurable(series: Series, fit: Fit, fitted: np.ndarray) -> set[str]:
    """Record the share of voxels at each bound, and name the maps that are lost by it."""
    model = series.settings.model
    held = [*MAPS[model], *MINOR_MAPS.get(model, ())]
    shares: dict[str, float] = {}
    for (name, side), flags in fit.at_bound.items():
        if name in held:
            series.quality[f"{name}_at_{side}_bound"] = share = float(flags[fitted].mean())
            shares[name] = shares.get(name, 0.0) + share
    lost: set[str] = set()
    for name, share in shares.items():
        if share > series.settings.max_at_bound:
            names = [other for other in DERIVED[name] if other in held]
            series.case.note(
                f"{name} is at a bound in {share:.0%} of voxels. Not measurable: {listing(names)}."
            )
            lost.update(names)
    return lost


def _chart(uptake: Uptake, fit: Fit, fitted: np.ndarray) -> Chart:
    voxels = np.flatnonzero(fitted)
    voxels = voxels[:: len(voxels) // _DRAWN_VOXELS + 1]
    curves = [
        Curve("Tumour, median", np.median(uptake.tissue[voxels], axis=0), TUMOUR, line=False),
        Curve("Fit", np.median(fit.curves(voxels), axis=0), INK, dots=False),
        Curve("Plasma / 10", fit.source.plasma / 10, INPUT)
        if uptake.muscle is None
        else Curve("Muscle", uptake.muscle, MUSCLE),
    ]
    return Chart(uptake.minutes, "Minutes", "Concentration, mM", curves, uptake.arrival)
