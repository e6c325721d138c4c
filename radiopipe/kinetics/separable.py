"""Least squares for models of the form `C = a·g(rate) + b·f`, where a and b are volume fractions.

At a fixed rate the model is linear, so the best a and b have a closed form and only the rate is searched.
The curves g are tabulated once for all voxels. The search scans every 16th row of the table, jumps from
parabola to parabola to the best row, and ends between rows.
"""

from dataclasses import dataclass

import numba
import numpy as np

from radiopipe.jit import kernel

ROWS = 257  # of a table of rates, evenly spaced in their logarithm
_STRIDE = 16
_BATCH = 1024  # voxels whose products with the table stay in the processor's cache
_inlined = numba.njit(forceinline=True, error_model="numpy")  # a call would keep a loop from being vectorised


@dataclass(frozen=True)
class Solution:
    """One value for each voxel; NaN where its curve holds one."""

    row: np.ndarray  # of the table, with a fraction between rows
    a: np.ndarray
    b: np.ndarray
    gain: np.ndarray  # the curve's sum of squares, less that of the residual


def rate_at(row: np.ndarray, limits: tuple[float, float]) -> np.ndarray:
    """The rates of table rows. `rate_at(np.arange(ROWS), limits)` is the whole table."""
    low, high = limits
    return np.where(row == ROWS - 1, high, low * np.exp(row * (np.log(high / low) / (ROWS - 1))))


def row_products(table: np.ndarray) -> np.ndarray:
    """Each row's product with itself and with the next two, as (rows, 3)."""
    gram = np.zeros((len(table), 3))
    for lag in range(3):
        gram[: len(table[lag:]), lag] = np.einsum("ij,ij->i", table[: len(table[lag:])], table[lag:])
    return gram


def solve(
    curves: np.ndarray, table: np.ndarray, fixed: np.ndarray, gram: np.ndarray | None = None
) -> Solution:
    """Fit (voxels, frames) curves with a ≥ 0, b ≥ 0 and a + b ≤ 1.

    `table` holds g as (rates, frames); a linear model has one row. `fixed` is f; zeros leave it out.
    `gram` is the table's `row_products`, for a caller that uses one table many times.
    """
    table = np.ascontiguousarray(table)
    gram, crossed = row_products(table) if gram is None else gram, table @ fixed
    scanned, ff = np.vstack([table[::_STRIDE], fixed]), float(fixed @ fixed)
    result = np.empty((4, len(curves)))
    for start in range(0, len(curves), _BATCH):
        batch = np.require(curves[start : start + _BATCH], float, ["C", "W"])
        with np.errstate(invalid="ignore"):
            products = scanned @ batch.T
        _scan(products, gram, crossed, ff)
        _refine(batch, products, table, gram, crossed, ff, result, start)
    return Solution(*result)


@_inlined
def _fractions(p: float, q: float, gg: float, gf: float, ff: float) -> tuple[float, float, float]:
    """The best gain, a and b in the triangle, from the products p = C·g, q = C·f, g·g, g·f and f·f.

    The three edges and the inside are all tried, because choosing is cheaper than branching.
    """
    a, b = min(max(p * (1 / gg), 0.0), 1.0), 0.0
    gain = a * (2 * p - a * gg)

    alone = min(max(q * (1 / ff), 0.0), 1.0)
    other = alone * (2 * q - alone * ff)
    if (ff > 0) & (other > gain):
        gain, a, b = other, 0.0, alone

    along = p - q - gf + ff
    share = along * (1 / (gg - 2 * gf + ff))
    other = 2 * q - ff + share * along
    if (ff > 0) & (share > 0) & (share < 1) & (other > gain):
        gain, a, b = other, share, 1 - share

    determinant = gg * ff - gf * gf
    free_a, free_b = (p * ff - q * gf) * (1 / determinant), (q * gg - p * gf) * (1 / determinant)
    if (determinant > 1e-13 * gg * ff) & (free_a >= 0) & (free_b >= 0) & (free_a + free_b <= 1):
        gain, a, b = free_a * p + free_b * q, free_a, free_b
    return gain, a, b


@kernel
def _scan(products: np.ndarray, gram: np.ndarray, crossed: np.ndarray, ff: float) -> None:
    """Replace each scanned row's products with its gains. The last row, the products with f, stays."""
    q = products[-1]
    for node in range(len(products) - 1):
        p, gg, gf = products[node], gram[node * _STRIDE, 0], crossed[node * _STRIDE]
        for voxel in range(len(p)):
            p[voxel] = _fractions(p[voxel], q[voxel], gg, gf, ff)[0]


@kernel
def _refine(
    curves: np.ndarray,
    gains: np.ndarray,
    table: np.ndarray,
    gg: np.ndarray,
    gf: np.ndarray,
    ff: float,
    result: np.ndarray,
    offset: int,
) -> None:
    last, nodes = len(table) - 1, len(gains) - 1
    for voxel in range(len(curves)):
        q, node, gain = gains[nodes, voxel], 0, gains[0, voxel]
        for other in range(1, nodes):
            node, gain = (other, gains[other, voxel]) if gains[other, voxel] > gain else (node, gain)
        row = node * _STRIDE
        low, high = max(row - _STRIDE + 1, 0), min(row + _STRIDE - 1, last)  # the best row lies in here
        if 0 < node < nodes - 1:
            row += _whole(_STRIDE * _vertex(gains[node - 1, voxel], gain, gains[node + 1, voxel]))

        while True:
            below, above = max(row - 1, 0), min(row + 1, last)
            p_below = p = p_above = 0.0
            for frame in range(curves.shape[1]):
                p_below += curves[voxel, frame] * table[below, frame]
                p += curves[voxel, frame] * table[row, frame]
                p_above += curves[voxel, frame] * table[above, frame]
            lower = _fractions(p_below, q, gg[below, 0], gf[below], ff)
            gain, a, b = _fractions(p, q, gg[row, 0], gf[row], ff)
            upper = _fractions(p_above, q, gg[above, 0], gf[above], ff)
            shift = _vertex(lower[0], gain, upper[0])
            if row > low and lower[0] > max(gain, upper[0]):
                high = below
            elif row < high and upper[0] > gain:
                low = above
            else:
                break
            row += _whole(shift)
            row = row if low <= row <= high else (low + high) // 2

        if 0 < row < last and abs(shift) <= 1:
            squares = (gg[below, 0], gg[row, 0], gg[above, 0], gg[below, 1], gg[row, 1], gg[below, 2])
            three = ((p_below, p, p_above), squares, (gf[below], gf[row], gf[above]))
            gain, a, b = _between(shift, three, q, ff)
            # Where a bound sets in between the rows, the gain is no parabola, so halving takes over.
            nudge = 0.5 if _edges(lower) != _edges(upper) else 0.0
            while abs(nudge) > 0.001:
                tried = _between(shift + nudge, three, q, ff)
                if tried[0] > gain:
                    shift, (gain, a, b) = shift + nudge, tried
                nudge = -nudge if nudge > 0 else -nudge / 2
        else:
            shift = 0.0
        spoiled = (p + q) * 0.0  # NaN unless the curve is finite
        for index, value in enumerate((row + shift, a, b, gain)):
            result[index, offset + voxel] = value + spoiled


@_inlined
def _vertex(before: float, here: float, after: float) -> float:
    """How many steps away a parabola through three values peaks; far away if it has no peak."""
    bend = 2 * here - before - after
    return (after - before) / (2 * bend) if bend > 0 else np.inf


@_inlined
def _whole(steps: float) -> int:
    return int(np.floor(steps + 0.5)) if abs(steps) < ROWS else 0


@_inlined
def _edges(found: tuple[float, float, float]) -> int:
    return (found[1] == 0) + 2 * (found[2] == 0) + 4 * (found[1] + found[2] >= 1)


@_inlined
def _between(
    shift: float, three: tuple[tuple[float, ...], ...], q: float, ff: float
) -> tuple[float, float, float]:
    """`_fractions` of the curve interpolated from three rows, `shift` rows from the middle one.

    `three` holds their p, g·g and g·f. After the squares, g·g has low·middle, middle·high and low·high.
    """
    p, gg, gf = three
    low, middle, high = shift * (shift - 1) / 2, 1 - shift * shift, shift * (shift + 1) / 2
    square = low * low * gg[0] + middle * middle * gg[1] + high * high * gg[2]
    square += 2 * (low * middle * gg[3] + middle * high * gg[4] + low * high * gg[5])
    crossed = low * gf[0] + middle * gf[1] + high * gf[2]
    return _fractions(low * p[0] + middle * p[1] + high * p[2], q, square, crossed, ff)
