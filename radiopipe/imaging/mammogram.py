"""Finding the breast in a mediolateral oblique mammogram, digital or scanned from film."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from radiopipe.errors import InputError
from radiopipe.imaging.crops import resize

WORKING_HEIGHT = 384  # the contour is found at this height, in pixels, to which the sizes below refer
STROKE = 9  # bright marks thinner than this are lettering, scratches or dust
NECK = 9  # the radius of the widest bridge that is cut between the breast and a label or tape
AIR_GAP = 30  # air is sampled this far from dense tissue, to pass the thin rim of the breast
SKIN_LEVEL = 0.04  # the skin line, as a share of the way from air to the brightest tissue
MOST_AIR_SPREAD = 0.1  # on the same scale; a picture whose dark part varies more has no air in it
UPSIDE_DOWN = 0.2  # on the same scale: how much brighter than the upper chest wall the lower must be


@dataclass(frozen=True)
class Breast:
    """A (y, x) view with bright tissue, the chest wall on the left, the axilla at the top and 0 elsewhere."""

    pixels: np.ndarray
    mask: np.ndarray
    inverted: bool
    mirrored: bool
    upside_down: bool

    def as_given(self, array: np.ndarray) -> np.ndarray:
        """An array that matches `pixels`, turned to match the original image."""
        return _turn(array, self.upside_down, self.mirrored)


def find_breast(plane: np.ndarray) -> Breast:
    """Fix a view's polarity and orientation, and blank all that lies outside the breast's contour."""
    height, width = plane.shape
    if not (height >= 32 and 1 / 4 <= width / height <= 2) or not np.isfinite(plane).all():
        raise _no_breast()
    small = resize(plane, WORKING_HEIGHT, round(width * WORKING_HEIGHT / height))
    sign = _polarity(small)
    small = ndimage.grey_opening(sign * small, STROKE)
    film = np.broadcast_to(np.ptp(small, axis=0) > 0, small.shape)  # not the padding beside a scan
    if not film.any():
        raise _no_breast()
    core = _largest(small > _otsu(small[film]))
    air, span = _levels(small, core, film)
    mask = _contour(small > air + SKIN_LEVEL * span, core)

    columns = np.flatnonzero(mask.any(axis=0))
    strip = max(len(columns) // 8, 1)
    mirrored = bool(mask[:, columns[-strip:]].sum() > mask[:, columns[:strip]].sum())
    wall = np.where(mask, small, air)[:, columns[-strip:] if mirrored else columns[:strip]]
    upper, *_, lower = (np.median(part) for part in np.array_split(wall[mask.any(axis=1)], 5))
    upside_down = bool(lower - upper > UPSIDE_DOWN * span)

    mask = resize(mask, height, width) >= 0.5
    pixels = np.maximum(sign * plane.astype(np.float32) - air, 0) * mask
    return Breast(
        _turn(pixels, upside_down, mirrored),
        _turn(mask, upside_down, mirrored),
        sign < 0,
        mirrored,
        upside_down,
    )


def _turn(array: np.ndarray, upside_down: bool, mirrored: bool) -> np.ndarray:
    return array[:: -1 if upside_down else 1, :: -1 if mirrored else 1]


def _polarity(small: np.ndarray) -> int:
    """1 if tissue is bright, else -1. The breast is what bulges out, with air above and below it."""
    bands = np.array([np.median(band, axis=0) for band in np.array_split(small, 16)])
    ends, between = bands[[0, -1]], bands[1:-1]
    bright = np.maximum(between - ends.max(axis=0), 0).sum()
    dark = np.maximum(ends.min(axis=0) - between, 0).sum()
    return 1 if bright >= dark else -1


def _otsu(values: np.ndarray) -> float:
    """The threshold with the greatest variance between the two classes."""
    counts, edges = np.histogram(values, 128)
    below, moment = np.cumsum(counts), np.cumsum(counts * np.arange(128.0))
    between = (moment[-1] * below / below[-1] - moment)[:-1] ** 2 / (below * (below[-1] - below))[:-1]
    return float(edges[1 + np.argmax(between)])


def _levels(small: np.ndarray, core: np.ndarray, film: np.ndarray) -> tuple[float, float]:
    """The grey level of air, and how far above it the brightest tissue is."""
    distance = ndimage.distance_transform_edt(~core)
    clear = small[film & (distance >= min(AIR_GAP, distance[film].max() / 2))]
    air = float(np.median(clear))
    span = float(np.percentile(small[core], 95)) - air
    if np.median(np.abs(clear - air)) >= MOST_AIR_SPREAD * span:
        raise _no_breast()
    return air, span


def _contour(tissue: np.ndarray, core: np.ndarray) -> np.ndarray:
    """The body of tissue that holds the core, without what hangs on it by a narrow bridge."""
    tissue = ndimage.binary_fill_holes(tissue)
    deep = _largest(ndimage.distance_transform_edt(np.pad(tissue, 1))[1:-1, 1:-1] > NECK, core)
    # Growing back further than it shrank restores the nipple and the corners at the film's edge.
    return _largest(tissue & (ndimage.distance_transform_edt(~deep) <= 1.5 * NECK), core)


def _largest(mask: np.ndarray, within: np.ndarray | None = None) -> np.ndarray:
    labels, _ = ndimage.label(mask)
    sizes = np.bincount(labels[mask if within is None else mask & within], minlength=1)
    if sizes.max() < 0.02 * mask.size:
        raise _no_breast()
    return labels == sizes.argmax()


def _no_breast() -> InputError:
    return InputError("no breast with air around it was found. Give a whole mediolateral oblique view.")
