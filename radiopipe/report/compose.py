"""The results as one document."""

from radiopipe.report.document import Document, Section
from radiopipe.report.results import Results
from radiopipe.report.sections.checklists import checklists_section
from radiopipe.report.sections.comparison import comparison_section, confounding_section
from radiopipe.report.sections.front import front_page
from radiopipe.report.sections.methods import methods_section
from radiopipe.report.sections.model import model_section
from radiopipe.report.sections.patients import patients_section
from radiopipe.report.sections.performance import performance_section
from radiopipe.report.wording import title_text

_KICKERS = {
    "development": "Model development and internal testing",
    "external": "A frozen model on new patients",
    "comparison": "Diagnostic accuracy of given scores and calls",
}


def compose(results: Results) -> Document:
    """Page one, and each section that the results allow."""
    study, headline = results.study, results.headline
    sections: list[Section | None] = [patients_section(study)]
    if headline:
        sections.append(performance_section(results, headline))
        if len(study.models) > 1:
            sections.append(comparison_section(results, headline))
    sections.append(model_section(study))
    if headline and (results.confounders or study.kind != "comparison"):
        sections.append(confounding_section(results, headline))
    sections += [*study.sections, methods_section(results)]
    if headline:
        sections.append(checklists_section(results))
    return Document(
        title_text(study), _KICKERS[study.kind], front_page(results), list(filter(None, sections))
    )
