"""Warnings about new cases that are unlike any the model was fitted to."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from radiopipe.errors import listing
from radiopipe.modelling.cleaning import without_overflow
from radiopipe.modelling.model import Model

# Far is past the training range by this share of its width: for a bell curve, about 5 SD from the mean.
MARGIN = 0.5
# Among hundreds of inputs a few are always extreme, and none of them can move the result much.
TOLERATED_SHARE = 0.02


def case_warnings(
    model: Model, values: NDArray, position: Mapping[str, int], sites: Any
) -> tuple[list[str], list[str]]:
    """For each case, which inputs are far outside the training range, and which were imputed; "" if none."""
    far: list[list[str]] = [[] for _ in values]
    imputed: list[list[str]] = [[] for _ in values]
    for leaf in (leaf for leaf in model.leaves if leaf.head is not None):
        inputs, names = leaf.inputs, np.array(leaf.inputs.names)
        raw, x = values[:, [position[name] for name in inputs.names]], leaf.prepare(values, position, sites)
        margin = MARGIN * (inputs.high - inputs.low)
        overflowed = np.isnan(without_overflow(raw)) & ~np.isnan(raw)
        outside = (x < inputs.low - margin) | (x > inputs.high + margin) | overflowed
        is_wild = ((x < inputs.low - 10 * margin) | (x > inputs.high + 10 * margin)).any(axis=1)
        for row in np.flatnonzero((outside.mean(axis=1) > TOLERATED_SHARE) | is_wild):
            far[row] += names[outside[row]].tolist()
        for row in np.flatnonzero(np.isnan(raw).any(axis=1)):
            imputed[row] += names[np.isnan(raw[row])].tolist()
    return [listing(names, 3) for names in far], [listing(names, 3) for names in imputed]
