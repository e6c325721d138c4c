"""Opening one case as its providers would, inside a worker."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from radiopipe.cohort.manifest import REPEAT_MASKS, Row
from radiopipe.errors import InputError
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
        for step in self.steps:
            if not step.upstream:  # published images do not exist until their provider has run
                provider = step.provider
                _inspect_inputs(
                    (provider.images(), provider.masks()), replace(case, used={}), found, provider
                )
        for columns in self.others:
            _inspect_inputs(columns, replace(case, used={}), found)
        found.notes = case.notes
        return found


def _inspect_inputs(
    inputs: Columns, case: Case, found: Inspection, provider: Provider[Any] | None = None
) -> None:
    image_columns, mask_columns = inputs
    images = {}
    for column in image_columns:
        with found.recording():
            images[column] = case.image(column)
            found.scans[column], found.hashes[column] = Scan.of(images[column]), case.image_hash(column)
    extras = [name for name in ("reference_mask", *REPEAT_MASKS) if case.cell(name) and mask_columns]
    columns = list(dict.fromkeys([*mask_columns, *extras]))
    if len(images) < len(set(image_columns)):
        for column in columns:
            with found.recording():
                open_mask(case.row.paths(column)[0])
        return
    if provider:
        with found.recording():
            provider.check(case)
    for on, image in list(images.items())[:1]:
        masks = {}
        for column in columns:
            with found.recording():
                used = case.used.get(column)
                masks[column] = used if isinstance(used, Mask) else case.mask(column, on)
        for column, mask in masks.items() or [("", None)]:
            with found.recording():
                _look(image, mask, " on ".join(filter(None, [column, on])), found)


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
