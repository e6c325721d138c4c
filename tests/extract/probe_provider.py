"""A third-party provider that logs its calls and misbehaves when the manifest tells it to."""

import os
import signal
import time
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_info

from radiopipe import Provider, Settings, limits
from radiopipe.imaging.image import Image
from radiopipe.settings import SettingsPath


class ProbeSettings(Settings):
    image: str = "image"
    gain: float = 1
    weights: SettingsPath | None = None
    batch: int = 1
    threads: bool = False


class Probe(Provider[ProbeSettings]):
    settings_type = ProbeSettings
    libraries = ("probe-engine",)

    @property
    def batch_size(self):
        return self.settings.batch

    def images(self):
        return [self.settings.image]

    def files(self):
        return [self.settings.weights] if self.settings.weights else []

    def extract(self, case):
        with (case.row.folder / "calls.log").open("a") as log:
            log.write(f"{self.name} {case.id} {os.getpid()}\n")
        misbehave(case.cell("act"), case.row.folder)
        image = case.image(self.settings.image)
        gain = self.settings.gain * (float(self.settings.weights.read_text()) if self.settings.weights else 1)
        scaled = image.frame() * gain + float(case.cell("offset") or 0)
        case.publish("scaled", Image.from_array(scaled, image.grid))
        if gain != 1:
            case.note("Scaled.")
        case.attach("gain.txt", str(gain).encode())
        features = {"mean": scaled[case.mask(on=self.settings.image).array].mean()}
        if self.settings.threads:
            features["threads"] = max(limits.threads(), *(pool["num_threads"] for pool in threadpool_info()))
        return features


def misbehave(act: str, folder: Path):
    if act == "raise":
        raise ZeroDivisionError("a bug")
    if act == "crash":
        os.abort()
    if act == "killed":
        os.kill(os.getpid(), signal.SIGKILL)
    if act == "greedy":
        np.empty(2**50, np.uint8)
    if act == "spin":
        sum(range(2**62))  # never lets another thread run
    while act == "wait" and not (folder / "go").exists():
        time.sleep(0.02)
