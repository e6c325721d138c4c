"""An epoch's order of samples, and the random changes to each image."""

from collections.abc import Callable
from functools import partial
from math import cos, radians, sin

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from radiopipe.networks.settings import AugmentSettings

Change = Callable[[Tensor], Tensor]
FOURFOLD = ((), (-1,), (-2, -1), (-2,))  # axes to flip: plain, mirrored, turned by 180°, and both


def epoch_order(
    labels: np.ndarray, settings: AugmentSettings, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Shuffled positions in `labels`, and for each its index in FOURFOLD.

    Rarer classes repeat, in distinct variants, towards the size of the largest. Every class meets all four
    variants equally often: were only one class ever upside down, the network would learn just that.
    """
    positions, variants = np.arange(len(labels)), np.zeros(len(labels), int)
    if settings.fourfold:
        counts = np.bincount(labels)
        copies = np.minimum(np.rint(counts.max() / counts[labels]), len(FOURFOLD)).astype(int)
        positions = np.repeat(positions, copies)
        variants = (rng.integers(4, size=len(labels))[positions] + np.arange(len(positions))) % 4
    order = rng.permutation(len(positions))
    return positions[order], variants[order]


def augment(
    images: Tensor, variants: np.ndarray, settings: AugmentSettings, rng: np.random.Generator
) -> None:
    """Change a batch of square (sample, channel, y, x) images in place. An image's channels change alike."""
    drawn = [_draw(image, variant, settings, rng) for image, variant in zip(images, variants, strict=True)]
    grids = {place: grid for place, (grid, _) in enumerate(drawn) if grid is not None}
    turned, step = list(grids), torch.get_num_threads()  # one image for each thread stays in its cache
    for start in range(0, len(turned), step):
        part = turned[start : start + step]
        stacked = torch.stack([grids[place] for place in part])
        images[part] = functional.grid_sample(images[part], stacked, align_corners=False)
    for image, (_, changes) in zip(images, drawn, strict=True):
        for change in changes:
            image.copy_(change(image))


def _draw(
    image: Tensor, variant: int, settings: AugmentSettings, rng: np.random.Generator
) -> tuple[Tensor | None, list[Change]]:
    """The grid of an image's rotation, if it has one, and the changes that follow."""
    chances = rng.random(7)
    flips = set(FOURFOLD[variant])
    if chances[0] < settings.flip_horizontal:
        flips ^= {-1}
    if chances[1] < settings.flip_vertical:
        flips ^= {-2}
    grid = None
    changes: list[Change] = []
    if chances[2] < settings.rotate:
        grid = _rotation(image, rng.uniform(-settings.degrees, settings.degrees), flips)
    elif flips:
        changes.append(partial(torch.flip, dims=sorted(flips)))
    if chances[3] < settings.quarter_turn:
        changes.append(partial(torch.rot90, k=int(rng.integers(1, 4)), dims=(-2, -1)))
    if chances[4] < settings.sharpen:
        changes.append(partial(_sharpen, amount=rng.uniform(0.5, 1.5)))
    if chances[5] < settings.contrast:
        changes.append(partial(_stretch, factor=rng.uniform(0.8, 1.2)))
    if chances[6] < settings.noise:
        changes.append(partial(_add_noise, share=rng.uniform(0, 0.1)))
    return grid, changes


def _rotation(image: Tensor, degrees: float, flips: set[int]) -> Tensor:
    """Where each pixel is read from, to rotate anticlockwise about the centre and then flip.

    The result is (y, x, 2), in the -1..1 of `grid_sample`, which fills the corners with 0.
    """
    c, s = cos(radians(degrees)), sin(radians(degrees))
    size = image.shape[-1]
    steps = torch.linspace(1 / size - 1, 1 - 1 / size, size, device=image.device)
    x, y = (-steps if axis in flips else steps for axis in (-1, -2))
    # Complex numbers hold each (x, y) side by side, so one sum builds the whole grid.
    return torch.view_as_real(torch.complex(c * x, s * x) + torch.complex(-s * y, c * y)[:, None])


def _sharpen(image: Tensor, amount: float) -> Tensor:
    blurred = functional.avg_pool2d(image, 3, stride=1, padding=1, count_include_pad=False)
    return image + amount * (image - blurred)


def _stretch(image: Tensor, factor: float) -> Tensor:
    return torch.lerp(image.mean(), image, factor)


def _add_noise(image: Tensor, share: float) -> Tensor:
    return image + share * image.std() * torch.randn_like(image)
