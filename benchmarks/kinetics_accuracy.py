"""How far the kinetic parameters fall from the truth, from synthetic raw signal through `extract`."""

import tempfile
from pathlib import Path

import pandas as pd

import radiopipe
from benchmarks.timing import print_table
from radiopipe.synthetic.dce import write_dce_study

PATIENTS = 30
WRONG = {
    "None": {},
    "Muscle Ktrans 0.05, not 0.07": {"muscle_ktrans": 0.05},
    "Muscle Ktrans 0.10": {"muscle_ktrans": 0.1},
    "Muscle kep 0.35, not 0.5": {"muscle_kep": 0.35},
    "Muscle kep 0.7": {"muscle_kep": 0.7},
    "Muscle kep 1.0": {"muscle_kep": 1.0},
    "Muscle kep estimated": {"muscle_kep": "estimate"},
    "Lesion T10 1.4 s, not 1.68": {"t10_s": 1.4},
    "Muscle T10 1.7 s, not 1.41": {"muscle_t10_s": 1.7},
}


def errors(manifest, **settings):
    """For Ktrans, kep and vp, the median error of the patients' medians, and its range."""
    output = manifest.with_name("features.csv")
    result = radiopipe.extract(
        manifest, output, {"providers": {"kinetics": {"picture": False, **settings}}}, jobs=1
    )
    assert not result.failed, result.failed
    table, truth = pd.read_csv(output), pd.read_csv(manifest.with_name("truth.csv"))
    cells = []
    for name in ("ktrans_median", "kep_median", "vp_median"):
        error = table[f"kinetics.{name}"] / truth[name] - 1
        lost = f"; not measurable in {error.isna().sum()}" if error.isna().any() else ""
        cells.append(f"{error.median():+.1%} ({error.min():+.0%} to {error.max():+.0%}){lost}")
    return cells


def main(folder):
    protocols = [(5, 26), (5, 60), (15, 26), (30, 14)]
    cohorts = {
        (frame_s, frames): write_dce_study(
            folder / f"{frame_s}-{frames}",
            PATIENTS,
            frame_s=frame_s,
            frames=frames,
            repeats=0,
            variation=0,
            seed=1,
        )
        for frame_s, frames in protocols
    }
    rows = [
        [model, f"{frames} × {frame_s} s", *errors(manifest, model=model)]
        for model in ("reference_region", "extended_tofts")
        for (frame_s, frames), manifest in cohorts.items()
    ]
    print_table(["Model", "Frames", "Ktrans", "kep", "vp"], rows)
    rows = [[fault, *errors(cohorts[5, 60], **settings)] for fault, settings in WRONG.items()]
    print_table(["Wrong assumption", "Ktrans", "kep", "vp"], rows)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        main(Path(name))
