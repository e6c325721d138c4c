"""An epoch's order of samples, and the random changes to each image."""

from math import cos, radians, sin

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from radiopipe.networks.settings import AugmentSettings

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


def augment(image: Tensor, variant: int, settings: AugmentSettings, rng: np.random.Generator) -> Tensor:
    """A changed copy of a square (channel, y, x) image, or the image itself. Channels change alike."""
    chances = rng.random(7)
    flips = set(FOURFOLD[variant])
    if chances[0] < settings.flip_horizontal:
        flips ^= {-1}
    if chances[1] < settings.flip_vertical:
        flips ^= {-2}
    if chances[2] < settings.rotate:
        image = rotate(image, rng.uniform(-settings.degrees, settings.degrees), flips)
    elif flips:
        image = image.flip(sorted(flips))
    if chances[3] < settings.quarter_turn:
        image = image.rot90(int(rng.integers(1, 4)), (-2, -1))
    if chances[4] < settings.sharpen:
        blurred = functional.avg_pool2d(image, 3, stride=1, padding=1, count_include_pad=False)
        image = image + rng.uniform(0.5, 1.5) * (image - blurred)
    if chances[5] < settings.contrast:
        image = torch.lerp(image.mean(), image, rng.uniform(0.8, 1.2))
    if chances[6] < settings.noise:
        image = image + rng.uniform(0, 0.1) * image.std() * torch.randn_like(image)
    return image


def rotate(image: Tensor, degrees: float, flips: set[int]) -> Tensor:
    """Rotate anticlockwise about the centre and then flip, in one bilinear pass. Corners become 0."""
    c, s = cos(radians(degrees)), sin(radians(degrees))
    size = image.shape[-1]
    steps = torch.linspace(1 / size - 1, 1 - 1 / size, size, device=image.device)
    x, y = (-steps if axis in flips else steps for axis in (-1, -2))
    grid = torch.stack([c * x - s * y[:, None], s * x + c * y[:, None]], dim=-1)
    return functional.grid_sample(image[None], grid[None], align_corners=False)[0]
