"""Breast masks on real films, and both training stages on generated mammograms, with a short schedule.

python -m benchmarks.mammography_study [FOLDER]    (about 6 minutes on one core; FOLDER keeps the results)
"""

import json
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import radiopipe
from benchmarks.timing import DATA, print_table
from radiopipe.imaging.mammogram import find_breast
from radiopipe.imaging.read import read_image
from radiopipe.settings import read_yaml
from radiopipe.study.pipeline import SHIPPED
from radiopipe.synthetic.mammography import write_mammography_study


def masks() -> None:
    folder, rows = DATA / "formats" / "ddsm_mlo_tissue", []
    for path in sorted((folder / "images").glob("*.png")):
        breast = find_breast(read_image(path).frame()[0])
        found, published = (
            breast.as_given(breast.mask),
            read_image(folder / "masks" / path.name).frame()[0] > 0,
        )
        rows.append([path.stem, float(2 * (found & published).sum() / (found.sum() + published.sum()))])
    print_table(["Film", "Dice"], [*rows, ["Mean", float(np.mean([dice for _, dice in rows]))]])


def short_pipeline() -> dict:
    """The shipped pipeline with ResNet18 alone, 96-pixel patches and few epochs."""
    pipeline = read_yaml(SHIPPED / "mammography-fatty-nodes.yaml")
    networks = pipeline["networks"]
    for name, epochs in [("stage1", 10), ("stage2", 5)]:
        networks[name]["input"]["size"] = 96
        networks[name]["training"]["epochs"] = epochs
    networks["stage1"]["search"] = {"training.batch_size": [8], "training.learning_rate": [1e-4, 5e-5]}
    # Further training without the extra negatives: shows that they, and not more steps, make the difference.
    networks["control"] = {**networks["stage2"], "training": networks["stage1"]["training"]}
    pipeline["report"]["synthetic"] = True
    return pipeline


def stages(folder: Path) -> None:
    radiopipe.run(write_mammography_study(folder / "data"), folder / "results", short_pipeline(), jobs=1)
    patches = json.loads((folder / "results" / "networks" / "training.json").read_text())["patches"]
    metrics = ["accuracy", "ppv", "sensitivity", "specificity", "f1", "auc"]
    print_table(
        ["Network", "Patches", "n", "False positives", *metrics],
        [
            [name, scope, one["n"], one["false_positives"], *(one[metric]["value"] for metric in metrics)]
            for name, scopes in patches.items()
            for scope, one in scopes.items()
        ],
    )


if __name__ == "__main__":
    masks()
    with TemporaryDirectory() as scratch:
        stages(Path(sys.argv[1] if sys.argv[1:] else scratch))
