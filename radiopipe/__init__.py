"""From scans, masks and a sheet of outcomes to a validated model and a report for clinicians."""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

# Names load on first use, so that `radiopipe --help` and worker processes start quickly.
_HOMES = {
    "demo": "study.demo",
    "scan": "study.scan",
    "check": "study.check",
    "extract": "study.extract",
    "select_and_fit": "study.select_and_fit",
    "predict": "study.predict",
    "compare": "study.compare",
    "train": "study.train",
    "run": "study.run",
    "RadiomicsExtractor": "providers.extractor",
    "ForwardAnovaLogistic": "modelling.forward_anova",
    "Case": "providers.case",
    "Provider": "providers.base",
    "Settings": "settings",
    "InputError": "errors",
}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name == "kinetics":
        return import_module("radiopipe.kinetics")
    if name not in _HOMES:
        raise AttributeError(f"module 'radiopipe' has no attribute {name!r}")
    return getattr(import_module(f"radiopipe.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "kinetics"]
