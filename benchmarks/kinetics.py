"""The speed of the kinetic fits beside p-brain's, and the memory that a full-size series takes.

The peer is installed with `pip install p-brain`.
"""

import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
from pbrain.models.base import CurveInputs
from pbrain.models.extended_tofts import ExtendedToftsModel
from threadpoolctl import threadpool_limits

from benchmarks.timing import DATA, ONE_THREAD, best_time, print_table, run_radiopipe
from radiopipe import kinetics
from radiopipe.cohort.sheets import write_sheet
from radiopipe.imaging.image import Grid
from radiopipe.imaging.itk import write_image
from radiopipe.kinetics.inputs import Artery
from radiopipe.kinetics.signal import spoiled_signal
from radiopipe.synthetic.dicom import write_series

PROTOCOL = {"SeriesInstanceUID": "2.25.1", "RepetitionTime": 5, "FlipAngle": 15, "MagneticFieldStrength": 3}
cpu_time = partial(best_time, clock=time.process_time)


def simulate(voxels, frame_s=12.0, arrival_frame=3.3):
    """Noisy curves of 26 frames, from a plasma curve that is known between frames too."""
    rng, fine = np.random.default_rng(1), np.arange(0, 7, 1 / 120)
    artery = Artery(
        np.arange(26) * frame_s / 60, kinetics.parker_blood(fine) / 0.58, fine, arrival_frame * frame_s / 60
    )
    ktrans, ve, vp = rng.uniform([0.05, 0.15, 0], [0.6, 0.7, 0.1], (voxels, 3)).T
    leak = np.concatenate([artery.response(part) for part in np.array_split(ktrans / ve, voxels // 5000 + 1)])
    tissue = ktrans[:, None] * leak + vp[:, None] * artery.plasma + rng.normal(0, 0.02, (voxels, 26))
    return artery, tissue, (ktrans, ktrans / ve, vp)


def fit_with_peer(minutes, tissue, plasma):
    maps = ExtendedToftsModel().fit(CurveInputs(c_tissue=tissue.T, c_input=plasma, t_s=60 * minutes)).maps
    return maps["ktrans"] / 100, maps["kep"], maps["vp"]


def fit_with_radiopipe(minutes, tissue, plasma):
    fit = kinetics.fit_extended_tofts(minutes, tissue, plasma)
    return fit.ktrans, fit.kep, fit.vp


def against_peer():
    rows = []
    for voxels in (500, 20_000, 100_000):
        artery, tissue, _ = simulate(voxels)
        ours, theirs = (
            voxels / cpu_time(partial(fit, artery.minutes, tissue, artery.plasma), repeats)
            for fit, repeats in ((fit_with_radiopipe, 5), (fit_with_peer, 2))
        )
        rows.append([f"{voxels:,}", f"{ours:,.0f}", f"{theirs:,.0f}", ours / theirs])
    print("Extended Tofts, 26 frames, one thread.\n")
    print_table(["Voxels", "radiopipe, voxels/s", "p-brain, voxels/s", "Ratio"], rows)


def accuracy_against_peer():
    rows = []
    for frame_s in (2, 5, 8, 12):
        errors = []
        for arrival_frame in 3 + np.arange(8) / 8:
            artery, tissue, truth = simulate(1000, frame_s, arrival_frame)
            found = [
                fit(artery.minutes, tissue, artery.plasma) for fit in (fit_with_radiopipe, fit_with_peer)
            ]
            errors.append(np.median(np.nan_to_num(np.abs(np.divide(found, truth) - 1), nan=np.inf), axis=2))
        rows.append(
            [frame_s, *(", ".join(f"{error:.1%}" for error in each) for each in np.mean(errors, axis=0))]
        )
    print("Median errors of Ktrans, kep and vp, averaged over eight timings of the bolus between frames.\n")
    print_table(["Frame, s", "radiopipe", "p-brain"], rows)


def other_models():
    artery, tissue, _ = simulate(20_000)
    muscle = 0.07 * artery.response(np.array([0.5]))[0]
    rows = []
    for model in ("reference_region", "tofts", "patlak", "exchange"):
        job = partial(
            getattr(kinetics, f"fit_{model}"),
            artery.minutes,
            tissue,
            muscle if "region" in model else artery.plasma,
        )
        rows.append([model, f"{len(tissue) / cpu_time(job):,.0f}"])
    print_table(["Model", "Voxels/s"], rows)


def write_full_size(folder):
    """448 x 448 x 120 voxels in 26 phases, with a 4 cm tumour and a muscle across the whole chest."""
    grid = Grid((120, 448, 448), (1.5, 0.8, 0.8))
    z, y, x = np.ogrid[:120, :448, :448]
    lesion = (1.5 * (z - 60)) ** 2 + (0.8 * (y - 120)) ** 2 + (0.8 * (x - 130)) ** 2 < 20**2
    muscle = np.zeros(grid.shape, bool)
    muscle[5:115, 300:315, 20:430] = True
    artery, tissue, _ = simulate(int(lesion.sum()))
    reference = 0.07 * artery.response(np.array([0.5]))[0]
    frame = np.random.default_rng(0).integers(90, 110, grid.shape, dtype=np.int16)
    for index in range(26):
        frame[lesion] = 1e4 * spoiled_signal(1 / 1.68 + 3.7 * tissue[:, index], 0.005, 15)
        frame[muscle] = 1e4 * spoiled_signal(1 / 1.41 + 3.7 * reference[index], 0.005, 15)
        write_series(folder / "dicom", frame, grid, [12 * index], AcquisitionNumber=index + 1, **PROTOCOL)
    write_image(folder / "lesion.nii.gz", lesion, grid)
    write_image(folder / "muscle.nii.gz", muscle, grid)
    columns = ["image", "mask", "reference_mask"]
    write_sheet(folder / "full.csv", columns, [["dicom", "lesion.nii.gz", "muscle.nii.gz"]])


def commands():
    with tempfile.TemporaryDirectory() as name:
        folder, breast = Path(name), DATA.resolve() / "kinetics" / "breast_dce"
        with ProcessPoolExecutor(1) as pool:
            pool.submit(write_full_size, folder).result()
        jobs = {"448 x 448 x 120, 26 phases, DICOM": (folder / "full.csv", "dce-aln-burden")}
        if breast.is_dir():
            write_sheet(
                folder / "real.csv", ["image", "mask"], [[breast / "dynamic", breast / "tissue_seg.dcm"]]
            )
            jobs["256 x 256 x 60, 3 phases, DICOM"] = (folder / "real.csv", "dce-clinical")
        rows = []
        for label, (manifest, pipeline) in jobs.items():
            runs = [
                run_radiopipe(
                    "extract",
                    manifest,
                    "-p",
                    pipeline,
                    "-o",
                    folder / f"{pipeline}{n}" / "f.csv",
                    "-j",
                    1,
                    **ONE_THREAD,
                )
                for n in range(2)  # the first may compile
            ]
            rows.append([label, pipeline, *runs[-1]])
    print_table(["One case through `extract`", "Pipeline", "Wall, s", "CPU, s", "Peak memory, MB"], rows)


if __name__ == "__main__":
    commands()  # first, because a child's peak memory starts at its parent's
    with threadpool_limits(1):
        against_peer()
        accuracy_against_peer()
        other_models()
