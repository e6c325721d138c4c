import csv
import json
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from radiopipe.cohort.sheets import write_sheet


@pytest.fixture(scope="session")
def probe_site(tmp_path_factory):
    """A folder into which pip has installed the probe provider, as a package with an entry point."""
    source, site = tmp_path_factory.mktemp("probe"), tmp_path_factory.mktemp("site")
    shutil.copy(Path(__file__).with_name("probe_provider.py"), source)
    (source / "pyproject.toml").write_text(
        '[project]\nname = "probe-provider"\nversion = "1"\n'
        '[project.entry-points."radiopipe.providers"]\nprobe = "probe_provider:Probe"\n'
    )
    options = ["--no-deps", "--no-index", "--no-build-isolation", "--target", site]
    subprocess.run([sys.executable, "-m", "pip", "install", "-q", *options, source], check=True)
    return site


class Study:
    """Six small cases in a folder, and the command run on them in real processes."""

    def __init__(self, folder, site):
        self.folder = folder
        paths = os.pathsep.join(filter(None, [str(site), os.environ.get("PYTHONPATH")]))
        self.environment = os.environ | {"PYTHONPATH": paths}
        self.providers = {"a": {"type": "probe"}}
        self.rows, self.truth, self.processes = {}, {}, []
        for index in range(6):
            name = f"c{index}"
            pixels = np.random.default_rng(index).integers(0, 255, (12, 16), dtype=np.uint8)
            Image.fromarray(pixels).save(folder / f"{name}.png")
            self.draw_mask(f"{name}_mask.png", 6)
            self.rows[name] = {"case_id": name, "image": f"{name}.png", "mask": f"{name}_mask.png"}
            self.truth[name] = pixels[2:6, 3:9].mean()

    def draw_mask(self, name, bottom):
        mask = np.zeros((12, 16), np.uint8)
        mask[2:bottom, 3:9] = 255
        Image.fromarray(mask).save(self.folder / name)

    def spawn(self, *command, **options):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        self.processes.append(
            subprocess.Popen(
                [sys.executable, "-m", *command],
                cwd=self.folder,
                env=self.environment,
                start_new_session=True,
                **pipes,
                **options,
            )
        )
        return self.processes[-1]

    def start(self, *arguments, output="features.csv", **options):
        columns = list(dict.fromkeys(name for row in self.rows.values() for name in row))
        write_sheet(
            self.folder / "manifest.csv", columns, [map(row.get, columns) for row in self.rows.values()]
        )
        (self.folder / "study.yaml").write_text(json.dumps({"providers": self.providers}))
        command = ["radiopipe", "extract", "manifest.csv", "-o", output, "-p", "study.yaml", *arguments]
        return self.spawn(*command, **options)

    def extract(self, *arguments, status=0, **options):
        """Run to the end. Returns what it printed; `calls` then holds this run's calls."""
        (self.folder / "calls.log").write_text("")
        process = self.start(*arguments, **options)
        printed = process.communicate(timeout=120)[0]
        assert (process.returncode, "Traceback" in printed) == (status, False), printed
        return printed

    def log(self):
        path = self.folder / "calls.log"
        return [line.split() for line in path.read_text().splitlines()] if path.exists() else []

    @property
    def calls(self):
        return sorted(f"{provider} {case}" for provider, case, _ in self.log())

    def wait_until(self, condition):
        deadline = time.monotonic() + 120
        while not (found := condition()):
            assert time.monotonic() < deadline
            time.sleep(0.02)
        return found

    def wait_for_case(self, case_id):
        """The process that is working on a case, once one is."""
        return int(self.wait_until(lambda: [pid for _, case, pid in self.log() if case == case_id])[0])

    def column(self, name, table="features.csv"):
        with (self.folder / table).open(encoding="utf-8") as file:
            return {row["case_id"]: float(row[name]) for row in csv.DictReader(file)}

    def failed(self):
        return json.loads((self.folder / "features.json").read_text())["failed"]

    def stored(self, stem="features"):
        return [(self.folder / f"{stem}.{ending}").read_bytes() for ending in ("csv", "json")]


@pytest.fixture
def study(tmp_path, probe_site):
    study = Study(tmp_path, probe_site)
    yield study
    for process in study.processes:
        process.kill()
        process.wait()
        process.stdout.close()
