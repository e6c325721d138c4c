"""A fitted model as plain JSON. A classifier that no formula describes goes beside it, in a skops file."""

from pathlib import Path
from typing import Any

import numpy as np

from radiopipe.errors import InputError, listing
from radiopipe.files import safe_name
from radiopipe.modelling.classifiers import Linear, Opaque
from radiopipe.modelling.combat import Combat
from radiopipe.modelling.fold import Projection
from radiopipe.modelling.model import Inputs, Model, Nonlinear

# What the menu's classifiers hold beyond the types that skops trusts by itself.
TRUSTED = {
    "sklearn.gaussian_process._gpc._BinaryGaussianProcessClassifierLaplace",
    "sklearn.gaussian_process.kernels.ConstantKernel",
    "sklearn.gaussian_process.kernels.Product",
    "sklearn.gaussian_process.kernels.RBF",
    "sklearn.neural_network._stochastic_optimizers.AdamOptimizer",
    "sklearn.neural_network._stochastic_optimizers.SGDOptimizer",
    "sklearn.tree._tree.Tree",
}


def dump_model(model: Model, folder: Path, name: str) -> dict[str, Any]:
    """The model's entry in model.json. Any skops file is written under `folder`, named after `name`."""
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
        projection = Projection(**_arrays(stored["projection"]))
        head = Nonlinear(
            projection, _load_skops(folder / stored["file"]), stored["slope"], np.array(stored["offset"])
        )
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
    import sklearn
    from skops.io import dump

    (folder / "models").mkdir(exist_ok=True)
    # Numbered, since names that differ only in case are one file on Windows and macOS.
    file = f"models/{len(list((folder / 'models').iterdir())) + 1}-{safe_name(name)}.skops"
    dump(head.classifier.estimator, folder / file)
    return {
        "file": file,
        "scikit_learn": sklearn.__version__,
        "projection": _plain(head.projection),
        "slope": head.slope,
        "offset": head.offset.tolist(),
    }


def _load_skops(path: Path) -> Opaque:
    from zipfile import BadZipFile

    from skops.io import get_untrusted_types, load

    try:
        found = get_untrusted_types(file=path)
    except (OSError, BadZipFile, KeyError, ValueError):
        raise InputError(f"{path} is missing or damaged. Copy the whole results folder again.") from None
    if strangers := sorted(set(found) - TRUSTED):
        raise InputError(
            f"{path} holds types that radiopipe never stores ({listing(strangers)}), so it is not opened."
        )
    return Opaque(load(path, trusted=found))
