"""Writing a document, with its figures, into a draft folder."""

from pathlib import Path

from radiopipe.report.charts import render
from radiopipe.report.document import Chart, Document, Picture
from radiopipe.report.html import report_html
from radiopipe.report.wording import new_file_name


def write_document(document: Document, path: Path, word: bool = False) -> None:
    """Write the HTML file `path`, figures/ beside it and, with `word`, a .docx of the same name."""
    (figures := path.parent / "figures").mkdir(parents=True, exist_ok=True)
    svgs, pngs = {}, {}
    taken: set[str] = set()
    for block in document.blocks():
        if isinstance(block, Chart | Picture):
            name = new_file_name(block.name, taken)
            if isinstance(block, Chart):
                svgs[id(block)], pngs[id(block)] = render(block)
                (figures / f"{name}.svg").write_text(svgs[id(block)], encoding="utf-8")
            else:
                pngs[id(block)] = block.png
            (figures / f"{name}.png").write_bytes(pngs[id(block)])
    path.write_text(report_html(document, svgs), encoding="utf-8")
    if word:
        from radiopipe.report.word import write_word

        write_word(document, pngs, path.with_suffix(".docx"))
