"""The cosine filter: of two features that point the same way, one is dropped."""

import numpy as np
from numpy.typing import NDArray

from radiopipe.modelling.cleaning import Cleaned
from radiopipe.modelling.settings import Order

BLOCK = 256  # features compared at a time, so that no features-by-features matrix is formed


def cosine_filter(
    cleaned: Cleaned,
    strength: NDArray,
    threshold: float,
    *,
    center: bool = True,
    order: Order = "f",
    names: NDArray | None = None,
    enough: int | None = None,
) -> NDArray:
    """The surviving columns, strongest first.

    Each feature is compared with those kept so far, and dropped if any |cosine| is above `threshold`.
    - `f` visits by descending `strength`, so it can stop once the `enough` strongest survivors are known.
    - `columns` visits in the table's order.
    - `fae` visits by name, and a stronger newcomer takes the place of the first kept feature like it.
    """
    visits = np.flatnonzero(cleaned.usable)
    if order == "f":
        visits = visits[np.argsort(-strength[visits], kind="stable")]
    elif order == "fae" and names is not None:
        visits = visits[np.argsort(names[visits], kind="stable")]
    if threshold < 1:
        goal = enough if enough and order == "f" else len(visits)
        kept = _survivors(cleaned, visits, threshold, center, strength if order == "fae" else None, goal)
        visits = visits[np.isin(visits, kept)]
    return visits[np.argsort(-strength[visits], kind="stable")]


def _survivors(
    cleaned: Cleaned, visits: NDArray, threshold: float, center: bool, rivalry: NDArray | None, goal: int
) -> NDArray:
    cases = len(cleaned.z)
    kept, vectors = np.empty(goal, int), np.empty((goal, cases))
    count, size = 0, min(BLOCK, 2 * goal + 1)
    for start in range(0, len(visits), size):
        block = visits[start : start + size]
        unit = cleaned.scaled("l2", center, block).T / np.sqrt(cases)
        within = np.abs(unit @ unit.T) > threshold
        # alike[i, slot]: whether the block's feature i is like the one now in that slot
        alike = np.zeros((len(block), count + len(block)), bool)
        alike[:, :count] = np.abs(unit @ vectors[:count].T) > threshold
        for i, column in enumerate(block):
            slot = alike[i].argmax()
            if not alike[i, slot]:
                slot, count = count, count + 1
            elif rivalry is None or rivalry[column] <= rivalry[kept[slot]]:
                continue
            kept[slot], vectors[slot], alike[:, slot] = column, unit[i], within[i]
            if count == goal:
                return kept
    return kept[:count]
