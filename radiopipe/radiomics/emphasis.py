"""The sixteen features that run lengths, zone sizes and dependence counts have in common."""

import numpy as np

from radiopipe.jit import kernel
from radiopipe.radiomics.feature import EPS, Feature

_FORMULAS = (
    "Σ p(i,j) / j²",
    "Σ p(i,j) j²",
    "Σ p(i,j) / i²",
    "Σ p(i,j) i²",
    "Σ p(i,j) / (i² j²)",
    "Σ p(i,j) i² / j²",
    "Σ p(i,j) j² / i²",
    "Σ p(i,j) i² j²",
    "N Σᵢ (Σⱼ p(i,j))²",
    "Σᵢ (Σⱼ p(i,j))²",
    "N Σⱼ (Σᵢ p(i,j))²",
    "Σⱼ (Σᵢ p(i,j))²",
    "1 / Σ p(i,j) j",
    "the variance of i",
    "the variance of j",
    "−Σ p(i,j) log₂ p(i,j)",
)


def name_features(*names_and_codes: tuple[str, str], unusual: tuple[str, ...] = ()) -> tuple[Feature, ...]:
    """A class's features, from its names and IBSI codes for the formulas above."""
    return tuple(
        Feature(name, formula, code, name not in unusual)
        for (name, code), formula in zip(names_and_codes, _FORMULAS, strict=True)
    )


def emphasis_features(matrices: np.ndarray, grey: np.ndarray, sizes: np.ndarray) -> list[float]:
    """The mean features of (direction, grey level, size) counts; NaN if there is no direction."""
    if not len(matrices):
        return [np.nan] * len(_FORMULAS)
    means = np.zeros(len(_FORMULAS))
    _add_features(np.ascontiguousarray(matrices, np.float64), grey, sizes.astype(np.float64), means)
    return means.tolist()


@kernel
def _add_features(matrices: np.ndarray, grey: np.ndarray, sizes: np.ndarray, means: np.ndarray) -> None:
    for d in range(len(matrices)):
        matrix = matrices[d]
        by_grey, by_size = np.zeros(len(grey)), np.zeros(len(sizes))
        total = small_low = small_high = large_low = large_high = entropy = 0.0
        for i in range(len(grey)):
            for j in range(len(sizes)):
                by_grey[i] += matrix[i, j]
                by_size[j] += matrix[i, j]
            total += by_grey[i]
        for i in range(len(grey)):
            for j in range(len(sizes)):
                if matrix[i, j] > 0:
                    p, i2, j2 = matrix[i, j] / total, grey[i] * grey[i], sizes[j] * sizes[j]
                    small_low += p / (i2 * j2)
                    small_high += p * i2 / j2
                    large_low += p * j2 / i2
                    large_high += p * i2 * j2
                    entropy -= p * np.log2(p + EPS)
        low, high, grey_evenness, _, grey_variance = _margin_features(by_grey, grey, total)
        small, large, size_evenness, mean_size, size_variance = _margin_features(by_size, sizes, total)
        row = (
            small, large, low, high, small_low, small_high, large_low, large_high,
            total * grey_evenness, grey_evenness, total * size_evenness, size_evenness,
            1 / mean_size, grey_variance, size_variance, entropy,
        )  # fmt: skip
        for k in range(len(row)):
            means[k] += row[k] / len(matrices)


@kernel
def _margin_features(counts: np.ndarray, values: np.ndarray, total: float) -> tuple[float, ...]:
    """Σ p / v², Σ p v², Σ p², and the mean and variance of v."""
    inverse = square = evenness = mean = variance = 0.0
    for k in range(len(counts)):
        p, value = counts[k] / total, values[k]
        inverse += p / (value * value)
        square += p * value * value
        evenness += p * p
        mean += p * value
    for k in range(len(counts)):
        variance += counts[k] / total * (values[k] - mean) * (values[k] - mean)
    return inverse, square, evenness, mean, variance
