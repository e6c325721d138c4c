"""Synthetic feature tables with a known signal."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from radiopipe.cohort.sheets import write_sheet


def make_features(
    sizes: Sequence[int] = (149, 36),
    features: int = 100,
    *,
    informative: int = 5,
    effect: float = 1.0,
    family: int = 1,
    seed: int = 0,
) -> tuple[NDArray, NDArray]:
    """Values (cases, features) and labels, for classes of these `sizes` in random order.

    Columns come in correlated runs of `family`, each on its own scale and offset, as radiomic features do.
    The first `informative` runs are shifted by `effect` SD, each in one class past the first.
    """
    random = np.random.default_rng(seed)
    labels = random.permutation(np.repeat(np.arange(len(sizes)), sizes))
    sources = random.standard_normal((len(labels), -(-features // family)))
    sources[:, :informative] += effect * (labels[:, None] == 1 + np.arange(informative) % (len(sizes) - 1))
    values = np.repeat(sources, family, axis=1)[:, :features]
    if family > 1:
        values += random.uniform(0.1, 0.7, features) * random.standard_normal(values.shape)
    return (values + random.uniform(-2, 6, features)) * 10 ** random.uniform(-2, 3, features), labels


def write_table(
    path: Path,
    values: NDArray,
    labels: Sequence[object] | NDArray | None,
    *,
    names: Sequence[str] | None = None,
    columns: Mapping[str, Sequence[object] | NDArray] | None = None,
) -> Path:
    """Write a feature table. `columns` adds others, such as `split`, or replaces `case_id`."""
    leading = {"case_id": [f"case{row:05d}" for row in range(len(values))], **(columns or {})}
    if labels is not None:
        leading["label"] = labels
    names = names or [f"synthetic.f{column:04d}" for column in range(values.shape[1])]
    cells = zip(*leading.values(), strict=True)
    write_sheet(
        path, [*leading, *names], ([*map(str, a), *b.tolist()] for a, b in zip(cells, values, strict=True))
    )
    return path
