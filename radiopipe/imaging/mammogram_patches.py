"""The axillary patch of a mammogram, and the patches of the rest of the breast."""

from dataclasses import dataclass

import numpy as np

from radiopipe.errors import InputError
from radiopipe.imaging.crops import resize
from radiopipe.imaging.image import Image
from radiopipe.imaging.mammogram import Breast, find_breast

PLAUSIBLE_HEIGHT_MM = (100, 500)  # detectors and films are 180 to 300 mm high
LEAST_BREAST = 1 / 3  # the share of a non-axillary patch that must be tissue
OBLIQUE_VIEWS = ("MLO", "LMLO", "RMLO", "LMO", "AT", "OBLIQUE")


@dataclass(frozen=True)
class Patches:
    """The axillary patch comes first. `breast` is scaled so that each patch is a plain slice of it."""

    pixels: np.ndarray  # (patch, y, x) float32, each with mean 0 and standard deviation 1
    corners: list[tuple[int, int]]  # (y, x) of each patch's first pixel in `breast`
    breast: Breast


def cut_patches(image: Image, size: int, patch_mm: float, height_fraction: float) -> Patches:
    """Patches `patch_mm` wide or, without a pixel size, `height_fraction` of the image's height.

    The window slides by half its side, and leaves out positions that overlap the axillary patch.
    """
    breast = find_breast(_scaled(image, size, patch_mm, height_fraction))
    height, width = breast.mask.shape
    top, left = (int(breast.mask.any(axis=axis).argmax()) for axis in (1, 0))
    step = size // 2
    corners = [(top, left)] + [
        (y, x)
        for y in range(top, height, step)
        for x in range(left, width, step)
        if max(y - top, x - left) >= size
        and breast.mask[y : y + size, x : x + size].sum() >= LEAST_BREAST * size**2
    ]
    padded = np.pad(breast.pixels, (0, size))
    patches = np.stack([padded[y : y + size, x : x + size] for y, x in corners])
    patches -= patches.mean(axis=(1, 2), keepdims=True)
    spread = patches.std(axis=(1, 2), keepdims=True)
    return Patches(patches / np.where(spread > 0, spread, 1), corners, breast)


def _scaled(image: Image, size: int, patch_mm: float, height_fraction: float) -> np.ndarray:
    """The view with square pixels, of which `size` make a patch's side."""
    view = image.acquisition.view
    if view and not any(word in OBLIQUE_VIEWS for word in view.upper().split()):
        raise InputError(f"this is a {view} view, which does not show the axilla. Give the MLO view.")
    axis = image.grid.flat_axis
    if axis is None or image.frames > 1:
        raise InputError("this is a volume or a series. Give one 2D mediolateral oblique view.")
    plane = image.frame().squeeze(axis)
    extent = np.delete(np.multiply(image.grid.shape, image.grid.spacing), axis)
    if not image.grid.spacing_known:
        patch_mm = height_fraction * extent[0]
    elif not PLAUSIBLE_HEIGHT_MM[0] <= extent[0] <= PLAUSIBLE_HEIGHT_MM[1]:
        raise InputError(
            f"by its pixel size the view is {extent[0]:.0f} mm high, which no whole mammogram is. Give the "
            "true size in the column 'pixel_spacing_mm'."
        )
    height, width = np.clip(np.rint(extent * size / patch_mm), 1, None).astype(int).tolist()
    if width > 4 * height:
        raise InputError("the image is too wide for a mammogram. Give one mediolateral oblique view.")
    return resize(plane, height, width)
