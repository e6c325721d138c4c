"""Measures the AUCs in docs/modelling.md and docs/studies/deep-vs-handcrafted.md.

python -m benchmarks.modelling_accuracy [noise] [tables] [breast]
"""

import logging
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import radiopipe
from benchmarks.timing import DATA, print_table
from radiopipe.synthetic.tables import make_features, write_table

SEEDS = range(10)
TABLES = ["arita_idh", "carvalho_nodes", "fae_example", "hosny_harvard", "ramella", "zhang_gastric_nodes"]


def fit(table, folder, pipeline=None, seed=0):
    return radiopipe.select_and_fit(table, folder / "out", pipeline, seed=seed, report=False).results[
        "models"
    ]


def over_seeds(table, folder, pipeline=None):
    """For each model: its mean cross-validated AUC, and the mean, lowest and highest test AUC."""
    fits = [fit(table, folder, pipeline, seed) for seed in SEEDS]
    for name in fits[0]:
        cv, test = ([models[name][part]["auc"]["value"] for models in fits] for part in ("cv", "test"))
        yield name, *(f"{value:.3f}" for value in (np.mean(cv), np.mean(test), min(test), max(test)))


def noise(folder):
    aucs = []
    for seed in range(20):
        values, labels = make_features((104, 25), 1000, informative=0, seed=seed)
        table = write_table(folder / "noise.csv", values, labels, columns={"split": ["train"] * 129})
        aucs.append(fit(table, folder)["synthetic"]["cv"]["auc"]["value"])
    yield "20 tables of noise", f"{np.mean(aucs):.3f}", "", "", ""


def tables(folder):
    for name in TABLES:
        yield name, *next(over_seeds(DATA / "tables" / name / "features.csv", folder))[1:]


def breast(folder):
    for pipeline in (None, "deep-vs-handcrafted"):
        table = radiopipe.extract(
            DATA / "cohorts/breast_usg/manifest.csv", folder / "breast.csv", pipeline
        ).table
        for name, *figures in over_seeds(table, folder, pipeline):
            yield f"breast_usg, {pipeline or 'default'}, {name}", *figures


def main():
    logging.disable(logging.WARNING)
    parts = [part for part in (noise, tables, breast) if part.__name__ in sys.argv[1:] or not sys.argv[1:]]
    with TemporaryDirectory() as folder:
        rows = [row for part in parts for row in part(Path(folder))]
    print_table(["Data", "Nested AUC", "Test AUC", "Lowest", "Highest"], rows)


if __name__ == "__main__":
    main()
