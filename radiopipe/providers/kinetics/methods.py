"""The sentences that state the kinetic method and its assumptions in a report."""

from radiopipe.kinetics.constants import RELAXIVITY, T10_S
from radiopipe.kinetics.settings import KineticsSettings

_NAMES = {
    "reference_region": "constrained extended reference-region",
    "reference_tofts": "constrained reference-region",
    "tofts": "Tofts",
    "extended_tofts": "extended Tofts",
    "patlak": "Patlak",
    "exchange": "two-compartment exchange",
}


def describe_method(settings: KineticsSettings) -> str:
    """A paragraph for the report's Methods."""
    sentences = []
    if settings.largest_lesion:
        sentences.append("Where a mask held several lesions, kinetics were measured in the largest.")
    if settings.motion_correction:
        sentences.append("Each phase was registered rigidly to the early phase by mutual information.")
    if settings.model == "enhancement":
        return " ".join([*sentences, _enhancement(settings)])
    if settings.values == "signal":
        sentences.append(_conversion(settings))
    driver = _muscle(settings) if settings.uses_muscle else _artery(settings)
    sentences.append(f"The {_NAMES[settings.model]} model was fitted to each voxel, {driver}")
    return " ".join([*sentences, _bounds(settings), _maps(settings)])


def _assumed(value: float | None, pair: tuple[float, float], unit: str) -> str:
    return f"{value:g} {unit}" if value else f"{pair[0]:g} {unit} at 1.5 T or {pair[1]:g} {unit} at 3 T"


def _conversion(settings: KineticsSettings) -> str:
    measured = "taken from a T1 map" if settings.t10_map else "fitted from variable flip angles"
    is_measured = bool(settings.t10_map or settings.t10_series)
    t10 = measured if is_measured else f"assumed to be {_assumed(settings.t10_s, T10_S['lesion'], 's')}"
    if settings.uses_muscle and (settings.muscle_t10_s or not is_measured):
        t10 += f" (muscle: {_assumed(settings.muscle_t10_s, T10_S['muscle'], 's')})"
    if settings.arterial_mask:
        t10 += f" (blood: {_assumed(settings.blood_t10_s, T10_S['blood'], 's')})"
    relaxivity = _assumed(settings.relaxivity, RELAXIVITY[settings.agent], "/mM/s")
    return (
        "Signal was converted to concentration by the spoiled gradient echo equation, with a relaxivity of "
        f"{relaxivity}. Pre-contrast T1 was {t10}."
    )


def _muscle(settings: KineticsSettings) -> str:
    kep = (
        "estimated from each lesion"
        if settings.muscle_kep == "estimate"
        else f"assumed to be {settings.muscle_kep:g}/min"
    )
    ktrans = (
        f"measured from the arterial curve from {settings.tail_start_s:g} s after arrival"
        if settings.muscle_ktrans == "tail"
        else f"assumed to be {settings.muscle_ktrans:g}/min"
    )
    return (
        f"with muscle as the reference. Muscle Ktrans was {ktrans}, and muscle kep was {kep}. Absolute "
        "Ktrans and vp scale with the muscle's Ktrans, so values relative to muscle are given too."
    )


def _artery(settings: KineticsSettings) -> str:
    source = f"Parker's population input for {settings.dose_mmol_kg:g} mmol/kg"
    delay = "fitted for each lesion" if settings.delay_s == "estimate" else f"of {settings.delay_s:g} s"
    return (
        f"with {'a measured arterial input' if settings.has_measured_input else source} and a delay {delay}."
    )


def _bounds(settings: KineticsSettings) -> str:
    left_out = "Voxels that could not be fitted were counted and left out."
    if not settings.bounded:
        return f"The fit was linear and unbounded, so parameters may be negative. {left_out}"
    return (
        f"Parameters were held in their physical range; a map with over {settings.max_at_bound:.0%} of its "
        f"voxels at a bound was treated as not measurable, with those derived from it. {left_out}"
    )


def _maps(settings: KineticsSettings) -> str:
    end = f"{settings.window_s:g} s later" if settings.window_s else "the last phase"
    flow = (
        "come from the fitted plasma flow and volume"
        if settings.model == "exchange"
        else "are indices, not measurements of perfusion"
    )
    return (
        f"Time to peak, peak concentration, maximum slope and AUC run from bolus arrival to {end}. Blood "
        f"flow, blood volume and mean transit time {flow} (haematocrit {settings.haematocrit:g}). 'Voxel "
        "value' is the early-phase signal, and a map's 'area' is its sum times the voxel volume."
    )


def _enhancement(settings: KineticsSettings) -> str:
    return (
        "Percent enhancement (PE), the signal enhancement ratio (SER) and the late change in signal were "
        "computed for each voxel from the pre-contrast, early and late phases. Functional tumour volume "
        f"counts voxels with PE of at least {settings.min_enhancement:g}%, pre-contrast signal of at least "
        f"{settings.background_percent:g}% of the surrounding box's 95th percentile, and at least "
        f"{settings.min_neighbours} such neighbours; a second volume also needs SER of at least "
        f"{settings.min_ser:g}. Enhancing voxels whose late change was within {settings.plateau_percent:g}% "
        "were called plateau, and the others persistent or washout. Wash-in and washout rates were computed "
        "only where the injection time was known."
    )
