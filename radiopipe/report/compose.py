"""The results as one document, written as HTML and Word with its figures."""

from pathlib import Path

from radiopipe.files import safe_name
from radiopipe.report.charts import render
from radiopipe.report.document import Chart, Document, Picture, Section
from radiopipe.report.html import report_html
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


def write_reports(results: Results, folder: Path) -> None:
    """Write report.html, report.docx and figures/ into a draft folder."""
    document = compose(results)
    (figures := folder / "figures").mkdir(parents=True, exist_ok=True)
    svgs, pngs, taken = {}, {}, set()
    for block in document.blocks():
        if isinstance(block, Chart | Picture):
            name = safe_name(block.name)
            while name.casefold() in taken:
                name += "_"
            taken.add(name.casefold())
            if isinstance(block, Chart):
                svgs[id(block)], pngs[id(block)] = render(block)
                (figures / f"{name}.svg").write_text(svgs[id(block)], encoding="utf-8")
            else:
                pngs[id(block)] = block.png
            (figures / f"{name}.png").write_bytes(pngs[id(block)])
    (folder / "report.html").write_text(report_html(document, svgs), encoding="utf-8")
    if results.study.report.word:
        from radiopipe.report.word import write_word

        write_word(document, pngs, folder / "report.docx")
