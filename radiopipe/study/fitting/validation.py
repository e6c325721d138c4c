"""Further validation, which repeats the whole development: by site, on other splits, and on shuffled labels.

None of it touches the stored model.
"""

import logging
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, TypeVar

import numpy as np
from joblib import Parallel, delayed, parallel_config
from numpy.typing import NDArray

from radiopipe.errors import InputError, listing
from radiopipe.modelling.logits import logit_auc, to_logits
from radiopipe.modelling.search import affordable_workers
from radiopipe.progress import track
from radiopipe.study.fitting.cohort import Cohort
from radiopipe.study.fitting.models import Development
from radiopipe.study.fitting.plan import Plan
from radiopipe.study.labelled import split_cases
from radiopipe.study.pipeline import Pipeline

logger = logging.getLogger(__name__)
T = TypeVar("T")


@dataclass
class Further:
    """Results by feature set, and the sets that were passed over."""

    by_site: dict[str, NDArray] = field(default_factory=dict)  # (probabilities or cutoffs, all rows, scores)
    repeated: dict[str, list[float]] = field(default_factory=dict)
    permuted: dict[str, list[float]] = field(default_factory=dict)
    skipped: list[str] = field(default_factory=list)


def check_further(cohort: Cohort, plans: Sequence[Plan], pipeline: Pipeline) -> None:
    """Refuse what cannot be done, before any long work."""
    wanted, path = pipeline.evaluation, cohort.table.path
    if wanted.leave_one_site_out and ("" in cohort.sites or len(set(cohort.sites)) < 2):
        raise InputError(f"{path}: leave_one_site_out needs a 'site' for every case, and two or more sites.")
    if wanted.leave_one_site_out and any(
        part.settings.combat for plan in plans for part in plan.parts.values()
    ):
        raise InputError(
            "ComBat cannot harmonise a site that it has not seen, so it cannot be combined with "
            "leave_one_site_out. Turn one of them off."
        )
    if wanted.repeats > 1 and not cohort.is_drawn and not cohort.learned:
        raise InputError(
            f"{path} fixes its own 'split', so it cannot be drawn again. Remove that column, or "
            "evaluation.repeats."
        )


def validate_further(cohort: Cohort, plans: Sequence[Plan], pipeline: Pipeline, jobs: int) -> Further:
    """Whatever `evaluation` asks for. Sets that use a trained provider would need it trained again."""
    wanted, further = pipeline.evaluation, Further()
    if not (wanted.leave_one_site_out or wanted.repeats > 1 or wanted.permutations):
        return further
    further.skipped = [plan.name for plan in plans if plan.learned]
    if further.skipped:
        logger.warning(
            f"Further validation passes over {listing(further.skipped)}: it would leak through training."
        )
    if not (plans := [plan for plan in plans if not plan.learned]):
        return further
    jobs = affordable_workers(jobs, cohort.table.values.nbytes)

    def each(job: Callable[..., dict[str, T]], tasks: Sequence[Any], title: str) -> dict[str, list[T]]:
        with parallel_config("loky", n_jobs=jobs if len(tasks) > 10 else 1, inner_max_num_threads=1):
            results = Parallel(return_as="generator")(
                map(delayed(partial(job, cohort, plans, pipeline)), tasks)
            )
            done = list(track(results, title, len(tasks)))
        return {plan.name: [result[plan.name] for result in done] for plan in plans}

    if wanted.leave_one_site_out:
        parts = each(_without_site, np.unique(cohort.sites).tolist(), "Leaving out each site")
        further.by_site = {name: np.sum(found, axis=0) for name, found in parts.items()}
    if wanted.repeats > 1:
        seeds = range(pipeline.seed, pipeline.seed + wanted.repeats)
        further.repeated = each(_on_another_split, seeds, "Repeating the split")
    if wanted.permutations:
        further.permuted = each(_on_shuffled_labels, range(wanted.permutations), "Shuffling labels")
    return further


def _without_site(cohort: Cohort, plans: Sequence[Plan], pipeline: Pipeline, site: str) -> dict[str, NDArray]:
    """The site's probabilities and cutoffs, with 0 in other rows."""
    held = np.flatnonzero(cohort.sites == site)
    train = np.flatnonzero(~np.isin(cohort.patients, cohort.patients[held]))  # a patient may have moved
    found = {}
    try:
        development = Development(cohort, pipeline, train, pipeline.seed)
        for plan in plans:
            fitted = development.fit(plan)
            found[plan.name] = np.zeros((2, len(cohort.sites), len(fitted.cutoffs)))
            found[plan.name][0, held] = development.predict(fitted, held)
            found[plan.name][1, held] = fitted.cutoffs
    except InputError as error:
        raise InputError(f"With site '{site}' left out: {error}") from None
    return found


def _on_another_split(
    cohort: Cohort, plans: Sequence[Plan], pipeline: Pipeline, seed: int
) -> dict[str, float]:
    codes = cohort.labels.codes
    splits = split_cases(cohort.patients, codes, pipeline.model_copy(update={"seed": seed}))
    test = np.flatnonzero(splits == "test")
    try:
        development = Development(cohort, pipeline, np.flatnonzero(splits == "train"), seed)
        return {
            plan.name: _auc(codes[test], development.predict(development.fit(plan), test)) for plan in plans
        }
    except InputError as error:
        raise InputError(f"In the repeated split of seed {seed}: {error}") from None


def _on_shuffled_labels(
    cohort: Cohort, plans: Sequence[Plan], pipeline: Pipeline, index: int
) -> dict[str, float]:
    train, codes = cohort.rows("train"), cohort.labels.codes.copy()
    codes[train] = shuffle_by_patient(codes[train], cohort.patients[train], [pipeline.seed, index])
    shuffled = replace(cohort, labels=replace(cohort.labels, codes=codes))
    development = Development(shuffled, pipeline, train, pipeline.seed)
    return {plan.name: _auc(codes[train], development.cross_validate(plan).probabilities) for plan in plans}


def shuffle_by_patient(codes: NDArray, patients: NDArray, seed: Sequence[int]) -> NDArray:
    """Swap whole patients' labels, among patients with as many cases, so that their likeness is kept."""
    rows_of, alike = defaultdict(list), defaultdict(list)
    for row, patient in enumerate(patients):
        rows_of[patient].append(row)
    for rows in rows_of.values():
        alike[len(rows)].append(rows)
    random, shuffled = np.random.default_rng(seed), codes.copy()
    for group in map(np.array, alike.values()):
        shuffled[group] = codes[random.permutation(group)]
    return shuffled


def _auc(labels: NDArray, probabilities: NDArray) -> float:
    return float(
        logit_auc(labels, probabilities if probabilities.shape[1] == 1 else to_logits(probabilities))
    )
