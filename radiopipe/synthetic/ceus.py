"""Generated contrast-enhanced ultrasound, with known motion. It tests the methods, and shows no disease."""

from pathlib import Path

import numpy as np
from scipy.ndimage import fourier_shift, gaussian_filter

from radiopipe.cohort.sheets import write_sheet
from radiopipe.imaging.image import Grid
from radiopipe.imaging.itk import write_image

FRAME_TIME_S = 0.25
PIXEL_MM = 0.2


def observe(signal: np.ndarray, rng: np.random.Generator, noise: float = 1.0) -> np.ndarray:
    """8-bit grey levels under the speckle model z = u + √u·η, where η has the SD `noise`."""
    observed = signal + np.sqrt(signal) * rng.normal(0, noise, signal.shape)
    return np.clip(np.rint(observed), 0, 255).astype(np.uint8)


def moving_speckle(
    frames: int, size: int, step: tuple[float, float], noise: float = 1.0, seed: int = 0
) -> np.ndarray:
    """(frame, y, x) Rayleigh speckle that moves by `step` (y, x) pixels each frame, with fresh noise."""
    rng = np.random.default_rng(seed)
    scatterers = rng.normal(size=(size, size)) + 1j * rng.normal(size=(size, size))
    spectrum = np.fft.fft2(gaussian_filter(scatterers, 1.2, mode="wrap"))
    echo = np.abs(
        [np.fft.ifft2(fourier_shift(spectrum, np.multiply(step, index))) for index in range(frames)]
    )
    return observe(80 * echo / echo.mean(), rng, noise)


def write_ceus_study(
    folder: Path, patients: int = 162, seed: int = 0, frames: int = 200, size: int = 64
) -> Path:
    """Write clips (4D NIfTI), masks and a manifest, and return the manifest's path.

    Microbubbles run towards the centre in class 1 and away from it in class 0. One motion is the other played
    backwards, so the classes' single frames, speeds and time-intensity curves have the same distribution.
    """
    rng = np.random.default_rng(seed)
    folder.mkdir(parents=True, exist_ok=True)
    times = FRAME_TIME_S * np.arange(frames)
    grid, rows = Grid((1, size, size), (1, PIXEL_MM, PIXEL_MM)), []
    for number, label in enumerate(rng.permutation(np.arange(patients) % 2).tolist(), 1):
        bubbles = _bubbles(frames, size, rng)[:: -1 if label else 1]
        clip = observe(4 + bubbles * _bolus(times, rng)[:, None, None], rng)
        y, x = np.mgrid[:size, :size] / (size - 1) - 0.5
        mask = np.hypot(y / rng.uniform(0.3, 0.4), x / rng.uniform(0.3, 0.4)) < 1
        name = f"tumour{number:03}"
        write_image(folder / f"{name}.nii", clip[:, None], grid)
        write_image(folder / f"{name}_mask.nii", mask[None].astype(np.uint8), grid)
        rows.append([name, f"{name}.nii", f"{name}_mask.nii", " ".join(map("{:g}".format, times)), label])
    write_sheet(folder / "manifest.csv", ["case_id", "image", "mask", "times", "label"], rows)
    return folder / "manifest.csv"


def _bubbles(frames: int, size: int, rng: np.random.Generator) -> np.ndarray:
    """Echoes of mean 1 from bubbles that run outwards at 1 to 2 pixels a frame, over and over."""
    count, reach = size**2 // 12, 0.7 * size
    steps = rng.uniform(1, 2) * rng.normal(1, 0.1, count)
    radius = (rng.uniform(0, reach, count) + steps * np.arange(frames)[:, None]) % reach
    angle = rng.uniform(0, 2 * np.pi, count)
    y, x = ((size - 1) / 2 + radius * part for part in (np.sin(angle), np.cos(angle)))
    # Each bubble is a Gaussian spot, brighter where bubbles are sparse, so that the tumour is evenly bright.
    down, across = (
        np.exp(-((np.arange(size) - at[..., None]).astype(np.float32) ** 2) / 2.5) for at in (y, x)
    )
    echo = (down * radius[..., None].astype(np.float32)).swapaxes(1, 2) @ across
    return echo / echo.mean()


def _bolus(times: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A gamma-variate curve."""
    arrival, rise = rng.uniform(0.08, 0.16) * times[-1], rng.uniform(0.2, 0.35) * times[-1]
    phase = np.maximum(times - arrival, 0) / rise
    return rng.uniform(50, 80) * phase * np.exp(1 - phase)
