"""Rigid motion correction of a series, through SimpleITK."""

import math
from dataclasses import replace

import numpy as np
import SimpleITK as sitk

from radiopipe.errors import InputError
from radiopipe.imaging.image import Box, Grid, Image, Mask

MARGIN_MM = 30.0  # anatomy this far around the masks guides the registration
_MOST_VOXELS = 1_000_000
_SAMPLES = 30_000  # voxels that the metric looks at


def correct_motion(image: Image, region: Mask, fixed_frame: int) -> tuple[Image, float]:
    """The series aligned to one of its frames around a region, and how far the region moved at most, in mm.

    Mutual information copes with the change of contrast. Voxels that moved out of view are NaN.
    """
    grid = image.grid
    around = region.box([int(MARGIN_MM / step) + 1 for step in grid.spacing])
    fixed, corners = _coarse(image, fixed_frame, around), _corners(region.bounds, grid)
    transforms = {fixed_frame: _identity(corners.mean(axis=0))}
    # Working outwards from the fixed frame lets each search start from its neighbour's answer.
    for frame in (*range(fixed_frame + 1, image.frames), *range(fixed_frame - 1, -1, -1)):
        start = transforms[frame - 1 if frame > fixed_frame else frame + 1]
        transforms[frame] = _register(fixed, _coarse(image, frame, around), start, frame)

    def decode(frame: int, box: Box) -> np.ndarray:
        return (
            image.frame(frame, box) if frame == fixed_frame else _moved(image, frame, box, transforms[frame])
        )

    return replace(image, decode=decode, decode_stack=None), max(
        _shift(each, corners) for each in transforms.values()
    )


def _shift(transform: sitk.Transform, points: np.ndarray) -> float:
    """The farthest that any of the points moves, in mm."""
    return max(math.dist(transform.TransformPoint(point), point) for point in points.tolist())


def _moved(image: Image, frame: int, box: Box, transform: sitk.Transform) -> np.ndarray:
    grid = image.grid
    z, y, x = (slice(*part.indices(size)[:2]) for part, size in zip(box, grid.shape, strict=True))
    box, reach = (z, y, x), _shift(transform, _corners((z, y, x), grid))
    z, y, x = (
        slice(max(part.start - int(reach / step) - 2, 0), part.stop + int(reach / step) + 2)
        for part, step in zip(box, grid.spacing, strict=True)
    )
    source, target = (
        _to_itk(image.frame(frame, (z, y, x)), grid, (z, y, x)),
        np.zeros(grid.crop(box).shape, np.float32),
    )
    moved = sitk.Resample(source, _to_itk(target, grid, box), transform, sitk.sitkLinear, np.nan)
    return sitk.GetArrayFromImage(moved).reshape(target.shape)


def _coarse(image: Image, frame: int, box: Box) -> sitk.Image:
    """Part of a frame for the metric, with the voxels of a large one averaged in blocks."""
    volume = _to_itk(np.nan_to_num(image.frame(frame, box)), image.grid, box)
    steps = volume.GetSpacing()
    side = (math.prod(steps) * volume.GetNumberOfPixels() / _MOST_VOXELS) ** (1 / len(steps))
    return sitk.BinShrink(volume, [max(round(side / step), 1) for step in steps])


def _axes(grid: Grid) -> list[int]:
    """The array axes that have extent, in SimpleITK's order. A single slice is registered in its plane."""
    return [axis for axis in (2, 1, 0) if axis != grid.flat_axis]


def _to_itk(array: np.ndarray, grid: Grid, box: Box) -> sitk.Image:
    """Part of a frame, placed in millimetres along the array's own axes."""
    axes = _axes(grid)
    values = array.astype(np.float32).reshape([array.shape[axis] for axis in axes[::-1]])
    volume = sitk.GetImageFromArray(values)
    volume.SetSpacing([grid.spacing[axis] for axis in axes])
    volume.SetOrigin([box[axis].start * grid.spacing[axis] for axis in axes])
    return volume


def _corners(box: Box, grid: Grid) -> np.ndarray:
    ends = [np.multiply([box[axis].start, box[axis].stop - 1], grid.spacing[axis]) for axis in _axes(grid)]
    return np.stack(np.meshgrid(*ends), axis=-1).reshape(-1, len(ends))


def _identity(centre: np.ndarray) -> sitk.Transform:
    transform = sitk.Euler3DTransform() if len(centre) == 3 else sitk.Euler2DTransform()
    transform.SetCenter(centre.tolist())
    return transform


def _register(fixed: sitk.Image, moving: sitk.Image, start: sitk.Transform, frame: int) -> sitk.Transform:
    method = sitk.ImageRegistrationMethod()
    method.SetNumberOfThreads(1)  # sums in one order, so every run agrees
    method.SetNumberOfWorkUnits(1)
    method.SetMetricAsMattesMutualInformation(32)
    # Random points lie between voxels, which stops the metric from favouring whole-voxel shifts.
    method.SetMetricSamplingStrategy(method.RANDOM)
    method.SetMetricSamplingPercentage(min(1.0, _SAMPLES / fixed.GetNumberOfPixels()), seed=1)
    method.SetMetricUseFixedImageGradientFilter(False)  # gradients are needed only at those points
    method.SetMetricUseMovingImageGradientFilter(False)
    method.SetInterpolator(sitk.sitkLinear)
    method.SetOptimizerAsRegularStepGradientDescent(1.0, 0.01, 100, gradientMagnitudeTolerance=1e-8)
    method.SetOptimizerScalesFromPhysicalShift()
    transform = type(start)(start)
    method.SetInitialTransform(transform, inPlace=True)
    try:
        method.Execute(fixed, moving)
    except RuntimeError as error:
        raise InputError(
            f"frame {frame} could not be registered ({str(error).splitlines()[-1].split(': ')[-1]}). "
            "Look at that frame, or turn motion_correction off."
        ) from None
    return transform
