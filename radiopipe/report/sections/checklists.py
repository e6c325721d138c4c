"""Where the report answers the CLEAR, METRICS and TRIPOD+AI checklists, and what the authors must add."""

from radiopipe.report.document import Paragraph, Section, Table
from radiopipe.report.nomogram import printable
from radiopipe.report.results import Results
from radiopipe.report.rivals import cell_text
from radiopipe.report.sections.patients import ACQUISITION
from radiopipe.report.wording import NONE

# A topic; its items in CLEAR, METRICS and TRIPOD+AI; and where this report has it, if the named fact holds.
_TOPICS = [
    ("Title, abstract, background and aims", "1–6", "", "1–4", "", ""),
    ("Use of a checklist", "7", "1", "", "", ""),
    ("Ethics, funding, registration and patient involvement", "8", "", "17, 18a–d, 19", "", ""),
    ("Study design, data source, dates and eligibility", "10, 11, 13, 14", "2, 4, 5", "5, 6", "", ""),
    ("Reasons for the sample size", "9", "", "10", "", ""),
    ("Reference standard and its timing", "18", "3, 7", "8", "", ""),
    ("Who outlined the lesions, and how", "19, 20", "8–10", "", "", ""),
    ("Diagram of the technical workflow", "12", "", "", "", ""),
    ("Definition of clinical predictors, and blinding", "17", "", "9b, 9c", "", ""),
    ("Imaging protocol", "16", "6", "", "scans", "Patients (in part)"),
    ("Image preparation and feature extraction", "21–28", "11–13", "7, 9a", "features", "Methods"),
    ("Robustness of features or networks", "31", "14, 17", "", "icc", "The model; Methods"),
    ("Split of the data", "15, 38", "18", "12a", "fitted", "Patients; Methods"),
    ("Missing data", "29", "", "11", "fitted", "Patients; Methods"),
    (
        "Scaling, selection and number of features",
        "32, 33",
        "15, 16",
        "12b",
        "selection",
        "The model; Methods",
    ),
    ("Algorithm, tuning and class imbalance", "30, 34, 35, 37", "", "12c, 13, 21", "fitted", "Methods"),
    ("Confounding", "36", "19", "", "confounders", "Confounding check"),
    ("Model output and cutoff", "", "", "12g, 15", "always", "Page one; Methods"),
    ("Flow and characteristics of patients", "44, 45", "", "20", "always", "Patients"),
    ("Statistics of the chosen features", "46", "", "", "formula", "The model"),
    ("Performance, with its uncertainty", "39, 40, 47", "20, 21", "12e, 23a", "tested", "Performance"),
    ("Calibration", "", "22", "", "calibration", "Performance"),
    ("Differences between sites", "", "", "12d, 23b", "sites", "Performance"),
    ("Comparison with other or simpler models", "41", "23, 25", "", "compared", "Comparison"),
    ("Comparison with readers or a clinical model", "42, 48", "24", "", "clinical", "Comparison"),
    ("Interpretation of the model", "43", "", "", "explained", "The model"),
    ("Internal testing", "", "26", "", "internal", "Performance"),
    ("External testing", "", "27", "", "external", "Performance"),
    ("The model in full", "57, 58", "30", "22", "formula", "The model; model.json"),
    ("Fairness, differences from the training data, and updating", "", "", "12f, 14, 16, 24", "", ""),
    ("Limitations", "52", "", "26", "always", "Page one (in part)"),
    ("Discussion and use in care", "49–51", "", "25, 27", "", ""),
    ("Sharing of images, features, settings and code", "53–56", "28, 29", "18e, 18f", "", ""),
]


def checklists_section(results: Results) -> Section:
    """The index, split by what this run can show."""
    facts = _facts(results)
    covered, open_items = [["Covered by this report"]], [["For the authors to supply"]]
    for topic, *items, fact, place in _TOPICS:
        row = [topic, *(item or NONE for item in items)]
        if facts.get(fact):
            covered.append([*row, place])
        else:
            open_items.append([*row, "Not in this run" if fact else "Authors"])
    intro = (
        "Item numbers of CLEAR (Kocak et al., 2023), METRICS (Kocak et al., 2024) and TRIPOD+AI (Collins "
        "et al., 2024), grouped by topic. This is an index, not a score: fill in each official form before "
        "you submit."
    )
    header = ["Topic", "CLEAR", "METRICS", "TRIPOD+AI", "Where"]
    table = Table("Index of checklist items.", header, covered + open_items, text_columns=5)
    return Section("Reporting checklists", [Paragraph(intro), table])


def _facts(results: Results) -> dict[str, object]:
    study, model, headline = results.study, results.primary, results.headline
    meta, providers = study.cases.meta, study.record.get("providers", {})
    selections = [one.selection for one in (model, *model.components) if one.selection]
    clinical = {name for name, provider in providers.items() if provider.get("type") == "clinical"}
    is_clinical = any(
        one.features and {name.partition(".")[0] for name in one.features} <= clinical for one in study.models
    )
    return {
        "always": True,
        "scans": any(cell_text(cell) for name in ACQUISITION for cell in meta.get(name, ())),
        "features": providers,
        "icc": any("ICC" in step for selection in selections for step, _ in selection.funnel),
        "fitted": study.kind == "development",
        "selection": selections,
        "confounders": results.confounders,
        "formula": printable(model),
        "explained": printable(model) or model.importance,
        "tested": headline,
        "calibration": headline and model.output == "probability",
        "sites": headline and "site" in meta and len({meta["site"][row] for row in headline.rows}) > 1,
        "compared": results.comparisons,
        "clinical": results.comparisons and (study.evaluation.readers or is_clinical),
        "internal": headline and study.kind == "development" and headline.part == "test",
        "external": headline and study.kind == "external",
    }
