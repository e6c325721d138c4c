"""Which providers run, in what order, and on which batches of cases."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from graphlib import CycleError, TopologicalSorter
from pathlib import Path
from typing import Any

from radiopipe.cohort.manifest import Manifest, Row
from radiopipe.errors import InputError, listing, suggestion
from radiopipe.providers.base import Provider
from radiopipe.providers.registry import build_provider
from radiopipe.study.extraction.cache import provider_identity

BATCH_BYTES = 2**27  # of image files: a batch's images are all in memory at once


@dataclass(frozen=True)
class Step:
    """A provider as plain data, so that it can travel to a worker."""

    name: str
    entry: str  # its type and settings, as JSON
    identity: str
    upstream: tuple[str, ...]  # the providers whose images it reads

    @property
    def provider(self) -> Provider[Any]:
        return _build(self.name, self.entry, self.identity)


@lru_cache(maxsize=64)
def _build(name: str, entry: str, identity: str) -> Provider[Any]:
    """Each process builds a provider once, and again if its weights change."""
    return build_provider(name, json.loads(entry))


def plan_steps(providers: Sequence[Provider[Any]], types: dict[str, str], manifest: Manifest) -> list[Step]:
    """The providers in an order where each follows those whose images it reads."""
    by_name = {provider.name: provider for provider in providers}
    needs = {provider.name: _upstream(provider, list(by_name), manifest) for provider in providers}
    try:
        order = list(TopologicalSorter(needs).static_order())
    except CycleError as error:
        raise InputError(
            f"The providers {listing(set(error.args[1]))} read each other's images. Change one."
        ) from None
    steps: dict[str, Step] = {}
    for name in order:
        entry = json.dumps({"type": types[name], **by_name[name].stored_settings()})
        identity = provider_identity(by_name[name], [steps[other].identity for other in needs[name]])
        steps[name] = Step(name, entry, identity, needs[name])
    return list(steps.values())


def _upstream(provider: Provider[Any], names: list[str], manifest: Manifest) -> tuple[str, ...]:
    upstream = []
    for column in [*provider.images(), *provider.masks()]:
        source, dot, _ = column.partition(".")
        if dot and source in names:
            upstream.append(source)
        elif not manifest.has(column):
            raise InputError(
                f"{manifest.path}: no column '{column}', which the provider '{provider.name}' reads. "
                + suggestion(column, filter(None, manifest.columns))
            )
    return tuple(dict.fromkeys(upstream))


def plan_batches(rows: Sequence[Row], providers: Sequence[Provider[Any]]) -> Iterator[list[Row]]:
    """Cases in batches as large as a provider asks for, as far as their images are small."""
    size = max(provider.batch_size for provider in providers)
    columns = {column for provider in providers for column in provider.images()}
    batch: list[Row] = []
    held = 0
    for row in sorted(rows, key=lambda row: row.case_id):
        batch.append(row)
        if size > 1:
            held += sum(
                _bytes(path) for column in columns if row.has_paths(column) for path in row.paths(column)
            )
        if len(batch) == size or held > BATCH_BYTES:
            yield batch
            batch, held = [], 0
    if batch:
        yield batch


def _bytes(path: Path) -> int:
    return sum(file.stat().st_size for file in [path, *path.rglob("*")] if file.is_file())
