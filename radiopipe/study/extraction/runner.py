"""Running the providers on a batch of cases, inside a worker."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from radiopipe.cohort.cells import column_key
from radiopipe.cohort.manifest import REPEAT_MASKS, Row
from radiopipe.errors import InputError, SetupError
from radiopipe.imaging.image import Image, Mask
from radiopipe.providers.base import Features, Provider
from radiopipe.providers.case import Case
from radiopipe.study.extraction.cache import Cache, Result, inputs_of
from radiopipe.study.extraction.plan import Step


@dataclass
class Outcome:
    """All that came of one case. Results are by provider."""

    case_id: str
    results: dict[str, Result] = field(default_factory=dict)
    repeats: dict[str, dict[str, Result]] = field(default_factory=dict)  # by the repeat mask's column
    failure: str | None = None
    computed: bool = False  # false if everything came from the cache


@dataclass(frozen=True)
class Job:
    """Maps a batch of rows to their outcomes."""

    steps: Sequence[Step]
    cache: Cache

    def __call__(self, rows: Sequence[Row]) -> list[Outcome]:
        cases = [Case(row) for row in rows]
        outcomes = self._run(self.steps, cases, repeat="")
        for case, outcome in zip(cases, outcomes, strict=True):
            for column in REPEAT_MASKS:
                if case.cell(column) and not outcome.failure:
                    self._run_repeat(case, column, outcome)
        return outcomes

    def _run_repeat(self, case: Case, column: str, outcome: Outcome) -> None:
        """Measure again with a repeat mask in the place of the lesion's, on the images already read."""
        lesions = [mask for step in self.steps for mask in step.provider.masks()[:1]]
        lesion = "mask" if case.row.has("mask") or not lesions else lesions[0]
        steps = [step for step in self.steps if column_key(lesion) in map(column_key, step.provider.masks())]
        row = case.row.with_repeat(lesion, column)
        (repeat,) = self._run(steps, [Case(row, images=case.images, masks=case.masks)], column)
        outcome.repeats[column] = repeat.results
        outcome.failure = repeat.failure and f"{column}: {repeat.failure}"
        outcome.computed |= repeat.computed

    def _run(self, steps: Sequence[Step], cases: Sequence[Case], repeat: str) -> list[Outcome]:
        outcomes = [Outcome(case.id, self._cached(steps, case.row, repeat)) for case in cases]
        for step in steps:
            pending = [
                (case, outcome)
                for case, outcome in zip(cases, outcomes, strict=True)
                if step.name not in outcome.results and not outcome.failure
            ]
            for start in range(0, len(pending), size := step.provider.batch_size):
                self._compute(step, pending[start : start + size], repeat)
        return outcomes

    def _cached(self, steps: Sequence[Step], row: Row, repeat: str) -> dict[str, Result]:
        """Results that can be reused. Published images are not kept, so their maker reruns for any reader."""
        found = {step.name: self.cache.load(step.identity + repeat, row) for step in steps}
        for step in reversed(steps):
            if not found[step.name]:
                found.update(dict.fromkeys(step.upstream))
        return {name: result for name, result in found.items() if result}

    def _compute(self, step: Step, batch: Sequence[tuple[Case, Outcome]], repeat: str) -> None:
        try:
            cases = [_begin(step, case, outcome) for case, outcome in batch]
            extracted = step.provider.extract_batch(cases)
            results = [
                _result(step.provider, case, features, perturb=not repeat)
                for case, features in zip(cases, extracted, strict=True)
            ]
        except SetupError:
            raise
        except Exception as error:
            if len(batch) == 1:
                batch[0][1].failure = cause_of(error, step.name)
            else:
                for item in batch:
                    self._compute(step, [item], repeat)
            return
        for (case, outcome), result in zip(batch, results, strict=True):
            self.cache.store(step.identity + repeat, case.row, result)
            outcome.results[step.name], outcome.computed = result, True


def _begin(step: Step, case: Case, outcome: Outcome) -> Case:
    """A view of the case for one provider: shared images, but its own notes and record of what it reads."""
    row = case.row.with_cells({})
    for column in [*step.provider.images(), *step.provider.masks()]:
        if row.cell(column):
            row.contents(column)  # before reading, so that a file edited meanwhile counts as changed
    for name in step.upstream:
        row.cells_read.update(outcome.results[name].cells)
        row.paths_read.update(outcome.results[name].files)
    return replace(case, row=row, provider=step.name, used={}, notes=[], attachments={})


def _result(provider: Provider[Any], case: Case, features: Features, perturb: bool) -> Result:
    repeats = {name: _numbers(values) for name, values in provider.repeats(case).items()} if perturb else {}
    description = _describe(provider, case)
    cells, files = inputs_of(case.row, list(case.row.cells_read), list(case.row.paths_read))
    return Result(
        _numbers(features),
        repeats,
        description,
        case.notes,
        cells,
        files,
        case.attachments if perturb else {},
    )


def _numbers(features: Features) -> Features:
    return {str(name): float(value) for name, value in features.items()}


def _describe(provider: Provider[Any], case: Case) -> dict[str, Any]:
    """What the report's checks need to know of the image and the lesion that the provider used."""
    description: dict[str, Any] = {}
    column = next(iter(provider.images()), "")
    image, mask = case.used.get(column), case.used.get(next(iter(provider.masks()), ""))
    if case.cell(column):
        description["image_hash"] = case.image_hash(column)
    if isinstance(mask, Mask):
        steps = [step for axis, step in enumerate(mask.grid.spacing) if axis != mask.grid.flat_axis]
        description["lesion_size"] = np.count_nonzero(mask.array[mask.bounds]) * math.prod(steps)
    if isinstance(image, Image):
        grid = image.grid
        if grid.spacing_known:
            in_plane = [step for axis, step in enumerate(grid.spacing) if axis != (grid.flat_axis or 0)]
            description["pixel_size_mm"] = sum(in_plane) / 2
            description["slice_spacing_mm"] = grid.spacing[0] if grid.flat_axis is None else None
        description["scanner"] = image.acquisition.scanner
        description["field_strength_t"] = image.acquisition.field_strength_t
    return {name: value for name, value in description.items() if value is not None}


def cause_of(error: Exception, provider: str) -> str:
    """Why a case failed, in words."""
    if isinstance(error, InputError):
        return str(error)
    if isinstance(error, MemoryError):
        return f"the provider '{provider}' ran out of memory. Use fewer workers (-j), or crop the image."
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}. Check the path and its permissions."
    return f"the provider '{provider}' failed with {type(error).__name__}: {error}"
