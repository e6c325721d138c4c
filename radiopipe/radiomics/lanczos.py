"""The largest singular value of a matrix, for a small part of the cost of finding them all."""

from math import sin, sqrt

import numpy as np

from radiopipe.jit import kernel

_SETTLED = 1e-13  # relative growth of the estimate over two steps


@kernel
def largest_singular_value(matrix: np.ndarray) -> float:
    """Lanczos iteration on AᵀA, for a square A.

    The basis is not kept orthogonal: that repeats converged values but does not disturb the largest.
    """
    n = len(matrix)
    transposed = np.empty((n, n))
    vector, previous, half, image = np.empty(n), np.zeros(n), np.empty(n), np.empty(n)
    diagonal, coupling = np.zeros(3 * n + 10), np.zeros(3 * n + 10)
    length = 0.0
    for i in range(n):
        image[i] = 1.5 * sin(12.9898 * (i + 1) * (i + 1)) + 0.5  # a fixed start with no pattern
        length += image[i] * image[i]
        vector[i] = 0.0
        for j in range(n):
            transposed[j, i] = matrix[i, j]
    length, estimate = sqrt(length), 0.0
    for step in range(len(diagonal)):
        for i in range(n):
            previous[i], vector[i] = vector[i], image[i] / length
        _combine_rows(transposed, vector, half)
        _combine_rows(matrix, half, image)
        along = square = 0.0
        for i in range(n):
            along += half[i] * half[i]
        for i in range(n):
            image[i] -= along * vector[i] + length * previous[i]
            square += image[i] * image[i]
        diagonal[step], coupling[step], length = along, square, sqrt(square)
        is_exhausted = length < 1e-14
        if is_exhausted or (step > 4 and step % 2):
            before, estimate = estimate, _top_eigenvalue(diagonal, coupling, step + 1, estimate)
            if is_exhausted or estimate - before <= _SETTLED * estimate:
                break
    return sqrt(estimate)


@kernel
def _combine_rows(matrix: np.ndarray, weights: np.ndarray, out: np.ndarray) -> None:
    for j in range(len(out)):
        out[j] = 0.0
    for i in range(len(weights)):
        weight = weights[i]
        for j in range(len(out)):
            out[j] += weight * matrix[i, j]


@kernel
def _top_eigenvalue(diagonal: np.ndarray, coupling: np.ndarray, size: int, low: float) -> float:
    """Of a tridiagonal matrix with squared off-diagonal `coupling`, given a lower bound.

    Newton's method on the determinant descends to it from any point above. A point is above it if all
    pivots are positive there, so first step up from the bound until they are.
    """
    rise = 1e-9 * low if low > 0 else diagonal[0] + 1e-300
    value, is_above = low + rise, False
    for _ in range(2000):
        pivot, slope = value - diagonal[0], 1.0
        total = 1 / pivot
        for k in range(1, size):
            if pivot <= 0:
                break
            ratio = coupling[k - 1] / pivot
            slope = 1 + ratio * slope / pivot
            pivot = value - diagonal[k] - ratio
            total += slope / pivot
        if pivot > 0:
            is_above = True
            value -= 1 / total
            if total * value > 1e15 or value <= 0:
                break
        elif is_above:
            break
        else:
            rise *= 8
            value = low + rise
    return max(value, 0.0)
