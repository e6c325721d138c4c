"""Choosing one frame of a series, and finding when the contrast arrives."""

from collections.abc import Sequence
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from radiopipe.errors import InputError, listing
from radiopipe.imaging.image import Image, Mask, require_finite

FrameChoice = (
    Annotated[int, Field(ge=0, strict=True)]
    | Literal["first", "middle", "last", "pre", "early", "late", "peak"]
    | Annotated[str, Field(pattern=r"^\d+(\.\d+)? ?keV$")]
    | None
)
SECONDS_AFTER_CONTRAST = {"early": 150.0, "late": 450.0}


def choose_frame(image: Image, choice: FrameChoice, mask: Mask | None = None) -> int:
    """The index, from 0, of the frame that a setting names.

    `pre` is the last frame before contrast and `peak` the brightest in the mask. `early` and `late` are
    those nearest 150 s and 450 s after injection or detected arrival; without frame times, they are the
    first after contrast and the last.
    """
    if isinstance(choice, int):
        if choice >= image.frames:
            raise InputError(f"there is no frame {choice}: the image has {image.frames}, counted from 0.")
        return choice
    if choice and choice.endswith("keV"):
        return _frame_at_energy(image, float(choice.removesuffix("keV")))
    if image.frames == 1:
        return 0
    by_place = {"first": 0, "middle": image.frames // 2, "last": image.frames - 1}
    if choice in by_place:
        return by_place[choice]
    if image.energies_kev:
        raise InputError(
            f"the image holds {image.frames} energies, but one volume is needed. Choose it in the provider's "
            f"settings, such as 'frame: {image.energies_kev[0]:g} keV'."
        )
    if choice is None:
        raise InputError(
            f"the image is a time series of {image.frames} frames, but one is needed. Choose it in the "
            "provider's settings, such as 'frame: early' or 'frame: 0' (frames count from 0)."
        )
    if choice == "peak":
        return int(mean_curve(image, mask).argmax())
    times, injection = image.times_s, image.acquisition.injection_time_s
    is_timed = times is not None and injection is not None and injection < times[-1]
    curve = np.zeros(image.frames) if is_timed else mean_curve(image, mask)  # decode nothing without need
    return phase_frame(choice, curve, times, injection)


def mean_curve(image: Image, mask: Mask | None = None) -> np.ndarray:
    """Each frame's mean value in the mask, or in the whole image."""
    if mask is None:
        return np.array([np.nanmean(image.frame(index)) for index in range(image.frames)])
    values = image.stack(mask.bounds)[:, mask.array[mask.bounds]]
    require_finite(values)
    return values.mean(axis=1, dtype=float)


def curve_noise(curve: np.ndarray) -> float:
    """The standard deviation of a curve's noise."""
    # Second differences cancel a smooth curve, and have six times the variance of its noise.
    return float(np.median(np.abs(np.diff(curve, 2))) / 0.6745 / 6**0.5)


def first_enhanced(curve: np.ndarray) -> int | None:
    """The first frame that contrast has reached, which is also the count of baseline frames.

    From a quarter of the way up the rise, step back while the curve stands clear of the frames before it.
    None where the curve does not rise above its noise.
    """
    curve = np.asarray(curve, float)
    peak = int((curve - np.minimum.accumulate(curve)).argmax())  # the first frames may not be steady yet
    if peak == 0:
        return None
    noise = curve_noise(curve) if len(curve) >= 8 else 0.0
    low = curve[:peak].min()
    first = int(np.flatnonzero(curve[:peak] <= low + (curve[peak] - low) / 4)[-1]) + 1
    rise = curve[peak] - np.median(curve[:first])
    if rise <= 4.5 * noise:
        return None
    clearance = np.clip(3 * noise, (0.003 if len(curve) >= 8 else 0.1) * rise, 0.15 * rise)
    while first > 1 and curve[first - 1] - np.median(curve[: first - 1]) > clearance:
        first -= 1
    return first


def arrival_time(curve: np.ndarray, times: np.ndarray, first: int) -> float:
    """Where the upslope, drawn back, meets the baseline: between frames `first - 1` and `first`."""
    before = float(times[first - 1])
    if first + 1 == len(curve) or curve[first + 1] <= curve[first]:
        return before
    slope = (curve[first + 1] - curve[first]) / (times[first + 1] - times[first])
    start = times[first] - (curve[first] - np.median(curve[:first])) / slope
    return float(np.clip(start, before, times[first]))


def contrast_start(
    curve: np.ndarray, times_s: Sequence[float] | None, injection_s: float | None = None
) -> tuple[int, float | None]:
    """The first frame after contrast, and the time in seconds of injection or else of detected arrival.

    Where neither is known, these are frame 1 and None.
    """
    if times_s is not None and injection_s is not None and injection_s < times_s[-1]:
        return int(np.searchsorted(times_s, injection_s, side="right")), injection_s
    first = first_enhanced(curve)
    if first is None or times_s is None:
        return first or 1, None
    return first, arrival_time(curve, np.array(times_s), first)


def phase_frame(
    phase: str, curve: np.ndarray, times_s: Sequence[float] | None, injection_s: float | None = None
) -> int:
    """The `pre`, `early` or `late` frame of a mean curve, as `choose_frame` defines them."""
    first, start = contrast_start(curve, times_s, injection_s)
    if phase == "pre":
        if first == 0:
            raise InputError("every frame follows the injection, so none is 'pre'. Choose another frame.")
        return first - 1
    if start is None or times_s is None:
        return first if phase == "early" else len(curve) - 1
    if phase == "late":
        first = min(phase_frame("early", curve, times_s, injection_s) + 1, len(curve) - 1)
    wanted = start + SECONDS_AFTER_CONTRAST[phase]
    return first + int(np.abs(np.array(times_s[first:]) - wanted).argmin())


def _frame_at_energy(image: Image, kev: float) -> int:
    energies = image.energies_kev or ()
    if kev not in energies:
        held = f"only {listing(f'{energy:g}' for energy in energies)} keV" if energies else "no energies"
        raise InputError(f"there is no frame at {kev:g} keV: the image states {held}. Choose another frame.")
    return energies.index(kev)
