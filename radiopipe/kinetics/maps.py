"""From a fit and the curves' shapes to named maps, and which of them the data could not measure."""

import numpy as np

from radiopipe.kinetics.curves import CurveShape
from radiopipe.kinetics.exchange import ExchangeFit
from radiopipe.kinetics.fit import Fit
from radiopipe.kinetics.inputs import Muscle

_SHAPE_MAPS = ("voxel_value", "ttp", "bf", "bv", "max_conc", "max_slope", "auc", "mtt")
_WITHOUT_VP = tuple(name for name in _SHAPE_MAPS if name not in ("bv", "mtt"))
MAPS = {
    "reference_region": ("ktrans", "kep", "vp", *_SHAPE_MAPS),
    "reference_tofts": ("ktrans", "kep", *_WITHOUT_VP),
    "tofts": ("ktrans", "kep", "ve", *_WITHOUT_VP),
    "extended_tofts": ("ktrans", "kep", "ve", "vp", *_SHAPE_MAPS),
    "patlak": ("ktrans", "vp", *_SHAPE_MAPS),
    "exchange": ("ktrans", "kep", "ve", "vp", "fp", "ps", *_SHAPE_MAPS),
}
# These are multiples or ratios of the maps above, so their median alone is a feature.
MINOR_MAPS = {
    "reference_region": ("ve", "relative_ktrans", "relative_ve", "relative_vp"),
    "reference_tofts": ("ve", "relative_ktrans", "relative_ve"),
}
# What is lost with a parameter that sits at a bound. A full voxel ties kep to Ktrans.
DERIVED = {
    "ktrans": ("ktrans", "relative_ktrans", "kep", "ve", "relative_ve", "ps"),
    "kep": ("kep", "ve", "relative_ve"),
    "ve": ("ve", "relative_ve", "kep"),
    "vp": ("vp", "relative_vp", "bv", "mtt"),
    "fp": ("fp", "bf", "mtt"),
}


def all_maps(fit: Fit, shape: CurveShape, haematocrit: float) -> dict[str, np.ndarray]:
    """Each map that a fit and the curves allow. Times are minutes, and flows ml per ml of tissue a minute.

    BV = vp/(1 - Hct);  BF = Fp/(1 - Hct);  MTT = BV/BF. Only the exchange model measures Fp: for the others,
    the index max(C')/max(Cp) stands in.
    """
    flow = fit.fp if isinstance(fit, ExchangeFit) else shape.max_slope / fit.source.peak
    maps = {
        "ktrans": fit.ktrans,
        "kep": fit.kep,
        "ve": fit.ve,
        "vp": fit.vp,
        "ttp": shape.time_to_peak,
        "bf": flow / (1 - haematocrit),
        "bv": fit.vp / (1 - haematocrit),
        "max_conc": shape.peak,
        "max_slope": shape.max_slope,
        "auc": shape.area,
        "mtt": fit.vp / np.where(flow > 0, flow, np.nan),
    }
    if isinstance(fit, ExchangeFit):
        maps |= {"fp": fit.fp, "ps": fit.ps}
    if isinstance(muscle := fit.source, Muscle):
        maps |= {
            "relative_ktrans": fit.ktrans / muscle.ktrans,
            "relative_ve": fit.ve * muscle.kep / muscle.ktrans,
            "relative_vp": fit.vp / muscle.ktrans,
        }
    return maps
