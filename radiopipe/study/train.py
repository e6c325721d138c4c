"""`radiopipe train`: every network of a pipeline, each into its own folder."""

import logging
import os
import shutil
from contextlib import suppress
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Any

from filelock import FileLock, Timeout

from radiopipe.cohort.manifest import read_manifest
from radiopipe.errors import InputError, require_extra, suggestion
from radiopipe.files import INVENTORY, NETWORK_FILE, check_output_folder, output_folder, safe_name
from radiopipe.networks.backbones import load_backbone
from radiopipe.networks.registry import build_inputs
from radiopipe.networks.settings import NetworkSettings
from radiopipe.report.document import Section
from radiopipe.study.pipeline import Pipeline, PipelineLike, load_pipeline

if TYPE_CHECKING:
    from radiopipe.study.training.cohort import Cohort
    from radiopipe.study.training.testing import Tested

log = logging.getLogger(__name__)
WORK = ".draft-training"  # unfinished training, inside the output folder


@dataclass(frozen=True)
class Training:
    """What `train` made. `results` is the content of training.json; `sections` suit any report."""

    folders: dict[str, Path]
    report: Path
    results: dict[str, Any]
    sections: list[Section]
    failed: dict[str, str]

    def summary(self) -> str:
        """A line for each network, and where the report is."""
        lines = []
        for name, figures in self.results["networks"].items():
            text = "no test set with two classes"
            if test := figures["test"]:
                kind = "macro-AUC" if "micro_auc" in test else "AUC"
                text = f"test {kind} {{value:.3f}} ({{low:.3f}} to {{high:.3f}})".format(**test["auc"])
            lines.append(f"{name}: {text}. Weights: {self.folders[name]}")
        return "\n".join([*lines, f"Training report: {self.report}"])


def train(
    manifest: str | Path,
    output: str | Path,
    pipeline: PipelineLike,
    *,
    seed: int | None = None,
    positive: object = None,
    encoding: str | None = None,
) -> Training:
    """Train the pipeline's networks. Called again, it resumes, or reuses what nothing has changed."""
    pipeline, output = load_pipeline(pipeline).with_options(positive=positive, seed=seed), Path(output)
    _check_networks(pipeline.networks)
    _check_providers(pipeline)
    require_extra("deep", "Training", "torch", "timm", "safetensors")
    # PyTorch reads this at its first allocation. Huge pages halve the time of a step with large tensors.
    os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")
    from radiopipe.study.training.cohort import split_cohort
    from radiopipe.study.training.patches import judge_patches
    from radiopipe.study.training.report import training_sections, write_training_report
    from radiopipe.study.training.testing import compare_networks

    cohort = split_cohort(read_manifest(manifest, encoding), pipeline)
    folders = {name: output / safe_name(name) for name in pipeline.networks}
    # Networks of other pipelines may share the folder.
    spare = tuple(
        path.name for path in [*folders.values(), *(file.parent for file in output.glob(f"*/{NETWORK_FILE}"))]
    )
    check_output_folder(output, spare)
    _check_inputs(cohort, pipeline.networks, folders)
    try:
        with FileLock(output / f"{INVENTORY}.training.lock", timeout=0):
            tested, failed = _train_all(cohort, pipeline.networks, pipeline.seed, folders, output / WORK)
            with suppress(OSError):  # it may hold another pipeline's unfinished networks
                (output / WORK).rmdir()
    except Timeout:
        raise InputError(f"Another radiopipe is training in {output}. Wait, or choose another -o.") from None
    results = compare_networks(tested, pipeline.evaluation, pipeline.seed)
    results["patches"] = judge_patches(tested, pipeline.evaluation, pipeline.evaluation.cutoff, pipeline.seed)
    sections = training_sections(tested, results, pipeline)
    with output_folder(output, spare) as draft:
        report = write_training_report(draft, tested, results, sections, pipeline)
    return Training(folders, output / report.name, results, sections, failed)


def _check_networks(networks: dict[str, NetworkSettings]) -> None:
    if not networks:
        raise InputError(
            "The pipeline has no 'networks:' section, so there is nothing to train. Add one, or name a "
            "shipped study, such as -p dect-space-squeeze."
        )
    earlier: dict[str, NetworkSettings] = {}
    for name, settings in networks.items():
        place = f"The pipeline's network '{name}'"
        if name.lower() in ["figures", *map(str.lower, earlier)]:
            raise InputError(f"{place} cannot have a folder of its own under that name. Rename it.")
        if source := settings.start_from:
            if source not in earlier:
                hint = suggestion(source, earlier) if earlier else "List that one first."
                raise InputError(f"{place} starts from '{source}', which is no earlier network. {hint}")
            if (settings.input, settings.folds) != (earlier[source].input, earlier[source].folds):
                raise InputError(f"{place} starts from '{source}'. Give both the same 'input' and 'folds'.")
        earlier[name] = settings


def _check_providers(pipeline: Pipeline) -> None:
    """Say before the long work what would stop `run` after it."""
    for name, entry in pipeline.providers.items():
        if entry["type"] != "network" or entry.get("path"):
            continue
        source = entry.get("network") or name
        if source not in pipeline.networks:
            hint = suggestion(str(source), pipeline.networks)
            raise InputError(f"The provider '{name}' needs a network '{source}' under 'networks:'. {hint}")
        sets = [chosen.providers for chosen in pipeline.feature_sets.values()]
        if pipeline.networks[source].folds == 1 and any(name in each and len(each) > 1 for each in sets):
            log.warning(
                "Fusion needs folds, so it will be refused. Give the network '%s' 'folds: 3'.", source
            )


def _check_inputs(cohort: "Cohort", networks: dict[str, NetworkSettings], folders: dict[str, Path]) -> None:
    """Find now what would stop a later network, hours in."""
    from radiopipe.networks.network import reproducible
    from radiopipe.study.training.network import starting_points

    for name, settings in networks.items():
        inputs = build_inputs(settings.input)
        cohort.manifest.require(*inputs.images(), *inputs.masks())
        check_output_folder(folders[name], renews=NETWORK_FILE)
    untrained = [
        settings for name, settings in networks.items() if not (folders[name] / NETWORK_FILE).exists()
    ]
    with reproducible():
        for start in dict.fromkeys(one for settings in untrained for one in starting_points(settings)):
            load_backbone(start.model, start.weights)


def _train_all(
    cohort: "Cohort", networks: dict[str, NetworkSettings], seed: int, folders: dict[str, Path], work: Path
) -> tuple[list["Tested"], dict[str, str]]:
    from radiopipe.networks.store import TrainedNetwork
    from radiopipe.study.training.cohort import Decoded
    from radiopipe.study.training.network import train_network
    from radiopipe.study.training.testing import score_test_cases

    tested = []
    failed: dict[str, str] = {}
    for input_settings, group in groupby(networks.items(), key=lambda item: item[1].input):
        decoded = Decoded(cohort, build_inputs(input_settings))
        failed |= decoded.failed
        for name, settings in group:
            earlier = TrainedNetwork(folders[settings.start_from]) if settings.start_from else None
            own_work = work / folders[name].name
            trained = train_network(name, settings, decoded, seed, folders[name], own_work, earlier)
            shutil.rmtree(own_work, ignore_errors=True)
            tested.append(score_test_cases(name, trained, decoded))
    return tested, failed
