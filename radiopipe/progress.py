"""Progress bars, drawn only on a terminal. Messages go through `logging`."""

import sys
from collections.abc import Iterable
from typing import TypeVar

T = TypeVar("T")


def track(items: Iterable[T], description: str, total: int | None = None) -> Iterable[T]:
    """Yield the items while a bar on standard error counts them."""
    if not sys.stderr.isatty():
        return items
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import track as rich_track

    return rich_track(items, escape(description), total, console=Console(stderr=True), transient=True)
