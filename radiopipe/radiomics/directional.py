"""Counting pairs (GLCM) and runs (GLRLM) along each direction, both in one sweep."""

from functools import partial

import numpy as np

from radiopipe.jit import kernel
from radiopipe.radiomics.binning import Binned
from radiopipe.radiomics.cooccurrence import average_rows, describe_pairs, merge_pairs
from radiopipe.radiomics.params import Setting
from radiopipe.radiomics.runs import glrlm
from radiopipe.radiomics.workers import Workers

_BATCH_CELLS = 2**20  # matrix cells counted at a time


def glcm_and_glrlm(
    binned: Binned, setting: Setting, workers: Workers, classes: set[str], with_mcc: bool
) -> dict[str, list[float]]:
    """The values of GLCM and GLRLM, as far as `classes` names them."""
    values: dict[str, list[float]] = {}
    lattice, runs = binned.lattice, []
    if setting.weightingNorm:  # the order of a weighted sum must not depend on the threads
        workers = Workers()

    def batches(distances: list[int]) -> list[np.ndarray]:
        directions = lattice.directions(distances, setting.across)
        return workers.split(directions, _BATCH_CELLS // len(binned.grey) ** 2)

    if "glcm" in classes:
        parts = workers.map(partial(_survey, binned, setting, with_mcc), batches(setting.distances))
        rows = [part for part, _ in parts]
        if setting.weightingNorm:
            rows = [describe_pairs(np.sum(rows, axis=0), binned.grey, with_mcc)]
        values["glcm"] = average_rows(rows)
        runs = [part for _, part in parts]
    if "glrlm" in classes:
        if not runs or setting.distances != [1]:
            runs = workers.map(lambda batch: count_pairs_and_runs(binned, batch, False)[1], batches([1]))
        values["glrlm"] = glrlm(runs, binned, setting)
    return values


def _survey(
    binned: Binned, setting: Setting, with_mcc: bool, directions: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The GLCM features of each direction or, with weighting, their merged matrix; and the runs."""
    pairs, runs = count_pairs_and_runs(binned, directions, setting.symmetricalGLCM)
    if setting.weightingNorm:
        return merge_pairs(pairs, binned.lattice, directions, setting.weightingNorm), runs
    return describe_pairs(pairs, binned.grey, with_mcc), runs


def count_pairs_and_runs(
    binned: Binned, directions: np.ndarray, symmetric: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Pairs as (direction, rank, neighbour's rank), and runs as (direction, rank, length − 1)."""
    lattice, side = binned.lattice, len(binned.grey)
    longest = max(lattice.mask.shape)
    pairs, runs = (
        np.empty((len(directions), side, side)),
        np.zeros((len(directions), side, longest), np.uint32),
    )
    behind = np.zeros(2 * lattice.size, np.uint16 if longest < 2**16 else np.uint32)
    longest = _count(
        binned.ranks, lattice.inside, lattice.offsets(directions), symmetric, behind, pairs, runs
    )
    return pairs, runs[:, :, :longest]


@kernel
def _count(
    ranks: np.ndarray,
    inside: np.ndarray,
    offsets: np.ndarray,
    symmetric: bool,
    behind: np.ndarray,
    pairs: np.ndarray,
    runs: np.ndarray,
) -> int:
    """Fill in the pairs and runs, and return the longest run."""
    side, longest = pairs.shape[1], 1
    width = 2 * side + runs.shape[2] + 1
    for d in range(len(offsets)):
        if d % 2 == 0:
            table = np.zeros(2 * (side + 1) * width, np.uint32)
            both = np.uint64(offsets[d]), np.uint64(offsets[min(d + 1, len(offsets) - 1)])
            _sweep(ranks, inside, both, np.uint64(side), np.uint64(width), behind, table)
        for i in range(side):
            row = table[2 * (i + 1) * width + d % 2 :]
            reaching = np.int64(row[0])
            for j in range(side):
                pairs[d, j, i] = row[2 * j + 2]
                reaching += row[2 * j + 2]
            n = 0
            while reaching:  # the runs that are longer than n
                further = np.int64(row[2 * (side + i + n + 2)])
                runs[d, i, n] = reaching - further
                pairs[d, i, i] += further
                reaching, n = further, n + 1
            longest = max(longest, n)
        for i in range(side if symmetric else 0):
            for j in range(i + 1):
                pairs[d, i, j] = pairs[d, j, i] = pairs[d, i, j] + pairs[d, j, i]
    return longest


@kernel
def _sweep(
    ranks: np.ndarray,
    inside: np.ndarray,
    offsets: tuple[np.uint64, np.uint64],
    side: np.uint64,
    width: np.uint64,
    behind: np.ndarray,
    table: np.ndarray,
) -> None:
    """Tally two directions, interleaved, which shares the loads. There is no branch to mispredict.

    Each voxel adds to one cell of its rank's row: that of the rank before it (0 outside the VOI) or, if
    the two are alike, a cell further right by `side` and by the number of its run's voxels behind it.
    """
    two = np.uint64(2)
    for k in range(len(inside)):
        position = np.uint64(inside[k])
        rank = np.uint64(ranks[position])
        for d in range(2):
            back, lane = position - offsets[d], np.uint64(d)
            before = np.uint64(ranks[back])
            alike = np.uint64(0) - np.uint64(rank == before)  # all bits, or none
            length = (np.uint64(behind[two * back + lane]) + np.uint64(1)) & alike
            behind[two * position + lane] = length
            table[two * (rank * width + before + length + (side & alike)) + lane] += 1
