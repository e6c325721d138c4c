"""The base of all typed settings, and the wording of their errors."""

from collections.abc import Collection
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar, get_args, get_origin

from pydantic import AfterValidator, BaseModel, ConfigDict, ValidationError, ValidationInfo, model_validator

from radiopipe.errors import InputError, suggestion


class Settings(BaseModel):
    """Immutable settings. An unknown key is an error that suggests the nearest one.

    Give each field a docstring below it: the settings reference is generated from them.
    """

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _match_keys(cls, data: Any) -> Any:
        """Take keys and keywords in any letter case, and refuse unknown keys."""
        if not isinstance(data, dict):
            return data
        fields = {field.alias or name: field for name, field in cls.model_fields.items()}
        matched = {}
        for typed, value in data.items():
            key = _respell(typed, fields)
            if key not in fields:
                raise ValueError(f"unknown setting '{typed}'. {suggestion(str(typed), fields)}")
            if key in matched:
                raise ValueError(f"'{key}' is given twice. Remove one")
            matched[key] = _respell(value, _keywords(fields[key].annotation))
        return matched


def _keywords(annotation: Any) -> list[str]:
    """The words that a type allows through Literal."""
    if get_origin(annotation) is Literal:
        return [word for word in get_args(annotation) if isinstance(word, str)]
    return [word for part in get_args(annotation) for word in _keywords(part)]


def _respell(value: Any, words: Collection[str]) -> Any:
    if isinstance(value, list):
        return [_respell(item, words) for item in value]
    if isinstance(value, str) and value not in words:
        return next((word for word in words if word.lower() == value.lower()), value)
    return value


def beside_settings(path: Path, info: ValidationInfo) -> Path:
    """Resolve a path against the folder of the file that names it."""
    return ((info.context or {}).get("folder", Path()) / path.expanduser()).resolve()


SettingsPath = Annotated[Path, AfterValidator(beside_settings)]
S = TypeVar("S", bound=BaseModel)


def validate(kind: type[S], data: Any, source: str, folder: Path = Path()) -> S:
    """Build settings from plain data, or raise one InputError that names `source` and each fault."""
    try:
        return kind.model_validate(data, context={"folder": folder})
    except ValidationError as error:
        faults: dict[str, list[str]] = {}
        for fault in error.errors():
            faults.setdefault(_place(fault["loc"], data), []).append(
                fault["msg"].removeprefix("Value error, ")
            )
        lines = [
            ": ".join(filter(None, [source, place, "; or: ".join(dict.fromkeys(messages))]))
            for place, messages in faults.items()
        ]
        raise InputError("\n".join(lines)) from None


def _place(location: tuple[int | str, ...], data: Any) -> str:
    """The keys that the user typed, without the names that pydantic gives to a union's members."""
    keys = []
    for key in location:
        if (isinstance(data, dict) and key in data) or (isinstance(data, list) and isinstance(key, int)):
            keys.append(str(key))
            data = data[key] if isinstance(data, dict) else data[int(key)]
        elif (
            isinstance(data, dict) and key == location[-1] and str(key).isidentifier() and str(key).islower()
        ):
            keys.append(str(key))  # a required key that is missing
    return ".".join(keys)


def read_yaml(path: Path) -> dict[str, Any]:
    """The mapping in a YAML (or JSON) file of settings. A key given twice is an error."""
    from ruamel.yaml import YAML, YAMLError

    try:
        content = YAML(typ="safe", pure=True).load(path.read_bytes())
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. Check the path.") from None
    except (YAMLError, ValueError, TypeError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        place = f", line {mark.line + 1}" if mark else ""
        cause = getattr(error, "problem", None) or str(error).splitlines()[0]
        raise InputError(
            f"{path}{place}: not valid YAML ({cause}). Indent with spaces, give each key once, quote text "
            "that starts with a symbol, and save as UTF-8."
        ) from None
    if not isinstance(content, dict):
        raise InputError(f"{path}: expected settings, as lines of 'key: value'.")
    return content
