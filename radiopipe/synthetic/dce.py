"""A synthetic breast DCE-MRI cohort with known kinetics, shaped like the axillary-burden study's.

Each scan is a small block of breast above the pectoralis, imaged at 3 T. High-burden tumours tend to be
larger, leakier and more uneven, but the classes overlap as real ones do.
"""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.ndimage import gaussian_filter

from radiopipe.cohort.sheets import write_sheet
from radiopipe.imaging.image import Grid
from radiopipe.imaging.itk import write_image
from radiopipe.kinetics.constants import RELAXIVITY, T10_S
from radiopipe.kinetics.inputs import Artery, parker_blood
from radiopipe.kinetics.signal import spoiled_signal

GRID = Grid((12, 32, 32), (3.0, 1.6, 1.6))
TR_MS, FLIP_DEG, HAEMATOCRIT = 5.0, 15.0, 0.42
BASELINE_FRAMES = 4
HIGH_SHARE, DCIS_SHARE = 36 / 185, 14 / 185
EFFECT = 0.8  # standard deviations between the classes' means; knowing all three traits gives an AUC of 0.84
_MUSCLE_ROWS = np.s_[:, 27:, :]
_MUSCLE_MASK = np.s_[1:-1, 28:31, 4:-4]
_CENTRE_MM = np.array([16.5, 21.0, 25.0])


@dataclass(frozen=True)
class Tumour:
    """Where a tumour lies, and its true parameters on the whole grid."""

    depth: np.ndarray  # roughly the millimetres inside its surface; negative outside
    diameter_mm: float
    ktrans: np.ndarray
    kep: np.ndarray
    vp: np.ndarray


def write_dce_study(
    folder: Path,
    patients: int = 185,
    *,
    frames: int = 26,
    frame_s: float = 12.0,
    repeats: int = 24,
    noise: float = 0.04,
    variation: float = 0.1,
    seed: int = 0,
) -> Path:
    """Write scans, masks, `truth.csv` and a manifest, and return the manifest's path.

    `repeats` patients get two more outlines. `noise` is relative to the tumour's pre-contrast signal.
    `variation` is the patients' spread in what the analysis assumes: T10 and the muscle's constants.
    """
    rng = np.random.default_rng(seed)
    high = rng.permutation(patients) < round(patients * HIGH_SHARE)
    dcis = rng.permutation(np.flatnonzero(~high))[: round(patients * DCIS_SHARE)]
    outlined_again = rng.permutation(patients) < repeats
    seconds = np.arange(frames) * frame_s
    rows, truths = [], []
    for index, own in enumerate(rng.spawn(patients)):
        name = f"synthetic-{index + 1:03d}"
        tumour = _tumour(own, bool(high[index]))
        volumes = {
            "image": _series(own, tumour, seconds / 60, noise, variation),
            **_masks(own, tumour, bool(outlined_again[index])),
        }
        files = dict.fromkeys(("image", "mask", "reference_mask", "mask_repeat", "mask_reader2"), "")
        for column, array in volumes.items():
            files[column] = f"scans/{name}_{column}.nii"
            write_image(
                folder / files[column], array, GRID, frame_step_s=frame_s if array.ndim == 4 else None
            )
        protocol = {"repetition_time_ms": TR_MS, "flip_angle_deg": FLIP_DEG, "field_strength_t": 3}
        rows.append(
            {
                "case_id": name,
                "label": int(high[index]),
                **files,
                "times": " ".join(f"{t:g}" for t in seconds),
            }
            | protocol
            | _clinical(own, tumour, bool(high[index]), index in dcis)
        )
        inside = tumour.depth > 0
        truths.append(
            [name, *(float(np.median(part[inside])) for part in (tumour.ktrans, tumour.kep, tumour.vp))]
        )
    write_sheet(folder / "truth.csv", ["case_id", "ktrans_median", "kep_median", "vp_median"], truths)
    write_sheet(folder / "manifest.csv", list(rows[0]), [row.values() for row in rows])
    return folder / "manifest.csv"


def _field(rng: np.random.Generator, width_mm: float) -> np.ndarray:
    """Smooth noise of unit standard deviation."""
    values = gaussian_filter(rng.standard_normal(GRID.shape), np.divide(width_mm, GRID.spacing), mode="wrap")
    return (values - values.mean()) / values.std()


def _tumour(rng: np.random.Generator, high: bool) -> Tumour:
    size, leak, unevenness = rng.standard_normal(3) + EFFECT * high
    radius = float(np.clip(9.5 * np.exp(0.2 * size), 6, 15))
    offsets = (
        np.moveaxis(np.indices(GRID.shape), 0, -1) * GRID.spacing - _CENTRE_MM - rng.uniform(-1.5, 1.5, 3)
    )
    distance = np.linalg.norm(offsets / rng.uniform(0.85, 1.15, 3), axis=-1)
    depth = radius - distance + rng.uniform(0.4, 1.2) * _field(rng, 3)
    depth[_MUSCLE_ROWS] = -np.inf

    spread = 0.25 * np.exp(0.3 * unevenness)
    rim = np.minimum(distance / radius, 1.2) - 0.75  # the edge is better perfused than the core
    ktrans = 0.25 * np.exp(0.3 * leak + spread * (_field(rng, 2) + 2 * rim))
    ve = np.minimum(0.38 * np.exp(0.2 * rng.standard_normal() + 0.12 * _field(rng, 2)), 0.8)
    vp = np.minimum(0.04 * np.exp(0.3 * rng.standard_normal() + 0.25 * _field(rng, 2)), 0.15)
    return Tumour(depth, 2 * radius, ktrans, ktrans / ve, vp)


def _masks(rng: np.random.Generator, tumour: Tumour, again: bool) -> dict[str, np.ndarray]:
    muscle = np.zeros(GRID.shape, bool)
    muscle[_MUSCLE_MASK] = True
    masks = {"mask": tumour.depth > 0, "reference_mask": muscle}
    if again:
        for column, error_mm in (("mask_repeat", 0.35), ("mask_reader2", 0.6)):
            masks[column] = tumour.depth > error_mm * (_field(rng, 3) + 0.5 * rng.standard_normal())
    return {column: mask.astype(np.uint8) for column, mask in masks.items()}


def _series(
    rng: np.random.Generator, tumour: Tumour, minutes: np.ndarray, noise: float, variation: float
) -> np.ndarray:
    """Raw signal as (frame, z, y, x), from the extended Tofts model and a spoiled gradient echo."""
    fine = np.arange(0, minutes[-1], 0.5 / 60)
    arrival = minutes[BASELINE_FRAMES - 1] + rng.uniform(0, minutes[1])
    artery = Artery(minutes, parker_blood(fine) / (1 - HAEMATOCRIT), fine, arrival)
    own_t10, muscle_t10, muscle_ktrans, muscle_kep = np.exp(variation * rng.standard_normal(4))

    def signal(t10_s: float, concentration: np.ndarray) -> np.ndarray:
        return spoiled_signal(
            1 / t10_s + RELAXIVITY["gadopentetate"][1] * concentration, TR_MS / 1000, FLIP_DEG
        )

    gland, muscle = np.array([[0.025], [0.07 * muscle_ktrans]]) * artery.response(
        np.array([0.15, 0.5 * muscle_kep])
    )
    glandular = np.clip(0.5 + 0.6 * _field(rng, 3), 0, 1)[..., None]
    curves = glandular * signal(1.5, gland) + (1 - glandular) * 0.4 * signal(
        1.5, np.zeros(1)
    )  # suppressed fat
    curves[_MUSCLE_ROWS] = signal(T10_S["muscle"][1] * muscle_t10, muscle)
    inside = tumour.depth > 0
    uptake = tumour.ktrans[inside, None] * artery.response(tumour.kep[inside])
    curves[inside] = signal(T10_S["lesion"][1] * own_t10, uptake + tumour.vp[inside, None] * artery.plasma)

    level = 200 * np.exp(0.1 * rng.standard_normal())  # the scanner's gain
    curves = curves / signal(T10_S["lesion"][1], np.zeros(1)) + noise * rng.standard_normal(
        curves.shape, np.float32
    )
    return np.moveaxis(np.rint(level * np.abs(curves)).astype(np.int16), -1, 0)


def _clinical(rng: np.random.Generator, tumour: Tumour, high: bool, dcis: bool) -> dict[str, object]:
    def yes(chance: float) -> str:
        return "yes" if rng.random() < chance else "no"

    age = int(np.clip(rng.normal(49, 10), 25, 80))
    return {
        "dcis": "yes" if dcis else "no",
        "age": age,
        "postmenopausal": yes(float(np.clip((age - 44) / 12, 0, 1))),
        "t_stage": "Tis" if dcis else "T2" if tumour.diameter_mm > 20 else "T1",
        "er_positive": yes(0.72),
        "pr_positive": yes(0.65),
        "her2_positive": yes(0.25),
        "ki67_high": yes(0.85 if high else 0.68),
    }
