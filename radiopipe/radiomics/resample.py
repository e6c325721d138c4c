"""Resampling the image and the mask around the VOI, on pyradiomics's grid or on the IBSI's."""

from dataclasses import replace

import numpy as np
import SimpleITK as sitk

from radiopipe.errors import InputError
from radiopipe.imaging.geometry import index_map
from radiopipe.imaging.image import WHOLE, Grid
from radiopipe.imaging.itk import to_itk
from radiopipe.limits import MAX_RESAMPLED_VOXELS
from radiopipe.radiomics.params import Setting
from radiopipe.radiomics.scan import Scan, Voi
from radiopipe.radiomics.spline import spline_samples

_DOUBT = 2e-12  # of the largest value: how far our spline and ITK's may differ through rounding


def new_spacing(scan: Scan, voi: Voi, setting: Setting) -> np.ndarray:
    """The (z, y, x) spacing to resample to. pyradiomics keeps an axis along which the VOI is one voxel."""
    wanted = setting.resampledPixelSpacing or []
    if len(wanted) < len(scan.axes):
        raise InputError("resampledPixelSpacing has two values, but the image is 3D. Give x, y and z.")
    if not scan.grid.spacing_known:
        raise InputError(
            "the image states no pixel size, so it cannot be resampled. Give the manifest a "
            "'pixel_spacing_mm' column, or leave resampledPixelSpacing out."
        )
    spacing = np.array([*wanted, 0][2::-1], np.float64)
    sizes = np.array(voi.grid.shape if setting.is_ibsi else voi.mask.shape)
    return np.where((spacing == 0) | (sizes == 1), voi.grid.spacing, spacing)


def resample(scan: Scan, voi: Voi, spacing: np.ndarray, setting: Setting) -> tuple[Scan, Voi]:
    """Both on a grid of that spacing, which follows the mask's axes and ends `padDistance` past the VOI."""
    mask = to_itk(voi.whole(), voi.grid)
    start, shape = _extent(voi, spacing, setting)
    z, y, x = spacing.tolist()
    origin = mask.TransformContinuousIndexToPhysicalPoint(start[::-1].tolist())
    grid = Grid(shape, (z, y, x), origin, voi.grid.direction)
    if setting.is_ibsi:
        inside = _by_itk(mask, grid, sitk.sitkLinear, sitk.sitkFloat32) >= 0.5
        array = _ibsi_image(scan, grid, setting)
    else:
        inside = _by_itk(mask, grid, sitk.sitkNearestNeighbor) > 0
        array = _pyradiomics_image(scan, grid, setting)
    return Scan(array, grid, scan.planar), Voi.trimmed(inside, WHOLE, grid, "resampling")


def mask_onto(voi: Voi, grid: Grid) -> Voi:
    """The VOI on another grid, by nearest neighbour."""
    inside = _by_itk(to_itk(voi.whole(), voi.grid), grid, sitk.sitkNearestNeighbor)
    return Voi.trimmed(inside.view(bool), WHOLE, grid, "moving it to the image's grid")


def _extent(voi: Voi, spacing: np.ndarray, setting: Setting) -> tuple[np.ndarray, tuple[int, int, int]]:
    """The first new voxel's centre as an index on the old grid, and the new shape."""
    old, sizes, corner = np.array(voi.grid.spacing), np.array(voi.grid.shape), np.array(voi.corner)
    ratio = old / spacing
    count = np.ceil(sizes * ratio - 1e-9 * setting.is_ibsi)
    # The standard aligns the centres of the two grids; pyradiomics aligns their first corners.
    first = (sizes - 1 - (count - 1) / ratio) / 2 if setting.is_ibsi else 0.5 * (spacing - old) / old
    edge = 0.5 + first * setting.is_ibsi
    low = np.maximum(np.floor((corner - edge) * ratio - setting.padDistance), 0)
    high = np.minimum(np.ceil((corner + voi.mask.shape - edge) * ratio + setting.padDistance), count - 1)
    if (voxels := np.prod(high - low + 1)) > MAX_RESAMPLED_VOXELS:
        raise InputError(
            f"resampling would make {voxels:,.0f} voxels around the VOI; the limit is "
            f"{MAX_RESAMPLED_VOXELS:,}. Choose a coarser resampledPixelSpacing, or correct the spacing."
        )
    z, y, x = np.maximum(high - low + 1, 1).astype(int).tolist()
    return first + low / ratio, (z, y, x)


def _pyradiomics_image(scan: Scan, grid: Grid, setting: Setting) -> np.ndarray:
    """The image keeps its type, so that whole numbers are truncated and clamped, as ITK does."""
    kind = scan.dtype
    samples = _by_spline(scan, grid, setting)
    if samples is None or (kind != np.float32 and _is_doubtful(samples)):
        return _by_itk(to_itk(scan.read(), scan.grid), grid, _interpolator(setting))
    if kind.kind != "f":
        samples = samples.clip(np.iinfo(kind).min, np.iinfo(kind).max)
    return samples.astype(kind)


def _is_doubtful(samples: np.ndarray) -> bool:
    """Whether rounding could move a value past a whole number. Only ITK itself then gives ITK's answer."""
    nearest = np.rint(samples)
    return bool(((np.abs(samples - nearest) < _DOUBT * np.abs(nearest).max()) & (nearest != 0)).any())


def _ibsi_image(scan: Scan, grid: Grid, setting: Setting) -> np.ndarray:
    samples = _by_spline(scan, grid, setting)
    if samples is None:
        samples = _by_itk(to_itk(scan.read(), scan.grid), grid, _interpolator(setting), sitk.sitkFloat64)
    is_rounded = setting.roundIntensities
    if is_rounded is None:
        is_rounded = not (scan.rescale(scan.array[::3, ::3, ::3]) % 1).any()
    return np.rint(samples) if is_rounded else samples


def _by_spline(scan: Scan, grid: Grid, setting: Setting) -> np.ndarray | None:
    """The fast way, where it applies: a cubic spline, on a grid parallel to the image's. Outside it is 0."""
    matrix = index_map(grid, replace(scan.grid, as_stored=()))
    steps = matrix.diagonal()[:3]
    is_parallel = np.abs(matrix[:3, :3] - np.diag(steps)).max() < 1e-14 and steps.min() > 0
    if _interpolator(setting) != sitk.sitkBSpline or not is_parallel:
        return None
    positions = [matrix[k, 3] + steps[k] * np.arange(grid.shape[k]) for k in range(3)]
    depths = [
        np.minimum(each + 0.5, size - 0.5 - each)
        for each, size in zip(positions, scan.grid.shape, strict=True)
    ]
    if any(np.abs(depth).min() < 1e-9 or depth.max() < 0 for depth in depths):
        return None
    samples = spline_samples(scan, positions)
    for axis, depth in enumerate(depths):
        np.moveaxis(samples, axis, 0)[depth < 0] = 0
    return samples


def _interpolator(setting: Setting) -> int:
    choice = setting.interpolator
    return choice if isinstance(choice, int) else getattr(sitk, str(choice))


def _by_itk(image: sitk.Image, grid: Grid, interpolator: int, kind: int = sitk.sitkUnknown) -> np.ndarray:
    sampled = sitk.Resample(
        image,
        grid.shape[::-1],
        sitk.Transform(),
        interpolator,
        grid.origin,
        grid.spacing[::-1],
        grid.direction,
        0,
        kind,
    )
    return sitk.GetArrayFromImage(sampled)
