"""Putting a mask on its image's grid."""

import numpy as np

from radiopipe.errors import InputError
from radiopipe.imaging.geometry import index_map, largest_shift
from radiopipe.imaging.image import Grid, Mask

ROUNDING = 0.1  # voxels by which two grids may differ, anywhere in the mask, and still count as the same


def align(mask: Mask, grid: Grid) -> Mask:
    """The non-empty mask on an image's grid.

    One that is cropped, flipped, permuted or off by rounding is moved exactly. One on another grid of the
    same space takes, for each of the image's voxels, its value at that voxel's centre.
    """
    if not (mask.grid.placed and grid.placed):
        return _as_viewers_place_it(mask, grid) or _by_shape(mask, grid)
    source = mask.grid.crop(mask.bounds)
    part = mask.array[mask.bounds]
    target = (grid.as_stored or (grid,))[0]
    matrix = _unambiguous_map(source, grid)
    lattice = _nearest_lattice_map(matrix, mask.grid)
    if lattice is not None and largest_shift(matrix, lattice, part.shape) <= ROUNDING:
        _refuse_outside(part, lattice, grid, mask)
        return Mask(_moved(part, lattice, grid), grid, mask.notes)
    _refuse_outside(part, matrix, grid, mask)
    _refuse_lost_header(mask.grid, target)
    array = _resampled(part, matrix, grid)
    if not array.any():
        raise InputError("the mask covers no voxel centre of the image. Draw it on this image.")
    sizes = [" x ".join(f"{step:.3g}" for step in each.spacing[::-1]) for each in (source, target)]
    note = f"The mask was resampled (nearest neighbour) from {sizes[0]} mm to the image's {sizes[1]} mm grid."
    return Mask(array, grid, (*mask.notes, note))


def _as_viewers_place_it(mask: Mask, grid: Grid) -> Mask | None:
    """A mask that was cropped or flipped after being drawn on an image without a position.

    Viewers put such an image at the origin. A mask that starts there too may just have a blank header.
    """
    if grid.placed or not mask.grid.placed or not any(mask.grid.origin):
        return None
    for spacing in (grid.spacing, (1.0, 1.0, 1.0)):
        matrix = index_map(mask.grid, Grid(grid.shape, spacing))
        lattice = _nearest_lattice_map(matrix, mask.grid)
        if lattice is not None and largest_shift(matrix, lattice, mask.grid.shape) <= ROUNDING:
            low, high = _reach(mask.grid.shape, lattice, 0)
            if (low >= 0).all() and (high < grid.shape).all():
                return Mask(_moved(mask.array, lattice, grid), grid, mask.notes)
    return None


def _by_shape(mask: Mask, grid: Grid) -> Mask:
    """Where either file has no position, only equal sizes say that the two belong together."""
    array, notes = mask.array, mask.notes
    if grid.shape[0] == 1 < len(array) and array.shape[1:] == grid.shape[1:] and not grid.placed:
        drawn = array[array.any(axis=(1, 2))]  # viewers show a clip's frames as slices
        if (drawn == drawn[0]).all():
            array = drawn[:1]
            notes += (f"The mask was drawn on {len(drawn)} of {len(mask.array)} frames, and serves for all.",)
    if np.squeeze(array).shape != tuple(size for size in grid.shape if size > 1):
        sizes = [" x ".join(str(n) for n in shape[::-1] if n > 1) for shape in (array.shape, grid.shape)]
        raise InputError(
            f"the mask's size is {sizes[0]} and the image's is {sizes[1]}, and there is no position to align "
            "them by. Check that they belong together, and save the mask at the image's size."
        )
    if grid.flat_axis is None and (grid.placed or mask.grid.placed):
        notes += ("The image or its mask gives no position, so their voxels were matched in stored order.",)
    return Mask(array.reshape(grid.shape), grid, notes)


def _unambiguous_map(source: Grid, grid: Grid) -> np.ndarray:
    """The index map, which must be the same by a NIfTI file's qform and by its sform."""
    sources, targets = source.as_stored or (source,), grid.as_stored or (grid,)
    by_qform, by_sform = index_map(sources[0], targets[0]), index_map(sources[-1], targets[-1])
    if (shift := largest_shift(by_qform, by_sform, source.shape)) > ROUNDING:
        raise InputError(
            f"the qform and sform in the {'mask' if len(sources) > 1 else 'image'}'s NIfTI header disagree, "
            f"so the mask's position is ambiguous by {shift:.3g} voxels. Find the right one in a viewer, and "
            "copy it over the other (fslorient -copyqform2sform or -copysform2qform)."
        )
    return by_qform


def _nearest_lattice_map(matrix: np.ndarray, source: Grid) -> np.ndarray | None:
    """The map rounded to whole voxels, if it then only shifts, flips and permutes."""
    lattice = np.rint(matrix)
    if source.flat_axis is not None:  # the thickness of a single slice is often a placeholder
        step = matrix[:3, source.flat_axis]
        lattice[:3, source.flat_axis] = np.rint(step / np.abs(step).max())
    steps = np.abs(lattice[:3, :3])
    return lattice if (steps.sum(axis=0) == 1).all() and (steps.sum(axis=1) == 1).all() else None


def _reach(shape: tuple[int, ...], matrix: np.ndarray, margin: float) -> tuple[np.ndarray, np.ndarray]:
    """The lowest and highest index that an array's corners map to, `margin` beyond their centres."""
    corners = np.indices((2, 2, 2)).reshape(3, -1) * (np.array(shape)[:, None] - 1 + 2 * margin) - margin
    mapped = matrix[:3, :3] @ corners + matrix[:3, 3:]
    return mapped.min(axis=1), mapped.max(axis=1)


def _refuse_outside(part: np.ndarray, matrix: np.ndarray, grid: Grid, mask: Mask) -> None:
    edge = np.array(grid.shape) - 0.5 + ROUNDING
    low, high = _reach(part.shape, matrix, 0)
    if (low >= -0.5 - ROUNDING).all() and (high <= edge).all():
        return
    outside = 0
    for z, plane in enumerate(part):
        places = np.argwhere(plane) @ matrix[:3, 1:3].T + matrix[:3, 0] * z + matrix[:3, 3]
        outside += int(((places < -0.5 - ROUNDING) | (places > edge)).any(axis=1).sum())
    if outside:
        total = np.count_nonzero(part)
        share = "the mask lies" if outside == total else f"{outside:,} of the mask's {total:,} voxels lie"
        fix = "Check that it was drawn on this image, and that the image is complete."
        if mask.grid.shape == grid.shape:
            fix += " Their sizes match, so the mask may have lost its header: save it with the image's."
        raise InputError(f"{share} outside the image. {fix}")


def _refuse_lost_header(source: Grid, target: Grid) -> None:
    """An array saved without geometry gets unit voxels at the origin; resampling that would be nonsense."""
    for name, grid in [("mask", source), ("image", target)]:
        is_default = grid.spacing == (1, 1, 1) and not any(grid.origin)
        if is_default and sorted(source.shape) == sorted(target.shape):
            raise InputError(
                f"the mask has the image's size but another position, and the {name}'s header is blank (1 mm "
                "voxels at the origin). Save both with the same geometry."
            )


def _moved(part: np.ndarray, lattice: np.ndarray, grid: Grid) -> np.ndarray:
    steps = lattice[:3, :3]
    turned = np.flip(
        part.transpose(np.abs(steps).argmax(axis=1)), tuple(np.flatnonzero(steps.sum(axis=1) < 0))
    )
    low, high = _reach(part.shape, lattice, 0)
    array = np.zeros(grid.shape, bool)
    array[tuple(slice(int(a), int(b) + 1) for a, b in zip(low, high, strict=True))] = turned
    return array


def _resampled(part: np.ndarray, matrix: np.ndarray, grid: Grid) -> np.ndarray:
    low, high = _reach(part.shape, matrix, 0.5)
    zs, ys, xs = (
        np.arange(max(int(np.floor(a)), 0), min(int(np.ceil(b)) + 1, size))
        for a, b, size in zip(low, high, grid.shape, strict=True)
    )
    back, padded = np.linalg.inv(matrix), np.pad(part, 1)
    array = np.zeros(grid.shape, bool)
    for z in zs:
        # Adding 1.5 rounds and steps over the padding. The hair more settles ties the same way everywhere.
        index = [
            np.floor(row[0] * z + row[1] * ys[:, None] + row[2] * xs + row[3] + 1.5 + 1e-6).clip(0, size - 1)
            for row, size in zip(back[:3], padded.shape, strict=True)
        ]
        array[z, ys[:, None], xs] = padded[tuple(each.astype(np.intp) for each in index)]
    return array
