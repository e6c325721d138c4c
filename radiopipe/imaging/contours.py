"""Filling closed contours by voxel centre."""

from collections.abc import Sequence

import numpy as np


def fill(polygons: Sequence[np.ndarray], shape: tuple[int, int]) -> np.ndarray:
    """The pixels whose centre is inside an odd number of polygons, so that one within another is a hole.

    Each polygon is an array of (y, x) vertices in pixels. A centre exactly on an edge counts on the top and
    left sides only, so shapes that share an edge never share a pixel.
    """
    start = np.concatenate(polygons)
    end = np.concatenate([np.roll(polygon, -1, axis=0) for polygon in polygons])
    is_down = (start[:, 0] <= end[:, 0])[:, None]
    top, bottom = np.where(is_down, start, end), np.where(is_down, end, start)
    first, last = (np.ceil(side[:, 0]).clip(0, shape[0]).astype(int) for side in (top, bottom))
    # One entry for each row of centres that an edge crosses.
    crossed = last - first
    edge = np.repeat(np.arange(len(top)), crossed)
    y = first[edge] + np.arange(len(edge)) - (np.cumsum(crossed) - crossed)[edge]
    top, bottom = top[edge], bottom[edge]
    x = top[:, 1] + (y - top[:, 0]) * (bottom[:, 1] - top[:, 1]) / (bottom[:, 0] - top[:, 0])
    flips = np.zeros((shape[0], shape[1] + 1), bool)
    np.logical_xor.at(flips, (y, np.ceil(x).clip(0, shape[1]).astype(int)), True)
    return np.logical_xor.accumulate(flips, axis=1)[:, :-1]
