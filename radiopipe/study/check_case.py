"""Opening one case as its providers would, inside a worker."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

import numpy as np

from radiopipe.cohort.manifest import REPEAT_MASKS, Row
from radiopipe.errors import InputError
from radiopipe.imaging.align import align
from radiopipe.imaging.frames import choose_frame
from radiopipe.imaging.image import Image, Mask, require_finite
from radiopipe.imaging.preview import outline, thumbnail_png
from radiopipe.imaging.read import open_mask
from radiopipe.providers.case import Case
from radiopipe.report.contact_sheet import Scan, View
from radiopipe.study.extraction.plan import Step
from radiopipe.study.extraction.runner import Outcome

PICTURE_SIZE = 200
REFERENCE = "reference_mask"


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
        """Keep an error as a problem, once, and go on."""
        try:
            yield
        except MemoryError:
            self.problems.append("reading it ran out of memory. Crop the image, or use fewer workers (-j).")
        except Exception as error:
            kind = "" if isinstance(error, InputError) else f"reading it failed with {type(error).__name__}: "
            if f"{kind}{error}" not in self.problems:
                self.problems.append(f"{kind}{error}")


@dataclass(frozen=True)
class Reader:
    """The columns that a provider or network reads, and its own way to open them, which may raise."""

    images: list[str]
    masks: list[str]
    check: Callable[[Case], object] | None = None


@dataclass(frozen=True)
class Inspector:
    """Maps a batch of rows to what is found in them, by the providers' `steps` and by `others`."""

    steps: Sequence[Step]
    others: Sequence[Reader]

    def __call__(self, rows: Sequence[Row]) -> list[Inspection]:
        # Published images do not exist until their provider has run.
        providers = [step.provider for step in self.steps if not step.upstream]
        readers = [*(Reader(each.images(), each.masks(), each.check) for each in providers), *self.others]
        return [_inspect(Case(row), readers) for row in rows]


def _inspect(case: Case, readers: Sequence[Reader]) -> Inspection:
    found = Inspection(case.id)
    for reader in readers:
        _inspect_inputs(case, reader, found)
        for repeat in filter(
            case.cell, REPEAT_MASKS if reader.masks[:1] == readers[0].masks[:1] != [] else ()
        ):
            lesion = reader.masks[0]
            row = case.row.with_repeat(lesion, repeat)
            _inspect_inputs(replace(case, row=row), reader, found, {lesion: repeat})
    if readers and case.cell(REFERENCE) and not any(title.startswith(REFERENCE) for title in found.views):
        _inspect_inputs(case, Reader(readers[0].images[:1], [REFERENCE]), found)
    found.notes = case.notes
    return found


def _inspect_inputs(case: Case, reader: Reader, found: Inspection, titles: Mapping[str, str] = {}) -> None:
    """Open a reader's columns, each whether or not another fails. `titles` rename masks on the page."""
    case, images = replace(case, used={}), {}
    for column in reader.images:
        with found.recording():
            images[column] = case.image(column)
            found.scans[column], found.hashes[column] = Scan.of(images[column]), case.image_hash(column)
    if not images or images.keys() < set(reader.images):
        for column in reader.masks:
            with found.recording():
                open_mask(case.row.paths(column)[0])
        return
    if reader.check:
        with found.recording():
            reader.check(case)
    opened = {column: each for column, each in case.used.items() if isinstance(each, Mask)}
    for column in dict.fromkeys([*reader.masks, *opened]) or [""]:
        with found.recording():
            mask = opened.get(column) or (case.mask(column, reader.images[0]) if column else None)
            on = next((name for name in images if mask and images[name].grid == mask.grid), reader.images[0])
            if mask and mask.grid != images[on].grid:
                mask = align(mask, images[on].grid)
            _look(images[on], mask, f"{titles.get(column, column)} on {on}" if mask else on, found)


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
