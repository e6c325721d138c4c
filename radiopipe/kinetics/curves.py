"""What can be read from an enhancement curve without a model."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class CurveShape:
    """One value for each curve, in the units of the curves and of their times. NaN where undefined."""

    peak: np.ndarray  # the highest value
    time_to_peak: np.ndarray  # from arrival
    max_slope: np.ndarray  # the steepest rise between two frames
    wash_in: np.ndarray  # peak / time to peak
    washout: np.ndarray  # (peak - last value) / time from the peak to the end; 0 if it peaks last
    area: np.ndarray  # the trapezoid integral from arrival to the end
    mean_time: np.ndarray  # the first moment, ∫ t·C dt / ∫ C dt, with t counted from arrival


def describe_curves(
    times: np.ndarray, curves: np.ndarray, arrival: float, window: float | None = None
) -> CurveShape:
    """Describe (..., frames) curves, from which the baseline has been subtracted.

    Only the stretch from `arrival` to the last frame counts, or to `window` after arrival. Its ends are
    interpolated where they fall between frames. A curve with a NaN in that stretch gives NaN throughout.
    """
    times = np.asarray(times, float)
    start = max(arrival, times[0])
    end = times[-1] if window is None else min(arrival + window, times[-1])
    if end <= start:
        raise ValueError("no frame follows the arrival of contrast")
    inner = (times > start) & (times < end)
    elapsed = np.concatenate([[start], times[inner], [end]]) - arrival
    # Frames go first, so that each step below runs along all the curves at once.
    frames = np.moveaxis(curves, -1, 0)
    values = np.stack(
        [_at(times, frames, start), *(frames[i] for i in np.flatnonzero(inner)), _at(times, frames, end)]
    )
    steps = np.diff(elapsed)
    weights = np.convolve(steps, [0.5, 0.5])

    peak = values.max(axis=0).astype(float)
    time_to_peak = np.where(np.isnan(peak), np.nan, elapsed[values.argmax(axis=0)])
    steepest, area, moment = np.full(peak.shape, -np.inf), np.zeros(peak.shape), np.zeros(peak.shape)
    for index, value in enumerate(values):
        area += weights[index] * value
        moment += weights[index] * elapsed[index] * value
        if index:
            steepest = np.maximum(steepest, (value - values[index - 1]) / steps[index - 1])
    with np.errstate(divide="ignore", invalid="ignore"):
        after_peak = elapsed[-1] - time_to_peak
        return CurveShape(
            peak=peak,
            time_to_peak=time_to_peak,
            max_slope=steepest,
            wash_in=np.where(time_to_peak > 0, peak / time_to_peak, np.nan),
            washout=np.where(after_peak == 0, 0.0, (peak - values[-1]) / after_peak),
            area=area,
            mean_time=np.where(area > 0, moment / area, np.nan),
        )


def running_integral(times: np.ndarray, curves: np.ndarray) -> np.ndarray:
    """The trapezoid integral of (..., frames) curves from the first frame to each frame."""
    integral = np.zeros(np.shape(curves))
    np.cumsum((curves[..., 1:] + curves[..., :-1]) * (np.diff(times) / 2), axis=-1, out=integral[..., 1:])
    return integral


def _at(times: np.ndarray, frames: np.ndarray, time: float) -> np.ndarray:
    after = int(np.searchsorted(times, time))
    if times[after] == time:
        return frames[after]
    share = float((time - times[after - 1]) / (times[after] - times[after - 1]))
    return (1 - share) * frames[after - 1] + share * frames[after]
