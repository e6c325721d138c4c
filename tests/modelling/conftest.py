import csv
import json
from itertools import count

import numpy as np
import pytest

import radiopipe
from radiopipe.synthetic.tables import make_features, write_table


class Folder:
    """A results folder, read back."""

    def __init__(self, path):
        self.path = path
        self.results = json.loads((path / "results.json").read_text())
        self.primary = self.results["models"][self.results["primary"]]
        with (path / "predictions.csv").open(encoding="utf-8") as file:
            self.rows = list(csv.DictReader(file))

    @property
    def model_text(self):
        return (self.path / "model.json").read_text()

    def scores(self, split="test", model=None):
        """Each case's probabilities, by ID."""
        return {
            row["case_id"]: [float(cell) for name, cell in row.items() if name.startswith("probability")]
            for row in self.rows
            if row["split"] == split and row["model"] == (model or self.results["primary"])
        }

    def agrees_with(self, other, model=None):
        ours, theirs = self.scores(model=model), other.scores(model=model)
        return ours.keys() == theirs.keys() and np.allclose([*ours.values()], [*theirs.values()], atol=1e-12)


@pytest.fixture
def fresh(tmp_path):
    numbers = count()
    return lambda ending="": tmp_path / f"{next(numbers)}{ending}"


@pytest.fixture
def table(fresh):
    """Writes a table: of the given values and labels, or else of 100 synthetic cases with a signal."""

    def write(values=None, labels=None, names=None, providers=None, **columns):
        if values is None:
            values, labels = make_features((65, 35), 20)
        path = write_table(fresh(".csv"), values, labels, names=names, columns=columns)
        if providers:
            path.with_suffix(".json").write_text(json.dumps({"format_version": 1, "providers": providers}))
        return path

    return write


@pytest.fixture
def fit(fresh):
    """`select_and_fit` without the reports. Keywords are the pipeline's sections."""

    def run(path, options=None, **pipeline):
        pipeline["evaluation"] = {"bootstraps": 100, **pipeline.get("evaluation", {})}
        options = {"report": False, "jobs": 1, **(options or {})}
        return Folder(radiopipe.select_and_fit(path, fresh(), pipeline, **options).folder)

    return run


@pytest.fixture
def apply(fresh):
    """`predict` without the reports."""

    def run(fitted, path, **options):
        return Folder(radiopipe.predict(fitted.path, path, fresh(), **{"report": False, **options}).folder)

    return run
