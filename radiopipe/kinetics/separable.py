"""Least squares for models of the form `C = a·g(rate) + b·f`, where a and b are volume fractions.

At a fixed rate the model is linear, so the best a and b have a closed form and only the rate is searched.
The curves g are tabulated once for all voxels. The search scans every 16th row of the table, halves its
bracket down to neighbouring rows, and ends on the vertex of a parabola through the last three.
"""

from dataclasses import dataclass

import numpy as np

from radiopipe.jit import kernel

ROWS = 257  # of a table of rates, evenly spaced in their logarithm
_STRIDE = 16
_BATCH = 2048  # voxels whose products with the table stay in the processor's cache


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


def solve(curves: np.ndarray, table: np.ndarray, fixed: np.ndarray) -> Solution:
    """Fit (voxels, frames) curves with a ≥ 0, b ≥ 0 and a + b ≤ 1.

    `table` holds g as (rates, frames); a linear model has one row. `fixed` is f; zeros leave it out.
    """
    table = np.ascontiguousarray(table)
    gram, crossed = np.zeros((len(table), 3)), table @ fixed
    for lag in range(3):  # each row's product with itself and with the next two
        gram[: len(table[lag:]), lag] = np.einsum("ij,ij->i", table[: len(table[lag:])], table[lag:])
    scanned = np.vstack([table[::_STRIDE], fixed]).T.copy()
    result = np.empty((4, len(curves)))
    for start in range(0, len(curves), _BATCH):
        batch = np.require(curves[start : start + _BATCH], float, ["C", "W"])
        with np.errstate(invalid="ignore"):
            products = batch @ scanned
        _search(batch, products, table, gram, crossed, float(fixed @ fixed), result, start)
    return Solution(*result)


@kernel
def _fractions(p: float, q: float, gg: float, gf: float, ff: float) -> tuple[float, float, float]:
    """The best gain, a and b in the triangle, from the products p = C·g, q = C·f, g·g, g·f and f·f."""
    determinant = gg * ff - gf * gf
    a, b = p * ff - q * gf, q * gg - p * gf
    if (determinant > 1e-13 * gg * ff) & (a >= 0) & (b >= 0) & (a + b <= determinant):
        scale = 1 / determinant
        return (a * p + b * q) * scale, a * scale, b * scale
    # Otherwise the optimum lies on an edge.
    a, b = min(max(p / gg, 0.0), 1.0), 0.0
    gain = a * (2 * p - a * gg)
    if ff > 0:
        alone = min(max(q / ff, 0.0), 1.0)
        other = alone * (2 * q - alone * ff)
        if other > gain:
            gain, a, b = other, 0.0, alone
        along, length = p - q - gf + ff, gg - 2 * gf + ff
        if 0 < along < length:
            share = along / length
            other = 2 * q - ff + share * along
            if other > gain:
                gain, a, b = other, share, 1 - share
    return gain, a, b


@kernel
def _search(
    curves: np.ndarray,
    products: np.ndarray,
    table: np.ndarray,
    gg: np.ndarray,
    gf: np.ndarray,
    ff: float,
    result: np.ndarray,
    offset: int,
) -> None:
    last, scanned = len(table) - 1, products.shape[1] - 1
    for voxel in range(len(curves)):
        q = products[voxel, scanned]
        best, p, gain = 0, 0.0, -1.0
        for node in range(scanned):
            row = node * _STRIDE
            other = _fractions(products[voxel, node], q, gg[row, 0], gf[row], ff)[0]
            if other > gain:
                best, p, gain = row, products[voxel, node], other

        step, shift = _STRIDE // 2, 0.0
        while True:
            below, above = max(best - step, 0), min(best + step, last)
            p_below = p_above = 0.0
            for frame in range(curves.shape[1]):
                p_below += curves[voxel, frame] * table[below, frame]
                p_above += curves[voxel, frame] * table[above, frame]
            gain_below = _fractions(p_below, q, gg[below, 0], gf[below], ff)[0]
            gain_above = _fractions(p_above, q, gg[above, 0], gf[above], ff)[0]
            if below < best and gain_below > max(gain, gain_above):
                best, p, gain = below, p_below, gain_below
            elif above > best and gain_above > gain:
                best, p, gain = above, p_above, gain_above
            elif step == 1:
                break
            step = max(step // 2, 1)

        bend = 2 * gain - gain_below - gain_above
        if 0 < best < last and bend > 0:
            shift = (gain_above - gain_below) / (2 * bend)
        # The products are those of the interpolated curve itself, so that the gain is exact.
        low, middle, high = shift * (shift - 1) / 2, 1 - shift * shift, shift * (shift + 1) / 2
        square = low * low * gg[below, 0] + middle * middle * gg[best, 0] + high * high * gg[above, 0]
        square += 2 * (low * middle * gg[below, 1] + middle * high * gg[best, 1] + low * high * gg[below, 2])
        gain, a, b = _fractions(
            low * p_below + middle * p + high * p_above,
            q,
            square,
            low * gf[below] + middle * gf[best] + high * gf[above],
            ff,
        )
        spoiled = (p_below + q) * 0.0  # NaN unless the curve is finite
        result[0, offset + voxel] = best + shift + spoiled
        result[1, offset + voxel] = a + spoiled
        result[2, offset + voxel] = b + spoiled
        result[3, offset + voxel] = gain + spoiled
