"""The error that users are meant to read, and helpers for wording it."""

from collections.abc import Iterable
from difflib import get_close_matches
from importlib.util import find_spec


class InputError(ValueError):
    """Something the user can fix. The message names the file, the cause and the fix."""


class SetupError(InputError):
    """A fault that every case would meet, such as weights that do not load. It stops the whole command."""


def listing(items: Iterable[object], most: int = 8) -> str:
    """Join items for a message, cutting a long list short."""
    texts = [str(item) for item in items]
    rest = f" and {len(texts) - most} more" if len(texts) > most else ""
    return ", ".join(texts[:most]) + rest


def suggestion(word: str, choices: Iterable[str]) -> str:
    """A sentence that offers the choice nearest to a mistyped word, or else lists the choices."""
    by_lower = {choice.lower(): choice for choice in choices}
    if close := get_close_matches(word.lower(), by_lower, n=1):
        return f"Did you mean '{by_lower[close[0]]}'?"
    return f"Choose from: {listing(by_lower.values(), 20)}."


def require_extra(extra: str, purpose: str, *modules: str) -> None:
    """Raise with the install command unless the modules of an optional extra are present."""
    if any(find_spec(module) is None for module in modules):
        raise InputError(
            f"{purpose} needs the '{extra}' extra. In radiopipe's folder, run: pip install \".[{extra}]\""
        )
