"""What the primary model is made of: its selection, coefficients, formula, nomogram and calculator."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import asdict

import numpy as np

from radiopipe.errors import listing
from radiopipe.report.charts import bar_chart
from radiopipe.report.diagrams import nomogram_chart
from radiopipe.report.document import Block, Heading, Paragraph, Section, Table, Widget
from radiopipe.report.nomogram import formula, nomogram, printable
from radiopipe.report.plots import count_chart
from radiopipe.report.study import Linear, Model, Selection, Study
from radiopipe.report.wording import NONE, class_names, counted, cutoff_text, fixed, sentence, significant

_MOST_BARS = 20
_MOST_LISTED = 40


def model_section(study: Study) -> Section | None:
    """None where nothing is known of the model's inside, as with a reader."""
    model = study.models[0]
    blocks = list(_selection(model, ""))
    if (linear := printable(model)) and isinstance(model.cutoff, float):
        blocks += [
            Heading("Coefficients and formula"),
            _coefficients(linear),
            *_formula(study, model, linear),
            Heading("Nomogram"),
            nomogram_chart(linear, model.cutoff, cutoff_text(model)),
            *_points(linear),
            Widget("calculator", {**asdict(linear), "cutoff": model.cutoff, "classes": class_names(study)}),
        ]
    else:
        blocks += _inputs(model, "")
    for part in model.components:
        suffix = f"_{part.name}"
        blocks += [Heading(f"The model behind {part.name}"), *_selection(part, suffix)]
        if linear := printable(part):
            blocks += [_coefficients(linear), Paragraph(formula(linear), style="code")]
        else:
            blocks += _inputs(part, suffix)
    return Section("The model", blocks) if blocks else None


def _selection(model: Model, suffix: str) -> Iterator[Block]:
    if model.description and model.features:
        yield Paragraph(sentence(model.description), f"{model.name}.")
    selection = model.selection or Selection()
    if selection.funnel:
        rows = [[step[:1].upper() + step[1:], f"{count:,}"] for step, count in selection.funnel]
        yield Table("Selection funnel, on the training patients.", ["Step", "Features left"], rows)
    by_reason = defaultdict(list)
    for name, reason in selection.dropped.items():
        by_reason[reason].append(name)
    for reason, names in by_reason.items():
        yield Paragraph(f"{listing(names, 12)}.", f"Dropped ({reason}):", "note")
    if len(selection.auc_by_count) > 1:
        yield count_chart(f"feature_count{suffix}", selection)
    if selection.frequency and min(selection.frequency.values()) < 1:
        shares = dict.fromkeys(model.features, 0.0) | selection.frequency
        ranked = sorted(shares, key=lambda name: (-shares[name], name))
        final = set(model.features) if len(model.features) <= _MOST_BARS else set()
        shown = final.union([name for name in ranked if name not in final][: _MOST_BARS - len(final)])
        caption = "How often each feature was chosen across folds. Those in the final model are dark."
        if len(ranked) > _MOST_BARS:
            caption += f" {len(ranked) - _MOST_BARS:,} others are not shown."
        bars = {name: 100 * shares[name] for name in ranked if name in shown}
        yield bar_chart(f"selection_frequency{suffix}", caption, bars, "Folds (%)", model.features)
    elif selection.frequency:
        yield Paragraph("Every fold chose the same features.")


def _inputs(model: Model, suffix: str) -> Iterator[Block]:
    if model.features:
        lead = f"{counted(len(model.features), 'input')}:"
        yield Paragraph(f"{listing(model.features, _MOST_LISTED)}.", lead)
    if model.importance:
        ranked = sorted(model.importance.items(), key=lambda item: (-item[1], item[0]))
        caption = (
            "Permutation importance: the AUC lost when an input is shuffled among patients. Inputs that "
            "resemble each other share their importance."
        )
        yield bar_chart(f"importance{suffix}", caption, dict(ranked[:_MOST_BARS]), "Fall in AUC")


def _coefficients(linear: Linear) -> Table:
    rows = [
        [
            term.name,
            fixed(np.exp(term.coefficient * term.sd)),
            significant(term.mean),
            significant(term.sd),
            NONE if term.fill is None else significant(term.fill),
        ]
        for term in sorted(linear.terms, key=lambda term: -abs(term.coefficient * term.sd))
    ]
    note = (
        "Mean and SD are those of the training patients. An odds ratio above 1 speaks for the positive "
        "class. No intervals are given, because ordinary ones are wrong after selection and shrinkage."
    )
    return Table("Coefficients.", ["Input", "Odds ratio per SD", "Mean", "SD", "If missing"], rows, note)


def _formula(study: Study, model: Model, linear: Linear) -> list[Block]:
    inputs = "Each input is in its raw units, as in the feature table."
    if model.components:
        inputs = "Each input is the score (the log odds) of one of the models described further down."
    rule = f"The call is “{class_names(study)[1]}” at a probability of {model.cutoff} or more."
    return [Paragraph(f"{inputs} {rule}", "The full formula."), Paragraph(formula(linear), style="code")]


def _points(linear: Linear) -> Iterator[Block]:
    points = nomogram(linear)
    rows = [[name, f"{zero:.10g}", f"{points.per_unit[name]:.10g}"] for name, zero in points.zero_at.items()]
    note = (
        "points = points per unit * (value - zero point). probability = 1 / (1 + exp(-score)), where "
        f"score = {points.base:.10g} + {points.per_point:.10g} * total points."
    )
    yield Table("The nomogram in numbers.", ["Input", "Zero point", "Points per unit"], rows, note)
