"""The largest singular value of a matrix, for a small part of the cost of finding them all."""

from math import sqrt

import numpy as np

from radiopipe.jit import relaxed_kernel

_SETTLED = 1e-12  # relative growth of the estimate over two steps


@relaxed_kernel
def largest_singular_value(matrix: np.ndarray, image: np.ndarray) -> float:
    """Lanczos iteration on AᵀA from the vector `image`, for a square A whose side is a multiple of 4.

    The basis is not kept orthogonal: that repeats converged values but does not disturb the largest.
    """
    n = len(matrix)
    vector, previous = np.zeros(n), np.zeros(n)
    diagonal, coupling = np.zeros(3 * n + 10), np.zeros(3 * n + 10)
    length = estimate = 0.0
    for i in range(n):
        length += image[i] * image[i]
    length = sqrt(length)
    for step in range(len(diagonal)):
        for i in range(n):
            previous[i], vector[i], image[i] = vector[i], image[i] * (1 / length), 0.0
        along = square = 0.0
        for i in range(0, n, 4):  # four rows share each load and store of the vectors
            row = np.uint64(i)
            p, q, r = row + np.uint64(1), row + np.uint64(2), row + np.uint64(3)
            a = b = c = d = 0.0
            for j in range(n):
                a += matrix[row, j] * vector[j]
                b += matrix[p, j] * vector[j]
                c += matrix[q, j] * vector[j]
                d += matrix[r, j] * vector[j]
            for j in range(n):
                image[j] += a * matrix[row, j] + b * matrix[p, j] + c * matrix[q, j] + d * matrix[r, j]
            along += a * a + b * b + c * c + d * d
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


@relaxed_kernel
def _top_eigenvalue(diagonal: np.ndarray, coupling: np.ndarray, size: int, low: float) -> float:
    """Of a tridiagonal matrix with squared off-diagonal `coupling`, given a lower bound.

    Newton's method on the determinant descends to it from any point above. A point is above it if all
    pivots are positive there, so first step up from the bound until they are.
    """
    rise = 1e-7 * low if low > 0 else 0.05 * diagonal[0] + 1e-100
    low = max(low, diagonal[0])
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
            if total * value > 1e14 or value <= 0:
                break
        elif is_above:
            break
        else:
            rise *= 8
            value = low + rise
    return max(value, 0.0)
