"""What a command that writes a results folder returns."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class Finished:
    """`results` is the content of results.json, and `failed` the cause of each case that failed."""

    folder: Path
    results: dict[str, Any] = field(repr=False)
    lines: str = field(repr=False)
    failed: dict[str, str] = field(default_factory=dict)

    def summary(self) -> str:
        """Plain lines for the terminal."""
        return self.lines
