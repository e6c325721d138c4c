"""Start-up, and the commands that work on a cohort's images, from the shell and from Python."""

import json
import sys
import tempfile
import time
from itertools import count
from pathlib import Path

import radiopipe
from benchmarks.timing import DATA, ONE_THREAD, print_table, run_process, run_radiopipe
from radiopipe.cohort.manifest import read_manifest
from radiopipe.cohort.sheets import write_sheet
from radiopipe.limits import cores
from radiopipe.synthetic.dicom import write_dicom_export
from radiopipe.synthetic.nodes import write_dect_study

BREAST = DATA / "cohorts/breast_usg/manifest.csv"
SMALL_NETWORK = {
    "networks": {
        "net": {"input": {"type": "spectral", "size": 64}, "architecture": {"type": "space_squeeze"}}
    },
    "providers": {"net": {"type": "network"}},
}
_outputs = count()


def both_ways(folder, command, source, ending="", pipeline=None):
    """Seconds from the shell and from a Python that has made its imports, each into a new output."""
    shell, python = (folder / f"{next(_outputs)}{ending}" for _ in range(2))
    options = {"pipeline": pipeline} if pipeline else {}
    wall = run_radiopipe(command, source, "-o", shell, *(["-p", pipeline] if pipeline else []))[0]
    function, start = getattr(radiopipe, command), time.perf_counter()
    function(source, output=python, **options)
    return wall, time.perf_counter() - start


def pyradiomics_on_breast(folder):
    """Its command, for the same features on as many workers."""
    rows = [[row.paths("image")[0], row.paths("mask")[0]] for row in read_manifest(BREAST).rows]
    write_sheet(folder / "batch.csv", ["Image", "Mask"], rows)
    setting = {"label": 255, "binCount": 32, "force2D": True, "additionalInfo": False}
    families = {name: [] for name in ("shape2D", "firstorder", "glcm", "glrlm", "glszm", "gldm", "ngtdm")}
    (folder / "params.json").write_text(json.dumps({"setting": setting, "featureClass": families}))
    program = Path(sys.executable).with_name("pyradiomics")
    arguments = [folder / "batch.csv", "-p", folder / "params.json", "-j", cores(), "-o", folder / "peer.csv"]
    return run_process([program, *arguments, "-f", "csv", "-v", 2], **ONE_THREAD)[0]


def jobs(folder):
    for patients in (10, 300):
        cohort = folder / f"export{patients}"
        write_dicom_export(cohort, patients)
        manifest = radiopipe.scan(cohort / "export", cohort / "manifest.csv").manifest
        radiopipe.extract(manifest, cohort / "warm.csv")  # compiles, if need be
        what = f"{patients} synthetic DICOM series"
        yield f"`scan`, {what}", *both_ways(folder, "scan", cohort / "export", ".csv")
        yield f"`check`, {what}", *both_ways(folder, "check", manifest)
        yield f"`extract`, {what}", *both_ways(folder, "extract", manifest, ".csv")
    radiopipe.extract(BREAST, folder / "warm.csv")
    yield "`extract`, 252 real ultrasound images", *both_ways(folder, "extract", BREAST, ".csv")
    yield "pyradiomics's command on the same", pyradiomics_on_breast(folder), ""
    yield "`run`, on the same", *both_ways(folder, "run", BREAST)
    cold = run_radiopipe("demo", "-o", folder / "cold", NUMBA_CACHE_DIR=str(folder / "numba"))[0]
    yield "`demo`, with nothing compiled yet", cold, ""
    yield (
        "`demo`, after that",
        run_radiopipe("demo", "-o", folder / "warm", NUMBA_CACHE_DIR=str(folder / "numba"))[0],
        "",
    )
    (folder / "network.json").write_text(json.dumps(SMALL_NETWORK))
    nodes = write_dect_study(folder / "nodes", 60)
    yield (
        "`train`, a small network on 60 synthetic nodes",
        *both_ways(folder, "train", nodes, "", folder / "network.json"),
    )


def main():
    with tempfile.TemporaryDirectory() as folder:
        start_up = ["`--help`", min(run_radiopipe("--help")[0] for _ in range(5)), ""]
        print_table(["Job", "Command, s", "Python, s"], [start_up, *jobs(Path(folder))])


if __name__ == "__main__":
    main()
