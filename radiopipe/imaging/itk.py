"""To and from SimpleITK, and writing image files."""

import tempfile
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from radiopipe.files import atomic_path
from radiopipe.imaging.image import Grid


def to_itk(array: np.ndarray, grid: Grid) -> sitk.Image:
    """A copy of a (z, y, x) array as a 3D image, or of a (frame, z, y, x) array as a 4D one."""
    if array.ndim == 4:
        return sitk.JoinSeries([to_itk(frame, grid) for frame in array])
    image = sitk.GetImageFromArray(array.view(np.uint8) if array.dtype == bool else array, isVector=False)
    image.SetSpacing([float(step) for step in grid.spacing[::-1]])
    image.SetOrigin([float(place) for place in grid.origin])
    image.SetDirection([float(cosine) for cosine in grid.direction])
    return image


def grid_of(image: sitk.Image) -> Grid:
    """The grid of a 2D, 3D or 4D image."""
    held = image.GetDimension()
    cosines = image.GetDirection()
    if held != 3:
        used, direction = min(held, 3), np.eye(3)
        direction[:used, :used] = np.reshape(cosines, (held, held))[:used, :used]
        cosines = tuple(direction.ravel().tolist())
    size, step, origin = (*image.GetSize(), 1), (*image.GetSpacing(), 1.0), (*image.GetOrigin(), 0.0)
    return Grid(
        (size[2], size[1], size[0]),
        (step[2], step[1], step[0]),
        (origin[0], origin[1], origin[2]),
        cosines,
    )


def from_itk(image: sitk.Image, *, copy: bool = True) -> tuple[np.ndarray, Grid]:
    """The voxels as (z, y, x), and their grid. Frames or vector components come first, as a fourth axis.

    Without `copy`, the array is a view that must not outlive `image`.
    """
    array = sitk.GetArrayFromImage(image) if copy else sitk.GetArrayViewFromImage(image)
    grid = grid_of(image)
    if array.ndim > image.GetDimension():
        return np.moveaxis(array, -1, 0).reshape(-1, *grid.shape), grid
    return (array if array.ndim == 4 else array.reshape(grid.shape)), grid


def write_image(path: Path, array: np.ndarray, grid: Grid, *, frame_step_s: float | None = None) -> None:
    """Write a 3D or 4D array as NIfTI, NRRD or MHA, by the path's ending. Only `.nii.gz` is compressed."""
    image = to_itk(array, grid)
    if frame_step_s is not None:
        image.SetSpacing([*image.GetSpacing()[:3], frame_step_s])
    with atomic_path(Path(path)) as draft:
        sitk.WriteImage(image, str(draft))


def nifti_bytes(array: np.ndarray, grid: Grid) -> bytes:
    """The content of a `.nii.gz` file."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "image.nii.gz")
        write_image(path, array, grid)
        return path.read_bytes()
