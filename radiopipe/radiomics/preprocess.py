"""What precedes filtering, in pyradiomics's order: normalise, resample or crop, check, resegment."""

from dataclasses import replace
from math import sqrt

import numpy as np

from radiopipe.errors import InputError
from radiopipe.imaging.geometry import index_map
from radiopipe.imaging.image import Grid, require_finite
from radiopipe.radiomics.params import Setting
from radiopipe.radiomics.scan import Scan, Voi

_GEOMETRY_TOLERANCE = 1e-4  # forgives the float32 rounding of NIfTI headers
_CHUNK = 2**15  # voxels converted to float64 at a time


def preprocess(scan: Scan, voi: Voi, setting: Setting) -> tuple[Scan, Voi, Voi]:
    """The image, the VOI for intensity and texture, and the VOI for shape, all on one grid."""
    if setting.normalize:
        scan = _normalise(scan, setting)
    scan, voi = _onto_one_grid(scan, voi, setting)
    _check_size(voi, setting, "")
    if setting.resegmentRange is None and setting.resegmentOutliers is None:
        return scan, voi, voi
    kept = _resegment(scan, voi, setting)
    _check_size(kept, setting, " after resegmentation")
    if setting.resegmentShape:
        return scan, kept, kept
    if setting.is_ibsi:
        return scan, kept, voi
    # pyradiomics cuts the shape's mask to the box of the resegmented one.
    return scan, kept, Voi(voi.mask[kept.within(voi.box)], kept.box, voi.grid)


def flatness(scan: Scan, voi: Voi, types: dict[str, Setting]) -> str:
    """A warning if the preprocessed VOI varies, but by less than one bin; else empty."""
    setting = types.get("Original") or next(iter(types.values()), None)
    if setting is None or setting.binCount is not None:
        return ""
    values = scan.values(voi)
    low, high = float(values.min()), float(values.max())
    if not 0 < high - low < setting.binWidth:
        return ""
    return (
        f"the VOI's values run from {low:.4g} to {high:.4g}, less than one bin of binWidth "
        f"{setting.binWidth:g}, so texture features are flat and say nothing. Use binCount (such as 32) "
        "or a narrower binWidth, or raise normalizeScale if the image is normalised."
    )


def _normalise(scan: Scan, setting: Setting) -> Scan:
    """Mean and standard deviation (n − 1) are those of the whole image, background included."""
    total = squares = 0.0
    chunks = np.nditer(scan.array, ["external_loop", "buffered"], op_dtypes=np.float64, buffersize=_CHUNK)
    offset = float(scan.array.flat[0]) if scan.array.dtype.kind == "f" else 0.0  # keeps the sums small
    for chunk in chunks:
        centred = np.subtract(chunk, offset) if offset else np.asarray(chunk)
        total += centred.sum()
        squares += np.einsum("i,i", centred, centred)
    n = scan.array.size
    variance = (squares - total * total / n) / max(n - 1, 1)
    if not 0 < variance < np.inf:
        raise InputError("the image cannot be normalised: it is flat, or holds NaN or infinite values.")
    mean, scale, limit = offset + total / n, 1 / sqrt(variance), setting.removeOutliers or np.inf

    def rescale(values: np.ndarray) -> np.ndarray:
        return ((values.astype(np.float64) - mean) * scale).clip(-limit, limit) * setting.normalizeScale

    return replace(scan, rescale=rescale)


def _onto_one_grid(scan: Scan, voi: Voi, setting: Setting) -> tuple[Scan, Voi]:
    is_aligned = _is_same(voi.grid, scan.grid, setting.geometryTolerance or _GEOMETRY_TOLERANCE)
    if not is_aligned:
        _check_geometry(scan, voi, setting)
    if setting.resamples or not is_aligned:
        from radiopipe.radiomics.resample import mask_onto, new_spacing, resample

        if setting.resamples:
            spacing = new_spacing(scan, voi, setting)
            if not np.allclose(scan.grid.spacing, spacing):
                return resample(scan, voi, spacing, setting)
        if not is_aligned:
            voi = mask_onto(voi, scan.grid)
    if setting.resamples or setting.preCrop:
        box = voi.around(setting.padDistance)
        return scan.crop(box), voi.crop(box)
    return scan, voi


def _is_same(a: Grid, b: Grid, tolerance: float) -> bool:
    def gap(first: tuple[float, ...], second: tuple[float, ...]) -> float:
        return max(abs(p - q) for p, q in zip(first, second, strict=True))

    return a == b or (
        a.shape == b.shape
        and gap(a.origin + a.spacing, b.origin + b.spacing) <= tolerance * b.spacing[2]
        and gap(a.direction, b.direction) <= tolerance
    )


def _check_geometry(scan: Scan, voi: Voi, setting: Setting) -> None:
    if not (setting.correctMask or setting.resamples):
        part = "sizes" if voi.grid.shape != scan.grid.shape else "spacings, origins or directions"
        raise InputError(
            f"the geometry of image and mask does not match: their {part} differ. Set correctMask to "
            "resample the mask, or geometryTolerance if the difference is only rounding."
        )
    corners = np.array([[side.start - 0.5, side.stop - 0.5] for side in voi.box] + [[1, 1]])
    reached = (index_map(voi.grid, scan.grid) @ corners)[list(scan.axes)]
    if reached.min() < -0.501 or (reached.max(axis=1) > np.array(scan.grid.shape)[scan.axes] - 0.499).any():
        raise InputError("the mask reaches outside the image. Check that it was drawn on this image.")


def _check_size(voi: Voi, setting: Setting, when: str) -> None:
    dimensions = sum(size > 1 for size in voi.mask.shape)
    if dimensions == 0:
        raise InputError(f"the VOI is a single voxel{when}, which has no texture or shape. Check the mask.")
    if dimensions < setting.minimumROIDimensions:
        raise InputError(
            f"the VOI extends along {dimensions} of the axes{when}, and minimumROIDimensions is "
            f"{setting.minimumROIDimensions}. Check the mask, or lower that setting."
        )
    if setting.minimumROISize and (count := np.count_nonzero(voi.mask)) <= setting.minimumROISize:
        raise InputError(
            f"the VOI has {count} voxels{when}, and needs more than minimumROISize, {setting.minimumROISize}."
        )


def _resegment(scan: Scan, voi: Voi, setting: Setting) -> Voi:
    values = scan.values(voi)
    require_finite(values)
    keep = np.ones(len(values), bool)
    if setting.resegmentRange is not None:
        keep = _within(values, sorted(setting.resegmentRange), setting.resegmentMode, values)
    if setting.resegmentOutliers is not None and keep.any():
        keep &= _within(
            values, [-setting.resegmentOutliers, setting.resegmentOutliers], "sigma", values[keep]
        )
    mask = np.zeros(voi.mask.shape, bool)
    mask[voi.mask] = keep
    step = f"resegmentation (its values run from {values.min():g} to {values.max():g})"
    return Voi.trimmed(mask, voi.box, voi.grid, step)


def _within(values: np.ndarray, bounds: list[float], mode: str, reference: np.ndarray) -> np.ndarray:
    if mode == "relative":
        bounds = [reference.max() * bound for bound in bounds]
    elif mode == "sigma":
        mean, deviation = reference.mean(), reference.std()
        bounds = [mean + deviation * bound for bound in bounds]
    low, high = [*bounds, np.inf][:2]
    return (values >= low) & (values <= high)
