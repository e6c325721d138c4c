"""The page that `check` writes: problems, each mask on its image, and an acquisition table."""

from base64 import b64encode
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, Self

import numpy as np

from radiopipe.cohort.sheets import write_sheet
from radiopipe.imaging.image import Image

PAGE = "contact_sheet.html"
_TITLES = {
    "modality": "modality",
    "scanner": "scanner",
    "field_strength_t": "field strength (T)",
    "pixel_size_mm": "pixel size (mm)",
    "slice_spacing_mm": "slice spacing (mm)",
    "dimensions": "dimensions",
    "frames": "frames",
    "size": "matrix",
}
_SIZES = ("pixel_size_mm", "slice_spacing_mm", "frames")
MIN_RATIO = 1.25  # a size closer than this to the median is never unusual


@dataclass(frozen=True)
class Scan:
    """One row of the acquisition table. None is unknown."""

    modality: str | None
    scanner: str | None
    field_strength_t: float | None
    pixel_size_mm: float | None
    slice_spacing_mm: float | None
    dimensions: str
    frames: int
    size: str

    @classmethod
    def of(cls, image: Image) -> Self:
        """What an image's header says."""
        grid, acquisition = image.grid, image.acquisition
        is_volume = grid.flat_axis is None
        return cls(
            acquisition.modality,
            acquisition.scanner,
            acquisition.field_strength_t and round(acquisition.field_strength_t, 1),
            float(np.delete(grid.spacing, grid.flat_axis or 0).mean()) if grid.spacing_known else None,
            grid.spacing[0] if grid.spacing_known and is_volume else None,
            "3D" if is_volume else "2D",
            image.frames,
            " × ".join(str(length) for length in grid.shape[::-1] if length > 1),
        )


@dataclass(frozen=True)
class View:
    """PNG pictures of one mask on one image: the whole slice, then a close-up."""

    title: str
    pictures: list[bytes]
    voxels: int
    frame: int | None


@dataclass(frozen=True)
class CaseCard:
    """One case. `scans` are by image column."""

    case_id: str
    site: str
    problems: list[str]
    notes: list[str]
    views: list[View]
    scans: dict[str, Scan]


def outliers(cards: Sequence[CaseCard]) -> dict[str, list[str]]:
    """The cases, with their values, that are unusual in each column of the acquisition table."""
    found = defaultdict(list)
    for card, _, cells in _table(cards):
        for name, (value, is_unusual) in cells.items():
            if is_unusual:
                found[_TITLES[name]].append(f"{card.case_id} ({_text(value)})")
    return found


def write_contact_sheet(
    folder: Path, name: str, cards: Sequence[CaseCard], problems: Sequence[str], warnings: Sequence[str]
) -> None:
    """Write the page, and its table as `acquisition.csv`. `problems` are those of the whole manifest."""
    from jinja2 import Environment, PackageLoader, StrictUndefined

    table = _table(cards)
    environment = Environment(
        loader=PackageLoader("radiopipe.report"), autoescape=True, undefined=StrictUndefined, trim_blocks=True
    )
    environment.filters.update(base64=lambda content: b64encode(content).decode(), text=_text)
    shown = {key: title for key, title in _TITLES.items() if any(row[2][key][0] for row in table)}
    environment.get_template(PAGE).stream(
        name=name, cards=cards, problems=problems, warnings=warnings, table=table, titles=shown
    ).dump(str(folder / PAGE), encoding="utf-8", errors="replace")
    write_sheet(
        folder / "acquisition.csv",
        ["case_id", "column", *_TITLES, "outlier"],
        (
            [card.case_id, column, *(v for v, _ in cells.values()), " ".join(n for n in cells if cells[n][1])]
            for card, column, cells in table
        ),
    )


def _table(cards: Sequence[CaseCard]) -> list[tuple[CaseCard, str, dict[str, tuple[Any, bool]]]]:
    """A row for each image, whose cells are a value and whether it is unusual among that column's images."""
    table = []
    for column in dict.fromkeys(column for card in cards for column in card.scans):
        members = [card for card in cards if column in card.scans]
        values = {f.name: [getattr(card.scans[column], f.name) for card in members] for f in fields(Scan)}
        unusual = {name: _unusual(name, values[name]) for name in values}
        table += [
            (card, column, {name: (values[name][i], values[name][i] in unusual[name]) for name in values})
            for i, card in enumerate(members)
        ]
    return table


def _unusual(name: str, values: list[Any]) -> set[Any]:
    """Sizes over three robust standard deviations from the median on a log scale, and rare categories."""
    known = [value for value in values if value is not None]
    if len(known) < 3 or name == "size":
        return set()
    if name in _SIZES:
        distances = np.abs(np.log(known) - np.median(np.log(known)))
        limit = max(3 * 1.4826 * np.median(distances), np.log(MIN_RATIO))
        return {value for value, distance in zip(known, distances, strict=True) if distance > limit}
    counts = Counter(known)
    most = max(counts.values())
    return {value for value, count in counts.items() if 4 * count <= most or count == 1 < most}


def _text(value: object) -> str:
    return "–" if value is None else f"{value:.3g}" if isinstance(value, float) else str(value)
