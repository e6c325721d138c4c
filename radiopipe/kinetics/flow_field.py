"""The particle flow field of a contrast-enhanced ultrasound clip."""

from dataclasses import dataclass

import numpy as np

from radiopipe.errors import InputError
from radiopipe.imaging.crops import spread
from radiopipe.imaging.image import Image, Mask
from radiopipe.imaging.panes import on_pane
from radiopipe.kinetics.flow import match_patches, tiles
from radiopipe.kinetics.flow_settings import FlowSettings

MOST_AT_LIMIT = 0.5  # false matches alone put under 0.4 of the patches on the edge of the default window


@dataclass(frozen=True)
class FlowField:
    """Patches tile the region's box from its top left corner."""

    velocity: np.ndarray  # (pair, 2, row, column): y and x in pixels/s; NaN outside, or without texture
    starts: np.ndarray  # the first frame of each pair
    inside: np.ndarray  # (row, column): patches of which at least half lies in the region
    at_limit: float  # the share of matches on the edge of the search window
    notes: tuple[str, ...]


def contrast_region(clip: Image, mask: Mask, settings: FlowSettings) -> Mask:
    """The region of interest on the contrast pane, after checking that this is a timed 2D clip."""
    if clip.grid.shape[0] > 1 or clip.frames < 2:
        kind = "a single frame" if clip.grid.shape[0] == 1 else "a volume"
        raise InputError(f"the image is {kind}, not a 2D clip. Give a video or a multi-frame DICOM file.")
    if clip.times_s is None:
        raise InputError("the clip gives no frame times. List each frame's seconds in the column 'times'.")
    return on_pane(mask, settings.pane, settings.pane_offset)


def flow_field(clip: Image, region: Mask, settings: FlowSettings) -> FlowField:
    """Velocity = displacement / frame time, in a `contrast_region`.

    Each pair is adjacent in the clip, and is matched at the clip's own resolution: speckle survives neither
    thinning nor resizing. Matches may lie outside the region, whose edge is not a feature of the tissue.
    """
    patch, radius = settings.patch, settings.radius
    parts, padding = [], []
    for tight, size in zip(region.bounds[1:], clip.grid.shape[1:], strict=True):
        start, stop = tight.start - radius, tight.stop + (tight.start - tight.stop) % patch + radius
        parts.append(slice(max(start, 0), min(stop, size)))
        padding.append((parts[-1].start - start, stop - parts[-1].stop))
    box = (region.bounds[0], parts[0], parts[1])
    inside = tiles(np.pad(region.array[box][0], padding), patch, radius).mean(axis=(2, 3)) >= 0.5
    if not inside.any():
        raise InputError(f"the mask is too small for a {patch} x {patch} patch. Draw a larger region.")

    starts = spread(clip.frames - 1, settings.pairs)
    measured, repeated = {}, 0
    for start in dict.fromkeys(starts):
        before, after = (
            np.pad(_grey(clip.frame(index, box)[0]), padding, "edge") for index in (start, start + 1)
        )
        repeated += bool(np.ptp(before)) and np.array_equal(before, after)
        measured[start] = match_patches(before, after, patch, radius, settings.epsilon)
    displacement = np.where(inside, np.stack([measured[start] for start in starts]), np.float32("nan"))
    reach = np.abs(displacement).max(axis=1)
    matched = np.isfinite(reach).sum()
    at_limit = float((reach >= radius).sum() / matched) if matched else np.nan

    notes = []
    if repeated:
        notes.append(f"{repeated} of {len(measured)} pairs of frames are identical, which lowers the flow.")
    if at_limit > MOST_AT_LIMIT:
        notes.append(f"{at_limit:.0%} of the patches moved as far as was searched. Raise 'radius'.")
    seconds = np.diff(np.asarray(clip.times_s))[starts].astype(np.float32)
    velocity = displacement / seconds[:, None, None, None]
    return FlowField(velocity, np.array(starts), inside, at_limit, tuple(notes))


def _grey(frame: np.ndarray) -> np.ndarray:
    if not (frame.min() >= 0 and np.isfinite(frame.max())):
        raise InputError("the clip has negative or missing values. Export it as grey levels, black at 0.")
    return frame
