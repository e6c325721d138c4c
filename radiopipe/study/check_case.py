"""Opening one case as its providers would, inside a worker."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from radiopipe.cohort.manifest import REPEAT_MASKS, Row
from radiopipe.errors import InputError
from radiopipe.imaging.align import align
from radiopipe.imaging.frames import choose_frame
from radiopipe.imaging.image import Image, Mask, require_finite
from radiopipe.imaging.preview import outline, thumbnail_png
from radiopipe.imaging.read import open_mask
from radiopipe.providers.base import Provider
from radiopipe.providers.case import Case
from radiopipe.report.contact_sheet import Scan, View
from radiopipe.study.plan import Step
from radiopipe.study.runner import Outcome

PICTURE_SIZE = 200
REFERENCE = "reference_mask"
Columns = tuple[list[str], list[str]]  # of images and of masks


@dataclass
class Inspection(Outcome):
    """What was found in one case. `scans` and `hashes` are by image column."""

    problems: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    views: dict[str, View] = field(default_factory=dict)
    scans: dict[str, Scan] = field(default_factory=dict)
    hashes: dict[str, str] = field(default_factory=dict)

    @contextmanager
    def recording(self) -> Iterator[None]:
        """Keep an InputError as a problem, once, and go on."""
        try:
            yield
        except InputError as error:
            if str(error) not in self.problems:
                self.problems.append(str(error))
        except MemoryError:
            self.problems.append("reading it ran out of memory. Crop the image, or use fewer workers (-j).")


@dataclass(frozen=True)
class Inspector:
    """Maps a batch of rows to what is found in them. `others` are the image and mask columns of no step."""

    steps: Sequence[Step]
    others: Sequence[Columns]

    def __call__(self, rows: Sequence[Row]) -> list[Inspection]:
        return [self._inspect(Case(row)) for row in rows]

    def _inspect(self, case: Case) -> Inspection:
        found = Inspection(case.id)
        # Published images do not exist until their provider has run.
        providers = [step.provider for step in self.steps if not step.upstream]
        readers: list[tuple[Columns, Provider[Any] | None]] = [
            ((p.images(), p.masks()), p) for p in providers
        ]
        readers += [(columns, None) for columns in self.others]
        for (images, masks), provider in readers:
            _inspect_inputs(case, images, masks, provider, found)
            for repeat in filter(case.cell, REPEAT_MASKS if masks else ()):
                cells = {masks[0]: case.cell(repeat), f"{masks[0]}_segment": case.row.segment(repeat) or ""}
                again = replace(case, row=case.row.with_cells(cells))
                _inspect_inputs(again, images, masks[:1], provider, found, title=repeat)
        if case.cell(REFERENCE) and not any(title.startswith(REFERENCE) for title in found.views):
            _inspect_inputs(
                case, [name for (images, _), _ in readers for name in images][:1], [REFERENCE], None, found
            )
        found.notes = case.notes
        return found


def _inspect_inputs(
    case: Case,
    images: list[str],
    masks: list[str],
    provider: Provider[Any] | None,
    found: Inspection,
    title: str = "",
) -> None:
    """Open these columns, each whether or not another fails. `title` replaces the first mask's name."""
    case = replace(case, used={})
    for column in images:
        with found.recording():
            found.scans[column], found.hashes[column] = Scan.of(case.image(column)), case.image_hash(column)
    if not case.used.keys() >= set(images):
        for column in masks:
            with found.recording():
                open_mask(case.row.paths(column)[0])
        return
    if provider:
        with found.recording():
            provider.check(case)
    opened = {column: each for column, each in case.used.items() if isinstance(each, Mask)}
    for on in images[:1]:
        image = case.image(on)
        if not masks:
            with found.recording():
                _look(image, None, on, found)
        for column in dict.fromkeys([*masks, *opened]):
            with found.recording():
                mask = opened.get(column) or case.mask(column, on)
                name = title if title and column == masks[0] else column
                _look(
                    image,
                    mask if mask.grid == image.grid else align(mask, image.grid),
                    f"{name} on {on}",
                    found,
                )


def _look(image: Image, mask: Mask | None, title: str, found: Inspection) -> None:
    if title in found.views:
        return
    is_series = mask is not None and image.times_s is not None and image.acquisition.modality != "US"
    with found.recording():
        if mask is not None:
            require_finite(image.stack(mask.bounds)[:, mask.array[mask.bounds]])
    frame = choose_frame(image, "peak" if is_series and not found.problems else "middle", mask)
    zooms = [False] if mask is None else [False, True]
    pictures = [thumbnail_png(outline(image, mask, frame, size=PICTURE_SIZE, zoom=zoom)) for zoom in zooms]
    voxels = 0 if mask is None else int(np.count_nonzero(mask.array[mask.bounds]))
    found.views[title] = View(title, pictures, voxels, frame if image.frames > 1 else None)
