"""Grey level co-occurrence (GLCM) features.

p(i,j) is the share of neighbouring pairs with grey levels i and j in one direction. Its margins px and py
have means μx and μy, standard deviations σx and σy, and entropies HX and HY. p₊(k) and p₋(k) are the
distributions of i + j and |i − j|, and G is the highest grey level. Features are averaged over the
directions that hold a pair.
"""

from collections.abc import Callable
from math import exp, sqrt

import numpy as np

from radiopipe.jit import kernel
from radiopipe.radiomics.binning import Binned
from radiopipe.radiomics.feature import EPS, Feature
from radiopipe.radiomics.firstorder import entropy_and_energy
from radiopipe.radiomics.lanczos import largest_singular_value
from radiopipe.radiomics.params import Setting
from radiopipe.radiomics.workers import Workers

GLCM = (
    Feature("JointAverage", "μx", "60VM"),
    Feature("SumSquares", "σx²", "UR99"),
    Feature("Autocorrelation", "Σ i j p(i,j)", "QWB0"),
    Feature("Correlation", "Σ (i − μx)(j − μy) p(i,j) / (σx σy); 1 if flat", "NI2N"),
    Feature("MaximumProbability", "max p(i,j)", "GYBY"),
    Feature("JointEnergy", "Σ p(i,j)²", "8ZQL"),
    Feature("JointEntropy", "HXY = −Σ p(i,j) log₂ p(i,j)", "TU9B"),
    Feature("Imc1", "(HXY − HX − HY) / max(HX, HY)", "R8DG"),
    Feature("Imc2", "√(1 − exp(−2 (HX + HY − HXY)))", "JN9H"),
    Feature("MCC", "the second singular value of p(i,j) / √(px(i) py(j)); 1 if flat"),
    Feature("SumAverage", "μ₊ = Σ k p₊(k)", "ZGXS"),
    Feature("ClusterTendency", "Σ (k − μ₊)² p₊(k)", "DG8W"),
    Feature("ClusterShade", "Σ (k − μ₊)³ p₊(k)", "7NFM"),
    Feature("ClusterProminence", "Σ (k − μ₊)⁴ p₊(k)", "AE86"),
    Feature("SumEntropy", "−Σ p₊(k) log₂ p₊(k)", "P6QZ"),
    Feature("DifferenceAverage", "μ₋ = Σ k p₋(k)", "TF7R"),
    Feature("DifferenceVariance", "Σ (k − μ₋)² p₋(k)", "D3YU"),
    Feature("Contrast", "Σ k² p₋(k)", "ACUI"),
    Feature("DifferenceEntropy", "−Σ p₋(k) log₂ p₋(k)", "NTRS"),
    Feature("Id", "Σ p₋(k) / (1 + k)", "IB1Z"),
    Feature("Idn", "Σ p₋(k) / (1 + k / G)", "NDRX"),
    Feature("Idm", "Σ p₋(k) / (1 + k²)", "WF0Z"),
    Feature("Idmn", "Σ p₋(k) / (1 + k² / G²)", "1QCO"),
    Feature("InverseVariance", "Σ p₋(k) / k², over k > 0", "E8JP"),
    Feature("Dissimilarity", "DifferenceAverage", "8S9J", False, "DifferenceAverage"),
    Feature("Homogeneity1", "Id", "IB1Z", False, "Id"),
    Feature("Homogeneity2", "Idm", "WF0Z", False, "Idm"),
    Feature("SumVariance", "ClusterTendency", "OEEB", False, "ClusterTendency"),
)
HARALICK = tuple(
    next(feature for feature in GLCM if feature.name == source)._replace(name=name, column=source)
    for name, source in [
        ("AngularSecondMoment", "JointEnergy"),
        ("Contrast", "Contrast"),
        ("Variance", "SumSquares"),
        ("InverseDifferenceMoment", "Idm"),
        ("SumAverage", "SumAverage"),
        ("SumVariance", "ClusterTendency"),
        ("SumEntropy", "SumEntropy"),
        ("Entropy", "JointEntropy"),
        ("DifferenceVariance", "DifferenceVariance"),
        ("DifferenceEntropy", "DifferenceEntropy"),
    ]
)
_COLUMNS = sum(not feature.column for feature in GLCM)
_BATCH_CELLS = 2**20  # matrix cells counted at a time


def glcm(binned: Binned, setting: Setting, workers: Workers, with_mcc: bool = True) -> list[float]:
    """The values of GLCM; NaN if no two voxels are neighbours."""
    lattice, norm = binned.lattice, setting.weightingNorm
    directions = lattice.directions(setting.distances, setting.across)
    batches = workers.split(lattice.offsets(directions), _BATCH_CELLS // len(binned.grey) ** 2)

    def count(offsets: np.ndarray) -> np.ndarray:
        return pair_counts(binned, offsets, setting.symmetricalGLCM)

    def describe(matrices: np.ndarray) -> np.ndarray:
        rows = np.empty((len(matrices), _COLUMNS))
        return rows[: _describe(matrices, binned.grey, with_mcc, rows)]

    if norm is None:
        rows = np.concatenate(workers.map(lambda offsets: describe(count(offsets)), batches))
    else:
        lengths = np.zeros(len(directions)) if norm == "no_weighting" else lattice.lengths(directions, norm)
        rows = describe(_merge(count, batches, np.exp(-(lengths**2)), len(binned.grey)))
    return (rows.sum(axis=0) / len(rows)).tolist() if len(rows) else [np.nan] * _COLUMNS


def pair_counts(binned: Binned, offsets: np.ndarray, symmetric: bool) -> np.ndarray:
    """Counts of pairs as (direction, rank of the voxel, rank of its neighbour)."""
    side = len(binned.grey) + 1
    counts = np.zeros((len(offsets), side, side), np.uint32)
    _count(binned.ranks, binned.lattice.inside, offsets, counts)
    pairs = counts[:, 1:, 1:].astype(np.float64)
    return pairs + pairs.transpose(0, 2, 1) if symmetric else pairs


def _merge(
    count: Callable[[np.ndarray], np.ndarray], batches: list[np.ndarray], weights: np.ndarray, side: int
) -> np.ndarray:
    merged = np.zeros((1, side, side))
    matrices = (matrix for offsets in batches for matrix in count(offsets))
    for matrix, weight in zip(matrices, weights, strict=True):
        merged += weight * matrix
    return merged


@kernel
def _count(ranks: np.ndarray, inside: np.ndarray, offsets: np.ndarray, counts: np.ndarray) -> None:
    # Neighbours outside the VOI fall into column 0, which is cheaper than testing for them.
    for d in range(len(offsets)):
        ahead, table = ranks[offsets[d] :], counts[d]
        for k in range(len(inside)):
            table[ranks[inside[k]], ahead[inside[k]]] += 1


@kernel
def _describe(matrices: np.ndarray, grey: np.ndarray, with_mcc: bool, rows: np.ndarray) -> int:
    """Write a row of features for each matrix that holds a pair, and return how many there are."""
    side, top = len(grey), int(grey[-1])
    cells = np.empty(side * side)
    done = 0
    for d in range(len(matrices)):
        matrix = matrices[d]
        px, py, sums, differences = np.zeros(side), np.zeros(side), np.zeros(2 * top + 1), np.zeros(top)
        total = largest = product = 0.0
        filled = 0
        for i in range(side):
            in_row = 0.0
            for j in range(side):
                count = matrix[i, j]
                in_row += count
                py[j] += count
                sums[np.uint32(grey[i] + grey[j])] += count
                differences[np.uint32(abs(grey[i] - grey[j]))] += count
                product += count * grey[i] * grey[j]
                largest = max(largest, count)
                cells[filled] = count
                filled += count > 0
            px[i] = in_row
            total += in_row
        if total == 0:
            continue
        for counts in (px, py, sums, differences, cells[:filled]):
            for k in range(len(counts)):
                counts[k] /= total
        mcc = _maximal_correlation(matrix, total, px, py) if with_mcc and side > 1 else 1.0
        row = (
            *_joint_features(cells[:filled], px, py, grey, product / total, largest / total),
            mcc,
            *_diagonal_features(sums, differences),
        )
        for k in range(len(row)):
            rows[done, k] = row[k]
        done += 1
    return done


@kernel
def _joint_features(
    cells: np.ndarray, px: np.ndarray, py: np.ndarray, grey: np.ndarray, product: float, largest: float
) -> tuple[float, ...]:
    """JointAverage to Imc2."""
    mean_x = mean_y = variance_x = variance_y = 0.0
    for i in range(len(grey)):
        mean_x += grey[i] * px[i]
        mean_y += grey[i] * py[i]
    for i in range(len(grey)):
        variance_x += (grey[i] - mean_x) * (grey[i] - mean_x) * px[i]
        variance_y += (grey[i] - mean_y) * (grey[i] - mean_y) * py[i]
    spread = sqrt(variance_x * variance_y)
    correlation = (product - mean_x * mean_y) / spread if spread > 0 else 1.0
    hxy, energy = entropy_and_energy(cells)
    hx, hy = entropy_and_energy(px)[0], entropy_and_energy(py)[0]
    information = hx + hy - hxy
    imc1 = imc2 = 0.0
    if information > 1e-14:  # anything less is rounding, which the square root would magnify
        imc1, imc2 = -information / max(hx, hy), sqrt(1 - exp(-2 * information))
    return mean_x, variance_x, product, correlation, largest, energy, hxy, imc1, imc2


@kernel
def _diagonal_features(sums: np.ndarray, differences: np.ndarray) -> tuple[float, ...]:
    """SumAverage to InverseVariance."""
    average = tendency = shade = prominence = 0.0
    for k in range(len(sums)):
        average += k * sums[k]
    for k in range(len(sums)):
        d = k - average
        tendency += d * d * sums[k]
        shade += d * d * d * sums[k]
        prominence += d * d * d * d * sums[k]
    top = len(differences)
    mean = variance = contrast = inverse = normalised = moment = normalised_moment = inverse_variance = 0.0
    for k in range(top):
        mean += k * differences[k]
    for k in range(top):
        p = differences[k]
        variance += (k - mean) * (k - mean) * p
        contrast += k * k * p
        inverse += p / (1 + k)
        normalised += p / (1 + k / top)
        moment += p / (1 + k * k)
        normalised_moment += p / (1 + k * k / (top * top))
        inverse_variance += p / (k * k) if k else 0.0
    return (
        average, tendency, shade, prominence, entropy_and_energy(sums)[0],
        mean, variance, contrast, entropy_and_energy(differences)[0],
        inverse, normalised, moment, normalised_moment, inverse_variance,
    )  # fmt: skip


@kernel
def _maximal_correlation(matrix: np.ndarray, total: float, px: np.ndarray, py: np.ndarray) -> float:
    """Taking px·py from p removes the first singular value, which is always 1."""
    side = len(px)
    scaled = np.empty((side, side))
    for i in range(side):
        for j in range(side):
            chance = px[i] * py[j]
            scaled[i, j] = (matrix[i, j] / total - chance) / sqrt(chance + EPS)
    return largest_singular_value(scaled)
