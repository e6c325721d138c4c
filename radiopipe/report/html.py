"""The document as one HTML file that needs no network."""

from base64 import b64encode
from functools import cache
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from radiopipe.report.document import TEXT_WIDTH, Document
from radiopipe.report.wording import significant


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("radiopipe.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.filters["kind"] = lambda block: type(block).__name__
    environment.filters["data_url"] = lambda png: f"data:image/png;base64,{b64encode(png).decode()}"
    environment.filters["significant"] = significant
    return environment


def fill(template: str, **values: Any) -> str:
    """A template in templates/ with these values, all escaped."""
    return _environment().get_template(template).render(values)


def report_html(document: Document, svgs: dict[int, str]) -> str:
    """`svgs` holds each chart's drawing, by the chart's `id`."""
    numbers = document.numbers()
    return fill(
        "report.html",
        document=document,
        text_width=TEXT_WIDTH,
        number=lambda block: numbers.get(id(block)),
        svg=lambda block: Markup(svgs[id(block)]),  # matplotlib has escaped its text
    )
