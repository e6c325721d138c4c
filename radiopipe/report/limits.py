"""What a reader must know before trusting the figures, worked out from this run and put in plain words."""

from collections.abc import Iterator

import numpy as np

from radiopipe.report.confounders import CONFOUNDERS, Confounder
from radiopipe.report.document import Paragraph
from radiopipe.report.evaluation import Evaluation, Judged
from radiopipe.report.wording import class_names, counted, fixed, joined, percent, unit

ENOUGH_EVENTS = 100  # the usual least number in each class, for validating a prediction model
EVENTS_PER_INPUT = 10
WEAK_AUC = 0.7
SLOPE_RANGE = (0.6, 1.67)  # past these, probabilities mislead even if the sample is too small to prove it
MANY_LEFT_OUT = 0.1


def verdict(evaluation: Evaluation) -> Paragraph | None:
    """The warning that heads the report of a model with no proven worth."""
    if evaluation.headline is None:
        return None
    value, low, high = map(fixed, auc := evaluation.headline.performance["auc"])
    found = f"The AUC is {value}, and its 95% interval ({low} to {high})"
    if auc.high < 0.5:
        text = f"{found} lies below 0.5, which is chance. Check that higher scores mean the positive class."
        return Paragraph(text, "Worse than chance: do not use.", "warning")
    if auc.low <= 0.5:
        text = f"{found} includes 0.5, which a coin toss would score. Nothing here shows that it is useful."
        return Paragraph(text, "Not shown to be better than chance: do not use.", "warning")
    return None


def limits(evaluation: Evaluation, checks: list[Confounder]) -> list[Paragraph]:
    """Each limit, the gravest first."""
    study, headline, found = evaluation.study, evaluation.headline, []
    if headline is None:
        found.append(("Not tested here.", "Without outcomes of both classes, the calls cannot be checked."))
    else:
        found += [*_discrimination(evaluation, headline), *_events(headline), *_calibration(headline)]
        found += _confounding(headline, checks)
    lost = sum(study.left_out.values())
    if lost > MANY_LEFT_OUT * (total := lost + len(study.cases.ids)):
        found.append(
            ("Many cases left out.", f"{lost:,} of {total:,} are not in these figures, and may differ.")
        )
    found += [("", text) for text in study.limits]
    if study.kind == "development":
        text = "It was built and tested within one study, and may do worse on other scanners and patients."
        found.append(("No external validation.", text))
    elif study.kind == "comparison":
        text = "The figures hold only if the scores were made without sight of these patients’ outcomes."
        found.append(("Scores taken as given.", text))
    found.append(
        ("For research use only.", "This is not a medical device, and must not decide a patient’s care.")
    )
    return [Paragraph(text, lead) for lead, text in found]


def _discrimination(evaluation: Evaluation, headline: Judged) -> Iterator[tuple[str, str]]:
    figures = headline.performance
    if figures["auc"].low <= 0.5:
        yield "No proven skill.", "These results are no better than chance could give."
        return
    if figures["auc"].value < WEAK_AUC:
        yield "Weak separation.", f"With an AUC of {fixed(figures['auc'].value)}, the groups overlap widely."
    cv = evaluation.judged[headline.model.name].get("cv")
    if cv and cv.performance["auc"].low <= 0.5:
        text = (
            f"In cross-validation the AUC was {fixed(cv.performance['auc'].value)}, which chance could give."
        )
        yield "The test result may be luck.", text
    if headline.study.binary and not figures["lr_positive"].low > 1:
        yield "The cutoff is unproven.", "A positive call was not shown to make the outcome more likely."


def _events(headline: Judged) -> Iterator[tuple[str, str]]:
    study, names = headline.study, class_names(headline.study)
    counts = [len(set(headline.sample.patients[headline.labels == k])) for k in range(len(names))]
    rarest = int(np.argmin(counts))
    if counts[rarest] == 0:
        yield "A class is untested.", f"No tested patient was “{names[rarest]}”."
    elif counts[rarest] < ENOUGH_EVENTS:
        figures = headline.performance if study.binary else headline.performance.classes[rarest]
        measure = "specificity" if study.binary and rarest == 0 else "sensitivity"
        _, low, high = map(percent, figures[measure])
        text = (
            f"Only {counts[rarest]} of the tested patients were “{names[rarest]}” ({ENOUGH_EVENTS} are "
            f"advised), so the true {measure} could be anywhere from {low} to {high}."
        )
        yield "Too few events.", text
    model = headline.model
    if model.selection is None:  # a network's own class scores are not inputs to any fit
        return
    training = study.cases.labels[(np.asarray(study.cases.splits) == "train") & (study.cases.labels >= 0)]
    inputs = len(model.linear.terms if model.linear else model.features)
    if len(training) and inputs > 1 and (events := np.bincount(training).min()) < EVENTS_PER_INPUT * inputs:
        text = (
            f"{counted(inputs, 'input')} rest on {events} training {unit(study)}s of the rarest class, so "
            "another sample could give a quite different model."
        )
        yield "Little training data.", text


def _calibration(headline: Judged) -> Iterator[tuple[str, str]]:
    if headline.model.output != "probability":
        return
    faults, certain = [], False
    for _, _, _, figures in headline.against_rest():
        slope, intercept = figures["calibration_slope"], figures["calibration_intercept"]
        if intercept.low > 0 or intercept.high < 0:
            faults.append("too low" if intercept.low > 0 else "too high")
            certain = True
        if (
            (off := slope.low > 1 or slope.high < 1)
            or slope.value < SLOPE_RANGE[0]
            or slope.value > SLOPE_RANGE[1]
        ):
            faults.append("too extreme" if slope.value < 1 else "too close to the average")
            certain |= off
    if faults:
        fault = joined(faults) if headline.study.binary else "off for at least one class"
        lead = "Poor calibration." if certain else "Calibration may be poor."
        yield lead, f"The probabilities were {fault}. Do not quote them as a patient’s risk."


def _confounding(headline: Judged, checks: list[Confounder]) -> Iterator[tuple[str, str]]:
    who = f"{unit(headline.study)}s"
    telling = [check for check in checks if check.overall and check.overall.low > 0.5]
    technical = [
        f"{CONFOUNDERS[check.column].lower()} alone gives an AUC of {fixed(check.overall.value)}"
        for check in telling
        if check.overall and check.column != "lesion_size"
    ]
    if technical:
        text = f"The way of scanning betrays the outcome: over all {who}, {joined(technical)}."
        yield "Possible confounding.", text
    for check in telling:
        is_beaten = check.model_gain and check.model_gain.difference.low > 0
        if check.column == "lesion_size" and check.held_out and not is_beaten:
            text = f"In the tested {who}, lesion size alone gives an AUC of {fixed(check.held_out.value)}."
            yield "Not shown to beat lesion size.", text
