"""`extract`: a manifest to a feature table."""

import json
import logging
import shutil
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from radiopipe import limits
from radiopipe.cohort.cells import column_key
from radiopipe.cohort.manifest import Manifest, read_manifest, with_label_as_segment
from radiopipe.cohort.table import read_record, record_path, repeats_path
from radiopipe.errors import InputError, listing, require_extra
from radiopipe.files import check_output_folder, output_folder, safe_name
from radiopipe.progress import track
from radiopipe.providers.base import Provider
from radiopipe.study.extraction.cache import Cache, libraries_of, versions
from radiopipe.study.extraction.collector import Collector
from radiopipe.study.extraction.plan import Step, plan_batches, plan_steps
from radiopipe.study.extraction.runner import Job, Outcome
from radiopipe.study.extraction.workers import run_batches, start_workers
from radiopipe.study.pipeline import Pipeline, PipelineLike, load_pipeline

logger = logging.getLogger(__name__)

_NOTES_SHOWN = 3


@dataclass(frozen=True)
class Extraction:
    """What `extract` did. `failed` and `notes` are by case ID; `reused` cases came whole from the cache."""

    table: Path
    cases: int
    features: int
    reused: int
    failed: dict[str, str]
    notes: dict[str, list[str]]

    def summary(self) -> str:
        reused = f" ({self.reused} from the cache)" if self.reused else ""
        total = self.cases + len(self.failed)
        done = f"Extracted {self.features} features for {self.cases} of {total} cases{reused}."
        counts = Counter(note for notes in self.notes.values() for note in notes)
        lines = [
            f"Note on {count} case{'s' * (count > 1)}: {note}"
            for note, count in counts.most_common(_NOTES_SHOWN)
        ]
        if len(counts) > _NOTES_SHOWN:
            lines.append(f"{record_path(self.table)} has {len(counts) - _NOTES_SHOWN} more notes.")
        return "\n".join([*lines, done, f"Table: {self.table}"])


def extract(
    manifest: str | Path,
    output: str | Path,
    pipeline: PipelineLike = None,
    jobs: int | None = None,
    encoding: str | None = None,
    cluster: str | None = None,
    time_limit: float = limits.CASE_SECONDS,
) -> Extraction:
    """Compute the pipeline's features for each case of a manifest, into the CSV file `output`.

    `jobs` is the number of cores to use, `cluster` a Dask scheduler's address, and `time_limit` the seconds
    that one case may take. A case that fails is left out and listed. Finished cases are kept in a cache
    beside the output, so the same call resumes after an interruption.
    """
    limits.check_jobs(jobs, time_limit)
    if cluster:
        require_extra("cluster", "--cluster", "distributed")
    output, settings = Path(output), load_pipeline(pipeline)
    providers = settings.build_providers()
    cohort = read_cohort(manifest, settings, encoding)
    _check_output(output, cohort.path)
    carried = _carried_columns(settings, cohort)
    providers = [provider.for_cohort(cohort.rows) for provider in providers]
    steps = plan_steps(providers, {name: entry["type"] for name, entry in settings.providers.items()}, cohort)
    record = _record(providers, steps)
    if settings.report.synthetic:
        record["synthetic"] = True
    collector = Collector(cohort, list(settings.providers))
    with _own_output(output) as cache, ExitStack() as stack:
        job, batches = Job(steps, cache), list(plan_batches(cohort.rows, providers))
        if cluster:
            from radiopipe.study.extraction.cluster import run_on_cluster

            outcomes = run_on_cluster(job, batches, cluster, time_limit)
        else:
            workers = start_workers(stack, batches, providers, jobs)
            outcomes = run_batches(job, batches, workers, time_limit)
        attachments = _Attachments(output.with_suffix(".files"), stack)
        for outcome in track(outcomes, "Extracting", len(cohort.rows)):
            collector.add(outcome)
            attachments.save(outcome)
        if len(collector.failed) == len(cohort.rows) and _holds_cases(output):
            case_id, cause = min(collector.failed.items())
            raise InputError(f"Every case failed, so {output} is left as it was. Case {case_id}: {cause}")
        learned = [entry["learned"] for entry in record["providers"].values() if entry["learned"]]
        collector.write(output, carried, learned[0]["split"] if learned else {}, record)
    features = sum(not name.startswith("meta.") for name in collector.features.columns())
    failed = {
        row.case_id: collector.failed[row.case_id] for row in cohort.rows if row.case_id in collector.failed
    }
    return Extraction(
        output, len(cohort.rows) - len(failed), features, collector.reused, failed, collector.notes
    )


def read_cohort(
    manifest: str | Path, pipeline: Pipeline, encoding: str | None = None, *, check_ids: bool = True
) -> Manifest:
    """Read a manifest, or a pyradiomics batch sheet where that comes with a pyradiomics parameter file."""
    cohort = read_manifest(manifest, encoding, check_ids=check_ids)
    return with_label_as_segment(cohort) if pipeline.is_parameter_file else cohort


def _check_output(output: Path, manifest: Path) -> None:
    if output.suffix.lower() != ".csv" or output.is_dir():
        raise InputError(f"{output}: the output is a CSV file. Give a name such as features.csv with -o.")
    if output.exists() and output.samefile(manifest):
        raise InputError(f"{output} is the manifest itself. Choose another output with -o.")
    if not read_record(output):
        for path in (output, record_path(output), repeats_path(output)):
            if path.exists() and path.stat().st_size and b"meta.image_hash" not in _first_line(path):
                raise InputError(
                    f"{path} exists and is not radiopipe's, so it is left alone. Choose another with -o."
                )
    check_output_folder(output.with_suffix(".files"))


def _first_line(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.readline()


def _holds_cases(table: Path) -> bool:
    return table.exists() and table.stat().st_size > len(_first_line(table))


def _carried_columns(pipeline: Pipeline, manifest: Manifest) -> list[str]:
    """The manifest columns that later steps need, beside those that the table always has."""
    needed = pipeline.needed_columns
    if missing := [name for name in needed if not manifest.has(name)]:
        logger.warning(
            f"{manifest.path} has no column {listing(missing)}. Fitting will need it, from --outcomes."
        )
    if missing := [name for name in pipeline.meta if not manifest.has(name)]:
        logger.info(f"{manifest.path} has no column {listing(missing)}, so Table 1 goes without.")
    names = [pipeline.outcome.column, *pipeline.meta, *(rule.column for rule in pipeline.exclude), *needed]
    own = {"caseid", "patientid", "label", "split", "site"}
    return list(
        {
            column_key(name): name for name in names if manifest.has(name) and column_key(name) not in own
        }.values()
    )


def _record(providers: Sequence[Provider[Any]], steps: Sequence[Step]) -> dict[str, Any]:
    entries = {step.name: json.loads(step.entry) for step in steps}
    described = {
        provider.name: {
            "type": entries[provider.name].pop("type"),
            "settings": entries[provider.name],
            "methods": provider.methods(),
            "learned": asdict(learned) if (learned := provider.learned()) else None,
        }
        for provider in providers
    }
    return {"providers": described, "versions": versions(libraries_of(providers))}


@contextmanager
def _own_output(output: Path) -> Iterator[Cache]:
    """Wait for any other run on this output, and clear the drafts of a run that was killed."""
    from filelock import FileLock, Timeout

    folder = output.absolute().with_suffix(".cache")
    folder.mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder / "lock")
    try:
        lock.acquire(timeout=0.5)
    except Timeout:
        logger.info(f"Waiting for another run that writes {output}.")
        lock.acquire()
    try:
        names = tuple(f"-{path.name}" for path in (output, record_path(output), repeats_path(output)))
        beside = [draft for draft in output.parent.glob(".draft-*") if draft.name.endswith(names)]
        for draft in [*beside, *folder.glob(".draft-*")]:
            draft.unlink(missing_ok=True)
        for draft in output.with_suffix(".files").glob(".draft-*"):
            shutil.rmtree(draft, ignore_errors=True)
        yield Cache(folder)
    finally:
        lock.release()


class _Attachments:
    """The folder of pictures and maps, made only if there are any."""

    def __init__(self, folder: Path, stack: ExitStack) -> None:
        self.folder, self.stack = folder, stack
        self.draft = stack.enter_context(output_folder(folder)) if folder.exists() else None

    def save(self, outcome: Outcome) -> None:
        for provider, result in ({} if outcome.failure else outcome.results).items():
            for name, content in result.attachments.items():
                self.draft = self.draft or self.stack.enter_context(output_folder(self.folder))
                path = self.draft / safe_name(outcome.case_id) / f"{provider}.{Path(name).name}"
                path.parent.mkdir(exist_ok=True)
                path.write_bytes(content)
