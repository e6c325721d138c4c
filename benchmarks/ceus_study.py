"""Errors of the particle flow, and the networks on generated clips whose class is the flow's direction.

python -m benchmarks.ceus_study [FOLDER]    (about 5 minutes on one core; FOLDER keeps the results)
"""

import json
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from scipy import ndimage

import radiopipe
from benchmarks.timing import DATA, print_table
from radiopipe.imaging.read import read_image
from radiopipe.kinetics.flow import match_patches
from radiopipe.settings import read_yaml
from radiopipe.study.pipeline import SHIPPED
from radiopipe.synthetic.ceus import moving_speckle, write_ceus_study

STEPS = [(2, -1), (0.3, 0.7), (1.5, -2.5)]


def median_error(pairs: list[np.ndarray], step: tuple[float, float]) -> float:
    errors = [np.hypot(*(match_patches(*pair) - np.reshape(step, (2, 1, 1)))) for pair in pairs]
    return float(np.nanmedian(errors))


def errors() -> None:
    rows = [
        [f"Speckle, noise SD {noise}", *(median_error([moving_speckle(2, 256, s, noise)], s) for s in STEPS)]
        for noise in (0.5, 1, 2)
    ]
    for path in sorted((DATA / "formats" / "us_cine").glob("*")):
        if path.suffix in (".mov", ".dcm"):
            frames = read_image(path).stack(frames=range(0, 30, 5))[:, 0].astype(float)
            shifted = [[(a, np.rint(ndimage.shift(a, step)).clip(0, 255)) for a in frames] for step in STEPS]
            rows.append([path.name, *map(median_error, shifted, STEPS)])
    print_table(["Median error in pixels, by shift (y, x)", *map(str, STEPS)], rows)


def short_pipeline() -> dict:
    """The shipped pipeline with small clips and layers, and few epochs."""
    pipeline = read_yaml(SHIPPED / "ceus-particle-space-time.yaml")
    small = {"widths": [16, 8], "feature_width": 64, "lstm_widths": [32, 16], "fusion_width": 16}
    for name, network in pipeline["networks"].items():
        network["input"] |= {"frames": 8, "pairs": 8, "size": 16, "flow_size": 16}
        network["training"] |= {"epochs": 5, "learning_rate": 0.01}
        network["architecture"] |= {"width": 8} if name == "i3d" else small
        network["search"] = {"architecture.lambda2": [0.1, 1.0]} if name == "combined" else {}
    pipeline["report"]["synthetic"] = True
    return pipeline


def direction(folder: Path) -> None:
    manifest = write_ceus_study(folder / "data", frames=120, size=48)
    radiopipe.run(manifest, folder / "results", short_pipeline(), jobs=1)
    models = json.loads((folder / "results" / "results.json").read_text())["models"]
    columns = [
        (part, metric) for part in ("test", "cv") for metric in ("average_precision", "accuracy", "auc")
    ]
    print_table(
        ["Model", *(f"{part} {metric}" for part, metric in columns)],
        [[name, *(one[part][metric]["value"] for part, metric in columns)] for name, one in models.items()],
    )


def learning_rates(folder: Path) -> None:
    """The paper's layers on small clips, at its learning rate and at ours."""
    pipeline = read_yaml(SHIPPED / "ceus-particle-space-time.yaml")
    network = pipeline["networks"]["combined"] | {"folds": 1, "search": {}}
    network["input"] |= {"frames": 8, "pairs": 8, "size": 16}
    networks = {
        str(rate).replace(".", "_"): network
        | {"training": network["training"] | {"epochs": 3, "learning_rate": rate}}
        for rate in (0.01, 0.001)
    }
    results = radiopipe.train(
        folder / "data" / "manifest.csv", folder / "rates", {"networks": networks}
    ).results
    rows = [
        [name.replace("_", "."), one["test"]["auc"]["value"]] for name, one in results["networks"].items()
    ]
    print_table(["Learning rate", "Test AUC"], rows)


if __name__ == "__main__":
    errors()
    with TemporaryDirectory() as scratch:
        folder = Path(sys.argv[1] if sys.argv[1:] else scratch)
        direction(folder)
        learning_rates(folder)
