"""Models, readers and confounders side by side."""

from collections.abc import Iterator

from radiopipe.report.confounders import CONFOUNDERS
from radiopipe.report.document import Block, Paragraph, Section, Table
from radiopipe.report.evaluation import ALL_PAIRS_UP_TO, Comparison, Judged, Test
from radiopipe.report.plots import Curve, roc_chart
from radiopipe.report.results import Results
from radiopipe.report.sections.performance import MEASURES
from radiopipe.report.wording import (
    NONE,
    class_names,
    cutoff_text,
    fixed,
    micro_chance,
    p_value,
    part_name,
    unit,
    with_interval,
)

_MOST_CURVES = 10


def comparison_section(results: Results, headline: Judged) -> Section:
    """Every model on the same cases, and the tests between them."""
    study, contenders = results.study, results.contenders
    where = part_name(study, headline.part).lower()
    intro = f"“{headline.model.name}” is the primary model because it was named first, not by its results."
    blocks: list[Block] = [Paragraph(intro), _overview(results, headline)]
    if study.binary:
        blocks += [
            _figures(f"At each cutoff: {where}.", contenders, ["sensitivity", "specificity", "ppv", "npv"]),
            _figures(f"Further measures: {where}.", contenders, ["accuracy", "f1", "average_precision"]),
        ]
        curves = [
            Curve(one.model.name, one.labels == 1, one.scores, one.performance, one.model.output == "call")
            for one in contenders[:_MOST_CURVES]
        ]
        first = f" of the first {_MOST_CURVES}" if len(contenders) > _MOST_CURVES else ""
        blocks.append(
            roc_chart("roc_compared", f"ROC curves{first}: {where}.", curves, "At its cutoff", wide=True)
        )
    else:
        chance = micro_chance(headline.labels)
        blocks += [
            _figures(f"Over all classes: {where}.", contenders, ["micro_auc", "accuracy"], chance),
            _by_class(results),
        ]
    return Section("Comparison", [*blocks, *_tests(results)])


def confounding_section(results: Results, headline: Judged) -> Section:
    """What simple variables achieve without the model."""
    study, checks = results.study, results.confounders
    intro = (
        "A model can score well by reading something simpler than disease. Each variable below is used "
        "alone, as if it were the model. An AUC clearly above 0.5 for pixel size, site or scanner means "
        "that the way of scanning betrays the outcome, and the model may have learned that."
    )
    blocks: list[Block] = [Paragraph(intro)]
    rows = [
        [
            CONFOUNDERS[check.column],
            with_interval(check.overall, fixed) if check.overall else "does not vary",
            with_interval(check.held_out, fixed),
            with_interval(check.model_gain.difference if check.model_gain else None, fixed),
            p_value(check.model_gain.p) if check.model_gain else NONE,
        ]
        for check in checks
    ]
    if rows:
        where = part_name(study, headline.part).lower()
        header = [
            "Variable alone",
            f"AUC, all {unit(study)}s",
            f"AUC, {where}",
            "The model’s gain in AUC",
            "p",
        ]
        learned = "training patients" if "train" in study.cases.splits else "same patients"
        note = (
            f"A variable’s direction, or each site’s cross-validated rate, comes from the {learned}, so an "
            "AUC below 0.5 means only that it tells nothing. The gain is the model’s AUC minus the "
            f"variable’s ({where}; paired DeLong test, uncorrected)."
        )
        blocks.append(Table("What single variables achieve.", header, rows, note))
    checked = {check.column for check in checks} | {"scanner"}
    if absent := [title.lower() for column, title in CONFOUNDERS.items() if column not in checked]:
        blocks.append(Paragraph(f"The table does not record: {', '.join(absent)}.", "Not checked."))
    return Section("Confounding check", blocks)


def _overview(results: Results, headline: Judged) -> Table:
    study = results.study
    parts = list(
        dict.fromkeys(
            part for part in ("cv", headline.part) if any(part in j for j in results.judged.values())
        )
    )
    rows = []
    for model in study.models:
        judged = results.judged[model.name]
        size = f"{len(judged[headline.part].rows):,}" if headline.part in judged else NONE
        areas = [with_interval(judged[part].performance["auc"]) if part in judged else NONE for part in parts]
        rows.append(
            [model.name, model.description, *([cutoff_text(model)] if study.binary else []), size, *areas]
        )
    area = "AUC" if study.binary else "Macro AUC"
    titles = [f"{area}, {part_name(study, part).lower()}" for part in parts]
    header = ["Name", "What it is", *(["Cutoff"] if study.binary else []), "n", *titles]
    reasons = dict.fromkeys(
        model.no_cv_reason for model in study.models if model.no_cv_reason and "cv" in parts
    )
    return Table("Side by side, with 95% intervals.", header, rows, " ".join(reasons), text_columns=2)


def _figures(caption: str, contenders: list[Judged], keys: list[str], note: str = "") -> Table:
    rows = [
        [one.model.name, *(with_interval(one.performance[key], MEASURES[key][1]) for key in keys)]
        for one in contenders
    ]
    return Table(caption, ["Name", *(MEASURES[key][0] for key in keys)], rows, note)


def _by_class(results: Results) -> Table:
    keys, rows = ["auc", "sensitivity", "specificity"], []
    for code, name in enumerate(class_names(results.study)):
        rows.append([f"{name}, against the rest"])
        for one in results.contenders:
            if figures := one.performance.classes.get(code):
                rows.append(
                    [one.model.name, *(with_interval(figures[key], MEASURES[key][1]) for key in keys)]
                )
    return Table("Each class, at its own cutoff.", ["Name", *(MEASURES[key][0] for key in keys)], rows)


def _tests(results: Results) -> Iterator[Table]:
    study, pairs = results.study, results.comparisons
    correction = study.evaluation.correction
    header = ["A", "B", "AUC of A − B (95% CI)", "z", "p"]
    note = "A large p does not show that two are equal. Intervals are not corrected."
    if correction != "none":
        header.append(f"p, {correction.capitalize()}")
    if len(results.contenders) > ALL_PAIRS_UP_TO:
        note += " Each is compared with the primary model alone."

    def row(pair: Comparison, test: Test) -> list[str]:
        found = test.result
        figures = [
            with_interval(found.difference),
            fixed(found.z, 3),
            p_value(found.p),
            p_value(test.p_adjusted),
        ]
        return [pair.a, pair.b, *figures][: len(header)]

    if pairs:
        caption = "Paired DeLong tests" + ("." if study.binary else " of the macro AUC.")
        yield Table(caption, header, [row(pair, pair.overall) for pair in pairs], note, 2)
    if rows := [row(pair, pair.at_cutoff) for pair in pairs if pair.at_cutoff]:
        why = "Calls lose AUC against a graded score of equal skill, so here the score is cut to calls too."
        yield Table("Paired DeLong tests of calls against calls.", header, rows, why, 2)
    for code, name in enumerate(class_names(study)):
        if found := [row(pair, pair.classes[code]) for pair in pairs if code in pair.classes]:
            rows += [[f"{name}, against the rest"], *found]
    if rows and not study.binary:
        yield Table("Paired DeLong tests for each class.", header, rows, note, 2)
