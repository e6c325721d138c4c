"""Grey level size zone (GLSZM) features.

A zone is a set of voxels of one grey level, joined by faces, edges or corners. p(i,j) is the share of the
N zones that have grey level i and j voxels.
"""

from functools import lru_cache

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from radiopipe.jit import kernel
from radiopipe.radiomics.binning import Binned
from radiopipe.radiomics.emphasis import emphasis_features, name_features
from radiopipe.radiomics.params import Setting

GLSZM = name_features(
    ("SmallAreaEmphasis", "5QRC"),
    ("LargeAreaEmphasis", "48P8"),
    ("LowGrayLevelZoneEmphasis", "XMSY"),
    ("HighGrayLevelZoneEmphasis", "5GN9"),
    ("SmallAreaLowGrayLevelEmphasis", "5RAI"),
    ("SmallAreaHighGrayLevelEmphasis", "HW1V"),
    ("LargeAreaLowGrayLevelEmphasis", "YH51"),
    ("LargeAreaHighGrayLevelEmphasis", "J17V"),
    ("GrayLevelNonUniformity", "JNSA"),
    ("GrayLevelNonUniformityNormalized", "Y1RO"),
    ("SizeZoneNonUniformity", "4JP3"),
    ("SizeZoneNonUniformityNormalized", "VB3A"),
    ("ZonePercentage", "P30P"),
    ("GrayLevelVariance", "BYLV"),
    ("ZoneVariance", "3NSA"),
    ("ZoneEntropy", "GU8N"),
)
_PARENT, _SIZE, _RANK = range(3)  # the columns of the list of zones


def glszm(binned: Binned, setting: Setting) -> list[float]:
    """The values of GLSZM."""
    counts, sizes = zone_counts(binned, setting.across)
    return emphasis_features(counts[None], binned.grey, sizes)


def zone_counts(binned: Binned, across: int | None) -> tuple[np.ndarray, np.ndarray]:
    """Counts of zones as (rank, size), for the sizes that occur, and those sizes."""
    lattice = binned.lattice
    steps, covered = _by_coverage(lattice.directions([1], across).tobytes())
    offsets = lattice.offsets(steps)
    alike, labels = np.zeros(lattice.size, np.uint16), np.empty(lattice.size, np.uint32)
    _mark_alike(binned.ranks, offsets, alike)
    zones = np.empty((len(lattice.inside), 3), np.uint32)
    used = _label(binned.ranks, alike, lattice.inside, offsets, covered, labels, zones)
    return _tabulate(zones[:used], len(binned.grey))


@lru_cache
def _by_coverage(directions: bytes) -> tuple[np.ndarray, np.ndarray]:
    """The directions, those that touch most others first; and for each, those others as bits."""
    steps = np.frombuffer(directions, np.int64).reshape(-1, 3)
    touching = np.abs(steps[:, None] - steps).max(axis=2, initial=0) <= 1
    order = np.argsort(-touching.sum(axis=1), kind="stable")
    return steps[order], (touching[order][:, order] @ (1 << np.arange(len(steps)))).astype(np.uint64)


@kernel
def _mark_alike(ranks: np.ndarray, offsets: np.ndarray, alike: np.ndarray) -> None:
    """Set bit d where the voxel one offset d back has the same level."""
    for d in range(len(offsets)):
        here, marks, bit = ranks[offsets[d] :], alike[offsets[d] :], np.uint16(1 << d)
        for k in range(len(here)):
            marks[k] |= bit if ranks[k] == here[k] else np.uint16(0)


@kernel
def _label(
    ranks: np.ndarray,
    alike: np.ndarray,
    inside: np.ndarray,
    offsets: np.ndarray,
    covered: np.ndarray,
    labels: np.ndarray,
    zones: np.ndarray,
) -> int:
    """Union-find in one sweep. Returns the number of zones begun; those merged away have size 0.

    Alike neighbours that touch each other are joined already, so visiting one has `covered` the others.
    """
    used = np.uint32(0)
    for k in range(len(inside)):
        position = np.uint64(inside[k])
        pending, zone = np.uint64(alike[position]), used
        zones[used, _PARENT], zones[used, _SIZE], zones[used, _RANK] = used, 0, ranks[position]
        while pending:
            d = trailing_zeros(pending)
            pending &= ~covered[d]
            other = zones[labels[position - np.uint64(offsets[d])], _PARENT]
            while zones[other, _PARENT] != other:
                zones[other, _PARENT] = zones[zones[other, _PARENT], _PARENT]
                other = zones[other, _PARENT]
            # The older zone takes over. Merging a zone with itself changes nothing, and needs no branch.
            zone, younger = min(zone, other), max(zone, other)
            size, zones[younger, _SIZE] = zones[younger, _SIZE], 0
            zones[younger, _PARENT] = zone
            zones[zone, _SIZE] += size
        labels[position] = zone
        zones[zone, _SIZE] += 1
        used = np.uint32(used + np.uint32(zone == used))
    return int(used)


@kernel
def _tabulate(zones: np.ndarray, side: int) -> tuple[np.ndarray, np.ndarray]:
    largest = np.uint32(0)
    for k in range(len(zones)):
        largest = max(largest, zones[k, _SIZE])
    columns = np.zeros(np.int64(largest) + 1, np.uint32)
    for k in range(len(zones)):
        columns[zones[k, _SIZE]] = 1
    sizes, width = np.empty(len(zones)), 0
    for size in range(1, len(columns)):
        if columns[size]:
            sizes[width], columns[size] = size, width
            width += 1
    counts, columns[0] = np.zeros((side, width)), 0
    for k in range(len(zones)):
        size = zones[k, _SIZE]
        counts[zones[k, _RANK] - np.uint32(1), columns[size]] += size > 0
    return counts, sizes[:width]
