"""Generated lymph nodes, on dual-energy CT and on ultrasound. They test the methods, and show no disease."""

from pathlib import Path

import numpy as np
import SimpleITK as sitk
from PIL import Image as Picture
from scipy.ndimage import gaussian_filter

from radiopipe.cohort.sheets import write_sheet

ENERGIES_KEV = np.arange(40, 141, 10)
DECT_SPACING_MM = (0.7, 0.7, 1.25)
DECT_SHARES = (131, 58, 38)  # the paper's patients with no, low and heavy burden
ULTRASOUND_SHARES = (794, 178)  # the paper's patients without and with metastasis


def write_dect_study(folder: Path, patients: int = 227, seed: int = 0) -> Path:
    """Write 4D NIfTI files of 11 energies, masks and a manifest, and return the manifest's path.

    A node's curve is level + fall * shape(E), where the shape is iodine's, centred and of unit range. The
    class sets the fall, 60, 78 or 96 HU (SD 4). The level (SD 60 HU) hides that at any one energy.
    """
    rng = np.random.default_rng(seed)
    shape = (ENERGIES_KEV / 40.0) ** -2.5
    shape = (shape - (shape.max() + shape.min()) / 2) / np.ptp(shape)
    labels = _labels(DECT_SHARES, patients, rng)
    folder.mkdir(parents=True, exist_ok=True)
    rows = []
    for number, label in enumerate(labels, 1):
        radius = _radius(40, rng.uniform(9, 15), rng.uniform(1.1, 1.8), rng)
        mask = np.stack([radius < 0.6, radius < 1, radius < 0.7])
        curve = rng.normal(130, 60) + rng.normal(60 + 18 * label, 4) * shape
        texture = 30 * gaussian_filter(rng.normal(size=radius.shape), 1.5)
        noise = rng.normal(0, 8, (len(curve), *mask.shape))
        units = np.where(mask, curve[:, None, None, None] + texture, -90) + noise
        name = f"node{number:03}"
        _write_volume(np.rint(units).astype(np.int16), DECT_SPACING_MM, folder / f"{name}.nii")
        _write_volume(mask.astype(np.uint8), DECT_SPACING_MM, folder / f"{name}_mask.nii")
        rows.append([name, f"{name}.nii", f"{name}_mask.nii"])
    return _write_manifest(folder, ["case_id", "image", "mask"], rows, labels)


def write_ultrasound_study(folder: Path, patients: int = 200, seed: int = 0, frames: int = 6) -> Path:
    """Write B-mode pictures, contrast clips, masks and a manifest, and return the manifest's path.

    Metastatic nodes tend to be rounder, to lose their bright hilum, and to enhance in a ring. The readers'
    columns are simulated: each is the label, wrong at random for 15% of patients.
    """
    rng = np.random.default_rng(seed)
    labels = _labels(ULTRASOUND_SHARES, patients, rng)
    folder.mkdir(parents=True, exist_ok=True)
    rows = []
    for number, label in enumerate(labels, 1):
        lost_hilum, ring = np.clip(rng.normal(0.25 + 0.5 * label, 0.15, 2), 0, 1)
        radius = _radius(128, rng.uniform(30, 48), 2.4 - lost_hilum, rng)
        echo = np.where(radius < 1, 45 + 130 * (1 - lost_hilum) * (radius < 0.45), 110)
        uptake = np.where(radius < 1, 150 * (1 - ring * (radius < 0.65)), 15)
        clip = [_speckled(uptake * rise, rng)[None] for rise in np.linspace(0.6, 1, frames)]
        name = f"node{number:03}"
        mask = (radius < 1).astype(np.uint8)
        Picture.fromarray(_speckled(echo, rng)).save(folder / f"{name}.png")
        Picture.fromarray(255 * mask).save(folder / f"{name}_mask.png")
        _write_volume(np.stack(clip), (0.2, 0.2, 1), folder / f"{name}_ceus.nii")
        _write_volume(mask[None], (0.2, 0.2, 1), folder / f"{name}_ceus_mask.nii")
        files = [name + ending for ending in (".png", "_mask.png", "_ceus.nii", "_ceus_mask.nii")]
        rows.append([name, *files, *(label ^ (rng.random(2) < 0.15)).tolist()])
    columns = ["case_id", "image", "mask", "ceus", "ceus_mask", "reader_bmode", "reader_ceus"]
    return _write_manifest(folder, columns, rows, labels)


def _labels(shares: tuple[int, ...], patients: int, rng: np.random.Generator) -> np.ndarray:
    places = (np.arange(patients) + 0.5) / patients * sum(shares)
    return rng.permutation(np.searchsorted(np.cumsum(shares), places))


def _radius(size: int, long_axis: float, aspect: float, rng: np.random.Generator) -> np.ndarray:
    """Each pixel's distance from the centre of a tilted ellipse, which is 1 on its edge."""
    y, x = np.mgrid[:size, :size] - size / 2
    turned = (x + 1j * y) * np.exp(1j * rng.uniform(-0.6, 0.6))
    return np.hypot(turned.real, turned.imag * aspect) / long_axis


def _speckled(echo: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    speckle = gaussian_filter(rng.rayleigh(0.8, echo.shape), (0.6, 1.2))
    return np.clip(gaussian_filter(echo.astype(float), 1) * speckle, 0, 255).astype(np.uint8)


def _write_volume(array: np.ndarray, spacing: tuple[float, float, float], path: Path) -> None:
    image = sitk.GetImageFromArray(array, isVector=False)
    image.SetSpacing((*spacing, 1.0)[: array.ndim])
    sitk.WriteImage(image, path)


def _write_manifest(folder: Path, columns: list[str], rows: list[list], labels: np.ndarray) -> Path:
    labelled = [[*row, label] for row, label in zip(rows, labels.tolist(), strict=True)]
    write_sheet(folder / "manifest.csv", [*columns, "label"], labelled)
    return folder / "manifest.csv"
