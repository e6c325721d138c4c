"""From a VOI's values to its grey levels."""

from dataclasses import dataclass
from math import isfinite

import numpy as np

from radiopipe.errors import InputError
from radiopipe.jit import kernel
from radiopipe.limits import MAX_GREY_LEVELS
from radiopipe.radiomics.lattice import Lattice
from radiopipe.radiomics.params import Setting


@dataclass(frozen=True)
class Binned:
    """One image's values in the VOI, and their grey levels laid out on the lattice with 0 outside."""

    lattice: Lattice
    ordered: np.ndarray  # the values, sorted
    levels: np.ndarray  # from 1
    ranks: np.ndarray  # the levels renumbered from 1 without gaps, which keeps matrices small
    grey: np.ndarray  # the level of each rank
    counts: np.ndarray  # the voxels of each rank


def discretise(values: np.ndarray, lattice: Lattice, setting: Setting, name: str = "original") -> Binned:
    """Bin the values of the image called `name`, given in the order of `lattice.inside`."""
    # NumPy sorts floats several times faster than small integers. NaN goes last.
    ordered = values.astype(np.promote_types(values.dtype, np.float32))
    ordered.sort()
    low, high = ordered[0], ordered[-1]
    if not (isfinite(low) and isfinite(high)):
        raise InputError(
            f"the {name} image is NaN or infinite in {np.count_nonzero(~np.isfinite(values))} of the VOI's "
            f"{len(values)} voxels. Fill them in or leave them out of the mask; filters, normalisation "
            "and resampling also need the voxels around the VOI."
        )
    if values.dtype.kind != "f":
        low, high = float(low), float(high)
    origin = _ibsi_origin(float(low), setting, name) if setting.is_ibsi else low
    if setting.binCount is None and (needed := float(high - origin) / setting.binWidth) > MAX_GREY_LEVELS:
        raise InputError(
            f"binWidth {setting.binWidth:g} would cut the {name} image's values ({origin:g} to {high:g}) "
            f"into {needed:,.0f} grey levels; the limit is {MAX_GREY_LEVELS:,}. Use a wider bin, or binCount."
        )
    doubles = values.astype(np.float64, copy=False)
    if setting.is_ibsi:
        doubles, edges = _ibsi_bins(doubles, origin, float(high), setting)
    else:
        edges = _lower_edges(low, high, setting)
    levels, ranks = np.zeros(lattice.size, np.uint16), np.zeros(lattice.size, np.uint16)
    grey, counts = np.zeros(len(edges)), np.zeros(len(edges))
    present = _place(doubles, edges, lattice.inside, levels, ranks, grey, counts)
    ranks = levels if grey[present - 1] == present else ranks
    return Binned(
        lattice, ordered.astype(np.float64, copy=False), levels, ranks, grey[:present], counts[:present]
    )


def _lower_edges(low: float, high: float, setting: Setting) -> np.ndarray:
    """pyradiomics's edges. They are computed in the image's precision, as there, for values on an edge."""
    if setting.binCount is None:
        width = setting.binWidth
        edges = np.arange(low - low % width, high + 2 * width, width, dtype=np.float64)
        return edges if len(edges) > 1 else np.array([low], np.float64)
    if low == high:
        low, high = low - 0.5, high + 0.5
    return np.linspace(low, high, setting.binCount + 1)[:-1].astype(np.float64)


def _ibsi_origin(low: float, setting: Setting, name: str) -> float:
    """Fixed-width bins start at the resegmentation's lower bound, so levels mean the same in every case."""
    bounds = setting.resegmentRange
    is_anchored = name == "original" and setting.binCount is None and setting.resegmentMode == "absolute"
    return min(low, *bounds) if bounds and is_anchored else low


def _ibsi_bins(
    values: np.ndarray, low: float, high: float, setting: Setting
) -> tuple[np.ndarray, np.ndarray]:
    """Values in units of bins, and whole-numbered edges: the level is floor(position) + 1."""
    if setting.binCount is None:
        return (values - low) / setting.binWidth, np.arange((high - low) / setting.binWidth + 1)
    return setting.binCount * (values - low) / (high - low or 1), np.arange(float(setting.binCount))


@kernel
def _place(
    values: np.ndarray,
    edges: np.ndarray,
    inside: np.ndarray,
    levels: np.ndarray,
    ranks: np.ndarray,
    grey: np.ndarray,
    counts: np.ndarray,
) -> int:
    """Fill in the levels, and the ranks if they differ. Returns the number of levels that occur."""
    last, first = len(edges) - 1, edges[0]
    scale = last / (edges[last] - first) if edges[last] > first else 0.0
    tally = np.zeros(last + 2, np.uint32)
    for k in range(len(values)):
        # A value's level is the number of lower edges at or below it: guess, then let the edges decide.
        value = values[k]
        index = max(min(int((value - first) * scale), last), 0)
        while value < edges[np.uint64(index)] and index > 0:
            index -= 1
        while index < last and value >= edges[np.uint64(index + 1)]:
            index += 1
        levels[inside[k]] = index + 1
        tally[np.uint64(index + 1)] += 1
    present = 0
    for level in range(len(tally)):
        if tally[level]:
            grey[present], counts[present] = level, tally[level]
            present += 1
            tally[level] = present
    if grey[present - 1] != present:
        for k in range(len(inside)):
            ranks[inside[k]] = tally[levels[inside[k]]]
    return present
