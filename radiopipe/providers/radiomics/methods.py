"""The report's Methods sentences for handcrafted features."""

from radiopipe.errors import listing
from radiopipe.providers.radiomics.settings import RadiomicsSettings
from radiopipe.radiomics.params import Params, Setting

_CLASSES = {"firstorder": "first-order", "haralick": "Haralick", "shape": "shape", "shape2D": "shape"}


def describe(name: str, settings: RadiomicsSettings, params: Params, software: str) -> str:
    """What was measured, where, and after which processing."""
    setting = params.setting
    classes = params.featureClass or ["shape", "firstorder", "glcm", "glrlm", "glszm", "gldm", "ngtdm"]
    families = listing(dict.fromkeys(_CLASSES.get(each, each.upper()) for each in classes))
    standard = "the IBSI's" if setting.is_ibsi else "pyradiomics's"
    source = "" if settings.image == "image" else f" of '{settings.image}'"
    frame = "" if settings.frame is None else f" (frame: {settings.frame})"
    sentences = [
        f"Radiomic features named '{name}' ({families}) were computed by {software}, with {standard} "
        f"definitions, in {_region(settings)}{source}{frame}.",
        *_processing(setting),
    ]
    if filters := [_filter(kind, own) for kind, own in params.image_types().items() if kind != "Original"]:
        sentences.append(f"Filtered images were measured as well: {listing(filters, 10)}.")
    if settings.perturbations:
        shift = f"{settings.perturb_mm:g} mm" if settings.perturb_mm else "1 mm, within one to five pixels"
        sentences.append(
            f"To assess robustness, each outline was moved by smooth random noise (SD {shift}) and measured "
            f"again, {settings.perturbations} times."
        )
    return " ".join(sentences)


def _region(settings: RadiomicsSettings) -> str:
    lesion = "the largest lesion" if settings.largest_lesion else "the lesion"
    if settings.ring_mm:
        return "a ring {:g} to {:g} mm outside ".format(*settings.ring_bounds) + lesion
    return f"{lesion} eroded by {settings.core_mm:g} mm" if settings.core_mm else lesion


def _processing(setting: Setting) -> list[str]:
    sentences = []
    if setting.normalize:
        clipped = f", clipped at {setting.removeOutliers:g} SD" if setting.removeOutliers else ""
        sentences.append(f"Whole images were scaled to mean 0 and SD {setting.normalizeScale:g}{clipped}.")
    if setting.resamples:
        steps = " × ".join(
            f"{step:g} mm" if step else "unchanged" for step in setting.resampledPixelSpacing or []
        )
        sentences.append(
            f"Images were resampled to {steps} ({str(setting.interpolator).removeprefix('sitk')})."
        )
    if setting.resegmentRange:
        low, *high = sorted(setting.resegmentRange)
        unit = {"absolute": "", "relative": " times the maximum", "sigma": " SD from the mean"}
        bounds = f"from {low:g} to {high[0]:g}" if high else f"of at least {low:g}"
        sentences.append(f"Only values {bounds}{unit[setting.resegmentMode]} were kept.")
    if setting.resegmentOutliers:
        sentences.append(f"Values more than {setting.resegmentOutliers:g} SD from the mean were left out.")
    within = " Texture was counted within slices." if setting.force2D else ""
    return [*sentences, f"Grey values were discretised with {_bins(setting)}.{within}"]


def _bins(setting: Setting) -> str:
    return f"{setting.binCount} bins" if setting.binCount else f"a bin width of {setting.binWidth:g}"


def _filter(kind: str, setting: Setting) -> str:
    detail = {
        "LoG": f"sigma {listing(f'{s:g}' for s in setting.sigma)} mm; ",
        "Wavelet": f"{setting.wavelet}; ",
    }
    return f"{kind} ({detail.get(kind, '')}{_bins(setting)})"
