"""The document as a Word file, with real tables, headings and captions that can be edited."""

from collections.abc import Sequence
from io import BytesIO
from pathlib import Path
from typing import Any

import docx
from docx.enum.style import WD_STYLE_TYPE
from docx.enum.text import WD_ALIGN_PARAGRAPH
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls
from docx.shared import Inches, Mm, Pt, RGBColor

from radiopipe.report.document import (
    TEXT_WIDTH,
    Block,
    Bullets,
    Chart,
    Columns,
    Document,
    Heading,
    Paragraph,
    Picture,
    Table,
)
from radiopipe.report.wording import printable_text

_INK, _SOFT, _ACCENT, _ALERT = "1B1F23", "555D66", "0B4F79", "A33A00"
_SANS, _SERIF = "Arial", "Times New Roman"
# Each style's font, size, colour, and points of space before and after.
_STYLES = {
    "Normal": (_SANS, 9, _INK, 3, 4),
    "Title": (_SERIF, 18, _INK, 4, 4),
    "Heading 1": (_SERIF, 14, _INK, 16, 6),
    "Heading 2": (_SANS, 10, _ACCENT, 7, 3),
    "Caption": (_SANS, 8.5, _INK, 8, 4),
    "List Bullet": (_SANS, 9, _INK, 0, 1),
    "Kicker": (_SANS, 7.5, _ACCENT, 0, 2),
    "Table Text": (_SANS, 8.5, _INK, 1, 1),
    "Table Figure": (_SANS, 8.5, _INK, 1, 1),
    "Note": (_SANS, 8, _SOFT, 2, 4),
    "Rule": (_SANS, 9, _INK, 4, 4),
    "Warning": (_SANS, 9, _INK, 3, 3),
    "Code": ("Courier New", 8, _INK, 3, 6),
}
_SHADES = {"Rule": "EEF4F8", "Warning": "FDF1E7", "Code": "F5F6F7"}


def write_word(document: Document, pngs: dict[int, bytes], path: Path) -> None:
    """`pngs` holds each chart's or picture's image, by the block's `id`."""
    writer = _Writer(document, pngs)
    writer.scale = min(1, 1.06 * document.front_scale())  # Word sets lines closer than a browser
    writer.text(writer.file, f"{document.kicker}  |  For research use only".upper(), "Kicker", bold=True)
    writer.text(writer.file, document.title, "Title", bold=True)
    writer.blocks(writer.file, document.front, TEXT_WIDTH)
    writer.scale = 1
    for number, section in enumerate(document.sections, 1):
        heading = writer.text(writer.file, f"{number}  {section.title}", "Heading 1")
        heading.paragraph_format.page_break_before = number == 1
        writer.blocks(writer.file, section.blocks, TEXT_WIDTH)
    writer.file.save(str(path))


class _Writer:
    def __init__(self, document: Document, pngs: dict[int, bytes]) -> None:
        self.file: Any = docx.Document()
        self.numbers, self.pngs, self.scale = document.numbers(), pngs, 1.0
        about, page = self.file.core_properties, self.file.sections[0]
        about.title, about.author, about.comments = printable_text(document.title), "radiopipe", ""
        page.page_width, page.page_height = Mm(210), Mm(297)
        page.left_margin = page.right_margin = Mm((210 - 25.4 * TEXT_WIDTH) / 2)
        page.top_margin = page.bottom_margin = Mm(14)
        self.style_ids = {name: _define(self.file.styles, name) for name in _STYLES}
        page.footer_distance, footer = Mm(7), self.fill(page.footer.paragraphs[0], "", "Note")
        footer.alignment = WD_ALIGN_PARAGRAPH.CENTER
        footer._p.append(_xml("fldSimple", 'w:instr="PAGE"', "<w:r><w:t>1</w:t></w:r>"))

    def blocks(self, parent: Any, blocks: Sequence[Block], width: float) -> None:
        """Add blocks to the file or to a cell, `width` inches wide. Widgets have no place in Word."""
        for block in blocks:
            match block:
                case Paragraph(text, lead, style):
                    self.text(parent, text, "Normal" if style == "body" else style.capitalize(), lead)
                case Heading(text):
                    self.text(parent, text, "Heading 2")
                case Bullets(items):
                    for item in items:
                        self.text(parent, item.text, "List Bullet", item.lead)
                case Table():
                    self.table(parent, block, width)
                case Chart(size=(inches, _)) | Picture(width=inches):
                    self.figure(parent, block, min(inches * self.scale, width))
                case Columns(columns):
                    cells = self.grid(parent, [width / len(columns)] * len(columns)).add_row().cells
                    for cell, column in zip(cells, columns, strict=True):
                        self.blocks(cell, column, width / len(columns) - 0.16)
                        if len(cell.paragraphs) > 1:
                            cell._tc.remove(cell.paragraphs[0]._p)  # a new cell starts with an empty one

    def text(self, parent: Any, text: str, style: str, lead: str = "", bold: bool = False) -> Any:
        """A new paragraph."""
        return self.fill(parent.add_paragraph(), text, style, lead, bold)

    def fill(self, paragraph: Any, text: str, style: str, lead: str = "", bold: bool = False) -> Any:
        """Give a paragraph its style and text."""
        paragraph._p.style = self.style_ids[style]  # by name, python-docx searches all styles every time
        size = _STYLES[style][1] * self.scale
        if lead:
            run = paragraph.add_run(printable_text(lead) + ("\n" if style == "Rule" and text else " "))
            run.bold, run.font.size = True, Pt(size * (1.35 if style == "Rule" else 1))
            if color := {"Rule": _ACCENT, "Caption": _ACCENT, "Warning": _ALERT}.get(style):
                run.font.color.rgb = RGBColor.from_string(color)
        run = paragraph.add_run(printable_text(text))
        if bold:
            run.bold = True
        if self.scale != 1:
            run.font.size = Pt(size)
        return paragraph

    def caption(self, parent: Any, block: Table | Chart | Picture) -> Any:
        """A numbered caption or, on page one, a quiet line."""
        number = self.numbers.get(id(block))
        return self.text(
            parent, block.caption, "Caption" if number else "Note", f"{number}." if number else ""
        )

    def figure(self, parent: Any, block: Chart | Picture, inches: float) -> None:
        """A centred picture that stays with its caption."""
        paragraph = parent.add_paragraph()
        paragraph.alignment, paragraph.paragraph_format.keep_with_next = WD_ALIGN_PARAGRAPH.CENTER, True
        picture = paragraph.add_run().add_picture(BytesIO(self.pngs[id(block)]), Inches(inches))
        picture._inline.attrib.update({"distL": "0", "distR": "0"})  # else LibreOffice adds a margin
        picture._inline.docPr.set("descr", printable_text(block.caption))
        self.caption(parent, block)

    def grid(self, parent: Any, widths: Sequence[float]) -> Any:
        """An empty table with fixed columns, in inches."""
        table = parent.add_table(0, len(widths))
        table.autofit = False
        for column, inches in zip(table.columns, widths, strict=True):
            column.width = Inches(inches)
        return table

    def table(self, parent: Any, block: Table, width: float) -> None:
        """A journal's table: ruled above and below its header, and at its foot."""
        if block.caption:
            self.caption(parent, block).paragraph_format.keep_with_next = True
        table = self.grid(parent, [share * width for share in block.widths()])
        has_header = any(block.header)
        rows = [block.header, *block.rows] if has_header else block.rows
        for place, texts in enumerate(rows):
            row, is_header, is_last = table.add_row(), has_header and place == 0, place == len(rows) - 1
            row._tr.get_or_add_trPr().extend(_xml(tag) for tag in ["cantSplit", *["tblHeader"] * is_header])
            cells = row.cells if len(texts) > 1 else [row.cells[0].merge(row.cells[-1])]
            edges = ["top", "bottom"] if is_header else ["bottom"] if is_last and has_header else []
            for column, (cell, text) in enumerate(zip(cells, texts, strict=False)):
                style = "Table Text" if column < block.text_columns else "Table Figure"
                bold = is_header or len(texts) == 1 or (column == 0 and not has_header)
                paragraph = self.fill(cell.paragraphs[0], text, style, bold=bold)
                if column == 0 and (len(texts) == 1 or (len(rows) <= 22 and (block.note or not is_last))):
                    paragraph.paragraph_format.keep_with_next = True
                if edges:
                    lines = "".join(f'<w:{edge} w:val="single" w:sz="6" w:color="{_INK}"/>' for edge in edges)
                    cell._tc.get_or_add_tcPr().append(_xml("tcBorders", inner=lines))
        if block.note:
            self.text(parent, block.note, "Note")


def _define(styles: Any, name: str) -> str:
    font, size, color, before, after = _STYLES[name]
    style = styles[name] if name in styles else styles.add_style(name, WD_STYLE_TYPE.PARAGRAPH)
    # The template's own fonts, spacing and rules would outrank ours.
    for inherited in style.element.xpath("w:rPr/w:rFonts | w:rPr/w:spacing | w:pPr/w:pBdr"):
        inherited.getparent().remove(inherited)
    if name in _SHADES:
        style.element.get_or_add_pPr().append(_xml("shd", f'w:val="clear" w:fill="{_SHADES[name]}"'))
    style.font.name, style.font.size, style.font.color.rgb = font, Pt(size), RGBColor.from_string(color)
    style.font.bold = name.startswith("Heading")
    spacing = style.paragraph_format
    spacing.space_before, spacing.space_after, spacing.line_spacing = Pt(before), Pt(after), 1.0
    if name == "Table Figure":
        spacing.alignment = WD_ALIGN_PARAGRAPH.RIGHT
    return style.style_id


def _xml(tag: str, attributes: str = "", inner: str = "") -> Any:
    return parse_xml(f"<w:{tag} {nsdecls('w')} {attributes}>{inner}</w:{tag}>")
