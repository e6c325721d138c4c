"""A fitted model as plain JSON. A classifier that no formula describes goes beside it, in a NumPy file."""

import zlib
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np

from radiopipe.errors import InputError
from radiopipe.files import safe_name
from radiopipe.modelling.classifiers import Linear
from radiopipe.modelling.combat import Combat
from radiopipe.modelling.fold import Projection
from radiopipe.modelling.model import Inputs, Model, Nonlinear
from radiopipe.modelling.portable import FORMS, Portable


def dump_model(model: Model, folder: Path, name: str) -> dict[str, Any]:
    """The model's entry in model.json. Any arrays file is written under `folder`, named after `name`."""
    entry: dict[str, Any] = {"inputs": _plain(model.inputs)}
    if model.combat is not None:
        entry["combat"] = _plain(model.combat)
    if model.members:
        entry["members"] = {
            key: dump_model(each, folder, f"{name}-{key}") for key, each in model.members.items()
        }
    if isinstance(model.head, Linear):
        entry["linear"] = {
            "intercept": model.head.intercept.tolist(),
            "coefficients": model.head.weights.T.tolist(),
        }
    elif isinstance(model.head, Nonlinear):
        entry["classifier"] = _dump_classifier(model.head, folder, name)
    return entry


def load_model(entry: dict[str, Any], folder: Path) -> Model:
    """The inverse of `dump_model`."""
    head: Linear | Nonlinear | None = None
    if linear := entry.get("linear"):
        head = Linear(np.array(linear["coefficients"], float).T, np.array(linear["intercept"], float))
    elif stored := entry.get("classifier"):
        head = _load_classifier(stored, folder)
    return Model(
        Inputs(**_arrays(entry["inputs"], "names")),
        head,
        Combat(**_arrays(entry["combat"], "sites")) if "combat" in entry else None,
        {name: load_model(member, folder) for name, member in entry.get("members", {}).items()},
    )


def _plain(record: object) -> dict[str, Any]:
    return {key: np.asarray(value).tolist() for key, value in vars(record).items() if value is not None}


def _arrays(plain: dict[str, Any], text: str = "") -> dict[str, Any]:
    return {key: value if key == text else np.array(value, float) for key, value in plain.items()}


def _dump_classifier(head: Nonlinear, folder: Path, name: str) -> dict[str, Any]:
    (folder / "models").mkdir(exist_ok=True)
    # Numbered, since names that differ only in case are one file on Windows and macOS.
    file = f"models/{len(list((folder / 'models').iterdir())) + 1}-{safe_name(name)}.npz"
    np.savez_compressed(folder / file, **vars(head.classifier.form))
    return {
        "kind": head.classifier.kind,
        "width": head.classifier.width,
        "file": file,
        "projection": _plain(head.projection),
        "slope": head.slope,
        "offset": head.offset.tolist(),
    }


def _load_classifier(stored: dict[str, Any], folder: Path) -> Nonlinear:
    path, form = folder / stored["file"], FORMS[stored["kind"]]
    try:
        with path.open("rb") as file, np.load(file) as arrays:
            classifier = Portable(stored["kind"], stored["width"], form(**{k: arrays[k][()] for k in arrays}))
    except (OSError, EOFError, BadZipFile, zlib.error, TypeError, ValueError):
        raise InputError(f"{path} is missing or damaged. Copy the whole results folder again.") from None
    projection = Projection(**_arrays(stored["projection"]))
    return Nonlinear(projection, classifier, stored["slope"], np.array(stored["offset"]))
