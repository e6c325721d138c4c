"""Grey level run length (GLRLM) features.

p(i,j) is the share of one direction's N runs that have grey level i and length j. Features are averaged
over the directions in which some line holds two of the VOI's voxels.
"""

import numpy as np

from radiopipe.radiomics.binning import Binned
from radiopipe.radiomics.emphasis import emphasis_features, name_features
from radiopipe.radiomics.params import Setting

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


def glrlm(batches: list[np.ndarray], binned: Binned, setting: Setting) -> list[float]:
    """The values of GLRLM, from (direction, rank, length − 1) counts for successive directions."""
    lattice, norm = binned.lattice, setting.weightingNorm
    directions = lattice.directions([1], setting.across)
    matrices = np.zeros((len(directions), len(binned.grey), max(batch.shape[2] for batch in batches)))
    done = 0
    for batch in batches:
        matrices[done : done + len(batch), :, : batch.shape[2]] = batch
        done += len(batch)
    # Fewer runs than voxels settles it; only the other directions need a look at the mask.
    is_used = matrices.reshape(done, matrices[:1].size).sum(axis=1) < len(binned.ordered)
    if not is_used.all():
        is_used[~is_used] = _share_lines(lattice.mask, directions[~is_used])
        matrices, directions = matrices[is_used], directions[is_used]
    if norm is not None and len(directions):
        weights = np.ones(len(directions)) if norm == "no_weighting" else lattice.lengths(directions, norm)
        matrices = (matrices * weights[:, None, None]).sum(axis=0, keepdims=True)
    return emphasis_features(matrices, binned.grey, np.arange(1.0, matrices.shape[2] + 1))


def _share_lines(mask: np.ndarray, directions: np.ndarray) -> np.ndarray:
    """For each direction, whether two of the mask's voxels lie on one line."""
    points = np.argwhere(mask)
    digits = (4 * max(mask.shape)) ** np.arange(3)
    # Slide each voxel along the direction until the first coordinate that it changes, by 1, is 0.
    lines = points @ digits - points[:, directions.argmax(axis=1)].T * (directions @ digits)[:, None]
    return (np.diff(np.sort(lines)) == 0).any(axis=1)
