"""Figures of performance: ROC, calibration, decision, precision-recall and waterfall plots."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator
from numpy.typing import NDArray

from radiopipe.report.charts import (
    BLUE,
    GREY,
    INK,
    PALE,
    VERMILION,
    Key,
    add_key,
    line_styles,
    plot_area,
    plot_size,
)
from radiopipe.report.document import TEXT_WIDTH, Chart
from radiopipe.report.evaluation import Judged
from radiopipe.report.study import Selection
from radiopipe.report.wording import class_names, cutoff_text, fixed, shortened, unit, with_interval
from radiopipe.stats.auc import counts_above, roc_curve
from radiopipe.stats.calibration import calibration_groups, net_benefit
from radiopipe.stats.performance import Performance

_GUIDE: dict[str, Any] = {"color": GREY, "linewidth": 0.7, "linestyle": (0, (3, 3))}
_MOST_BARS = 600  # past this, bars are thinner than a printed dot


@dataclass
class Curve:
    """One ROC curve. One of `calls_only` is drawn thin, since only its point is real."""

    label: str
    truth: NDArray
    scores: NDArray
    figures: Performance
    calls_only: bool = False
    faint: bool = False  # grey, and without a dot: cross-validation has a cutoff for each fold


def roc_chart(name: str, caption: str, curves: Sequence[Curve], point: str, wide: bool = False) -> Chart:
    """ROC curves, each with a dot where its cutoff puts it. `point` names the dots in the key."""

    def draw(figure: Figure) -> None:
        axes = _unit_square(figure, "1 − specificity", "Sensitivity", len(curves) + 1)
        axes.plot([0, 1], [0, 1], **_GUIDE)
        key: Key = []
        for place, (curve, style) in enumerate(zip(curves, line_styles(), strict=False)):
            layer = 3 - place / 100  # the first is the primary one, and lies on top
            width = 0.7 if curve.calls_only else 1.1 if curve.faint else 1.5
            style = {"color": GREY} if curve.faint else style
            (line,) = axes.plot(*roc_curve(curve.truth, curve.scores), **style, linewidth=width, zorder=layer)
            at = 1 - curve.figures["specificity"].value, curve.figures["sensitivity"].value
            if not curve.faint:
                axes.plot(*at, "o", color=style["color"], mec="white", ms=7, clip_on=False, zorder=layer + 1)
            label = shortened(curve.label, 36 if wide else 22)
            key.append((line, f"{label}: AUC {with_interval(curve.figures['auc'], fixed)}"))
        key.append((axes.plot([], [], "o", color=INK, mec="white", ms=7)[0], point))
        add_key(figure, key, 0.1 if max(len(label) for _, label in key) > 42 and not wide else 0.42)

    size = plot_size(len(curves) + 1, 4.3, 3.9) if wide else plot_size(len(curves) + 1)
    return Chart(name, caption, draw, size)


def calibration_chart(judged: Judged) -> Chart:
    """Observed against predicted, in groups."""
    names, problems = class_names(judged.study), judged.against_rest()

    def draw(figure: Figure) -> None:
        axes = _unit_square(figure, "Predicted probability", "Observed share", len(problems) + 1)
        key: Key = []
        for (code, truth, scores, _), style in zip(problems, line_styles(), strict=False):
            predicted, observed = zip(*calibration_groups(judged.sample, truth, scores), strict=True)
            value, low, high = np.array(observed).T
            axes.vlines(predicted, low, high, style["color"], linewidth=0.7)
            (line,) = axes.plot(predicted, value, marker="o", ms=4, clip_on=False, **style)
            key.append((line, shortened(names[code], 44)))
        add_key(figure, [*key, (axes.plot([0, 1], [0, 1], **_GUIDE)[0], "Perfect calibration")])

    caption = "Calibration, in groups of about equal size, with 95% intervals."
    return Chart("calibration", caption, draw, plot_size(len(problems) + 1))


def precision_recall_chart(judged: Judged) -> Chart:
    """PPV against sensitivity at every cutoff."""
    names, problems = class_names(judged.study), judged.against_rest()

    def draw(figure: Figure) -> None:
        axes = _unit_square(figure, "Recall (sensitivity)", "Precision (PPV)", len(problems) + 1)
        key: Key = []
        for (code, truth, scores, figures), style in zip(problems, line_styles(), strict=False):
            _, hits, alarms = counts_above(truth, scores)
            precision = hits / (hits + alarms)
            (line,) = axes.step(np.append(0, hits / hits[-1]), np.append(precision[0], precision), **style)
            axes.axhline(truth.mean(), **_GUIDE | {"color": style["color"]})
            area = fixed(figures["average_precision"].value)
            key.append((line, f"{shortened(names[code], 24)}: average precision {area}"))
        add_key(figure, [*key, (axes.plot([], [], **_GUIDE)[0], "Chance (the prevalence)")])

    return Chart("precision_recall", "Precision against recall.", draw, plot_size(len(problems) + 1))


def decision_chart(judged: Judged) -> Chart:
    """Net benefit of acting on the model, against acting on everyone or no one."""
    names, problems = class_names(judged.study), judged.against_rest()
    thresholds = np.linspace(0.01, 0.9, 90)

    def draw(figure: Figure) -> None:
        axes = plot_area(figure, "Risk at which one would act", "Net benefit", len(problems) + 2, left=0.58)
        key: Key = []
        for (code, truth, scores, _), style in zip(problems, line_styles(), strict=False):
            (line,) = axes.plot(thresholds, net_benefit(truth, scores, thresholds), **style, zorder=3)
            key.append((line, "Act on the model" if judged.study.binary else shortened(names[code], 44)))
            everyone = net_benefit(truth, np.ones(len(truth)), thresholds)
            color = GREY if judged.study.binary else style["color"]
            axes.plot(thresholds, everyone, **_GUIDE)[0].set_color(color)
        key.append((axes.plot([], [], **_GUIDE)[0], "Act on everyone"))
        add_key(figure, [*key, (axes.axhline(0, color=INK, linewidth=0.7), "Act on no one")])
        top = max(truth.mean() for _, truth, _, _ in problems)
        axes.set(xlim=(0, 0.9), ylim=(-0.25 * top, 1.1 * top))

    caption = "Decision curve. The model helps only where its line is above both of the others."
    return Chart("decision_curve", caption, draw, plot_size(len(problems) + 2))


def waterfall_chart(judged: Judged, cutoff: float) -> Chart:
    """Each case's score, as a bar from the cutoff."""
    order = np.argsort(judged.scores, kind="stable")
    order = order[np.linspace(0, len(order) - 1, min(len(order), _MOST_BARS)).round().astype(int)]
    names, what = class_names(judged.study), judged.model.output.capitalize()

    def draw(figure: Figure) -> None:
        axes = plot_area(figure, f"{unit(judged.study).capitalize()}s, in order of score", what, 3, left=0.58)
        key: Key = []
        for code, color in (1, VERMILION), (0, BLUE):
            heights = np.where(judged.labels[order] == code, judged.scores[order], cutoff)
            edges = (np.arange(len(order))[:, None] + [0.08, 0.92]).ravel()
            steps = np.column_stack([heights, np.full(len(order), cutoff)]).ravel()[:-1]
            axes.stairs(steps, edges, baseline=cutoff, fill=True, color=color, linewidth=0)
            key.append((Patch(color=color), f"Truly {shortened(names[code], 38)}"))
        key.append((axes.axhline(cutoff, color=INK, linewidth=0.7), f"Cutoff {cutoff_text(judged.model)}"))
        axes.set(xticks=[], xlim=(-0.5, len(order) + 0.5))
        add_key(figure, key)

    shown = "" if len(order) == len(judged.rows) else f" An even sample of {len(order)} is shown."
    return Chart(
        "waterfall", f"Scores. Bars that rise from the cutoff are positive calls.{shown}", draw, plot_size(3)
    )


def count_chart(name: str, selection: Selection) -> Chart:
    """The AUC against the number of features."""
    counts = sorted(selection.auc_by_count)
    aucs = np.array([selection.auc_by_count[count] for count in counts])
    errors = np.array([selection.auc_errors.get(count, 0) for count in counts])

    def draw(figure: Figure) -> None:
        axes = plot_area(figure, "Number of features", "Cross-validated AUC", left=0.6)
        axes.fill_between(
            counts, aucs - errors, np.minimum(aucs + errors, 1), color=PALE, alpha=0.5, linewidth=0
        )
        axes.plot(counts, aucs, "o-", color=BLUE, ms=3)
        if selection.count in selection.auc_by_count:
            axes.plot(selection.count, selection.auc_by_count[selection.count], "o", color=VERMILION, ms=7)
            axes.axvline(selection.count, **_GUIDE)
        axes.xaxis.set_major_locator(MaxNLocator(10, integer=True, min_n_ticks=1))

    caption = (
        "AUC against the number of features"
        + (", with one standard error" if selection.auc_errors else "")
        + ". The chosen number is marked. The choice was made on this curve, so its peak flatters the model."
    )
    return Chart(name, caption, draw, (TEXT_WIDTH, 2.2))


def _unit_square(figure: Figure, x: str, y: str, key_lines: int) -> Axes:
    axes = plot_area(figure, x, y, key_lines)
    ticks = np.linspace(0, 1, 6)
    axes.set(xlim=(-0.015, 1.015), ylim=(-0.015, 1.015), xticks=ticks, yticks=ticks)
    return axes
