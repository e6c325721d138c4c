"""Handcrafted features of a contrast-enhanced ultrasound clip: its time-intensity curve and its flow."""

from math import log

import numpy as np

from radiopipe.imaging.frames import arrival_time
from radiopipe.kinetics.curves import describe_curves, running_integral
from radiopipe.kinetics.summary import summarise

CURVE_FEATURES = (
    "baseline", "arrival", "peak", "time_to_peak", "wash_in", "max_slope", "washout", "area",
    "mean_transit_time",
)  # fmt: skip
SPEED_STATISTICS = ("mean", "median", "std", "p10", "p25", "p75", "p90")


def linearise(grey: np.ndarray, dynamic_range_db: float, white: float) -> np.ndarray:
    """Undo the display's log compression: echo power, 10 ** ((grey / white − 1) · range / 10), 1 at white."""
    return np.exp((grey.astype(np.float32) / white - 1) * (dynamic_range_db / 10 * log(10)))


def smooth(times: np.ndarray, curve: np.ndarray, seconds: float) -> np.ndarray:
    """The mean over a centred window, which is cut short at the clip's ends."""
    if not seconds:
        return curve
    start, end = (np.clip(times + shift, times[0], times[-1]) for shift in (-seconds / 2, seconds / 2))
    integral = running_integral(times, curve)
    return (np.interp(end, times, integral) - np.interp(start, times, integral)) / (end - start)


def curve_features(
    times: np.ndarray, curve: np.ndarray, first: int, smoothing_s: float, window_s: float | None
) -> dict[str, float]:
    """`CURVE_FEATURES` above the baseline, which is the frames before `first`. Times are in seconds."""
    baseline, arrival = np.median(curve[:first]), arrival_time(curve, times, first)
    shape = describe_curves(times, smooth(times, curve - baseline, smoothing_s), arrival, window_s)
    values = vars(shape) | {"baseline": baseline, "arrival": arrival, "mean_transit_time": shape.mean_time}
    return {name: float(values[name]) for name in CURVE_FEATURES}


def flow_features(velocity: np.ndarray, inside: np.ndarray, pixel: np.ndarray, unit: str) -> dict[str, float]:
    """Statistics of (pair, 2, row, column) velocities in pixels/s. `pixel` is its (y, x) size in `unit`.

    - `speed_*`: |v| over all pairs and patches.
    - `steady_speed`: the mean over patches of |mean v over time|, in which false matches cancel.
    - `drift_y`, `drift_x`: the mean of v, downwards and to the right.
    - `coherence`: |Σ v| / Σ |v|, which is 1 where everything moves one way.
    - `inwardness`: Σ v·n / Σ |v|, with n towards the region's centre: 1 centripetal, −1 centrifugal.
    """
    vectors = np.moveaxis(velocity, 1, -1)[:, inside] * pixel  # (pair, patch, 2)
    speed = np.linalg.norm(vectors, axis=-1)
    statistics, counts = summarise(speed), np.isfinite(speed).sum(axis=0)
    sums, travelled = np.nansum(vectors, axis=0), np.nansum(speed)
    places = np.argwhere(inside) * pixel
    inward = places.mean(axis=0) - places
    inward /= np.maximum(np.linalg.norm(inward, axis=1, keepdims=True), 1e-9)
    with np.errstate(invalid="ignore"):  # 0 / 0 where nothing was matched, or nothing moved
        steady = summarise(np.linalg.norm(sums, axis=1) / counts)["mean"]
        drift_y, drift_x = sums.sum(axis=0) / counts.sum()
        coherence = np.linalg.norm(sums.sum(axis=0)) / travelled
        inwardness = (sums * inward).sum() / travelled
    rates = {f"speed_{name}": statistics[name] for name in SPEED_STATISTICS}
    rates |= {"steady_speed": steady, "drift_y": drift_y, "drift_x": drift_x}
    features = {f"{name}_{unit}_s": value for name, value in rates.items()}
    features |= {"coherence": coherence, "inwardness": inwardness}
    return {f"flow_{name}": float(value) for name, value in features.items()}
