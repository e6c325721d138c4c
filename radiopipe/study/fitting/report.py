"""What a development found, as the study that the report is made from."""

import logging
from collections import Counter
from collections.abc import Sequence

import numpy as np

from radiopipe.errors import listing
from radiopipe.modelling.fusion import Fusion
from radiopipe.modelling.methods import account_for, chosen_settings, describe, short_description
from radiopipe.modelling.nested import Nested
from radiopipe.modelling.search import Search
from radiopipe.report import study as report
from radiopipe.study.fitting.model_file import freeze
from radiopipe.study.fitting.model_report import (
    add_importance,
    described_cases,
    missing_counts,
    model_methods,
    predictions,
    reported,
)
from radiopipe.study.fitting.models import Development, Fitted
from radiopipe.study.fitting.plan import Part
from radiopipe.study.fitting.validation import Further

logger = logging.getLogger(__name__)


def build_study(
    development: Development, sets: Sequence[Fitted], nested: dict[str, Nested], further: Further
) -> report.Study:
    """Apply the frozen models to the held-out cases, and gather the rest."""
    cohort, pipeline = development.cohort, development.pipeline
    models = [_model(development, fitted, nested.get(fitted.plan.name), further) for fitted in sets]
    if dropped := {k: v for m in models if m.selection for k, v in m.selection.dropped.items()}:
        logger.info(f"Dropped as unusable: {listing(f'{name} ({why})' for name, why in dropped.items())}.")
    return report.Study(
        "development",
        described_cases(cohort.table, cohort.labels.codes, cohort.labels.classes, cohort.splits.tolist()),
        models,
        evaluation=pipeline.evaluation,
        report=pipeline.report,
        seed=pipeline.seed,
        label_column=pipeline.outcome.column,
        left_out=cohort.left_out,
        missing=missing_counts(cohort.table),
        record=cohort.table.record,
        methods=_methods(development, sets, further),
        limits=_limits(development, sets[0]),
        extra=_reliability(development),
    )


def _model(development: Development, fitted: Fitted, nested: Nested | None, further: Further) -> report.Model:
    cohort, plan = development.cohort, fitted.plan
    entry = reported(plan.name, freeze(fitted), development.pipeline.evaluation.cutoff)
    entry.no_cv_reason = plan.no_cv_reason
    if nested is not None:
        entry.predictions["cv"] = predictions(
            development.train, nested.probabilities, nested.cutoffs, development.folds
        )
    if plan.name in further.by_site:
        entry.predictions[report.BY_SITE] = predictions(
            np.arange(len(cohort.splits)), *further.by_site[plan.name]
        )
    for split in ("validation", "test"):
        rows = cohort.rows(split)
        is_spent = np.isin(rows, fitted.cutoff_rows).any() or any(
            cohort.seen_by(p)[rows].any() for p in plan.learned
        )
        if len(rows) and not is_spent:
            entry.predictions[split] = predictions(rows, development.predict(fitted, rows))
    rows = cohort.rows("test") if "test" in entry.predictions else development.train
    add_importance(
        entry,
        fitted.model,
        development.inputs(fitted.model, rows),
        cohort.labels.codes[rows],
        development.seed,
    )
    entry.repeated_aucs = further.repeated.get(plan.name, ())
    entry.permuted_aucs = further.permuted.get(plan.name, ())
    entry.extra = {"settings": chosen_settings(fitted.learner)}
    _add_selection(entry, development, fitted, nested.frequency if nested else {})
    return entry


def _add_selection(
    entry: report.Model, development: Development, fitted: Fitted, frequency: dict[str, float]
) -> None:
    learner, parts = fitted.learner, list(fitted.plan.parts.values())
    if isinstance(learner, Search):
        entry.selection = _selection(learner, parts[0], development, frequency)
    elif isinstance(learner, Fusion):
        dropped: dict[str, str] = {}
        for component, member, part in zip(entry.components, learner.members.values(), parts, strict=True):
            component.description = short_description(member, len(component.features))
            if isinstance(member, Search):
                own = {name: frequency[name] for name in frequency if name in member.data.features}
                component.selection = _selection(member, part, development, own)
                dropped |= component.selection.dropped
        funnel = [
            ("Extracted", sum(len(part.columns) for part in parts)),
            ("In the providers' models", len(entry.features)),
        ]
        entry.selection = report.Selection(
            [*funnel, ("Scores fused", len(fitted.model.inputs.names))], dropped=dropped
        )


def _selection(
    search: Search, part: Part, development: Development, frequency: dict[str, float]
) -> report.Selection:
    account, funnel = account_for(search), [("Extracted", len(part.columns))]
    if development.reliability is not None:
        funnel.append((f"ICC above {development.pipeline.icc.threshold:g}", len(search.data.features)))
    return report.Selection(
        funnel + account.funnel,
        {count: mean for count, (mean, _) in account.curve.items()},
        {count: error for count, (_, error) in account.curve.items()},
        account.count,
        frequency,
        account.dropped,
    )


def _reliability(development: Development) -> dict[str, object]:
    if (found := development.reliability) is None:
        return {}
    features = development.cohort.table.features
    values = {kind: dict(zip(features, iccs.tolist(), strict=True)) for kind, iccs in found.iccs.items()}
    dropped = [name for name, passed in zip(features, found.passed, strict=True) if not passed]
    return {
        "icc": {
            **found.settings.model_dump(),
            "patients": found.patients,
            "dropped": dropped,
            "values": values,
        }
    }


def _methods(development: Development, sets: Sequence[Fitted], further: Further) -> dict[str, str]:
    methods = {"Split": _split_methods(development)}
    if development.reliability is not None:
        methods["Reproducibility"] = development.reliability.methods()
    methods |= model_methods({fitted.plan.name: describe(fitted.learner) for fitted in sets})
    methods["Validation"] = " ".join(_validation_methods(development, sets, further))
    return methods


def _split_methods(development: Development) -> str:
    cohort = development.cohort
    sizes = Counter(dict(zip(cohort.patients, cohort.splits, strict=True)).values())
    words = {"train": "training", "validation": "validation", "test": "testing"}
    parts = ", ".join(f"{sizes[split]:,} for {word}" for split, word in words.items() if sizes[split])
    how = "split at random, stratified by outcome" if cohort.is_drawn else "split as the table specified"
    if cohort.learned:
        how = f"split as for the training of {listing(cohort.learned)}"
    return f"Patients were {how}: {parts}. All of a patient's cases stayed together, in folds too."


def _validation_methods(development: Development, sets: Sequence[Fitted], further: Further) -> list[str]:
    wanted, parts = development.pipeline.evaluation, []
    if any(not fitted.plan.no_cv_reason for fitted in sets):
        parts.append(
            f"Cross-validation on the training set was nested: for each of {wanted.folds} stratified folds, "
            f"every step from imputation to the cutoff was fitted and chosen again on the other "
            f"{wanted.folds - 1}."
        )
    parts += [
        f"'{s.plan.name}' has no cross-validated figure. {s.plan.no_cv_reason}"
        for s in sets
        if s.plan.no_cv_reason
    ]
    if not isinstance(wanted.cutoff, float):
        apart = [f"'{s.plan.name}'" for s in sets if not np.array_equal(s.cutoff_rows, development.train)]
        parts.append(
            "The cutoff was found on out-of-fold predictions for the training set." * (len(apart) < len(sets))
        )
        parts.append(f"For {listing(apart)}, the cutoff was found on validation cases." * bool(apart))
    parts.append("Models and cutoffs were frozen before any test case was scored.")
    if len(sets) > 1:
        parts.append(
            f"All models shared the split and the folds; '{sets[0].plan.name}' was named primary beforehand."
        )
    if further.by_site:
        parts.append(
            "Each site's cases were also predicted by repeating the whole development on all other sites."
        )
    if further.repeated:
        parts.append(
            f"The development was repeated on {wanted.repeats} random splits, the main one included."
        )
    if further.permuted:
        parts.append(
            f"For the permutation test, the nested cross-validation was repeated on {wanted.permutations:,} "
            "shuffles of the training patients' outcomes."
        )
    if further.skipped:
        parts.append(
            f"Further validation passed over {listing(further.skipped)}, for using trained providers."
        )
    return list(filter(None, parts))


def _limits(development: Development, primary: Fitted) -> list[str]:
    is_found = not isinstance(development.pipeline.evaluation.cutoff, float)
    if is_found and primary.plan.in_sample and np.array_equal(primary.cutoff_rows, development.train):
        return ["The cutoff comes from patients that the network was trained on, and may suit others badly."]
    return []
