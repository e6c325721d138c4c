"""Times the estimator beside GridSearchCV, and `select-and-fit` and `predict` as commands and functions.

python -m benchmarks.modelling [large]

`large` runs only the 2,000 x 15,000 synthetic table.
"""

import sys
import time
import warnings
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from sklearn.model_selection import GridSearchCV, StratifiedKFold
from threadpoolctl import threadpool_limits

import radiopipe
from benchmarks.timing import DATA, best_time, print_table, run_radiopipe
from radiopipe.cohort.splits import assign_splits
from radiopipe.cohort.table import read_table
from radiopipe.modelling.steps import default_pipeline
from radiopipe.synthetic.tables import make_features, write_table

TABLES = ["ramella", "carvalho_nodes", "fae_example", "arita_idh", "hosny_harvard"]
GRID = """model:
  scaler: [minmax, zscore, mean]
  selector: [anova, kruskal, rfe]
  classifier: [logistic, svm, lda]
"""


def cpu_time(job, repeats=3):
    return best_time(job, repeats, time.process_time)


def estimator_rows():
    for name in TABLES:
        table = read_table(DATA / "tables" / name / "features.csv")
        labels = np.array(table.labels, float).astype(int)
        train = assign_splits(table.case_ids, labels) == "train"
        x, y, folds = table.values[train], labels[train], StratifiedKFold(10, shuffle=True, random_state=0)
        peer = GridSearchCV(default_pipeline(), {"anova__k": range(1, 21)}, cv=folds, scoring="roc_auc")
        ours = radiopipe.ForwardAnovaLogistic(cv=folds)
        theirs, own = cpu_time(partial(peer.fit, x, y), 1), cpu_time(partial(ours.fit, x, y), 5)
        yield name, f"{len(x)} x {x.shape[1]:,}", theirs, own, theirs / own


def command_rows(folder):
    real, grid = DATA / "tables/fae_example/features.csv", folder / "grid.yaml"
    grid.write_text(GRID)
    usual = write_table(folder / "usual.csv", *make_features((149, 36), 1300, family=5))
    jobs = {
        "select-and-fit, synthetic 185 x 1,300": ("select-and-fit", usual),
        "predict, the same table, with 185 sheets": ("predict", folder / "0", usual),
        "select-and-fit, fae_example": ("select-and-fit", real),
        "select-and-fit, fae_example, 540 models, nested": ("select-and-fit", real, "-p", grid),
    }
    for number, (title, (command, *arguments)) in enumerate(jobs.items()):
        measured = run_radiopipe(command, *arguments, "-o", folder / str(number))
        function = getattr(radiopipe, command.replace("-", "_"))
        paths, pipeline = (arguments[:1], arguments[2:]) if "-p" in arguments else (arguments, [])
        call = partial(function, *paths, folder / "python", *pipeline, report=False, jobs=1)
        yield title, *measured, cpu_time(call, 1 if pipeline else 2)
        (folder / "python").rename(folder / f"python{number}")


def large_rows(folder):
    values, labels = make_features((1400, 600), 15_000, informative=10, effect=0.4, family=5)
    table = write_table(folder / "large.csv", values.round(6), labels)
    del values
    yield "select-and-fit, one process", *run_radiopipe("select-and-fit", table, "-o", folder / "a", "-j", 1)
    yield "select-and-fit", *run_radiopipe("select-and-fit", table, "-o", folder / "a")
    yield "predict", *run_radiopipe("predict", folder / "a", table, "-o", folder / "b")


def main():
    warnings.simplefilter("ignore")
    measures = ["Wall s", "CPU s", "Largest process, MB"]
    with TemporaryDirectory() as folder, threadpool_limits(1):
        if sys.argv[1:] == ["large"]:
            print_table(["Synthetic 2,000 x 15,000", *measures], large_rows(Path(folder)))
            return
        header = [
            "Table",
            "Training set",
            "GridSearchCV, CPU s",
            "ForwardAnovaLogistic, CPU s",
            "Times faster",
        ]
        print_table(header, estimator_rows())
        print_table(
            ["Command, with both reports", *measures, "In Python without reports, CPU s"],
            command_rows(Path(folder)),
        )


if __name__ == "__main__":
    main()
