"""The training report: each fold's test figures, the DeLong tests, learning curves and Grad-CAM."""

from functools import partial
from math import ceil
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from radiopipe.files import safe_name, write_json
from radiopipe.networks.methods import describe_choice, describe_training
from radiopipe.networks.record import Record
from radiopipe.report.charts import line_styles
from radiopipe.report.document import Block, Chart, Document, Heading, Paragraph, Section, Table
from radiopipe.report.output import write_document
from radiopipe.report.results import plain
from radiopipe.report.wording import (
    NONE,
    SYNTHETIC,
    micro_chance,
    named_classes,
    p_value,
    significant,
    three,
    with_interval,
)
from radiopipe.stats.estimate import Estimate
from radiopipe.study.pipeline import Pipeline
from radiopipe.study.training.patches import patch_table
from radiopipe.study.training.testing import Tested

if TYPE_CHECKING:
    from matplotlib.figure import Figure

INTERVALS = {
    "logit": "DeLong's, on the logit scale",
    "delong": "DeLong's",
    "percentile": "bootstrap",
    "bca": "BCa",
}


def training_sections(tested: list[Tested], results: dict[str, Any], pipeline: Pipeline) -> list[Section]:
    """What a report says of the networks. It names no patient."""
    classes = tested[0].record.classes
    names = named_classes(classes, pipeline.report)
    method = INTERVALS[pipeline.evaluation.auc_interval or ("logit" if len(classes) == 2 else "bca")]
    note, networks = f"Intervals are 95% ({method}).", results["networks"]
    blocks: list[Block] = [_aucs(networks, "auc", "AUC" if len(classes) == 2 else "macro-AUC", note)]
    labels = np.array(max(([case.label for case in one.cases.values()] for one in tested), key=len))
    if len(classes) > 2 and len(set(labels)) > 1:
        blocks.append(_aucs(networks, "micro_auc", "micro-AUC", f"{micro_chance(labels)} {note}"))
    if results["patches"]:
        blocks.append(patch_table(results["patches"], pipeline.evaluation))
    if results["comparisons"]:
        blocks.append(_tests(results["comparisons"], dict(zip(classes, names, strict=True)), pipeline))
    details = [block for one in tested for block in _details(one, names)]
    return [Section("Networks on the test set", blocks), Section("How the networks learned", details)]


def write_training_report(
    folder: Path, tested: list[Tested], results: dict[str, Any], sections: list[Section], pipeline: Pipeline
) -> Path:
    """Write training.json and training.html, and return the latter."""
    write_json(folder / "training.json", plain(results))
    front: list[Block] = [
        Paragraph(
            "No network met the test patients in training or in the choice of its checkpoint. Picking the "
            "best row of a table below would use them, and flatter that row."
        ),
        _sizes(results["networks"]),
    ]
    if pipeline.report.synthetic:
        front.insert(0, Paragraph(SYNTHETIC, "Synthetic data.", "warning"))
    methods: list[Block] = [
        Paragraph(f"{one.record.methods} {describe_training(one.record)}", f"{one.name}.") for one in tested
    ]
    title = pipeline.report.title or "Trained networks"
    write_document(
        Document(title, "Training report", front, [*sections, Section("Methods", methods)]),
        folder / "training.html",
    )
    return folder / "training.html"


def _sizes(networks: dict[str, Any]) -> Table:
    """Times differ from run to run, so this table stays out of the study's own report."""
    rows = [
        [name, f"{one['parameters']:,}", significant(one["inference_ms"], 2) if one["n"] else NONE]
        for name, one in networks.items()
    ]
    note = "The time is the median of one fold's network on one test case, after reading it, on this machine."
    return Table("Size and speed", ["Network", "Parameters", "Inference, ms"], rows, note)


def _aucs(networks: dict[str, Any], key: str, kind: str, note: str) -> Table:
    def cell(figures: dict[str, Any] | None) -> str:
        return with_interval(Estimate(**figures[key]) if figures else None)

    most = max(len(one["folds"]) for one in networks.values())
    folds = range(most if most > 1 else 0)
    rows = [
        [
            name,
            *(cell(one["folds"][fold]) if fold < len(one["folds"]) else NONE for fold in folds),
            *(
                [three(float(np.mean([each[key]["value"] for each in one["folds"]] or np.nan)))]
                if folds
                else []
            ),
            cell(one["test"]),
        ]
        for name, one in networks.items()
    ]
    header = [*(f"Fold {fold + 1}" for fold in folds), "Average", "Ensemble"] if folds else [kind]
    if folds:
        note += (
            " The average is of the folds' figures; the ensemble, the mean of their scores, is what predicts."
        )
    count = max(one["n"] for one in networks.values())
    return Table(f"Test {kind} (n = {count:,})", ["Network", *header], rows, note)


def _tests(comparisons: list[dict[str, Any]], names: dict[str, str], pipeline: Pipeline) -> Table:
    cells: dict[tuple[str, str], dict[int | None, str]] = {}
    for test in comparisons:
        text = f"{three(test['difference']['value'])} ({p_value(test['p_corrected'])})"
        cells.setdefault((test["b"], names[test["class"]]), {})[test["fold"]] = text
    folds = [*sorted({test["fold"] for test in comparisons} - {None}), None]
    header = [f"Fold {fold}" for fold in folds[:-1]] + ["Ensemble" if len(folds) > 1 else "Difference"]
    correction = pipeline.evaluation.correction
    corrected = f", with the {correction.title()} correction over classes" * (
        correction != "none" and len(names) > 2
    )
    return Table(
        f"DeLong tests of '{comparisons[0]['a']}' against each other network",
        ["Against", "Class", *header],
        [[*key, *(row.get(fold, NONE) for fold in folds)] for key, row in cells.items()],
        f"The difference in that class's AUC, and in brackets its p value{corrected}. Nothing is corrected "
        "for the number of networks or folds.",
        text_columns=2,
    )


def _details(one: Tested, names: list[str]) -> list[Block]:
    record, stem = one.record, safe_name(one.name)
    caption = f"Learning curves of '{one.name}'. A dot marks each checkpoint."
    blocks: list[Block] = [
        Heading(one.name),
        Chart(f"loss-{stem}", caption, partial(_draw_curves, record), (6.9, 2.2)),
    ]
    if record.members[0].trials:
        blocks.append(_search(record))
    if one.examples:
        target = f"“{names[1]}”" if len(names) == 2 else "the class called"
        caption = (
            f"Grad-CAM of '{one.name}' on the first test cases of each class. Within a case, red marks the "
            f"strongest evidence for {target}."
        )
        size = (6.9, 1.45 * ceil(len(one.examples) / 3))
        blocks.append(Chart(f"gradcam-{stem}", caption, partial(_draw_examples, one, names), size))
    return blocks


def _search(record: Record) -> Table:
    rows = [
        [
            describe_choice(trials[0].choice),
            *(three(t.loss) if t.loss is not None else "diverged" for t in trials),
        ]
        for trials in zip(*(member.trials for member in record.members), strict=True)
    ]
    folds = [f"Fold {fold}" for fold in range(1, len(record.members) + 1)]
    header = ["Candidate", *(folds if len(folds) > 1 else ["Loss"])]
    return Table("The search: each candidate's validation loss. The lowest was kept.", header, rows)


def _draw_curves(record: Record, figure: "Figure") -> None:
    titles = {
        "train_loss": "Training loss",
        "validation_loss": "Validation loss",
        "validation_auc": "Validation AUC",
    }
    figure.subplots_adjust(left=0.08, right=0.99, bottom=0.2, top=0.96, wspace=0.35)
    for axes, (key, title) in zip(figure.subplots(1, 3), titles.items(), strict=True):
        for fold, (member, style) in enumerate(zip(record.members, line_styles(), strict=False), 1):
            values = getattr(member.history, key)
            epochs, kept = range(1, len(values) + 1), [member.history.kept]
            axes.plot(epochs, values, marker="o", markersize=4, markevery=kept, label=f"Fold {fold}", **style)
        axes.set(xlabel="Epoch", ylabel=title)
        axes.xaxis.get_major_locator().set_params(integer=True)
    if 1 < len(record.members) <= 6:
        figure.axes[0].legend()


def _draw_examples(one: Tested, names: list[str], figure: "Figure") -> None:
    figure.subplots_adjust(left=0, right=1, bottom=0, top=0.9, wspace=0.05, hspace=0.15)
    for place, (case, overlay) in enumerate(one.examples, 1):
        scores = case.scores.mean(axis=0)
        said = f"score {scores[1]:.2f}" if len(names) == 2 else f"called {names[scores.argmax()]}"
        axes = figure.add_subplot(ceil(len(one.examples) / 3), 3, place)
        axes.imshow(overlay)
        axes.set_title(f"Truth: {names[case.label]}; {said}", fontsize=8)
        axes.set_axis_off()
