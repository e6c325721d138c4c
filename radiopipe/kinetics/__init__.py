"""DCE-MRI kinetics on arrays. Time is in minutes, concentration in mM and rates in 1/min."""

from importlib import import_module
from typing import Any

# Names load on first use, so that reading settings does not start numba.
_HOMES = {
    "describe_curves": "curves",
    "estimate_delay": "arterial",
    "estimate_muscle_kep": "reference",
    "estimate_muscle_ktrans": "reference",
    "fit_exchange": "exchange",
    "fit_extended_tofts": "arterial",
    "fit_patlak": "arterial",
    "fit_reference_region": "reference",
    "fit_t1": "signal",
    "fit_tofts": "arterial",
    "parker_blood": "inputs",
    "to_concentration": "signal",
}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'radiopipe.kinetics' has no attribute {name!r}")
    return getattr(import_module(f"radiopipe.kinetics.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
