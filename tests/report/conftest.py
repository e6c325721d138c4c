import numpy as np
import pytest
from scipy.special import expit, softmax

from radiopipe.report.settings import ReportSettings
from radiopipe.report.study import Cases, Linear, Model, Predictions, Selection, Study, Term
from radiopipe.stats.cutoffs import choose_cutoff, find_cutoffs

NAMES = ["kinetics.ktrans_mean", "texture.original_glcm_Contrast", "texture.original_shape_MeshVolume"]


def make_study(signal=1.0, classes=("0", "1"), names=NAMES, size=185, cases_each=1, seed=0, **changes):
    """A synthetic study of two models, and the raw values (cases, features) behind the first."""
    rng = np.random.default_rng(seed)
    labels = np.resize([0, 0, 0, 0, 1] if len(classes) == 2 else range(len(classes)), size).repeat(cases_each)
    count = len(labels)
    patients = [f"PAT{row // cases_each:04}" for row in range(count)]
    test = np.arange(count) // cases_each >= round(size * 0.7)
    meta = {
        "site": rng.choice(["North", "South"], count).tolist(),
        "age": [f"{age:.0f}" for age in rng.normal(55, 9, count)],
        "grade": rng.choice(["I", "II", "III", ""], count, p=[0.3, 0.4, 0.25, 0.05]).tolist(),
        "accession": [f"ACC{row:05}" for row in range(count)],
        "lesion_size": np.exp(rng.normal(7 + 0.4 * signal * labels, 0.8)).tolist(),
        "pixel_size_mm": rng.choice([0.7, 0.8], count).tolist(),
        "reader": np.where(rng.normal(labels * 1.5) > 0.8, "yes", "no").tolist(),
    }
    ids = [f"CASE{row:04}" for row in range(count)]
    cases = Cases(ids, patients, labels, list(classes), np.where(test, "test", "train").tolist(), meta)

    def model(name, scores, **more):
        parts = {"cv": np.flatnonzero(~test), "test": np.flatnonzero(test)}
        training = labels[~test], scores[~test]
        cutoff = choose_cutoff(*training) if scores.ndim == 1 else find_cutoffs(*training, "youden").tolist()
        predictions = {part: Predictions(rows, scores[rows]) for part, rows in parts.items()}
        predictions["cv"].folds = np.arange((~test).sum()) // 5 % 4
        return Model(name, predictions, cutoff, description="logistic regression", features=names, **more)

    signs = np.resize([1, -1], len(names))
    scales = np.resize([0.01, 3.0, 25_000.0], len(names))
    shift = signal * np.sqrt(3 / len(names))
    values = (rng.normal(size=(count, len(names))) + shift * signs * labels[:, None] + 5) * scales
    selection = Selection(
        [("Extracted", 1300), ("Usable", 1291), ("Not redundant", 214), ("Chosen by ANOVA F", len(names))],
        {n: 0.6 + 0.2 * n / (n + 1) - 0.004 * n for n in range(1, 21)},
        dict.fromkeys(range(1, 21), 0.03),
        len(names),
        {name: 1 - place / 25 for place, name in enumerate([*names, "texture.other"])},
        {"texture.flat": "constant"},
    )
    if len(classes) == 2:
        weights = (
            np.sqrt(3 / len(names)) * np.linspace(1, 0.9 / len(names) ** 0.5, len(names)) * signs / scales
        )
        terms = [
            Term(name, weight, column.mean(), column.std(), column.min(), column.max(), np.median(column))
            for name, weight, column in zip(names, weights, values[~test].T, strict=True)
        ]
        linear = Linear(-2 - values[~test].mean(axis=0) @ weights, terms)
        first = model(
            "combined", expit(linear.intercept + values @ weights), linear=linear, selection=selection
        )
        second = model("deep", expit(rng.normal(signal * labels - 1.5)))
    else:
        truth = signal * (labels[:, None] == np.arange(len(classes)))
        importance = {name: 0.1 / (place + 1) - 0.02 for place, name in enumerate(names)}
        first = model(
            "combined", softmax(rng.normal(1.5 * truth), axis=1), importance=importance, selection=selection
        )
        second = model("deep", softmax(rng.normal(truth), axis=1))
    defaults = {
        "kind": "development",
        "report": ReportSettings(synthetic=True),
        "left_out": {"failed extraction": 2, "excluded as DCIS": 14},
        "missing": {names[0]: 3},
        "methods": {"Model": "A logistic model was fitted."},
    }
    return Study(cases=cases, models=[first, second], **defaults | changes), values


@pytest.fixture(scope="session")
def study_of():
    return make_study
