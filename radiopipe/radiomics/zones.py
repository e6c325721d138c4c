"""Grey level size zone (GLSZM) features.

A zone is a set of voxels of one grey level, joined by faces, edges or corners. p(i,j) is the share of the
N zones that have grey level i and j voxels.
"""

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


def glszm(binned: Binned, setting: Setting) -> list[float]:
    """The values of GLSZM."""
    counts, sizes = zone_counts(binned, setting.across)
    return emphasis_features(counts[None], binned.grey, sizes)


def zone_counts(binned: Binned, across: int | None) -> tuple[np.ndarray, np.ndarray]:
    """Counts of zones as (rank, size), for the sizes that occur, and those sizes."""
    lattice = binned.lattice
    steps = lattice.directions([1], across)
    touching = np.abs(steps[:, None] - steps).max(axis=2, initial=0) <= 1
    order = np.argsort(-touching.sum(axis=1), kind="stable")  # the best-connected neighbours first
    covered = touching[order][:, order] @ (1 << np.arange(len(steps)))
    offsets = lattice.offsets(steps[order])

    alike = np.zeros(lattice.size, np.uint16)
    _mark_alike(binned.ranks, offsets, alike)
    parents, sizes = np.empty((2, len(lattice.inside)), np.uint32)
    zone_ranks = np.empty(len(lattice.inside), np.uint16)
    labels = np.empty(lattice.size, np.uint32)
    used = _label(binned.ranks, alike, lattice.inside, offsets, covered, labels, parents, sizes, zone_ranks)

    occurring = np.bincount(sizes[:used])[1:].nonzero()[0] + 1
    column = np.zeros(occurring[-1] + 1, np.intp)
    column[occurring] = np.arange(1, len(occurring) + 1)
    width = len(occurring) + 1
    cells = zone_ranks[:used].astype(np.intp) * width + column[sizes[:used]]
    return np.bincount(cells, minlength=(len(binned.grey) + 1) * width).reshape(-1, width)[1:, 1:], occurring


@kernel
def _mark_alike(ranks: np.ndarray, offsets: np.ndarray, alike: np.ndarray) -> None:
    """Set bit d where the neighbour at offset d has the voxel's level."""
    for d in range(len(offsets)):
        ahead, bit = ranks[offsets[d] :], np.uint16(1 << d)
        for k in range(len(ahead)):
            alike[k] |= bit if ranks[k] == ahead[k] else np.uint16(0)


@kernel
def _label(
    ranks: np.ndarray,
    alike: np.ndarray,
    inside: np.ndarray,
    offsets: np.ndarray,
    covered: np.ndarray,
    labels: np.ndarray,
    parents: np.ndarray,
    sizes: np.ndarray,
    zone_ranks: np.ndarray,
) -> int:
    """Union-find in one backward sweep. Returns the number of labels; those merged away have size 0.

    Alike neighbours that touch each other are joined already, so visiting one `covered` the others.
    """
    used = 0
    for k in range(len(inside) - 1, -1, -1):
        position = inside[k]
        pending, zone = np.int64(alike[position]), -1
        while pending:
            d = trailing_zeros(pending)
            pending &= ~covered[d]
            other = labels[position + np.uint64(offsets[d])]
            while parents[other] != other:
                parents[other] = parents[parents[other]]
                other = parents[other]
            if zone >= 0 and other != zone:
                keep, drop = min(zone, np.int64(other)), max(zone, np.int64(other))
                parents[drop] = keep
                sizes[keep] += sizes[drop]
                sizes[drop] = 0
                zone = keep
            else:
                zone = np.int64(other)
        if zone < 0:
            zone = used
            parents[zone], sizes[zone], zone_ranks[zone] = zone, 0, ranks[position]
            used += 1
        labels[position] = zone
        sizes[zone] += 1
    return used
