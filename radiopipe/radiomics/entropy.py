"""Shannon entropy, in bits, of counts."""

import numpy as np

from radiopipe.jit import relaxed_kernel
from radiopipe.radiomics.feature import EPS

# Most cells of a texture matrix hold small counts, and logarithms would take most of its time.
_N_LOG_N = np.arange(512) * np.log2(np.arange(512).clip(1))
_FLAT = -float(np.log2(1 + EPS))  # what pyradiomics gives in the place of 0


@relaxed_kernel
def entropy(counts: np.ndarray, total: float) -> float:
    """−Σ p log₂ p, for p = counts / total. Counts may be weighted."""
    weighted, filled = 0.0, 0
    for k in range(len(counts)):
        count = counts[k]
        whole = np.int64(count)
        weighted += _N_LOG_N[whole] if whole == count and whole < len(_N_LOG_N) else count * np.log2(count)
        filled += count > 0
    return np.log2(total) - weighted / total if filled > 1 else _FLAT
