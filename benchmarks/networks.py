"""The trained networks' experiments, on schedules short enough for a CPU.

    python -m benchmarks.networks breast|dect|ablation|shuffled FOLDER

Each takes under 15 minutes on two cores, leaves its reports in FOLDER, and resumes if stopped.
"""

import sys
import time
from pathlib import Path

import numpy as np

import radiopipe
from benchmarks.timing import DATA, print_table
from radiopipe.cohort.manifest import read_manifest
from radiopipe.cohort.sheets import write_sheet
from radiopipe.files import read_json
from radiopipe.networks.registry import build_inputs
from radiopipe.networks.store import TrainedNetwork
from radiopipe.settings import read_yaml
from radiopipe.stats.auc import auc
from radiopipe.study.pipeline import SHIPPED
from radiopipe.synthetic.nodes import write_dect_study

BREAST_MANIFEST = DATA / "cohorts" / "breast_usg" / "manifest.csv"
SHORT = {"epochs": 40, "learning_rate": 3e-3}  # in place of the dual-energy paper's 500 epochs at 1e-4
BREAST = {
    "networks": {
        "resnet18": {
            "input": {"size": 128, "region": "both"},
            "architecture": {"model": "resnet18.tv_in1k"},
            "training": {"epochs": 12, "learning_rate": 1e-4, "cosine": True, "checkpoint": "last"},
            "folds": 5,
            "augment": {"flip_horizontal": 0.5, "rotate": 0.9, "contrast": 0.8, "sharpen": 0.3, "noise": 0.3},
        },
        "repvgg_cbam": {
            "input": {"size": 128},
            "architecture": {"type": "repvgg_cbam", "pretrained": False},
            "training": {"epochs": 15, "optimiser": "sgd", "learning_rate": 0.01, "weight_decay": 1e-4}
            | {"step_epochs": 10, "cosine": True},
            "augment": {"fourfold": True},
        },
    },
    "providers": {
        "resnet18": {"type": "network", "gradcam": True},
        "repvgg_cbam": {"type": "network"},
        "radiomics": {"type": "radiomics"},
    },
    "feature_sets": {"resnet18": ["resnet18"], "repvgg_cbam": ["repvgg_cbam"], "handcrafted": ["radiomics"]},
}
MEMORISER = {
    "input": {"size": 32, "region": "box"},
    "architecture": {"type": "space_squeeze", "widths": [8, 32, 64], "virtual_class": False},
    "training": {"epochs": 60, "learning_rate": 0.01, "cosine": True, "checkpoint": "last"},
}
SHUFFLED = {
    "networks": {
        "last": MEMORISER,
        "best": MEMORISER | {"training": MEMORISER["training"] | {"checkpoint": "auc"}},
    },
    "providers": {
        "last": {"type": "network", "embedding": True},
        "best": {"type": "network"},
        "radiomics": {"type": "radiomics"},
    },
    "feature_sets": {
        "last": ["last.score"],
        "best": ["best"],
        "fused": {"providers": ["last.score", "radiomics"], "fusion": "late"},
        "embedding": ["last.embedding"],
    },
    "report": {"word": False},
}


def estimate(figures, key="auc"):
    return "{value:.3f} ({low:.3f} to {high:.3f})".format(**figures[key]) if figures else "not reported"


def print_models(folder):
    models = read_json(folder / "results.json")["models"]
    rows = [[name, estimate(model["cv"]), estimate(model["test"])] for name, model in models.items()]
    print_table(["Model", "Cross-validated AUC", "Test AUC"], rows)


def breast(folder):
    """ResNet18, RepVGG-CBAM and the handcrafted model on real images, in one report."""
    radiopipe.run(BREAST_MANIFEST, folder, BREAST, seed=0)
    print_models(folder)


def dect(folder):
    """The full model against one energy, at the paper's size."""
    pipeline = read_yaml(SHIPPED / "dect-space-squeeze.yaml")
    full = pipeline["networks"]["squeeze"]
    full["training"] |= SHORT
    pipeline["networks"]["kev_40"] = full | {
        "input": full["input"] | {"use_kev": [40]},
        "architecture": full["architecture"] | {"attention": False},
    }
    pipeline["providers"]["kev_40"] = {"type": "network"}
    pipeline["feature_sets"]["kev_40"] = ["kev_40"]
    pipeline["report"]["synthetic"] = True
    radiopipe.run(write_dect_study(folder / "cohort"), folder, pipeline)
    print_models(folder)


def ablation(folder):
    """The whole ablation on 32 x 32 crops. The large baselines get one epoch, only to show that they run."""
    pipeline = read_yaml(SHIPPED / "dect-ablation.yaml")
    pipeline["report"]["synthetic"] = True
    for network in pipeline["networks"].values():
        network["input"] = network["input"] | {"size": 32}
        network["training"] = network["training"] | (
            {"epochs": 1} if "model" in network["architecture"] else SHORT
        )
    results = radiopipe.train(write_dect_study(folder / "cohort"), folder / "networks", pipeline).results
    rows = [
        [
            name,
            one["parameters"],
            *(f"{fold['auc']['value']:.3f}" for fold in one["folds"]),
            estimate(one["test"]),
        ]
        for name, one in results["networks"].items()
    ]
    print_table(["Network", "Parameters", "Fold 1", "Fold 2", "Fold 3", "Ensemble macro-AUC"], rows)


def shuffled(folder, repeats=5):
    """Real images with shuffled labels: networks that memorise them must still be reported at chance."""
    rows = read_manifest(BREAST_MANIFEST).rows
    found, memorised = [], []
    for seed in range(repeats):
        labels = np.random.default_rng(seed).permutation([row.cell("label") for row in rows]).tolist()
        manifest, output = folder / f"shuffled-{seed}.csv", folder / str(seed)
        cells = [[row.case_id, *row.paths("image"), *row.paths("mask")] for row in rows]
        labelled = [[*row, label] for row, label in zip(cells, labels, strict=True)]
        write_sheet(manifest, ["case_id", "image", "mask", "label"], labelled)
        radiopipe.run(manifest, output, SHUFFLED, seed=seed, jobs=1)
        found.append(read_json(output / "results.json")["models"])
        memorised.append(own_auc(output / "networks" / "last", manifest))
    print(f"AUC of 'last' on the patients it trained on: {min(memorised):.3f} at the lowest\n")

    def mean(name, part):
        values = [models[name][part]["auc"]["value"] for models in found if models[name][part]]
        return (
            f"{np.mean(values):.3f} ± {np.std(values, ddof=1) / repeats**0.5:.3f}"
            if values
            else "not reported"
        )

    table = [[name, mean(name, "cv"), mean(name, "test")] for name in found[0]]
    print_table(["Model", "Cross-validated AUC, mean ± SE", "Test AUC, mean ± SE"], table)


def own_auc(folder, manifest):
    """The first fold's AUC on its own training patients."""
    trained = TrainedNetwork(folder)
    inputs, own = build_inputs(trained.record.settings.input), trained.record.members[0].trained_on
    rows = [row for row in read_manifest(manifest).rows if row.patient_id in own]
    scores = [trained.apply(0, inputs.prepare(radiopipe.Case(row)).arrays)[0][0, 1] for row in rows]
    return auc([row.cell("label") == "1" for row in rows], scores)


if __name__ == "__main__":
    experiments = {job.__name__: job for job in (breast, dect, ablation, shuffled)}
    if len(sys.argv) != 3 or sys.argv[1] not in experiments:
        sys.exit(__doc__)
    experiments[sys.argv[1]](Path(sys.argv[2]))
    print(f"{time.process_time() / 60:.1f} CPU minutes in this process")
