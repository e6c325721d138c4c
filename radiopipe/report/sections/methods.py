"""The Methods section, from the settings that were used."""

import platform
from importlib.metadata import version

from radiopipe import __version__
from radiopipe.report.document import Block, Paragraph, Section
from radiopipe.report.results import Results
from radiopipe.report.study import Study
from radiopipe.report.wording import SYNTHETIC, cutoff_origin, unit

_AUC_INTERVALS = {
    "logit": "DeLong’s variance on the logit scale",
    "delong": "DeLong’s variance",
    "percentile": "the percentile bootstrap ({resamples} resamples)",
    "bca": "the bias-corrected and accelerated bootstrap ({resamples} resamples)",
}


def methods_section(results: Results) -> Section:
    """Features, the fit, the cutoff, statistics and software."""
    study = results.study
    paragraphs = {"Data": SYNTHETIC} if study.report.synthetic else {}
    for name, provider in study.record.get("providers", {}).items():
        paragraphs[f"Features ({name})"] = provider.get("methods", "")
    paragraphs |= study.methods
    if results.primary.cutoff is not None:
        origin = cutoff_origin(study, results.primary)
        paragraphs.setdefault("Cutoff", f"{origin} A score at or above the cutoff is a positive call.")
    if results.headline:
        paragraphs["Statistical analysis"] = " ".join([*_intervals(study), *_tests(results)])
    paragraphs["Software"] = _software(study)
    blocks: list[Block] = [Paragraph(text, f"{heading}.") for heading, text in paragraphs.items() if text]
    return Section("Methods", blocks)


def _intervals(study: Study) -> list[str]:
    settings, resamples = study.evaluation, f"{study.evaluation.bootstraps:,}"
    method = _AUC_INTERVALS[settings.auc_interval or ("logit" if study.binary else "bca")]
    found = [
        f"All intervals are 95%. Those of the AUC use {method.format(resamples=resamples)}; where that has "
        "no width, as at an AUC of 0 or 1, Newcombe’s score interval is used."
    ]
    if not settings.auc_interval and (not study.binary or unit(study) == "case"):
        found.append("For a single class, its quantiles come from Student’s t, to allow for few patients.")
    if not study.binary:
        found.append(
            "Each class was judged against the rest; the macro AUC is their mean, and the micro AUC pools "
            "them."
        )
    if settings.rate_interval == "exact":
        found.append(
            "Sensitivity, specificity and accuracy have Clopper–Pearson intervals, from which those of F1 "
            "and average precision are derived. PPV and NPV have Mercaldo’s logit intervals at the "
            "observed prevalence."
        )
    else:
        found.append(
            "Sensitivity, specificity, accuracy, PPV, NPV, F1 and average precision have percentile "
            f"bootstrap intervals ({resamples} resamples of patients), or closed-form ones at 0 and 100%."
        )
    found.append("Likelihood ratios have intervals on the log scale.")
    if study.models[0].output == "probability":
        found.append(
            "Calibration was judged by logistic recalibration and the Brier score, and usefulness by net "
            "benefit."
        )
    if unit(study) == "case":
        found.append(
            f"Some patients have several cases, so variances come from {resamples} resamples of whole "
            "patients, and closed-form intervals use the effective number of cases."
        )
    return found


def _tests(results: Results) -> list[str]:
    found = []
    if results.study.kind != "comparison" or results.study.cases.meta:
        found.append(
            "Characteristics were compared by Student’s t test where every group passed the Shapiro–Wilk "
            "test, and otherwise by the Mann–Whitney U test (ANOVA and Kruskal–Wallis for more groups); "
            "counts by the chi-square test (with Yates’s correction for 2 × 2 tables), or Fisher’s exact "
            "test where an expected count was below 5."
        )
    if results.comparisons:
        correction = results.study.evaluation.correction
        how = "without correction" if correction == "none" else f"with {correction.capitalize()}’s correction"
        found.append(f"AUCs were compared by the paired DeLong test, {how} for multiple comparisons.")
    return [*found, "All tests are two-sided."]


def _software(study: Study) -> str:
    libraries = ["numpy", "scipy"] + ([] if study.kind == "comparison" else ["scikit-learn"])
    used = ", ".join(f"{name} {version(name)}" for name in libraries)
    python = platform.python_version()
    text = f"radiopipe {__version__} on Python {python} ({used}), with random seed {study.seed}."
    if extracted := study.record.get("versions"):
        text += f" Features were extracted with {', '.join(f'{name} {v}' for name, v in extracted.items())}."
    return text
