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
    behind = np.zeros(lattice.size, np.uint16 if longest < 2**16 else np.uint32)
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
    """Fill in the pairs and runs, and return the longest run.

    Each voxel adds to one cell of its rank's row: that of the rank before it (0 outside the VOI) or, if
    the two are alike, one further right, by how many voxels of its run lie behind it. So no branch is
    needed, and those cells count the runs of at least each length.
    """
    side, longest = pairs.shape[1], 1
    width = side + runs.shape[2] + 1
    table = np.empty((side + 1) * width, np.uint32)
    for d in range(len(offsets)):
        for k in range(len(table)):
            table[k] = 0
        offset = np.uint64(offsets[d])
        for k in range(len(inside)):
            position = np.uint64(inside[k])
            rank, before = np.uint64(ranks[position]), np.uint64(ranks[position - offset])
            alike = np.uint64(0) - np.uint64(rank == before)  # all bits, or none
            length = (np.uint64(behind[position - offset]) + np.uint64(1)) & alike
            behind[position] = length
            table[rank * np.uint64(width) + (before ^ ((before ^ np.uint64(side)) & alike)) + length] += 1
        for i in range(side):
            row = table[(i + 1) * width :]
            reaching = np.int64(row[0])
            for j in range(side):
                pairs[d, j, i] = row[j + 1]
                reaching += row[j + 1]
            n = 0
            while reaching:
                further = np.int64(row[side + n + 1])
                runs[d, i, n] = reaching - further
                pairs[d, i, i] += further
                reaching, n = further, n + 1
            longest = max(longest, n)
        for i in range(side if symmetric else 0):
            for j in range(i + 1):
                pairs[d, i, j] = pairs[d, j, i] = pairs[d, i, j] + pairs[d, j, i]
    return longest
