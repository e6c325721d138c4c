"""The image types: each gives one or more named images, as their values in the VOI."""

from collections.abc import Callable
from functools import partial
from math import ceil

import numpy as np

from radiopipe.radiomics.gaussian import laplacian_of_gaussian
from radiopipe.radiomics.params import Setting
from radiopipe.radiomics.patterns import lbp_2d, lbp_3d
from radiopipe.radiomics.scan import Scan, Voi
from radiopipe.radiomics.wavelet import wavelet

Images = dict[str, np.ndarray]


def filter_jobs(
    kind: str, scan: Scan, voi: Voi, setting: Setting, notes: list[str]
) -> list[Callable[[], Images]]:
    """Independent jobs that make an image type's images. Those that cannot be made get a note instead."""
    if kind == "LoG":
        return [partial(_log, scan, voi, sigma) for sigma in _usable_sigmas(scan, setting, notes)]
    if kind == "LBP3D" and scan.planar:
        notes.append("LBP3D is left out: the image is 2D.")
        return []
    if kind in _POINTWISE:
        return [partial(_pointwise, kind, scan, voi)]
    return [partial(_SPATIAL[kind], scan, voi, setting)]


def _usable_sigmas(scan: Scan, setting: Setting, notes: list[str]) -> list[float]:
    if not setting.sigma:
        notes.append("LoG is left out: give its widths in mm, such as 'sigma: [1.0, 3.0]'.")
    usable = []
    for sigma in setting.sigma:
        if all(scan.grid.shape[k] >= max(ceil(sigma / scan.spacing[k]) + 1, 4) for k in scan.axes):
            usable.append(sigma)
        else:
            notes.append(f"LoG at {sigma:g} mm is left out: the image, as cropped, is too small for it.")
    return usable


def _log(scan: Scan, voi: Voi, sigma: float) -> Images:
    return {f"log-sigma-{str(sigma).replace('.', '-')}-mm-3D": laplacian_of_gaussian(scan, voi, sigma)}


def _gradient(scan: Scan, voi: Voi, setting: Setting) -> Images:
    """The length of the central differences. Beyond the image, its edge values continue."""
    box = voi.around(1)
    part, inner = np.pad(scan.read(box).astype(np.float64), 1, "edge"), voi.within(box)
    squares = 0.0
    for axis in reversed(scan.axes):
        half = 0.5 * (1 / scan.spacing[axis] if setting.gradientUseSpacing else 1)
        ahead, behind = (np.roll(part, step, axis)[1:, 1:, 1:][inner][voi.mask] for step in (-1, 1))
        squares = squares + np.square(half * ahead - half * behind)
    return {"gradient": np.sqrt(squares).astype(np.float32)}


def _pointwise(kind: str, scan: Scan, voi: Voi) -> Images:
    values = scan.values(voi).astype(np.float64)
    with np.errstate(all="ignore"):  # a result that is not finite is refused when it is binned
        return {kind.lower(): _POINTWISE[kind](values, np.float64(scan.peak))}


# Each maps the whole image's largest absolute value, `peak`, to itself.
_POINTWISE: dict[str, Callable[[np.ndarray, np.float64], np.ndarray]] = {
    "Square": lambda x, peak: (1 / np.sqrt(peak) * x) ** 2,
    "SquareRoot": lambda x, peak: np.sign(x) * np.sqrt(np.abs(x) * peak),
    "Logarithm": lambda x, peak: np.sign(x) * np.log(np.abs(x) + 1) * (peak / np.log(peak + 1)),
    "Exponential": lambda x, peak: np.exp(np.log(peak) / peak * x),
}
_SPATIAL: dict[str, Callable[[Scan, Voi, Setting], Images]] = {
    "Original": lambda scan, voi, _: {"original": scan.values(voi)},
    "Wavelet": wavelet,
    "Gradient": _gradient,
    "LBP2D": lbp_2d,
    "LBP3D": lbp_3d,
}
