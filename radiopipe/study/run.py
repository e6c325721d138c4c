"""`run`: all that a pipeline asks for, into one folder."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from radiopipe import limits
from radiopipe.errors import InputError
from radiopipe.files import MODEL_FILE, check_output_folder
from radiopipe.study.extract import Extraction, extract, read_cohort
from radiopipe.study.labelled import check_events, labelled_rows, split_cases
from radiopipe.study.pipeline import RUN_ENTRIES, Pipeline, PipelineLike, load_pipeline

if TYPE_CHECKING:
    from radiopipe.study.finished import Finished


@dataclass(frozen=True)
class Run:
    """What `run` did."""

    extraction: Extraction
    fit: "Finished"

    @property
    def failed(self) -> dict[str, str]:
        return self.extraction.failed

    def summary(self) -> str:
        return f"{self.extraction.summary()}\n{self.fit.summary()}"


def run(
    manifest: str | Path,
    output: str | Path,
    pipeline: PipelineLike = None,
    *,
    seed: int | None = None,
    label: str | None = None,
    positive: str | None = None,
    jobs: int | None = None,
    encoding: str | None = None,
    cluster: str | None = None,
    time_limit: float = limits.CASE_SECONDS,
) -> Run:
    """Train the pipeline's networks, extract its features, then select, fit and report."""
    output, settings = Path(output), load_pipeline(pipeline).with_options(label, positive, seed)
    limits.check_jobs(jobs, time_limit)
    _check_first(manifest, output, settings, encoding)
    sections = []
    if settings.networks:
        from radiopipe.study.train import train

        training = train(manifest, output / "networks", settings, encoding=encoding)
        settings, sections = _with_networks(settings, training.folders), training.sections
    extraction = extract(manifest, output / "features.csv", settings, jobs, encoding, cluster, time_limit)
    if not extraction.cases:
        case_id, cause = next(iter(extraction.failed.items()))
        raise InputError(f"Every case failed, so there is nothing to fit. Case {case_id}: {cause}")
    from radiopipe.study.select_and_fit import select_and_fit

    return Run(extraction, select_and_fit(extraction.table, output, settings, jobs=jobs, sections=sections))


def _check_first(manifest: str | Path, output: Path, pipeline: Pipeline, encoding: str | None) -> None:
    """Find now what would otherwise stop the run only after hours of training and extraction."""
    pipeline.build_providers()
    cohort = read_cohort(manifest, pipeline, encoding)
    cohort.require(pipeline.outcome.column, *pipeline.needed_columns)
    rows, codes, classes = labelled_rows(cohort, pipeline)
    is_lone = any(network.folds == 1 for network in pipeline.networks.values())
    is_stored = any(entry["type"] == "network" and entry.get("path") for entry in pipeline.providers.values())
    if not (
        is_lone or is_stored
    ):  # a lone network's score needs no folds, and a stored one has its own split
        given = np.array([row.cell("split") for row in rows])
        placed = (given != "") | (given == "").all()  # a blank matters only if its case is extracted
        patients, codes = np.array([row.patient_id for row in rows])[placed], codes[placed]
        train = split_cases(patients, codes, pipeline, given[placed].tolist(), cohort.path) == "train"
        check_events(
            patients[train], codes[train], classes, pipeline.evaluation.folds, pipeline.seed, cohort.path
        )
    check_output_folder(output, RUN_ENTRIES, MODEL_FILE)


def _with_networks(pipeline: Pipeline, folders: dict[str, Path]) -> Pipeline:
    """Point each `network` provider at the network just trained for it."""
    providers = {name: dict(entry) for name, entry in pipeline.providers.items()}
    for name, entry in providers.items():
        if entry["type"] == "network" and (folder := folders.get(entry.get("network") or name)):
            entry["path"] = str(folder.absolute())
    return pipeline.model_copy(update={"providers": providers})
