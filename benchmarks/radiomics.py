"""Radiomics beside pyradiomics and pictologics, with and without 8 wavelet bands and LoG at 1 to 5 mm.

    python -m benchmarks.radiomics --pictologics PYTHON [--parts memory command threads]

PYTHON is an interpreter (3.12 or later) that has pictologics 0.9.0; without it, that column is left out.
In-memory times are the best CPU time on one thread, with 8-bit masks and bins of width 25. pictologics is
timed through its pipeline, and by calling its inner functions on crops made by hand. It merges the 13
directions and has no MCC, but more shape features. pyradiomics needs about five minutes in all.
"""

import argparse
import json
import logging
import os
import statistics
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import SimpleITK as sitk
from scipy.ndimage import gaussian_filter

from benchmarks.timing import DATA, ONE_THREAD, best_time, print_table, run_process, run_radiopipe
from radiopipe import RadiomicsExtractor
from radiopipe.limits import THREADS_VARIABLE, cores

CASES = ["brain1", "brain2", "breast1", "lung1", "lung2"]
FOLDER = DATA / "radiomics" / "pyradiomics"
PEERS = Path(__file__).with_name("radiomics_peers.py")
PLAIN = {"imageType": {"Original": {}}}
FILTERED = {"imageType": {"Original": {}, "Wavelet": {}, "LoG": {"sigma": [1.0, 2.0, 3.0, 4.0, 5.0]}}}
# An installed package has its bytecode, so let this one write its own.
SINGLE = ONE_THREAD | {THREADS_VARIABLE: "1", "PYTHONDONTWRITEBYTECODE": ""}


def paths(name):
    return [FOLDER / f"{name}_{part}.nrrd" for part in ("image", "label")]


def large_case():
    """A synthetic lumpy ball of 500,000 voxels of 1 mm, with CT-like texture, in a 160-voxel cube."""
    random = np.random.default_rng(0)
    texture, lumps = (gaussian_filter(random.normal(size=(160,) * 3), width) for width in (1, 8))
    radius = np.linalg.norm(np.indices(texture.shape) - 80, axis=0) + 3 * lumps / lumps.std()
    mask = radius <= np.partition(radius.ravel(), 500_000)[499_999]
    image = 100 * texture / texture.std() + random.normal(0, 20, texture.shape)
    return sitk.GetImageFromArray(image.astype(np.int16)), sitk.GetImageFromArray(mask.astype(np.uint8))


def pictologics_times(python, cases, folder):
    for name, (image, mask) in cases.items():
        arrays = {"image": sitk.GetArrayFromImage(image), "mask": sitk.GetArrayFromImage(mask)}
        np.savez(folder / name, **arrays, spacing=image.GetSpacing()[::-1])
    environment = os.environ | SINGLE | {"PICTOLOGICS_DISABLE_WARMUP": "1", "PICTOLOGICS_NUM_THREADS": "1"}
    return json.loads(
        subprocess.check_output([python, PEERS, "pictologics", folder, *cases], env=environment)
    )


def in_memory(options, folder):
    from radiomics.featureextractor import RadiomicsFeatureExtractor

    logging.getLogger("radiomics").setLevel(logging.ERROR)
    sitk.ProcessObject.SetGlobalDefaultNumberOfThreads(1)
    os.environ[THREADS_VARIABLE] = "1"
    cases = {
        name: (sitk.ReadImage(image), sitk.ReadImage(mask, sitk.sitkUInt8))
        for name in CASES
        for image, mask in [paths(name)]
    } | {"synthetic500k": large_case()}
    peer = pictologics_times(options.pictologics, cases, folder) if options.pictologics else {}
    for params in PLAIN, FILTERED:
        ours, theirs = RadiomicsExtractor(params), RadiomicsFeatureExtractor(params, additionalInfo=False)
        rows = []
        for name, case in cases.items():
            own = best_time(partial(ours.execute, *case), 10 if params is PLAIN else 4, time.process_time)
            others = [
                best_time(partial(theirs.execute, *case), 2 if params is PLAIN else 1, time.process_time)
            ]
            others += peer.get(f"{name} {params is FILTERED}", [])
            rows.append([name, 1e3 * own, *(x for other in others for x in (1e3 * other, other / own))])
        rows.append(["geometric mean", *map(statistics.geometric_mean, list(zip(*rows, strict=True))[1:])])
        peers = ["pyradiomics", *["pictologics pipeline", "pictologics by hand"] * bool(peer)]
        columns = ["radiopipe, ms", *(text for name in peers for text in (f"{name}, ms", "ratio"))]
        print_table(["With filters" if params is FILTERED else "107 features", *columns], rows)
    del os.environ[THREADS_VARIABLE]


def write_inputs(folder, params, names):
    """A parameter file and a batch sheet. Each row has files of its own, so that no cache can serve it."""
    folder = Path(tempfile.mkdtemp(dir=folder))
    (folder / "params.json").write_text(json.dumps(params | {"setting": {"additionalInfo": False}}))
    rows = ["Image,Mask"]
    for number, name in enumerate(names):
        copies = [folder / f"{number}_{path.name}" for path in paths(name)]
        for copy, path in zip(copies, paths(name), strict=True):
            copy.write_bytes(path.read_bytes().replace(b"\n", f"\n# copy {copy}\n".encode(), 1))
        rows.append(",".join(map(str, copies)))
    (folder / "batch.csv").write_text("\n".join(rows) + "\n")
    return folder / "params.json", folder / "batch.csv"


def both_commands(folder, params, names, jobs):
    """(wall, CPU, peak MB) of `radiopipe extract` and of the `pyradiomics` command."""
    params, batch = write_inputs(folder, params, names)
    shared = [batch, "-p", params, "-j", jobs, "-o"]
    theirs = [Path(sys.executable).with_name("pyradiomics"), *shared, batch.with_name("b.csv")]
    return (
        run_radiopipe("extract", *shared, batch.with_name("a.csv"), **SINGLE),
        run_process([*theirs, "-f", "csv", "-v", 2], **SINGLE),
    )


def commands(options, folder):
    both_commands(folder, FILTERED, ["breast1"], 1)  # compiles
    first = [both_commands(folder, PLAIN, ["brain1"], 1) for _ in range(3)]
    params, _ = write_inputs(folder, PLAIN, [])
    script = "import sys, radiopipe; radiopipe.RadiomicsExtractor(sys.argv[1]).execute(*sys.argv[2:])"
    scripts = [
        min(run_process([sys.executable, *start, params, *paths("brain1")], **SINGLE)[0] for _ in range(3))
        for start in (["-c", script], [PEERS, "pyradiomics"])
    ]
    lung = both_commands(folder, FILTERED, ["lung2"], 1)
    batch = both_commands(folder, FILTERED, (CASES * 4)[: options.files], cores())
    rows = [
        ("Start to first result on brain1, command, s", *(min(run[k][0] for run in first) for k in (0, 1))),
        ("Start to first result on brain1, Python, s", *scripts),
        ("Peak memory on lung2 with filters, MB", lung[0][2], lung[1][2]),
        (f"{options.files} files with filters, {cores()} workers, s", batch[0][0], batch[1][0]),
    ]
    print_table(
        ["Whole process", "radiopipe", "pyradiomics", "ratio"], [(*row, row[2] / row[1]) for row in rows]
    )


def threads(options, folder):
    case, rows = large_case(), []
    for name, params in ("107 features", PLAIN), ("with filters", FILTERED):
        times = []
        for count in 1, cores():
            os.environ[THREADS_VARIABLE] = str(count)
            times.append(1e3 * best_time(partial(RadiomicsExtractor(params).execute, *case), 5))
        rows.append([name, *times, times[0] / times[1]])
    del os.environ[THREADS_VARIABLE]
    print_table(["500,000 voxels (synthetic)", "1 thread, ms", f"{cores()} threads, ms", "ratio"], rows)


def main():
    parts = {"memory": in_memory, "command": commands, "threads": threads}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pictologics", metavar="PYTHON")
    parser.add_argument("--parts", nargs="+", choices=parts, default=list(parts))
    parser.add_argument("--files", type=int, default=20, help="files in the batch, up to 20")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        for part in options.parts:
            parts[part](options, Path(folder))


if __name__ == "__main__":
    main()
