"""The sixteen features that run lengths, zone sizes and dependence counts have in common."""

import numpy as np

from radiopipe.jit import relaxed_kernel
from radiopipe.radiomics.entropy import entropy
from radiopipe.radiomics.feature import Feature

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


def name_features(*names_and_codes: tuple[str, str]) -> tuple[Feature, ...]:
    """A class's features, from its names and IBSI codes for the formulas above."""
    return tuple(
        Feature(name, text, code) for (name, code), text in zip(names_and_codes, _FORMULAS, strict=True)
    )


def emphasis_features(matrices: np.ndarray, grey: np.ndarray, sizes: np.ndarray) -> list[float]:
    """The mean features of (direction, grey level, size) counts; NaN if there is no direction."""
    if not len(matrices):
        return [np.nan] * len(_FORMULAS)
    means = np.zeros(len(_FORMULAS))
    _add_features(np.ascontiguousarray(matrices, np.float64), grey, sizes, means)
    return means.tolist()


@relaxed_kernel
def _add_features(matrices: np.ndarray, grey: np.ndarray, sizes: np.ndarray, means: np.ndarray) -> None:
    squares, inverses = np.empty(len(sizes)), np.empty(len(sizes))
    for j in range(len(sizes)):
        squares[j], inverses[j] = sizes[j] * sizes[j], 1 / (sizes[j] * sizes[j])
    for d in range(len(matrices)):
        by_grey, by_size = np.zeros(len(grey)), np.zeros(len(sizes))
        total = small_low = small_high = large_low = large_high = 0.0
        for i in range(len(grey)):
            count = small = large = 0.0
            for j in range(len(sizes)):
                by_size[j] += matrices[d, i, j]
                count += matrices[d, i, j]
                small += matrices[d, i, j] * inverses[j]
                large += matrices[d, i, j] * squares[j]
            square = grey[i] * grey[i]
            by_grey[i], total = count, total + count
            small_low, small_high = small_low + small / square, small_high + small * square
            large_low, large_high = large_low + large / square, large_high + large * square
        low, high, grey_evenness, _, grey_variance = _margin_features(by_grey, grey, total)
        small, large, size_evenness, mean_size, size_variance = _margin_features(by_size, sizes, total)
        row = (
            small, large, low, high,
            small_low / total, small_high / total, large_low / total, large_high / total,
            total * grey_evenness, grey_evenness, total * size_evenness, size_evenness,
            1 / mean_size, grey_variance, size_variance, entropy(matrices[d].ravel(), total),
        )  # fmt: skip
        for k in range(len(row)):
            means[k] += row[k] / len(matrices)


@relaxed_kernel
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
