"""model.json: the frozen models, and all that `predict` needs to treat new cases as the old ones were.

Nothing in it depends on a test case.
"""

import logging
import shutil
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from radiopipe import __version__
from radiopipe.cohort.table import FeatureTable
from radiopipe.errors import InputError
from radiopipe.files import MODEL_FILE, read_json, write_json
from radiopipe.modelling.fingerprints import Fingerprints, take_fingerprints
from radiopipe.modelling.methods import chosen_settings, describe, short_description
from radiopipe.modelling.model import Model
from radiopipe.modelling.storage import dump_model, load_model
from radiopipe.study.fitting.cohort import Cohort
from radiopipe.study.fitting.models import Fitted
from radiopipe.study.pipeline import Pipeline, load_pipeline

logger = logging.getLogger(__name__)

_KEPT_SECTIONS = {"outcome", "exclude", "meta", "evaluation", "report", "seed"}


@dataclass(frozen=True)
class Frozen:
    """A model with its cutoffs (one for each score) and its description."""

    model: Model
    cutoffs: NDArray
    youden: NDArray
    description: str
    methods: str


@dataclass(frozen=True)
class ModelFile:
    """What a results folder holds. The first model is the primary one."""

    folder: Path
    models: dict[str, Frozen]
    classes: list[str]
    pipeline: Pipeline  # only the sections on the outcome and its evaluation
    providers: dict[str, dict[str, Any]]  # each one's type and settings; empty for a table made elsewhere
    training: Fingerprints
    size_unit: str  # of the training lesions; see `size_unit`

    @cached_property
    def cautions(self) -> list[str]:
        """What users of a model must be told if its own study did not show it to work."""
        if not (self.folder / "results.json").is_file():
            return []
        results = read_json(self.folder / "results.json")
        primary = results["models"][results["primary"]]
        if (((primary["test"] or primary["cv"] or {}).get("auc") or {}).get("low") or 0) > 0.5:
            return []
        return ["In its own study, this model was not shown to be better than chance. Do not rely on it."]


def freeze(fitted: Fitted) -> Frozen:
    """A fitted set, without the search that led to it."""
    description = short_description(fitted.learner, len(fitted.model.inputs.names))
    return Frozen(fitted.model, fitted.cutoffs, fitted.youden, description, describe(fitted.learner))


def per_score(values: NDArray) -> Any:
    """A number for two classes, or a list with one for each class."""
    return float(values[0]) if len(values) == 1 else values.tolist()


def size_unit(table: FeatureTable, rows: Iterable[int]) -> str:
    """What these cases' lesions were measured in: "millimetres", "pixels", or "" if that is not recorded."""
    if table.column("lesion_size") is None:
        return ""
    sizes = table.column("pixel_size_mm")
    return "millimetres" if sizes and any(sizes[row] for row in rows) else "pixels"


def write_model_file(draft: Path, cohort: Cohort, pipeline: Pipeline, sets: Sequence[Fitted]) -> None:
    """Write model.json and the files that it names into `draft`."""
    used = np.isin(
        np.arange(len(cohort.splits)), [*cohort.rows("train"), *(r for s in sets for r in s.cutoff_rows)]
    )
    for provider in cohort.learned:
        used |= cohort.seen_by(provider)
    images = [image for learned in cohort.learned.values() for image in learned.image_hashes]
    preferred = [name for fitted in sets for name in fitted.model.features]
    training = take_fingerprints(cohort.table, np.flatnonzero(used), preferred, images)
    settings = pipeline.model_copy(update={"outcome": cohort.labels.settings})
    content = {
        "radiopipe_version": __version__,
        "primary": sets[0].plan.name,
        "classes": cohort.labels.classes,
        "models": {fitted.plan.name: _entry(fitted, draft) for fitted in sets},
        "pipeline": settings.model_dump(mode="json", include=_KEPT_SECTIONS),
        "providers": {
            name: _provider(name, entry, cohort.table.path, draft)
            for name, entry in cohort.table.record.get("providers", {}).items()
        },
        "training": asdict(training),
        "size_unit": size_unit(cohort.table, cohort.rows("train")),
    }
    write_json(draft / MODEL_FILE, content)


def read_model_file(model_dir: Path) -> ModelFile:
    """Read a results folder, or the model.json in it."""
    path = model_dir if model_dir.is_file() else model_dir / MODEL_FILE
    if not path.is_file():
        raise InputError(
            f"{model_dir} holds no {MODEL_FILE}. Give a folder that 'select-and-fit' or 'run' wrote."
        )
    content = read_json(path)
    try:
        models = {name: _frozen(entry, path.parent) for name, entry in content["models"].items()}
        providers = content["providers"]
        for entry in providers.values():
            if "folder" in entry:
                entry["settings"]["path"] = str((path.parent / entry["folder"]).absolute())
        return ModelFile(
            path.parent,
            {content["primary"]: models[content["primary"]], **models},
            content["classes"],
            load_pipeline(content["pipeline"]),
            providers,
            Fingerprints(**content["training"]),
            content.get("size_unit", ""),
        )
    except InputError:
        raise
    except (KeyError, TypeError, ValueError, AttributeError):
        raise InputError(f"{path} is damaged or is not a model file. Restore it, or fit again.") from None


def _entry(fitted: Fitted, draft: Path) -> dict[str, Any]:
    frozen = freeze(fitted)
    return {
        "description": frozen.description,
        "features": fitted.model.features,
        "cutoff": per_score(fitted.cutoffs),
        "youden_cutoff": per_score(fitted.youden),
        "settings": chosen_settings(fitted.learner),
        "methods": frozen.methods,
        **dump_model(fitted.model, draft, fitted.plan.name),
    }


def _frozen(entry: dict[str, Any], folder: Path) -> Frozen:
    cutoffs, youden = (np.array(entry[key], float, ndmin=1) for key in ("cutoff", "youden_cutoff"))
    return Frozen(load_model(entry, folder), cutoffs, youden, entry["description"], entry["methods"])


def _provider(name: str, entry: dict[str, Any], table: Path, draft: Path) -> dict[str, Any]:
    """A provider's settings. A trained one's folder is copied, to outlast a move or new training."""
    stored = {"type": entry.get("type", name), "settings": dict(entry.get("settings", {}))}
    if not entry.get("learned") or not stored["settings"].get("path"):
        return stored
    given = Path(stored["settings"]["path"])
    beside = table.parent / "networks" / given.name  # where it lies if a run's folder was moved
    source = next((folder.resolve() for folder in (given, beside) if folder.is_dir()), None)
    if source is None:
        logger.warning(f"{given} is gone, so this model will take feature tables, but not new images.")
        return stored
    folder = f"models/{name}"
    shutil.copytree(source, draft / folder, ignore=shutil.ignore_patterns(".*"))
    return stored | {"settings": stored["settings"] | {"path": None}, "folder": folder}
