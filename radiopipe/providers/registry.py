"""Finding a provider by its `type`, among radiopipe's own and those of other packages."""

from collections.abc import Mapping
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from radiopipe.errors import InputError, suggestion
from radiopipe.providers.base import Provider
from radiopipe.settings import validate

ENTRY_POINT_GROUP = "radiopipe.providers"
BUILT_IN = {
    "radiomics": "radiopipe.providers.radiomics.provider:RadiomicsProvider",
    "pyradiomics": "radiopipe.providers.pyradiomics:PyradiomicsProvider",
    "kinetics": "radiopipe.providers.kinetics.provider:KineticsProvider",
    "perfusion": "radiopipe.providers.perfusion:PerfusionProvider",
    "clinical": "radiopipe.providers.clinical:ClinicalProvider",
    "embedding": "radiopipe.providers.embedding:EmbeddingProvider",
    "network": "radiopipe.providers.network:NetworkProvider",
}


def provider_class(kind: str, source: str = "pipeline") -> type[Provider[Any]]:
    """The class registered under a `type`."""
    if kind in BUILT_IN:
        return resolve_name(BUILT_IN[kind])
    from importlib.metadata import entry_points

    installed = {point.name.lower(): point for point in entry_points(group=ENTRY_POINT_GROUP)}
    if kind not in installed:
        choices = [*BUILT_IN, *sorted(installed)]
        raise InputError(f"{source}: unknown provider type '{kind}'. {suggestion(kind, choices)}")
    return installed[kind].load()


def build_provider(
    name: str, entry: Mapping[str, Any], source: str = "pipeline", folder: Path = Path()
) -> Provider[Any]:
    """A provider from its entry in a pipeline file: `type`, then its own settings."""
    source = f"{source}: providers.{name}"
    settings = dict(entry)
    kind = provider_class(str(settings.pop("type", name)), source)
    return kind(name, validate(kind.settings_type, settings, source, folder))
