"""Masks made from the lesion's: rings around it, cores within it, and randomly moved outlines.

Distances run between voxel centres, in millimetres.
"""

from math import ceil
from zlib import crc32

import numpy as np
from scipy.ndimage import distance_transform_edt, gaussian_filter

from radiopipe.errors import InputError
from radiopipe.imaging.image import Box, Mask

_SLACK = 1e-4  # mm; a voxel at the very limit counts whichever way the header rounded its spacing
_SMOOTHNESS = 3.0  # the width of a perturbation's bumps, in multiples of their height


def ring(mask: Mask, inner_mm: float, outer_mm: float) -> Mask:
    """The voxels more than `inner_mm`, and at most `outer_mm`, from the lesion."""
    box, distance = _signed_distance(mask, outer_mm)
    inside = (distance > inner_mm + _SLACK) & (distance <= outer_mm + _SLACK)
    return _placed(
        inside, box, mask, f"the ring from {inner_mm:g} to {outer_mm:g} mm holds no voxel. Widen it."
    )


def core(mask: Mask, depth_mm: float) -> Mask:
    """The lesion's voxels more than `depth_mm` from any outside it."""
    box, distance = _signed_distance(mask, 0)
    advice = f"the lesion has no core {depth_mm:g} mm deep. Lower core_mm, or leave this case out."
    return _placed(-distance > depth_mm + _SLACK, box, mask, advice)


def perturbed(mask: Mask, shift_mm: float, number: int) -> Mask:
    """The outline moved in and out by smooth noise, whose standard deviation is `shift_mm`.

    The noise is seeded by the lesion and `number`, so it is the same in any run and order of cases.
    """
    spacing = np.array(mask.grid.spacing)
    box, distance = _signed_distance(mask, 3 * shift_mm)
    random = np.random.default_rng([crc32(mask.array[mask.bounds].tobytes()), number])
    noise = gaussian_filter(
        random.standard_normal(distance.shape), _SMOOTHNESS * shift_mm / spacing, mode="wrap"
    )
    push = (shift_mm * noise / np.sqrt(np.mean(noise**2))).clip(-3 * shift_mm, 3 * shift_mm)
    # The outline lies half a pixel from the nearest centres. The lesion's deepest part always stays.
    to_outline = distance - np.sign(distance) * pixel_size(mask) / 2
    stays = distance <= np.median(distance[distance < 0])
    if stays.sum() > 0.75 * (distance < 0).sum():  # a thin lesion is nearly all surface
        stays &= noise >= np.median(noise[stays])
    return _placed((to_outline < push) | stays, box, mask, "")


def pixel_size(mask: Mask) -> float:
    """The finest spacing of the axes along which the image extends."""
    return min(step for step, size in zip(mask.grid.spacing, mask.grid.shape, strict=True) if size > 1)


def _signed_distance(mask: Mask, reach_mm: float) -> tuple[Box, np.ndarray]:
    """In a box that far around the lesion: the distance to it, or inside it, minus that to the outside."""
    spacing = mask.grid.spacing
    box = mask.box([min(ceil(reach_mm / step) + 1, max(mask.grid.shape)) for step in spacing])
    part = mask.array[box]
    # The lesion ends at the image's edge, but a 2D image has no edge across its slice.
    widths = [int(size > 1) for size in mask.grid.shape]
    within = distance_transform_edt(np.pad(part, [(width, width) for width in widths]), spacing)
    within = within[tuple(slice(width, -width or None) for width in widths)]
    return box, distance_transform_edt(~part, spacing) - within


def _placed(part: np.ndarray, box: Box, like: Mask, if_empty: str) -> Mask:
    if not part.any():
        raise InputError(if_empty)
    array = np.zeros(like.grid.shape, bool)
    array[box] = part
    return Mask(array, like.grid, like.notes)
