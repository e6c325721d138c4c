"""Write docs/settings.md from the settings classes. Run: python docs/generate_settings.py"""

import ast
import inspect
import json
import textwrap
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from typing import Annotated, Any, Literal, get_args, get_origin

from pydantic import BaseModel
from pydantic.fields import FieldInfo
from pydantic_core import to_jsonable_python

from radiopipe.providers.registry import BUILT_IN, provider_class
from radiopipe.study.pipeline import Pipeline

PAGE = Path(__file__).with_name("settings.md")
INTRODUCTION = """# Settings

Every key of a [pipeline file](pipelines.md), with its default. `python docs/generate_settings.py` writes this
page from the source.
"""


def descriptions(kind: type[BaseModel]) -> dict[str, str]:
    """The docstring under each field, in the class or the nearest base that has one."""
    found = {}
    for base in reversed(kind.__mro__):
        if base.__module__.startswith("radiopipe"):
            (definition,) = ast.parse(textwrap.dedent(inspect.getsource(base))).body
            for field, text in pairwise(definition.body):
                if isinstance(field, ast.AnnAssign) and isinstance(text, ast.Expr):
                    found[field.target.id] = " ".join(text.value.value.split())
    return found


def members(annotation: Any) -> Iterator[Any]:
    """The classes and keywords that a type is made of."""
    parts = get_args(annotation)
    if get_origin(annotation) is Literal:
        yield from parts
    elif parts:
        for part in parts[:1] if get_origin(annotation) is Annotated else parts:
            yield from members(part)
    else:
        yield annotation


def nested(field: FieldInfo) -> list[type[BaseModel]]:
    return [
        kind for kind in members(field.annotation) if inspect.isclass(kind) and issubclass(kind, BaseModel)
    ]


def default_of(field: FieldInfo) -> str:
    if field.is_required():
        return "required"
    value = field.get_default(call_default_factory=True)
    if isinstance(value, BaseModel) or value in (None, [], {}, ()):
        return ""
    return "`" + json.dumps(to_jsonable_python(value), ensure_ascii=False).replace('"', "") + "`"


def section(kind: type[BaseModel], title: str, seen: dict[type, str]) -> Iterator[str]:
    """A table for one class, then those of the classes within it."""
    seen[kind] = title
    yield f"\n## {title}\n\n{inspect.getdoc(kind).splitlines()[0]}\n"
    yield "| Key | Default | Meaning |\n|---|---|---|"
    texts, below = descriptions(kind), []
    for name, field in kind.model_fields.items():
        key, text = field.alias or name, texts.get(name, "")
        words = list(dict.fromkeys(word for word in members(field.annotation) if isinstance(word, str)))
        if (
            len(words) > 1
            and get_origin(field.annotation) is not dict
            and not all(f"`{w}`" in text for w in words)
        ):
            text += " One of " + ", ".join(f"`{word}`" for word in words) + "."
        for inner in nested(field):
            if inner in seen:
                text += f" Keys as under *{seen[inner]}*."
            else:
                below.append((key, inner, get_origin(field.annotation) is dict))
        yield f"| `{key}` | {default_of(field)} | {text.replace('|', '&#124;')} |".replace("|  |", "| |")
    for key, inner, is_named in sorted(below, key=lambda item: item[2]):
        if inner not in seen:
            path = (key if kind is Pipeline else f"{title}.{key}") + (".NAME" if is_named else "")
            variant = inner.model_fields.get("type")
            yield from section(inner, f"{path}, type {variant.default}" if variant else path, seen)


def page() -> str:
    seen: dict[type, str] = {}
    lines = list(section(Pipeline, "Top level", seen))
    for name in BUILT_IN:
        lines += section(provider_class(name).settings_type, f"Provider {name}", seen)
    return INTRODUCTION + "\n".join(lines) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
