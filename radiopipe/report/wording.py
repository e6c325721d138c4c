"""Numbers and names as the report prints them."""

import math
import re
from collections.abc import Callable, Iterable

import numpy as np

from radiopipe.files import safe_name
from radiopipe.report.settings import ReportSettings
from radiopipe.report.study import BY_SITE, Model, Study
from radiopipe.stats.estimate import Estimate
from radiopipe.stats.performance import blind_micro_auc
from radiopipe.stats.settings import TargetSensitivity

NONE = "–"
PARTS = {
    "cv": "Cross-validation",
    BY_SITE: "Each site left out",
    "validation": "Validation set",
    "test": "Test set",
}
SPLITS = {"train": "Training", "validation": "Validation", "test": "Test"}
SYNTHETIC = "These patients are generated, not real. No figure here says anything about real patients."
_BARE_CLASS = re.compile(r"positive|negative|yes|no|true|false|class .*|.", re.IGNORECASE)  # names nothing


def fixed(value: float, digits: int = 2) -> str:
    """With this many decimals and a true minus sign."""
    if not math.isfinite(value):
        return NONE if math.isnan(value) else "∞"
    return f"{value:z.{digits}f}".replace("-", "−")


def three(value: float) -> str:
    """With three decimals, as AUCs are."""
    return fixed(value, 3)


def percent(share: float, digits: int = 0) -> str:
    """A share as a percentage, which rounding never makes none or all."""
    if math.isnan(share):
        return NONE
    text, step = f"{100 * share:.{digits}f}", 10.0**-digits
    if 0 < share < 1 and float(text) in (0, 100):
        return f"<{step:g}%" if share < 0.5 else f">{100 - step:g}%"
    return f"{text}%"


def fine_percent(share: float) -> str:
    """A percentage with one decimal."""
    return percent(share, 1)


def significant(value: float, digits: int = 3) -> str:
    """A number of any size, to a few significant digits."""
    if not math.isfinite(value):
        return fixed(value)
    text = f"{value:,.0f}" if 10**digits <= abs(value) + 0.5 < 1e7 else f"{value:z.{digits}g}"
    return text.replace("-", "−")


def with_interval(estimate: Estimate | None, style: Callable[[float], str] = three) -> str:
    """Such as "0.812 (0.701–0.889)"."""
    if estimate is None or math.isnan(estimate.value):
        return NONE
    if math.isnan(estimate.low):
        return style(estimate.value)
    low, high = style(estimate.low), style(estimate.high)
    to = " to " if estimate.low < 0 or not high[0].isdigit() else "–"
    return f"{style(estimate.value)} ({low.removesuffix('%')}{to}{high})"


def micro_chance(labels: np.ndarray) -> str:
    """What a micro AUC on these cases must beat: unequal classes lift it well above 0.5 without any skill."""
    return f"Knowing only how common each class is gives a micro AUC of {fixed(blind_micro_auc(labels))}."


def p_value(p: float) -> str:
    """As journals print it."""
    return "<0.001" if p < 0.001 else three(p)


def counted(count: int, noun: str) -> str:
    """Such as "1 patient" or "1,204 patients"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def joined(words: Iterable[str], link: str = "and") -> str:
    """Such as "a, b and c"."""
    *first, last = words
    return f"{', '.join(first)} {link} {last}" if first else last


def shortened(text: str, most: int) -> str:
    """Text cut in the middle, since names often differ only at their ends."""
    return text if len(text) <= most else f"{text[: most // 2]}…{text[-((most - 1) // 2) :]}"


def sentence(text: str) -> str:
    """With a capital and a full stop."""
    return text[:1].upper() + text[1:] + ("" if text.endswith((".", "?", "!")) else ".")


def class_names(study: Study) -> list[str]:
    """What the report calls each of a study's classes."""
    return named_classes(list(study.cases.classes), study.report)


def named_classes(classes: list[str], settings: ReportSettings) -> list[str]:
    """The user's names for the classes, or else words in place of bare numbers."""
    given = {str(label): name for label, name in settings.class_names.items()}
    if not given.keys() <= set(classes):  # names for 0 and 1 would misname the 1 of a sheet coded 1 and 2
        given = {}
    plain = [f"class {name}" if name.lstrip("-").isdigit() else name for name in classes]
    if classes in (["0", "1"], ["-1", "1"]):
        plain = ["negative", "positive"]
    names = [given.get(name, word) for name, word in zip(classes, plain, strict=True)]
    short = [shortened(name, 80) for name in names]
    return short if len(set(short)) == len(short) else classes


def unit(study: Study) -> str:
    """What is counted: patients, unless some have several cases."""
    return "patient" if len(set(study.cases.patients)) == len(study.cases.ids) else "case"


def part_name(study: Study, part: str) -> str:
    """What a part of the cases is called in a heading."""
    if part == "test" and study.kind != "development":
        return f"{'New' if study.kind == 'external' else 'Evaluated'} {unit(study)}s"
    return PARTS[part]


def cutoff_text(model: Model, code: int = 1) -> str:
    """The cutoff (past two classes, of class `code`) with enough digits to give the same calls."""
    if model.cutoff is None:
        return NONE
    cutoff = model.cutoff[code] if isinstance(model.cutoff, list) else model.cutoff
    frozen = [one.scores for part, one in model.predictions.items() if one.cutoffs is None or part == "test"]
    scores = np.concatenate([[], *(one if one.ndim == 1 else one[:, code] for one in frozen)])
    for digits in range(3, 17):
        rounded = float(f"{cutoff:.{digits}g}")
        if (rounded >= 1) == (cutoff >= 1) and np.array_equal(scores >= rounded, scores >= cutoff):
            break
    return significant(cutoff, digits)


def cutoff_origin(study: Study, model: Model) -> str:
    """How the cutoff was chosen, in a sentence or two."""
    rule = model.cutoff_rule
    if isinstance(rule, int | float):
        return "The cutoff was fixed in advance, not chosen from these data."
    aim = "gives the best balance of sensitivity and specificity (Youden’s index)"
    if isinstance(rule, TargetSensitivity):
        aim = f"is the highest that reaches a sensitivity of {100 * rule.sensitivity:g}%"
    test = model.predictions.get("test")
    if test is not None and test.cutoffs is not None:
        return (
            f"The cutoff {aim} in these {unit(study)}s. Its figures are cross-validated: each "
            "patient was called by a cutoff found on the others."
        )
    frozen = ", and was frozen before the test patients were scored" if test is not None else ""
    return f"The cutoff {aim} in the patients used for development{frozen}."


def new_file_name(text: str, taken: set[str]) -> str:
    """A safe name that is not yet `taken`, even where A1 and a1 are one file. It is added to them."""
    name = safe_name(text)
    while name.casefold() in taken:
        name += "_"
    taken.add(name.casefold())
    return name


def printable_text(text: str) -> str:
    """Text without the control characters that XML, and so SVG and Word, cannot hold."""
    return re.sub("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]", " ", text)


def outcome_text(study: Study) -> str:
    """What is predicted, in the user's words or else from the classes."""
    names = [f"“{name}”" for name in class_names(study)]
    classes = shortened(joined(names[::-1] if study.binary else names, "or"), 300)
    is_named = study.label_column.lower() != "label"
    column = f"“{shortened(study.label_column, 40)}”" if is_named else "the outcome"
    return study.report.outcome or f"whether {column} is {classes}"


def rule_text(study: Study, model: Model) -> str:
    """The rule that turns the model's output into a call."""
    if model.output == "call":
        return f"The calls of “{shortened(model.name, 60)}” are judged as they stand."
    if not isinstance(model.cutoff, float):
        return f"The call is the class with the highest {model.output}."
    no, yes = class_names(study)
    return f"{model.output.capitalize()} at or above {cutoff_text(model)}: {yes}. Below it: {no}."


def title_text(study: Study) -> str:
    """The user's title, or one made from the outcome."""
    if study.report.title:
        return study.report.title
    if study.kind == "comparison" and not study.report.outcome:
        return (
            "Comparison of scores and calls"
            if len(study.models) > 1
            else f"Accuracy of {shortened(study.models[0].name, 80)}"
        )
    if study.report.outcome:
        return f"Predicting {study.report.outcome}"
    names = class_names(study)
    if not any(map(_BARE_CLASS.fullmatch, names)) and len("".join(names)) <= 50:
        apart = f"{names[1]} from {names[0]}" if study.binary else f"{joined(names)} apart"
        return f"A model to tell {apart}"
    if study.label_column.lower() not in ("label", "outcome", "class", "y"):
        return f"A model to predict “{shortened(study.label_column, 60)}”"
    return "Prediction model report"
