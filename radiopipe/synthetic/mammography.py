"""Generated mediolateral oblique mammograms. They test the methods, and show no disease."""

from pathlib import Path

import numpy as np
from PIL import Image as Picture
from PIL import ImageDraw
from scipy.ndimage import gaussian_filter

from radiopipe.cohort.sheets import write_sheet

FIELD_MM = (240, 180)


def mammogram(fatty: bool, rng: np.random.Generator, pixel_mm: float = 0.6) -> tuple[np.ndarray, np.ndarray]:
    """An 8-bit view with the chest wall on the left, and the breast's true mask.

    A fatty node is 20 to 30 mm long, with a thin cortex around a lucent hilum. Normal nodes are 8 to 15 mm
    and dense. Below the axilla, vessels curl into open loops that look like a fatty node's cortex.
    """
    y, x = np.ogrid[: round(FIELD_MM[0] / pixel_mm), : round(FIELD_MM[1] / pixel_mm)]
    place = (x + 1j * y) * pixel_mm  # in mm, with y downwards
    taper = rng.uniform(60, 75) * np.clip((232 - place.imag) / 60, 0, 1)
    bulge = rng.uniform(55, 85) * np.exp(-(((place.imag - rng.uniform(140, 155)) / 52) ** 2))
    depth = np.where(taper > 0, taper + bulge * np.sqrt(taper / taper.max()), 0) - place.real
    pectoral = place.real / rng.uniform(35, 55) + place.imag / rng.uniform(110, 150) < 1
    texture = gaussian_filter(rng.normal(size=place.shape), 2.5 / pixel_mm)
    tissue = 85 + 50 * gaussian_filter(pectoral * 1.0, 1.5 / pixel_mm) + 6 * texture / texture.std()

    for index in range(rng.integers(1, 4)):
        centre = rng.uniform(18, 42) + 1j * rng.uniform(18, 85)
        is_fatty = fatty and index == 0
        length = rng.uniform(20, 30) if is_fatty else rng.uniform(8, 15)
        radius = np.abs(_ellipse(place, centre, length, rng))
        tissue += 50 * (np.exp(-(((radius - 0.9) / 0.17) ** 2)) if is_fatty else np.exp(-(radius**6)))
    for _ in range(rng.integers(1, 3)):
        centre = rng.uniform(20, 80) + 1j * rng.uniform(130, 175)
        tissue += 45 * _vessel(_ellipse(place, centre, rng.uniform(20, 30), rng))

    view = 12 + tissue * np.sqrt(np.clip(depth / 10, 0, 1)) + rng.normal(0, 2, place.shape)
    picture = Picture.fromarray(np.clip(view, 0, 255).astype(np.uint8))
    ImageDraw.Draw(picture).text((125 / pixel_mm, 15 / pixel_mm), "MLO", fill=255, font_size=14 / pixel_mm)
    return np.asarray(picture), depth > 0


def write_mammography_study(folder: Path, patients: int = 200, seed: int = 0) -> Path:
    """Write a PNG for each patient, of either side and at times inverted. Returns the manifest's path."""
    rng = np.random.default_rng(seed)
    folder.mkdir(parents=True, exist_ok=True)
    rows = []
    for number, label in enumerate(rng.permutation(np.arange(patients) % 2).tolist(), 1):
        pixel_mm = float(rng.choice([0.5, 0.6]))
        view = mammogram(bool(label), rng, pixel_mm)[0][:, :: rng.choice([1, -1])]
        name = f"view{number:03}"
        Picture.fromarray(255 - view if rng.random() < 0.1 else view).save(
            folder / f"{name}.png", compress_level=1
        )
        rows.append([name, f"{name}.png", pixel_mm, label])
    write_sheet(folder / "manifest.csv", ["case_id", "image", "pixel_spacing_mm", "label"], rows)
    return folder / "manifest.csv"


def _ellipse(place: np.ndarray, centre: complex, length: float, rng: np.random.Generator) -> np.ndarray:
    """Complex coordinates in which a randomly turned ellipse is the unit circle."""
    turned = (place - centre) * np.exp(2j * np.pi * rng.random()) / (length / 2)
    return turned.real + 1j * turned.imag * rng.uniform(1.2, 1.6)


def _vessel(loop: np.ndarray) -> np.ndarray:
    """The unit circle, open on one side, where two tails run on."""
    arc = np.where(loop.real < 0.6, np.abs(np.abs(loop) - 1), np.abs(np.abs(loop.imag) - 0.8))
    return np.exp(-((arc / 0.16) ** 2)) * np.clip(3 - loop.real, 0, 1)
