"""`select-and-fit`: a feature table to frozen models and their report."""

from collections.abc import Sequence
from pathlib import Path

from threadpoolctl import threadpool_limits

from radiopipe import limits
from radiopipe.cohort.table import read_table
from radiopipe.files import MODEL_FILE, check_output_folder, output_folder
from radiopipe.report.document import Section
from radiopipe.report.results import write_results
from radiopipe.report.rivals import check_rivals
from radiopipe.study.finished import Finished
from radiopipe.study.fitting.cohort import load_cohort
from radiopipe.study.fitting.model_file import write_model_file
from radiopipe.study.fitting.models import Development
from radiopipe.study.fitting.plan import plan_sets
from radiopipe.study.fitting.report import build_study
from radiopipe.study.fitting.validation import check_further, validate_further
from radiopipe.study.pipeline import RUN_ENTRIES, PipelineLike, load_pipeline


def select_and_fit(
    table: str | Path,
    output: str | Path,
    pipeline: PipelineLike = None,
    *,
    outcomes: str | Path | None = None,
    label: str | None = None,
    positive: str | None = None,
    seed: int | None = None,
    encoding: str | None = None,
    jobs: int | None = None,
    report: bool = True,
    sections: Sequence[Section] = (),
) -> Finished:
    """Split the table's patients, fit each feature set, validate it, and write the results folder `output`.

    `outcomes` is a sheet to join by ID. Without `report`, only the JSON and CSV files are written, which is
    much quicker. `sections` are added to the report.
    """
    limits.check_jobs(jobs)
    jobs = limits.threads() if jobs is None or jobs == -1 else jobs
    output, settings = Path(output), load_pipeline(pipeline).with_options(label, positive, seed)
    check_output_folder(output, RUN_ENTRIES, MODEL_FILE)
    cohort = load_cohort(read_table(table, outcomes, settings.outcome.column, encoding), settings)
    settings = settings.on_synthetic_data() if cohort.table.record.get("synthetic") else settings
    plans = plan_sets(cohort, settings)
    check_rivals(settings.evaluation, cohort.table.meta, [plan.name for plan in plans])
    check_further(cohort, plans, settings)
    # Sums that are split across threads round differently, and results must not depend on the cores.
    with threadpool_limits(1), output_folder(output, RUN_ENTRIES, MODEL_FILE) as draft:
        development = Development(cohort, settings, cohort.rows("train"), settings.seed, jobs)
        nested = {plan.name: development.cross_validate(plan) for plan in plans if not plan.no_cv_reason}
        sets = [development.fit(plan) for plan in plans]
        write_model_file(draft, cohort, settings, sets)
        study = build_study(development, sets, nested, validate_further(cohort, plans, settings, jobs))
        study.sections += sections
        results = write_results(study, draft, render=report)
    last = f"Report: {output / 'report.html'}" if report else f"Model: {output / MODEL_FILE}"
    return Finished(output, results.content, f"{results.summary()}\n{last}")
