"""Training one network into its folder, or reusing the one that is there."""

import json
import logging
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
from safetensors.torch import save
from xxhash import xxh3_128

from radiopipe import __version__
from radiopipe.cohort.digests import digest_files
from radiopipe.errors import InputError
from radiopipe.files import NETWORK_FILE, output_folder
from radiopipe.networks.backbones import local_files
from radiopipe.networks.folds import Dataset, FoldJob, plan_folds
from radiopipe.networks.network import Task, device, reproducible
from radiopipe.networks.record import Fold, Member, Record, digest_of, read_record
from radiopipe.networks.registry import build_network
from radiopipe.networks.settings import NetworkSettings, TimmArchitecture
from radiopipe.networks.store import TrainedNetwork
from radiopipe.study.training.cohort import Decoded

log = logging.getLogger(__name__)


def starting_points(settings: NetworkSettings) -> list[TimmArchitecture]:
    """The pretrained backbones that a network's candidates start from."""
    found = [settings.choose(choice).architecture for choice in settings.choices() if not settings.start_from]
    return list(dict.fromkeys(one for one in found if isinstance(one, TimmArchitecture) and one.pretrained))


def train_network(
    name: str,
    settings: NetworkSettings,
    decoded: Decoded,
    seed: int,
    folder: Path,
    work: Path,
    earlier: TrainedNetwork | None,
) -> TrainedNetwork:
    """`work` holds unfinished training, under a fingerprint that only the very same training has."""
    data, split = decoded.dataset, decoded.cohort.split
    if earlier:
        folds = [
            Fold(**member.model_dump(include=set(Fold.model_fields))) for member in earlier.record.members
        ]
    else:
        folds = plan_folds(data, split, settings, seed)
    seen = {patient for fold in folds for patient in fold.trained_on + fold.stopped_on}
    facts: dict[str, Any] = {
        "fingerprint": _fingerprint(settings, data, folds, seed, earlier),
        "split": split,
        "image_hashes": {key: who for key, who in decoded.image_hashes.items() if who in seen},
        "sample_hashes": {key: who for key, who in decoded.sample_hashes.items() if who in seen},
    }
    if record := _finished(folder, facts["fingerprint"]):
        log.info("%s: reusing the finished training.", name)
        record = record.model_copy(update=facts)
        record.write(folder)
        return TrainedNetwork(folder, record, device())
    work = work / facts["fingerprint"]
    members = []
    for index, fold in enumerate(folds):
        title = f"{name}, fold {index + 1} of {len(folds)}" if len(folds) > 1 else name
        start = None
        if earlier:
            start = earlier.record.members[index], earlier.folder / earlier.record.members[index].file
        fold_seed = int(np.random.SeedSequence([seed, index]).generate_state(1)[0])
        job = FoldJob(title, data, fold, settings, fold_seed, work / str(index), start)
        members.append(_train_member(job, work / f"fold-{index + 1}.safetensors"))
    record = Record(settings=settings, seed=seed, members=members, **facts, **_describe(members[0], decoded))
    with output_folder(folder, renews=NETWORK_FILE) as draft:
        for member in members:
            (work / member.file).replace(draft / member.file)
        record.write(draft)
    return TrainedNetwork(folder, record, device())


def _train_member(job: FoldJob, path: Path) -> Member:
    log.info("%s: training on %d patients.", job.title, len(job.fold.trained_on))
    weights, outcome = job.run()
    path.write_bytes(save(weights))  # safetensors's own writer would let only the owner read the file
    history = outcome["history"]
    log.info(
        "%s: kept epoch %d of %d, with validation loss %.3f.",
        *(job.title, history.kept + 1, len(history.train_loss), history.kept_loss),
    )
    return Member(**job.fold.model_dump(), **outcome, file=path.name, sha256=digest_of(path))


def _fingerprint(
    settings: NetworkSettings, data: Dataset, folds: list[Fold], seed: int, earlier: TrainedNetwork | None
) -> str:
    """A digest of all that the weights depend on. It takes the decoded pixels, so no edit escapes it."""
    files = [path for one in starting_points(settings) for path in local_files(one.model, one.weights)]
    described = [
        __version__,
        settings.model_dump(mode="json"),
        [fold.model_dump() for fold in folds],
        [digest_files(path) for path in files],
        [seed, data.classes, earlier and earlier.record.digest],
    ]
    digest = xxh3_128(json.dumps(described).encode())
    for array in (data.labels, data.patients, data.extra, *data.arrays.values()):
        digest.update(np.ascontiguousarray(array).view(np.uint8).data)
    return digest.hexdigest()


def _finished(folder: Path, fingerprint: str) -> Record | None:
    try:
        record = read_record(folder)
    except InputError:  # none yet, or damaged: either way it is trained afresh
        return None
    return record if record.fingerprint == fingerprint else None


def _describe(member: Member, decoded: Decoded) -> dict[str, Any]:
    data = decoded.dataset
    with reproducible():
        network = build_network(member.settings.architecture, Task(data.shapes, len(data.classes)))
    return {
        "classes": data.classes,
        "shapes": data.shapes,
        "parameters": sum(parameter.numel() for parameter in network.parameters()),
        "methods": f"{decoded.inputs.methods()} {network.methods()}",
        "versions": {"radiopipe": __version__, "torch": version("torch"), "timm": version("timm")},
    }
