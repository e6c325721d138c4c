"""New cases as a table that a stored model may read: from a table, a manifest or a folder of images."""

import logging
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from radiopipe.cohort.sheets import read_sheet, write_sheet
from radiopipe.cohort.table import FeatureTable, read_record
from radiopipe.errors import InputError, listing
from radiopipe.providers.registry import provider_class
from radiopipe.study.fitting.model_file import Frozen, ModelFile, size_unit
from radiopipe.study.pipeline import Pipeline, load_pipeline

logger = logging.getLogger(__name__)


def is_table(source: Path, stored: ModelFile, encoding: str | None) -> bool:
    """Whether the source holds features already, and not the paths of images."""
    if source.is_dir():
        return False
    sheet = read_sheet(source, encoding)
    prefixes = tuple(f"{name}." for name in stored.providers)
    needed = {name for frozen in stored.models.values() for name in frozen.model.features}
    has_features = any(name in needed or name.startswith(prefixes) for name in sheet.columns) or bool(
        read_record(source)
    )
    return has_features or not (stored.providers or sheet.find("image"))


def extraction_pipeline(stored: ModelFile, outcome_column: str, source: Path) -> Pipeline:
    """The stored settings of the providers that the models need."""
    if not stored.providers:
        raise InputError(
            f"{source}: this model was fitted to a table without radiopipe's features.json, so the "
            "extraction settings are unknown. Give a feature table made in the same way as that one."
        )
    entries = {name: stored.providers[name] for name in _needed_providers(stored)}
    kept = stored.pipeline
    return load_pipeline(
        {
            "providers": {
                name: {"type": entry["type"], **entry["settings"]} for name, entry in entries.items()
            },
            "outcome": {"column": outcome_column},
            "meta": [*kept.meta, *kept.evaluation.readers, *(rule.column for rule in kept.exclude)],
        }
    )


@contextmanager
def as_manifest(source: Path, pipeline: Pipeline) -> Iterator[Path]:
    """The source if it is a sheet, or else a passing manifest with a case for each image in the folder."""
    if not source.is_dir():
        yield source
        return
    from radiopipe.imaging.formats import Format, files_under, sniff

    providers = pipeline.build_providers()
    columns = {column for provider in providers for column in [*provider.images(), *provider.masks()]}
    if len(columns) != 1 or any(provider.masks() for provider in providers):
        raise InputError(
            f"{source} is a folder, but this model needs more than one image for each case "
            f"({listing(sorted(columns))}). Give a manifest; 'radiopipe scan' drafts one."
        )
    endings = tuple(ending for kind in Format for ending in kind.value)
    files = [file for file in files_under(source) if file.name.lower().endswith(endings) or sniff(file)]
    if not files:
        raise InputError(f"{source} holds no images. Give a folder of images, a manifest or a feature table.")
    with TemporaryDirectory() as folder:
        manifest = Path(folder) / "images.csv"
        rows = [(file.relative_to(source).as_posix(), str(file.absolute())) for file in files]
        write_sheet(manifest, ["case_id", *columns], rows)
        yield manifest


def usable_models(stored: ModelFile, table: FeatureTable) -> dict[str, Frozen]:
    """The models whose columns the table has. The primary one must be among them."""
    models, columns = dict[str, Frozen](), set(table.features)
    _refuse_other_settings(stored, table)
    _refuse_other_units(stored, table)
    for name, frozen in stored.models.items():
        if absent := [feature for feature in frozen.model.features if feature not in columns]:
            message = f"{table.path} lacks features that the model '{name}' needs: {listing(absent, 4)}."
            if not models:
                fix = (
                    "Give the manifest, and they will be extracted"
                    if stored.providers
                    else "Add them, under those names"
                )
                raise InputError(f"{message} {fix}.")
            logger.warning(f"{message} That model is left out.")
        else:
            frozen.model.check_sites(table.sites or [""], table.path)
            models[name] = frozen
    return models


def _needed_providers(stored: ModelFile) -> list[str]:
    """Those whose columns the models read, and those whose images (`kinetics.ktrans`) these read in turn."""
    prefixes = {name.partition(".")[0] for frozen in stored.models.values() for name in frozen.model.features}
    needed = [name for name in stored.providers if name in prefixes]
    for name in needed:  # grows as upstream providers are found
        named = {str(value).partition(".")[0] for value in _flat(stored.providers[name]["settings"]).values()}
        needed += [other for other in stored.providers if other in named and other not in needed]
    return [name for name in stored.providers if name in needed]


def _refuse_other_settings(stored: ModelFile, table: FeatureTable) -> None:
    theirs = table.record.get("providers", {})
    for name in _needed_providers(stored):
        if name in theirs and (changes := _changes(stored.providers[name], theirs[name])):
            raise InputError(
                f"{table.path} was extracted with other settings than the model's: for '{name}', "
                f"{listing(changes, 3)}. Give 'predict' the manifest, and it will use the right ones."
            )


def _refuse_other_units(stored: ModelFile, table: FeatureTable) -> None:
    types = {stored.providers[name]["type"] for name in _needed_providers(stored)}
    ours, theirs = stored.size_unit, size_unit(table, range(len(table.case_ids)))
    if types & {"radiomics", "pyradiomics"} and ours and theirs and ours != theirs:
        fix = "Fill in" if theirs == "pixels" else "Fit the model again, with"
        raise InputError(
            f"{table.path}: these lesions are measured in {theirs}, but the model's were measured in {ours}, "
            f"so their features are not comparable. {fix} 'pixel_spacing_mm' in the manifest."
        )


def _changes(old: Mapping[str, Any], new: Mapping[str, Any]) -> list[str]:
    if old["type"] != new.get("type", old["type"]):
        return [f"the type is {new['type']}, not {old['type']}"]
    # A setting that a later release added is not compared: its default keeps the old values.
    keys = {key for key, value in old["settings"].items() if new.get("settings", {}).get(key) != value}
    if keys:  # a table with equal settings needs no provider to be installed
        keys -= set(provider_class(old["type"], "model.json").incidental)
    before, after = (
        _flat({key: entry.get("settings", {}).get(key) for key in sorted(keys)}) for entry in (old, new)
    )
    return [
        f"{key} is {after.get(key, 'unset')}, not {before.get(key, 'unset')}"
        for key in before | after
        if before.get(key, ...) != after.get(key, ...)
    ]


def _flat(settings: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, value in settings.items():
        flat |= (
            _flat(value, f"{prefix}{key}.") if isinstance(value, dict) and value else {prefix + key: value}
        )
    return flat
