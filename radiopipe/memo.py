"""Work on files that many cases share, done once for each reading of a manifest."""

from collections.abc import Callable, Hashable
from functools import cache, lru_cache
from typing import Any, TypeVar

A = TypeVar("A", bound=Hashable)
R = TypeVar("R")
KEPT = 4  # results of each function; a folder's DICOM headers can take hundreds of megabytes


def shared(reading: str, function: Callable[[A], R], argument: A) -> R:
    """`function(argument)`, remembered among the calls that name one `reading`. Do not change the result.

    A PACS may export all patients into one folder, and listing that for each case would take quadratic
    time. Each command reads its manifest anew, so the next one sees any change. "" remembers nothing.
    """
    return _remembering(function)(reading, argument) if reading else function(argument)


@cache
def _remembering(function: Callable[[Any], Any]) -> Callable[[str, Any], Any]:
    return lru_cache(KEPT)(lambda reading, argument: function(argument))
