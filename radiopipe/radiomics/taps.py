"""Weighted sums of neighbouring samples: the common step of wavelets and interpolation."""

import numpy as np

from radiopipe.jit import kernel

_BLOCK = 1024  # lines at a time, to stay in the cache


def weighted_sums(lines: np.ndarray, sources: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """out[f, i] = Σₜ weights[f, i, t] × lines[sources[i, t]], added in order of t in the lines' precision."""
    out = np.zeros((len(weights), len(sources), lines.shape[1]), lines.dtype)
    _add(lines, sources, np.array(weights, lines.dtype, order="C"), out)
    return out


@kernel
def _add(lines: np.ndarray, sources: np.ndarray, weights: np.ndarray, out: np.ndarray) -> None:
    for start in range(0, lines.shape[1], _BLOCK):
        for i in range(len(sources)):
            for f in range(len(weights)):
                total = out[f, i][start : start + _BLOCK]
                for t in range(sources.shape[1]):
                    weight, line = weights[f, i, t], lines[sources[i, t]][start:]
                    for k in range(len(total)):
                        total[k] += weight * line[k]
