"""From stored pixel values to grey values."""

import numpy as np
from PIL import Image as Picture


def rescale(stored: np.ndarray, slope: float, intercept: float) -> np.ndarray:
    """slope * stored + intercept, as the smallest integers that hold it where that is exact, else float64."""
    if slope == 1 and intercept == 0:
        return stored
    if stored.dtype.kind != "f" and stored.size and slope % 1 == 0 and intercept % 1 == 0:
        ends = [int(slope) * int(end) for end in (stored.min(), stored.max())]
        largest = max(abs(value) for value in [slope, intercept, *ends, *(end + intercept for end in ends)])
        for kind in (np.int16, np.int32):
            if largest <= np.iinfo(kind).max:
                values: np.ndarray = stored.astype(kind)
                if slope != 1:
                    values *= int(slope)
                values += int(intercept)
                return values
    return stored.astype(np.float64) * slope + intercept


def to_grey(colours: np.ndarray) -> np.ndarray:
    """The luma of a (..., RGB or RGBA) array, 0.299 R + 0.587 G + 0.114 B, rounded. Alpha is ignored."""
    if colours.dtype == np.uint8:
        rows = Picture.fromarray(colours.reshape(-1, *colours.shape[-2:]))
        return np.asarray(rows.convert("L")).reshape(colours.shape[:-1])
    return np.rint(colours[..., :3] @ [0.299, 0.587, 0.114]).astype(colours.dtype)
