"""Features of each voxel's neighbourhood: dependence (GLDM) and grey tone difference (NGTDM).

For GLDM, p(i,j) is the share of the N voxels that have grey level i, and j − 1 neighbours within `gldm_a`
of that level. For NGTDM, p(i) is the share of voxels at level i, s(i) is the sum of their absolute
differences from the mean of their neighbours, and sums run over the G levels that occur.
"""

import numpy as np

from radiopipe.jit import kernel, relaxed_kernel
from radiopipe.radiomics.binning import Binned
from radiopipe.radiomics.emphasis import emphasis_features, name_features
from radiopipe.radiomics.feature import Feature
from radiopipe.radiomics.params import Setting

_SHARED = name_features(
    ("SmallDependenceEmphasis", "SODN"),
    ("LargeDependenceEmphasis", "IMOQ"),
    ("LowGrayLevelEmphasis", "TL9H"),
    ("HighGrayLevelEmphasis", "OAE7"),
    ("SmallDependenceLowGrayLevelEmphasis", "EQ3F"),
    ("SmallDependenceHighGrayLevelEmphasis", "JA6D"),
    ("LargeDependenceLowGrayLevelEmphasis", "NBZI"),
    ("LargeDependenceHighGrayLevelEmphasis", "9QMG"),
    ("GrayLevelNonUniformity", "FP8K"),
    ("GrayLevelNonUniformityNormalized", "5SPA"),
    ("DependenceNonUniformity", "Z87G"),
    ("DependenceNonUniformityNormalized", "OKJI"),
    ("DependencePercentage", "6XV8"),
    ("GrayLevelVariance", "1PFV"),
    ("DependenceVariance", "DNX2"),
    ("DependenceEntropy", "FCBV"),
)
_REDUNDANT = {
    "GrayLevelNonUniformityNormalized": "the first-order Uniformity",
    "DependencePercentage": "1, as every voxel counts",
}
GLDM = tuple(
    each._replace(formula=_REDUNDANT[each.name], usual=False) if each.name in _REDUNDANT else each
    for each in _SHARED
)
_PERCENTAGE = [feature.name for feature in GLDM].index("DependencePercentage")
NGTDM = (
    Feature("Coarseness", "1 / Σ p(i) s(i); 10⁶ if flat", "QCDE"),
    Feature("Contrast", "Σ p(i) p(j) (i − j)² × Σ s(i) / (N G (G − 1))", "65HE"),
    Feature("Busyness", "Σ p(i) s(i) / Σ |i p(i) − j p(j)|", "NQ30"),
    Feature("Complexity", "Σ |i − j| (p(i) s(i) + p(j) s(j)) / (p(i) + p(j)) / N", "HDEZ"),
    Feature("Strength", "Σ (p(i) + p(j)) (i − j)² / Σ s(i)", "1X9X"),
)
_BLOCK = 1024  # lattice positions whose running sums stay in the first-level cache


def gldm_and_ngtdm(binned: Binned, setting: Setting) -> dict[str, list[float]]:
    """The values of GLDM and of NGTDM, from one pass over the neighbours."""
    dependence, differences, isolated = neighbour_counts(binned, setting)
    gldm = emphasis_features(dependence[None], binned.grey, np.arange(1.0, dependence.shape[1] + 1))
    gldm[_PERCENTAGE] = 1.0
    # The standard leaves out voxels that have no neighbour; pyradiomics counts them.
    counts = binned.counts - isolated if setting.is_ibsi else binned.counts
    return {"gldm": gldm, "ngtdm": list(_tone_features(counts, differences, binned.grey))}


def neighbour_counts(binned: Binned, setting: Setting) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """By rank: voxels by their number of dependent neighbours, s(i), and voxels without neighbours."""
    lattice = binned.lattice
    offsets = lattice.offsets(lattice.directions(setting.distances, setting.across))
    neighbours = 2 * len(offsets)
    # Narrow sums fit twice as many voxels in each instruction.
    sums = np.empty(3 * _BLOCK, np.uint16 if neighbours * binned.grey[-1] < 2**16 else np.uint32)
    tables = np.zeros((2, len(binned.grey) + 1, neighbours + 1), np.int64)
    _count(binned.levels, binned.ranks, lattice.inside, offsets, setting.gldm_a, sums, tables)
    dependence, gaps = tables[:, 1:]
    return dependence, np.einsum("in,n", gaps[:, 1:], 1 / np.arange(1.0, neighbours + 1)), gaps[:, 0]


@kernel
def _count(
    levels: np.ndarray,
    ranks: np.ndarray,
    inside: np.ndarray,
    offsets: np.ndarray,
    tolerance: int,
    sums: np.ndarray,
    tables: np.ndarray,
) -> None:
    """Sum over neighbours for a whole block at a time, outside voxels too, so that the loop vectorises.

    The second table adds up n × |level − neighbours' mean|, a whole number, by rank and n neighbours.
    """
    done, end = 0, np.int64(inside[-1]) + 1
    while done < len(inside):
        start = np.int64(inside[done])
        centre = levels[start : min(start + _BLOCK, end)]
        for k in range(len(sums)):
            sums[k] = 0
        for offset in offsets:
            ahead, behind = levels[start + offset :], levels[start - offset :]
            for k in range(len(centre)):
                a, b = ahead[k], behind[k]
                low = np.uint16(max(centre[k], np.uint16(tolerance + 1)) - np.uint16(tolerance))
                span = np.uint16(centre[k] + np.uint16(tolerance) - low)
                sums[k] += a + b
                sums[_BLOCK + k] += np.uint16(a > 0) + np.uint16(b > 0)
                sums[2 * _BLOCK + k] += np.uint16(np.uint16(a - low) <= span) + np.uint16(
                    np.uint16(b - low) <= span
                )
        for position in inside[done:]:
            at = np.uint64(position) - np.uint64(start)
            if at >= _BLOCK:
                break
            rank, present = ranks[position], sums[np.uint64(_BLOCK) + at]
            tables[0, rank, sums[np.uint64(2 * _BLOCK) + at]] += 1
            gap = abs(np.int64(centre[at]) * np.int64(present) - np.int64(sums[at]))
            tables[1, rank, present] += gap if present else 1
            done += 1


@relaxed_kernel
def _tone_features(counts: np.ndarray, s: np.ndarray, grey: np.ndarray) -> tuple[float, ...]:
    n = levels = total = weighted = 0.0
    for i in range(len(grey)):
        n += counts[i]
        levels += counts[i] > 0
        total += s[i]
        weighted += counts[i] * s[i]
    contrast = unevenness = complexity = strength = 0.0
    for i in range(len(grey)):
        for j in range(len(grey)):
            if counts[i] and counts[j]:
                a, b, gap = counts[i], counts[j], abs(grey[i] - grey[j])
                contrast += a * gap * b * gap
                unevenness += abs(grey[i] * a - grey[j] * b)
                complexity += gap * (a * s[i] + b * s[j]) / (a + b)
                strength += (a + b) * gap * gap
    return (
        n / weighted if weighted else 1e6,
        contrast * total / (n * n * n * levels * (levels - 1)) if levels > 1 else 0.0,
        weighted / unevenness if unevenness else 0.0,
        complexity / n,
        strength / (n * total) if total else 0.0,
    )
