"""The two panes of an ultrasound scanner's dual display."""

import numpy as np

from radiopipe.errors import InputError
from radiopipe.imaging.image import Mask


def on_pane(mask: Mask, pane: str, offset: int | None = None) -> Mask:
    """The outline on the `left`, `right`, `top` or `bottom` pane, moved there if it is only on the other.

    `offset` is the distance between the panes, in pixels, where that is not half the frame.
    """
    if pane == "whole":
        return mask
    axis = 2 if pane in ("left", "right") else 1
    forward = pane in ("right", "bottom")
    lines = np.moveaxis(mask.array, axis, 0)
    middle = len(lines) // 2
    if (lines[middle - 1] & lines[middle]).any():
        raise InputError(
            "the mask crosses the middle of the frame, so it lies on neither pane of a dual display. Draw it "
            "on one pane or, for a single display, set 'pane: whole'."
        )
    result = lines.copy()
    result[slice(None, middle) if forward else slice(middle, None)] = False
    if result.any():
        return Mask(np.moveaxis(result, 0, axis), mask.grid)
    shift = (offset or middle) * (1 if forward else -1)
    used = np.flatnonzero(lines.any(axis=(1, 2)))
    if used[0] + shift < 0 or used[-1] + shift >= len(lines):
        raise InputError(f"moving the mask by {abs(shift)} pixels takes it off the frame. Fix 'pane_offset'.")
    note = f"The mask was moved by {abs(shift)} pixels, to the contrast pane ({pane})."
    return Mask(np.roll(mask.array, shift, axis), mask.grid, (note,))
