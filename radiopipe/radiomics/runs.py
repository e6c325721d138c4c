"""Grey level run length (GLRLM) features.

p(i,j) is the share of one direction's N runs that have grey level i and length j. Features are averaged
over the directions in which some line holds two of the VOI's voxels.
"""

import numpy as np

from radiopipe.jit import kernel
from radiopipe.radiomics.binning import Binned
from radiopipe.radiomics.emphasis import emphasis_features, name_features
from radiopipe.radiomics.params import Setting
from radiopipe.radiomics.workers import Workers

GLRLM = name_features(
    ("ShortRunEmphasis", "22OV"),
    ("LongRunEmphasis", "W4KF"),
    ("LowGrayLevelRunEmphasis", "V3SW"),
    ("HighGrayLevelRunEmphasis", "G3QZ"),
    ("ShortRunLowGrayLevelEmphasis", "HTZT"),
    ("ShortRunHighGrayLevelEmphasis", "GD3A"),
    ("LongRunLowGrayLevelEmphasis", "IVPO"),
    ("LongRunHighGrayLevelEmphasis", "3KUM"),
    ("GrayLevelNonUniformity", "R5YN"),
    ("GrayLevelNonUniformityNormalized", "OVBL"),
    ("RunLengthNonUniformity", "W92Y"),
    ("RunLengthNonUniformityNormalized", "IC23"),
    ("RunPercentage", "9ZK5"),
    ("GrayLevelVariance", "8CE5"),
    ("RunVariance", "SXLW"),
    ("RunEntropy", "HJ9O"),
)


def glrlm(binned: Binned, setting: Setting, workers: Workers) -> list[float]:
    """The values of GLRLM."""
    lattice, norm = binned.lattice, setting.weightingNorm
    directions = lattice.directions([1], setting.across)
    matrices = run_counts(binned, lattice.offsets(directions), workers)
    # A run longer than 1 settles it; only the other directions need a look at the mask.
    is_used = matrices[:, :, 1:].any(axis=(1, 2))
    if not is_used.all():
        is_used[~is_used] = [_shares_a_line(lattice.mask, step) for step in directions[~is_used]]
        matrices, directions = matrices[is_used], directions[is_used]
    if norm is not None and len(directions):
        weights = np.ones(len(directions)) if norm == "no_weighting" else lattice.lengths(directions, norm)
        matrices = (matrices * weights[:, None, None]).sum(axis=0, keepdims=True)
    return emphasis_features(matrices, binned.grey, np.arange(1, matrices.shape[2] + 1))


def run_counts(binned: Binned, offsets: np.ndarray, workers: Workers) -> np.ndarray:
    """Counts of runs as (direction, rank, length − 1)."""
    lattice = binned.lattice
    at_least = np.zeros((len(offsets), len(binned.grey) + 1, max(lattice.mask.shape) + 2), np.uint32)

    def count(batch: np.ndarray) -> int:
        return _count(
            binned.ranks, lattice.inside, offsets, batch, np.zeros(lattice.size, np.uint32), at_least
        )

    longest = max(workers.map(count, workers.split(np.arange(len(offsets)), len(offsets))))
    return at_least[:, 1:, 1 : longest + 1] - at_least[:, 1:, 2 : longest + 2]


def _shares_a_line(mask: np.ndarray, step: np.ndarray) -> bool:
    points = np.argwhere(mask)
    axis = np.flatnonzero(step)[0]
    lines = points - points[:, axis, None] * step  # that component of the step is 1
    keys = lines @ (4 * max(mask.shape)) ** np.arange(3)
    return len(np.unique(keys)) < len(keys)


@kernel
def _count(
    ranks: np.ndarray,
    inside: np.ndarray,
    offsets: np.ndarray,
    batch: np.ndarray,
    remaining: np.ndarray,
    at_least: np.ndarray,
) -> int:
    """Count runs of at least each length, and return the longest.

    A run of length r has one voxel with 1, 2, ... r voxels remaining, so no branch needs to find its end.
    """
    longest = np.uint32(1)
    for d in batch:
        ahead, remaining_ahead, table = ranks[offsets[d] :], remaining[offsets[d] :], at_least[d]
        for k in range(len(inside) - 1, -1, -1):
            position = inside[np.uint64(k)]
            rank = ranks[position]
            length = np.uint32(remaining_ahead[position] * (ahead[position] == rank) + 1)
            remaining[position] = length
            table[rank, length] += 1
            longest = max(longest, length)
    return int(longest)
