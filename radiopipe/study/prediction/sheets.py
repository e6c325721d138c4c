"""What each new patient's sheet shows: the inputs, their contributions and the outlined lesion."""

from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from radiopipe.cohort.manifest import Row, read_manifest
from radiopipe.modelling.explain import contributions
from radiopipe.modelling.model import Model
from radiopipe.progress import track
from radiopipe.report.sheets import SheetDetails
from radiopipe.study.pipeline import Pipeline

PICTURE_PIXELS = 420
READERS = 4  # each holds one case's image


class Sheets(Mapping[str, SheetDetails]):
    """The details of each case whose prepared inputs `x` are complete, made one at a time to save memory."""

    def __init__(
        self,
        model: Model,
        x: NDArray,
        case_ids: Sequence[str],
        warnings: Sequence[list[str]],
        pictures: dict[str, bytes],
    ) -> None:
        self.model, self.x, self.warnings, self.pictures = model, x, warnings, pictures
        self.row_of = {case_ids[row]: row for row in np.flatnonzero(~np.isnan(x).any(axis=1)).tolist()}

    def __getitem__(self, case_id: str) -> SheetDetails:
        row, names = self.row_of[case_id], self.model.inputs.names
        effects = [] if self.model.head is None else contributions(self.model, self.x[[row]])[0].tolist()
        return SheetDetails(
            values=dict(zip(names, self.x[row].tolist(), strict=True)),
            contributions=dict(zip(names, effects, strict=False)),
            png=self.pictures.get(case_id),
            warnings=self.warnings[row],
        )

    def __iter__(self) -> Iterator[str]:
        return iter(self.row_of)

    def __len__(self) -> int:
        return len(self.row_of)


def outlines(
    manifest: Path, pipeline: Pipeline, case_ids: Sequence[str], encoding: str | None
) -> dict[str, bytes]:
    """A PNG of each case's first image, with its lesion outlined where there is a mask."""
    cohort, wanted = read_manifest(manifest, encoding), set(case_ids)
    readers = [p for p in pipeline.build_providers() if p.images() and cohort.has(p.images()[0])]
    if not readers:
        return {}
    provider = min(readers, key=lambda each: not each.masks())
    draw = partial(_outline, provider.images()[0], next(iter(provider.masks()), None), provider.settings)
    rows = [row for row in cohort.rows if row.case_id in wanted]
    with ThreadPoolExecutor(READERS) as pool:
        pictures = track(pool.map(draw, rows), "Drawing lesions", len(rows))
        return {row.case_id: picture for row, picture in zip(rows, pictures, strict=True)}


def _outline(image: str, mask: str | None, settings: object, row: Row) -> bytes:
    from radiopipe.imaging.preview import outline, png_bytes
    from radiopipe.providers.case import Case

    case, frame = Case(row), getattr(settings, "frame", None)
    lesion = case.mask(mask, on=image, segment=getattr(settings, "segment", None)) if mask else None
    shown = frame[0] if isinstance(frame, list) else frame
    return png_bytes(outline(case.image(image), lesion, shown, size=PICTURE_PIXELS))
