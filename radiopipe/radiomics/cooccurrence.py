"""Grey level co-occurrence (GLCM) features.

p(i,j) is the share of neighbouring pairs with grey levels i and j in one direction. Its margins px and py
have means μx and μy, standard deviations σx and σy, and entropies HX and HY. p₊(k) and p₋(k) are the
distributions of i + j and |i − j|, and G is the highest grey level. Features are averaged over the
directions that hold a pair.
"""

from math import exp, sqrt

import numpy as np

from radiopipe.jit import relaxed_kernel
from radiopipe.radiomics.entropy import entropy
from radiopipe.radiomics.feature import EPS, Feature
from radiopipe.radiomics.lanczos import largest_singular_value
from radiopipe.radiomics.lattice import Lattice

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


def describe_pairs(matrices: np.ndarray, grey: np.ndarray, with_mcc: bool) -> np.ndarray:
    """A row of the values of GLCM for each (rank, rank) matrix that holds a pair."""
    rows = np.empty((len(matrices), _COLUMNS))
    return rows[: _describe(matrices, grey, with_mcc, rows)]


def average_rows(batches: list[np.ndarray]) -> list[float]:
    """The mean over directions; NaN if no two voxels are neighbours."""
    rows = np.concatenate(batches)
    return (rows.sum(axis=0) / len(rows)).tolist() if len(rows) else [np.nan] * _COLUMNS


def merge_pairs(matrices: np.ndarray, lattice: Lattice, directions: np.ndarray, norm: str) -> np.ndarray:
    """The sum of the directions' matrices, each weighted by exp(−length²)."""
    if norm != "no_weighting":
        matrices = matrices * np.exp(-(lattice.lengths(directions, norm) ** 2))[:, None, None]
    return matrices.sum(axis=0, keepdims=True)


@relaxed_kernel
def _describe(matrices: np.ndarray, grey: np.ndarray, with_mcc: bool, rows: np.ndarray) -> int:
    side, top = len(grey), int(grey[-1])
    levels, cells = np.empty(side, np.int64), np.empty(side * side)
    for i in range(side):
        levels[i] = grey[i]
    done = 0
    for d in range(len(matrices)):
        matrix = matrices[d]
        nx, ny, sums, differences = np.zeros(side), np.zeros(side), np.zeros(2 * top + 1), np.zeros(top)
        total = product = 0.0
        filled = np.uint64(0)
        for i in range(side):
            level, in_row, weighted = levels[i], 0.0, 0.0
            for j in range(side):
                in_row += matrix[i, j]
                weighted += matrix[i, j] * grey[j]
                ny[j] += matrix[i, j]
            for j in range(side if in_row else 0):
                count = matrix[i, j]
                sums[np.uint64(level + levels[j])] += count
                differences[np.uint64(abs(level - levels[j]))] += count
                cells[filled] = count
                filled += np.uint64(count > 0)
            nx[i] = in_row
            total += in_row
            product += weighted * grey[i]
        if total == 0:
            continue
        mcc = _maximal_correlation(matrix, nx, ny, grey, total) if with_mcc and side > 1 else 1.0
        row = (
            *_joint_features(cells[:filled], nx, ny, grey, product / total, total),
            mcc,
            *_diagonal_features(sums, differences, total),
        )
        for k in range(len(row)):
            rows[done, k] = row[k]
        done += 1
    return done


@relaxed_kernel
def _joint_features(
    cells: np.ndarray, nx: np.ndarray, ny: np.ndarray, grey: np.ndarray, product: float, total: float
) -> tuple[float, ...]:
    """JointAverage to Imc2, from the counts that are not 0 and from the margins' counts."""
    mean_x = mean_y = variance_x = variance_y = largest = energy = 0.0
    for i in range(len(grey)):
        mean_x += grey[i] * nx[i]
        mean_y += grey[i] * ny[i]
    mean_x, mean_y = mean_x / total, mean_y / total
    for i in range(len(grey)):
        variance_x += (grey[i] - mean_x) * (grey[i] - mean_x) * nx[i]
        variance_y += (grey[i] - mean_y) * (grey[i] - mean_y) * ny[i]
    variance_x, variance_y = variance_x / total, variance_y / total
    is_flat = min(variance_x, variance_y) < 1e-22
    correlation = 1.0 if is_flat else (product - mean_x * mean_y) / sqrt(variance_x * variance_y)
    for k in range(len(cells)):
        share = cells[k] * (1 / total)
        largest = max(largest, share)
        energy += share * share
    hxy, hx, hy = entropy(cells, total), entropy(nx, total), entropy(ny, total)
    information = hx + hy - hxy
    imc1 = imc2 = 0.0
    if information > 1e-13:  # anything less is rounding, which the square root would magnify
        imc1, imc2 = -information / max(hx, hy), sqrt(1 - exp(-2 * information))
    return mean_x, variance_x, product, correlation, largest, energy, hxy, imc1, imc2


@relaxed_kernel
def _diagonal_features(sums: np.ndarray, differences: np.ndarray, total: float) -> tuple[float, ...]:
    """SumAverage to InverseVariance, from the counts of each i + j and |i − j|."""
    average = tendency = shade = prominence = 0.0
    for k in range(len(sums)):
        average += k * sums[k]
    average /= total
    for k in range(len(sums)):
        d, p = k - average, sums[k] * (1 / total)
        tendency += d * d * p
        shade += d * d * d * p
        prominence += d * d * d * d * p
    top = len(differences)
    mean = variance = contrast = inverse = normalised = moment = normalised_moment = inverse_variance = 0.0
    for k in range(top):
        mean += k * differences[k]
    mean /= total
    for k in range(top):
        p = differences[k] * (1 / total)
        variance += (k - mean) * (k - mean) * p
        contrast += k * k * p
        inverse += p / (1 + k)
        normalised += p * top / (top + k)
        moment += p / (1 + k * k)
        normalised_moment += p * top * top / (top * top + k * k)
        inverse_variance += p / (k * k) if k else 0.0
    return (
        average, tendency, shade, prominence, entropy(sums, total),
        mean, variance, contrast, entropy(differences, total),
        inverse, normalised, moment, normalised_moment, inverse_variance,
    )  # fmt: skip


@relaxed_kernel
def _maximal_correlation(
    matrix: np.ndarray, nx: np.ndarray, ny: np.ndarray, grey: np.ndarray, total: float
) -> float:
    """Taking px·py from p removes the first singular value, which is always 1."""
    side, share = len(nx), 1 / total
    padded = (side + 7) // 8 * 8
    scaled, start, mean = np.zeros((padded, padded)), np.zeros(padded), 0.0
    for i in range(side):
        mean += grey[i] * ny[i] * share
        for j in range(side):
            chance = (nx[i] * share) * (ny[j] * share)
            scaled[i, j] = (matrix[i, j] * share - chance) / sqrt(chance + EPS)
    # The grey level itself usually correlates almost best. The patternless term reaches any other vector.
    for i in range(side):
        start[i] = (grey[i] - mean) * sqrt(ny[i] * share) + 0.1 * ((i * i + 1) * 0.6180339887 % 1 - 0.4)
    return largest_singular_value(scaled, start)
