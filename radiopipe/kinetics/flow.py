"""The motion of microbubbles between two ultrasound frames, by matching small patches.

Under the speckle model z = u + √u·η with Gaussian η, the noise's variance is proportional to the signal. So
the likeliest match for a patch `a` is the patch `b` of the next frame with the least Σ (a − b)² / (b + ε).
"""

import numpy as np

from radiopipe.jit import kernel


def match_patches(
    before: np.ndarray, after: np.ndarray, patch: int = 5, radius: int = 5, epsilon: float = 1.0
) -> np.ndarray:
    """The (y, x) displacement, in pixels, of each tile of `before`: float32 (2, rows, columns).

    Frames are (y, x) and not negative. Tiles of `patch` pixels start `radius` pixels from the top left and
    keep that far from every edge, so each has its whole search window. A tile of one grey value gives NaN.
    """
    if before.shape != after.shape:
        raise ValueError(f"the frames differ in shape: {before.shape} and {after.shape}")
    rows, columns = (max(side - 2 * radius, 0) // patch for side in before.shape)
    first, second = (np.array(frame, np.float32, order="C") for frame in (before, after))
    weights = 1 / (second + np.float32(epsilon))
    displacement = np.empty((2, rows, columns), np.float32)
    _match(first, second, weights, patch, radius, displacement)
    return displacement


def tiles(array: np.ndarray, patch: int, radius: int) -> np.ndarray:
    """A (y, x) array cut as `match_patches` cuts it: (rows, columns, patch, patch)."""
    rows, columns = ((side - 2 * radius) // patch for side in array.shape)
    inner = array[radius : radius + rows * patch, radius : radius + columns * patch]
    return inner.reshape(rows, patch, columns, patch).swapaxes(1, 2)


@kernel
def _match(
    before: np.ndarray, after: np.ndarray, weights: np.ndarray, patch: int, radius: int, out: np.ndarray
) -> None:
    columns, side = out.shape[2], 2 * radius + 1
    width = columns * patch
    sums = np.empty(width, np.float32)
    distance = np.empty((columns, side, side), np.float32)
    for row in range(out.shape[1]):
        top = row * patch
        # A whole row of tiles is moved at once, so that the inner loop runs along memory.
        for dy in range(side):
            for dx in range(side):
                for x in range(width):
                    sums[x] = 0
                for y in range(top, top + patch):
                    a, b, weight = before[y + radius, radius:], after[y + dy, dx:], weights[y + dy, dx:]
                    for x in range(width):
                        sums[x] += (a[x] - b[x]) * (a[x] - b[x]) * weight[x]
                for column in range(columns):
                    total = np.float32(0)
                    for x in range(patch):
                        total += sums[np.uint64(column * patch + x)]
                    distance[column, dy, dx] = total
        for column in range(columns):
            if _is_flat(before, top + radius, column * patch + radius, patch):
                out[0, row, column] = out[1, row, column] = np.nan
            else:
                out[0, row, column], out[1, row, column] = _lowest(distance[column], radius)


@kernel
def _is_flat(frame: np.ndarray, top: int, left: int, patch: int) -> bool:
    for y in range(top, top + patch):
        for x in range(left, left + patch):
            if frame[y, x] != frame[top, left]:
                return False
    return True


@kernel
def _lowest(distance: np.ndarray, radius: int) -> tuple[float, float]:
    """The least distance's place: the nearest of equals, refined by a quadratic through its neighbours."""
    y = x = radius
    least, nearest = distance[y, x], 0
    for i in range(2 * radius + 1):
        for j in range(2 * radius + 1):
            if distance[i, j] <= least:
                away = (i - radius) ** 2 + (j - radius) ** 2
                if distance[i, j] < least or away < nearest:
                    y, x, least, nearest = i, j, distance[i, j], away
    dy, dx = float(y - radius), float(x - radius)
    if least == 0 or abs(dy) == radius or abs(dx) == radius:
        return dy, dx
    slope_y = (distance[y + 1, x] - distance[y - 1, x]) / 2
    slope_x = (distance[y, x + 1] - distance[y, x - 1]) / 2
    yy = distance[y + 1, x] + distance[y - 1, x] - 2 * least
    xx = distance[y, x + 1] + distance[y, x - 1] - 2 * least
    xy = (
        distance[y + 1, x + 1] + distance[y - 1, x - 1] - distance[y + 1, x - 1] - distance[y - 1, x + 1]
    ) / 4
    determinant = yy * xx - xy * xy
    if determinant > 0:
        step_y = (xy * slope_x - xx * slope_y) / determinant
        step_x = (xy * slope_y - yy * slope_x) / determinant
        if abs(step_y) <= 1 and abs(step_x) <= 1:
            return dy + step_y, dx + step_x
    # Along a ridge the quadratic has no minimum nearby, so each axis gets its own parabola.
    return dy - (slope_y / yy if yy > 0 else 0.0), dx - (slope_x / xx if xx > 0 else 0.0)
