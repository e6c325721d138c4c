"""`check`: every problem of a manifest at once, and a contact sheet."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from radiopipe import limits
from radiopipe.cohort.cells import plain_value
from radiopipe.cohort.labels import OutcomeSettings, encode_labels
from radiopipe.cohort.manifest import Manifest, id_problems
from radiopipe.cohort.splits import assign_splits
from radiopipe.errors import InputError, listing
from radiopipe.files import check_output_folder, output_folder
from radiopipe.networks.registry import build_inputs
from radiopipe.progress import track
from radiopipe.report.contact_sheet import PAGE, CaseCard, outliers, write_contact_sheet
from radiopipe.study.check_case import Inspection, Inspector, Reader
from radiopipe.study.extract import read_cohort
from radiopipe.study.extraction.plan import plan_steps
from radiopipe.study.extraction.workers import run_batches, start_workers
from radiopipe.study.pipeline import Pipeline, PipelineLike, load_pipeline

WHOLE_MANIFEST = "manifest"


@dataclass(frozen=True)
class Findings:
    """What `check` found. `problems` are (case ID or "manifest", cause); warnings stop nothing."""

    contact_sheet: Path
    cases: int
    problems: list[tuple[str, str]]
    warnings: list[str]

    @property
    def failed(self) -> dict[str, str]:
        """Each ID's problems, one a line."""
        causes = defaultdict(list)
        for case_id, cause in self.problems:
            causes[case_id].append(cause)
        return {case_id: "\n".join(lines) for case_id, lines in causes.items()}

    def summary(self) -> str:
        count = {0: "no problems", 1: "1 problem"}.get(len(self.problems), f"{len(self.problems)} problems")
        return "\n".join(
            [
                *(f"Problem: {case_id}: {cause}" for case_id, cause in self.problems),
                *(f"Warning: {warning}" for warning in self.warnings),
                f"Checked {self.cases} cases: {count}.",
                f"Contact sheet: {self.contact_sheet}",
            ]
        )


def check(
    manifest: str | Path,
    pipeline: PipelineLike = None,
    *,
    output: str | Path | None = None,
    encoding: str | None = None,
    jobs: int | None = None,
) -> Findings:
    """Open every case as the pipeline would, without computing features, and draw each mask on its image.

    The folder `output` defaults to the manifest's name with `-check`, in the current folder.
    """
    settings = load_pipeline(pipeline)
    cohort = read_cohort(manifest, settings, encoding, check_ids=False)
    folder = Path(output or f"{cohort.path.stem}-check")
    check_output_folder(folder)
    general, warnings = id_problems((row.number, row.case_id) for row in cohort.rows), list[str]()
    _check_labels(cohort, settings.outcome, general, warnings)
    general += _split_problems(cohort)
    found = _inspect(cohort, _inspector(cohort, settings, general), jobs)
    general += _mixed_units(cohort, found)
    _check_copies(cohort, found, general, warnings)
    cards = [
        CaseCard(
            row.case_id, row.cell("site"), each.problems, each.notes, list(each.views.values()), each.scans
        )
        for row, each in zip(cohort.rows, found, strict=True)
    ]
    warnings += [f"unusual {name}: {listing(cases)}." for name, cases in outliers(cards).items()]
    with output_folder(folder) as draft:
        write_contact_sheet(draft, cohort.path.name, cards, general, warnings)
    problems = [(WHOLE_MANIFEST, cause) for cause in general]
    problems += [(card.case_id, cause) for card in cards for cause in card.problems]
    return Findings(folder / PAGE, len(cards), problems, warnings)


def _inspector(cohort: Manifest, settings: Pipeline, general: list[str]) -> Inspector:
    # A network may not be trained yet, so its settings tell what it reads.
    entries = {name: entry for name, entry in settings.providers.items() if entry["type"] != "network"}
    providers = settings.model_copy(update={"providers": entries}).build_providers()
    inputs = [build_inputs(network.input) for network in settings.networks.values()]
    others = [Reader(each.images(), each.masks(), each.prepare) for each in inputs]
    try:
        ready = [provider.for_cohort(cohort.rows) for provider in providers]
        steps = plan_steps(ready, {name: entry["type"] for name, entry in entries.items()}, cohort)
    except InputError as error:
        general.append(str(error))
        steps, others = [], others + [Reader(each.images(), each.masks()) for each in providers]
    others = others or ([] if steps else [Reader(["image"], ["mask"])])
    return Inspector(steps, [_without_absent(reader, cohort, general) for reader in others])


def _without_absent(reader: Reader, cohort: Manifest, general: list[str]) -> Reader:
    """A reader of the columns that exist, so that a missing one is one problem and hides no other."""
    absent = [name for name in reader.images + reader.masks if not cohort.has(name)]
    general += [
        f"there is no column '{name}', which the pipeline reads. Add it."
        for name in absent
        if "." not in name and not any(f"column '{name}'" in problem for problem in general)
    ]
    present = (list(filter(cohort.has, names)) for names in (reader.images, reader.masks))
    return Reader(next(present), next(present)) if absent else reader


def _inspect(cohort: Manifest, inspector: Inspector, jobs: int | None) -> list[Inspection]:
    """Each row's findings, in order. A file that crashes its reader is a problem of its case alone."""
    batches = [[replace(row, case_id=str(index))] for index, row in enumerate(cohort.rows)]  # IDs may repeat
    found = {}
    with ExitStack() as stack:
        workers = start_workers(stack, batches, [], jobs)
        outcomes = run_batches(inspector, batches, workers, limits.CASE_SECONDS)
        for each in track(outcomes, "Checking", len(batches)):
            crashed = Inspection(each.case_id, problems=[each.failure or ""])
            found[int(each.case_id)] = each if isinstance(each, Inspection) else crashed
    return [found[index] for index in range(len(batches))]


def _check_labels(
    cohort: Manifest, outcome: OutcomeSettings, problems: list[str], warnings: list[str]
) -> None:
    cells = cohort.column(outcome.column)
    if not any(cells):
        return
    if unlabelled := [row.case_id for row, cell in zip(cohort.rows, cells, strict=True) if not cell]:
        warnings.append(f"no '{outcome.column}' for {listing(unlabelled)}, which fitting will leave out.")
    try:
        encode_labels(cells, outcome)
    except InputError as error:
        # One class, or two without an evident positive, is no fault in a sheet for predict or --positive.
        is_simple = len({plain_value(cell) for cell in cells if cell}) <= 2
        (warnings if is_simple and not (outcome.cut or outcome.classes) else problems).append(str(error))


def _split_problems(cohort: Manifest) -> Iterator[str]:
    rows = [row for row in cohort.rows if row.cell("split") or row.cell("label")]
    if any(cohort.column("split")):
        try:
            given = [row.cell("split") for row in rows]
            assign_splits(
                [row.patient_id for row in rows], np.zeros(len(rows)), given, source=cohort.path.name
            )
        except InputError as error:
            yield str(error)


def _mixed_units(cohort: Manifest, found: Sequence[Inspection]) -> Iterator[str]:
    by_column: dict[str, dict[bool, list[str]]] = defaultdict(lambda: defaultdict(list))
    for row, each in zip(cohort.rows, found, strict=True):
        for column, scan in each.scans.items():
            by_column[column][scan.pixel_size_mm is not None].append(row.case_id)
    for column, cases in by_column.items():
        if len(cases) == 2:
            yield (
                f"the pixel size of '{column}' is known for {len(cases[True])} cases but not for "
                f"{', '.join(cases[False])}, so size features would mix millimetres and pixels. Fill in "
                "'pixel_spacing_mm' for those."
            )


def _check_copies(
    cohort: Manifest, found: Sequence[Inspection], problems: list[str], warnings: list[str]
) -> None:
    """One scan under two patients' IDs can fall on both sides of a split."""
    rows_of = defaultdict(list)
    for row, each in zip(cohort.rows, found, strict=True):
        for digest in list(each.hashes.values())[:1]:
            rows_of[digest].append(row)
    for rows in rows_of.values():
        if len({row.patient_id for row in rows}) > 1:
            is_split = len({row.cell("split").lower() for row in rows}) > 1
            (problems if is_split else warnings).append(
                f"{listing(row.case_id for row in rows)} have the same image but different patients. Give "
                "them one patient_id and one split, or remove the copies."
            )
