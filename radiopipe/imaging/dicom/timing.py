"""What orders the frames of a DICOM series: times or energies."""

import re
from collections.abc import Callable, Sequence
from datetime import date
from functools import lru_cache, partial

import numpy as np

from radiopipe.imaging.dicom.planes import Plane

DAY_S = 86_400
Key = Callable[[Sequence[Plane]], np.ndarray | None]  # a number for each plane, unless any lacks it


def energy_kev(plane: Plane) -> float | None:
    """The energy of a virtual mono-energetic CT image. KVP is the tube's setting, and says nothing of it."""
    if energy := plane.tags.number("MonoenergeticEnergyEquivalent"):
        return energy
    for keyword in ("SeriesDescription", "ImageComments") if plane.tags.text("Modality") == "CT" else ():
        if found := re.search(r"(\d+(?:\.\d+)?)[ _]*kev", plane.tags.text(keyword), re.IGNORECASE):
            return float(found[1])
    return None


def _each(planes: Sequence[Plane], read: Callable[[Plane], float | None]) -> np.ndarray | None:
    if read(planes[0]) is None:
        return None
    values = [read(plane) for plane in planes]
    return None if None in values else np.array(values)


def _tagged(keywords: Sequence[str], planes: Sequence[Plane]) -> np.ndarray | None:
    keyword = next((name for name in keywords if planes[0].tags.numbers(name)), keywords[0])
    return _each(planes, lambda plane: plane.tags.number(keyword))


@lru_cache(4096)
def _seconds(day: str, time: str) -> float | None:
    """Seconds from HHMMSS.FFFFFF, counted from the start of the calendar where the day is known."""
    if not (found := re.match(r"(\d\d):?(\d\d):?(\d\d(?:\.\d*)?)?", time)):
        return None
    try:
        days = date.fromisoformat(day).toordinal()
    except ValueError:
        days = 0
    return days * DAY_S + int(found[1]) * 3600 + int(found[2]) * 60 + float(found[3] or 0)


def _acquired(plane: Plane) -> float | None:
    tags = plane.tags
    if stamp := tags.text("FrameAcquisitionDateTime") or tags.text("FrameReferenceDateTime"):
        return _seconds(stamp[:8], stamp[8:])
    if time := tags.text("AcquisitionTime"):
        return _seconds(tags.text("AcquisitionDate"), time)
    stamp = tags.text("AcquisitionDateTime")
    return _seconds(stamp[:8], stamp[8:])


def _written(plane: Plane) -> float | None:
    return _seconds(plane.tags.text("ContentDate"), plane.tags.text("ContentTime"))


def _clock(read: Callable[[Plane], float | None], planes: Sequence[Plane]) -> np.ndarray | None:
    """Clock times, carried over midnight where the date is absent or was not advanced."""
    times = _each(planes, read)
    if times is not None and np.ptp(times // DAY_S) == 0 and np.ptp(times) > DAY_S / 2:
        return np.where(times % DAY_S < DAY_S / 2, times + DAY_S, times)
    return times


def _elapsed(planes: Sequence[Plane]) -> np.ndarray | None:
    """Seconds from the start of an acquisition."""
    if (trigger := _tagged(["TriggerTime", "NominalCardiacTriggerDelayTime"], planes)) is not None:
        return trigger / 1000
    return _tagged(["TemporalPositionTimeOffset"], planes)


# In order of trust. Sorting uses each in turn to break the ties that those before it leave.
ORDER_KEYS: list[Key] = [
    partial(_each, read=energy_kev),
    partial(_tagged, ["TemporalPositionIndex", "TemporalPositionIdentifier"]),
    partial(_clock, _acquired),
    _elapsed,
    partial(_tagged, ["AcquisitionNumber"]),
    partial(_clock, _written),
    partial(_tagged, ["InstanceNumber"]),
    partial(_each, read=lambda plane: plane.index),
]


def frame_times(frames: Sequence[Sequence[Plane]]) -> tuple[np.ndarray | None, list[str]]:
    """Each frame's start in seconds from the first's, which need not increase, and any note on them."""
    if (cine := _cine_times(frames)) is not None:
        return cine, []
    acquired, elapsed, written = (
        _starts(frames, key) for key in (partial(_clock, _acquired), _elapsed, partial(_clock, _written))
    )
    if acquired is not None and np.ptp(acquired) > 0:
        steps = np.diff(acquired)
        if elapsed is not None and steps.min() == 0:  # an acquisition of several phases has one clock time
            since_start = elapsed - elapsed[np.searchsorted(acquired, acquired)]
            acquired = acquired + since_start
        return acquired - acquired[0], []
    if elapsed is not None and np.ptp(elapsed) > 0:
        return elapsed - elapsed[0], []
    if written is not None and np.ptp(written) > 0:
        return written - written[0], [
            "Frame times come from ContentTime, as no acquisition times are stored."
        ]
    return None, []


def injection_time(frames: Sequence[Sequence[Plane]], times: Sequence[float]) -> float | None:
    """Seconds from the first frame to the injection. One outside the series is a placeholder, and ignored."""
    stated = (_seconds("", frame[0].tags.text("ContrastBolusStartTime")) for frame in frames)
    injection = next((time for time in stated if time is not None), None)
    clocks = (_clock(read, frames[0]) for read in (_acquired, _written))
    clock = next((each for each in clocks if each is not None), None)
    if injection is None or clock is None:
        return None
    delay = round(float(injection - clock.min()) % DAY_S, 4)
    return delay if 0 < delay < times[-1] else None


def start_time(planes: Sequence[Plane]) -> float | None:
    """When a volume was acquired, in seconds, to compare with others of its study."""
    times = _clock(_acquired, planes)
    return None if times is None else float(times.min())


def _starts(frames: Sequence[Sequence[Plane]], key: Key) -> np.ndarray | None:
    values = key([plane for frame in frames for plane in frame])
    return None if values is None else values.reshape(len(frames), -1).min(axis=1)


def _cine_times(frames: Sequence[Sequence[Plane]]) -> np.ndarray | None:
    first = frames[0][0]
    if any(plane.header is not first.header for frame in frames for plane in frame):
        return None
    if len(steps := first.tags.numbers("FrameTimeVector")) == len(frames) and any(steps):
        return (np.cumsum(steps) - steps[0]) / 1000
    rate = first.tags.number("CineRate")
    step_ms = first.tags.number("FrameTime") or (1000 / rate if rate else None)
    return np.arange(len(frames)) * step_ms / 1000 if step_ms else None
