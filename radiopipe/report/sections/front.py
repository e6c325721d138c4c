"""Page one: all that a clinician needs, on one sheet."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from radiopipe.errors import listing
from radiopipe.report.diagrams import icon_array
from radiopipe.report.document import Block, Bullets, Chart, Columns, Heading, Paragraph, Table
from radiopipe.report.evaluation import Judged
from radiopipe.report.limits import verdict
from radiopipe.report.plots import Curve, roc_chart
from radiopipe.report.results import Results
from radiopipe.report.study import Study, calls_of
from radiopipe.report.wording import (
    SYNTHETIC,
    class_names,
    counted,
    cutoff_origin,
    cutoff_text,
    fixed,
    joined,
    micro_chance,
    outcome_text,
    part_name,
    percent,
    rule_text,
    sentence,
    shortened,
    significant,
    unit,
    with_interval,
)

MOST_CLASSES = 5  # shown one by one on this page


def _ratio(value: float) -> str:
    return fixed(value) if value < 1 else fixed(value, 1) if value < 100 else significant(value)


_MEASURES: list[tuple[str, str, Callable[[float], str]]] = [
    ("Sensitivity", "sensitivity", percent),
    ("Specificity", "specificity", percent),
    ("Positive predictive value (PPV)", "ppv", percent),
    ("Negative predictive value (NPV)", "npv", percent),
    ("Positive likelihood ratio", "lr_positive", _ratio),
    ("Negative likelihood ratio", "lr_negative", _ratio),
    ("Area under the ROC curve (AUC)", "auc", fixed),
]


def front_page(results: Results) -> list[Block]:
    """What is predicted, the rule, how well it did, and its limits."""
    study, headline = results.study, results.headline
    blocks: list[Block] = (
        [Paragraph(SYNTHETIC, "Synthetic data.", "warning")] if study.report.synthetic else []
    )
    if warning := verdict(results):
        blocks.append(warning)
    origin = "" if results.primary.cutoff is None else cutoff_origin(study, results.primary)
    if origin and not study.binary:
        origin = f"To ask about one class alone, use that class’s own cutoff. {origin}"
    blocks += [Paragraph(origin, rule_text(study, results.primary), "rule"), _about(results)]
    if headline is None:
        blocks += [Heading("Calls"), _calls(results)]
    else:
        blocks += [Heading(_tested_on(headline)), (_binary_table if study.binary else _class_table)(headline)]
        roc = _roc(results, headline)
        lines = 1 + (len(_curves(results, headline)))
        icons, words = (_binary_frequencies if study.binary else _class_frequencies)(headline, lines)
        blocks += [Columns([[roc], [icons]]), words]
    return [*blocks, Heading("Limits"), Bullets(results.limits)]


def _about(results: Results) -> Table:
    study, model = results.study, results.primary
    patients, splits = np.asarray(study.cases.patients), np.asarray(study.cases.splits)
    building, testing = (len(set(patients[(splits == "test") == side])) for side in (False, True))
    source = counted(len(set(patients)), "patient")
    if unit(study) == "case":
        source += f" with {counted(len(patients), 'case')}"
    if study.kind == "development" and testing:
        source += f": {building:,} to build the model, and {testing:,} held out to test it"
    elif study.kind == "comparison" and building:
        source += f": {testing:,} judged, and {building:,} used only to find cutoffs"
    elif study.trained_on:
        source += f", of whom {testing:,} are new and eligible" if building else ""
        source += f". The model was built earlier, on {counted(study.trained_on, 'patient')}"
    name = shortened(model.name, 60)
    outcome = outcome_text(study)
    if not study.report.outcome and class_names(study) == ["negative", "positive"] != list(
        study.cases.classes
    ):
        outcome += f" ({study.cases.classes[1]} or {study.cases.classes[0]} in the sheet)"
    rows = [
        ["Predicts", sentence(outcome)],
        [
            "For whom",
            sentence(study.report.population or "patients like those studied; not described further"),
        ],
        ["Patients", sentence(source)],
        ["Model", shortened(f"“{name}”: {model.description}" if model.description else name, 200) + "."],
    ]
    if others := results.contenders[1:]:
        aucs = [f"{shortened(one.model.name, 30)} {fixed(one.performance['auc'].value)}" for one in others]
        rows.append(["Others’ AUC", f"{listing(aucs, 6)} (see Comparison)."])
    return Table("", ["", ""], rows, text_columns=2)


def _tested_on(headline: Judged) -> str:
    study = headline.study
    where = {
        "test": {"development": "held-out ", "external": "new ", "comparison": ""}[study.kind],
        "validation": "validation ",
        "cv": "cross-validated ",
    }[headline.part]
    return f"Performance in {counted(len(headline.rows), where + unit(study))}"


def _binary_table(headline: Judged) -> Table:
    figures, who = headline.performance, f"{unit(headline.study)}s"
    (tn, fp), (fn, tp) = figures.confusion
    no, yes = (f"“{name}”" for name in class_names(headline.study))
    meanings = {
        "sensitivity": f"Finds {tp:,} of the {tp + fn:,} {yes} {who}",
        "specificity": f"Clears {tn:,} of the {tn + fp:,} {no} {who}",
        "ppv": f"{tp:,} of {tp + fp:,} positive calls were right",
        "npv": f"{tn:,} of {tn + fn:,} negative calls were right",
        "lr_positive": "A positive call multiplies the odds by this",
        "lr_negative": "A negative call multiplies the odds by this",
        "auc": "0.5 is a coin toss, and 1 is perfect",
    }
    return Table(
        "",
        ["Measure", "Result (95% CI)", "In plain words"],
        [[name, with_interval(figures[key], style), meanings[key]] for name, key, style in _MEASURES],
        f"PPV and NPV hold where {percent(headline.labels.mean())} of {who} are {yes}, as here. CI, "
        "confidence interval.",
        text_columns=3,
    )


def _class_table(headline: Judged) -> Table:
    figures, names = headline.performance, class_names(headline.study)
    shown = list(figures.classes.items())[:MOST_CLASSES]
    rows = [[name, *(with_interval(one[key], style) for _, one in shown)] for name, key, style in _MEASURES]
    if headline.model.cutoff is not None:
        rows.insert(0, ["Cutoff, at or above", *(cutoff_text(headline.model, code) for code, _ in shown)])
    note = (
        "Each class against the rest, with 95% intervals. Over all classes, the AUC is "
        f"{with_interval(figures['auc'], fixed)} as a mean (macro), where 0.5 is a coin toss, and "
        f"{with_interval(figures['micro_auc'], fixed)} pooled (micro). {micro_chance(headline.labels)}"
    )
    if len(shown) < len(figures.classes):
        note += " The other classes are under Performance."
    header = [f"{names[code]} (n\u00a0=\u00a0{(headline.labels == code).sum():,})" for code, _ in shown]
    return Table("", ["Measure", *header], rows, note)


def _curves(results: Results, headline: Judged) -> list[Curve]:
    study, calls_only = results.study, headline.model.output == "call"
    if not study.binary:
        names = class_names(study)
        return [Curve(names[one[0]], *one[1:], calls_only) for one in headline.against_rest()[:MOST_CLASSES]]
    cv = results.judged[headline.model.name].get("cv")
    shown = [headline, cv] if cv and cv is not headline else [headline]
    return [
        Curve(
            part_name(study, one.part),
            one.labels == 1,
            one.scores,
            one.performance,
            calls_only,
            one is not headline,
        )
        for one in shown
    ]


def _roc(results: Results, headline: Judged) -> Chart:
    cutoff = headline.model.cutoff
    point = f"At the cutoff, {cutoff_text(headline.model)}" if isinstance(cutoff, float) else "At the cutoff"
    point = "The calls" if headline.model.output == "call" else point
    return roc_chart(
        "roc", "ROC curve: the nearer the top left, the better.", _curves(results, headline), point
    )


def in_hundred(counts: NDArray, total: int = 100) -> NDArray:
    """Whole numbers in the counts' proportions that add up to `total`, by largest remainders."""
    exact = counts * total / max(counts.sum(), 1)
    whole = np.floor(exact).astype(int)
    whole[np.argsort(whole - exact, kind="stable")[: total - whole.sum()]] += 1
    return whole


def _right_and_wrong(headline: Judged) -> list[NDArray]:
    """Of 100 cases, how many of each class are called right and wrong."""
    confusion = headline.performance.confusion
    sizes, right = confusion.sum(axis=1), confusion.diagonal()
    return [
        in_hundred(np.array([hits, size - hits]), share)
        for hits, size, share in zip(right, sizes, in_hundred(sizes), strict=True)
    ]


def _binary_frequencies(headline: Judged, key_lines: int) -> tuple[Chart, Paragraph]:
    (cleared, alarms), (found, missed) = _right_and_wrong(headline)
    no, yes = class_names(headline.study)
    groups = [
        (f"{shortened(yes, 30)}, found", found, 1, True),
        (f"{shortened(yes, 30)}, missed", missed, 1, False),
        (f"{shortened(no, 30)}, false alarm", alarms, 0, False),
        (f"{shortened(no, 30)}, cleared", cleared, 0, True),
    ]
    text = (
        f"about {found + missed} are truly “{yes}”: the rule finds {found} and misses {missed}. The other "
        f"{cleared + alarms} are “{no}”: it clears {cleared} and raises a false alarm in {alarms}."
    )
    return _frequencies(headline.study, groups, text, key_lines)


def _class_frequencies(headline: Judged, key_lines: int) -> tuple[Chart, Paragraph]:
    names, counts = class_names(headline.study), _right_and_wrong(headline)
    right = sum(pair[0] for pair in counts)
    groups = [("called right", right, 0, True), ("called wrong", 100 - right, 1, False)]
    each = [
        f"{hits} of the {hits + misses} “{name}”" for name, (hits, misses) in zip(names, counts, strict=True)
    ]
    text = f"about {right} are given the right class" + (
        f": {joined(each)}." if len(each) <= MOST_CLASSES else "."
    )
    return _frequencies(headline.study, groups, text, key_lines)


def _frequencies(
    study: Study, groups: list[tuple[str, int, int, bool]], text: str, key_lines: int
) -> tuple[Chart, Paragraph]:
    like = f"100 {unit(study)}s like these"
    return icon_array(groups, f"{like}. Hollow figures are wrong calls.", key_lines), Paragraph(
        text, f"Of {like},"
    )


def _calls(results: Results) -> Table:
    model, names = results.primary, class_names(results.study)
    calls = np.concatenate([calls_of(model, predictions) for predictions in model.predictions.values()])
    counts = np.bincount(calls, minlength=len(names))
    rows = [
        [name, f"{count:,}", percent(count / len(calls))] for name, count in zip(names, counts, strict=True)
    ]
    return Table("", ["Call", f"{unit(results.study).capitalize()}s", "Share"], rows)
