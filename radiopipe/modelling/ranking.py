"""Selectors. Each ranks standardised columns, which arrive by descending F, and returns the best `depth`."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from radiopipe.stats.auc import midranks

RFE_PENALTY = 40.0  # least squares shrinks as much with this as logistic regression does with C = 0.1
RELIEF_NEIGHBOURS = 10
RELIEF_CASES = 300  # cases whose neighbours are sought; more would make the time quadratic


def anova_f(z: NDArray, labels: NDArray) -> NDArray:
    """The one-way ANOVA F of columns with mean 0 and SD 1: between-class over within-class variance."""
    members = _indicators(labels)
    classes = members.shape[1]
    explained = (1 / members.sum(axis=0)) @ (members.T @ z) ** 2 / len(z)
    # Rounding makes ties exact, so that of two equivalent columns the first wins on any machine.
    explained = explained.round(13)
    return explained / np.maximum(1 - explained, 1e-13) * (len(z) - classes) / (classes - 1)


def kruskal(z: NDArray, labels: NDArray, depth: int) -> NDArray:
    """By the Kruskal-Wallis H, which with its correction for ties rises with the F of the ranks."""
    ranks = midranks(z.T).T
    return _best(anova_f((ranks - ranks.mean(axis=0)) / ranks.std(axis=0), labels), depth)


def rfe(z: NDArray, labels: NDArray, depth: int) -> NDArray:
    """Recursive elimination by a ridge classifier's weights: a fifth at a time, the last `depth` singly."""
    targets = 2 * _indicators(labels) - 1
    ranked, left = np.arange(z.shape[1]), z.shape[1]
    while left > 1:
        x = z[:, ranked[:left]]
        if left <= len(x):
            weights = np.linalg.solve(x.T @ x + RFE_PENALTY * np.eye(left), x.T @ targets)
        else:
            weights = x.T @ np.linalg.solve(x @ x.T + RFE_PENALTY * np.eye(len(x)), targets)
        ranked[:left] = ranked[_best((weights**2).sum(axis=1), left)]
        left = max(depth, left * 4 // 5) if left > depth else left - 1
    return ranked[:depth]


def relief(z: NDArray, labels: NDArray, depth: int) -> NDArray:
    """ReliefF: a good feature differs less between a case's neighbours of its own class than of others."""
    from scipy.spatial.distance import cdist

    x = np.ascontiguousarray(z / np.ptp(z, axis=0))
    anchors = np.arange(0, len(x), -(-len(x) // RELIEF_CASES))
    distances = cdist(x[anchors], x, "cityblock")
    distances[np.arange(len(anchors)), anchors] = np.inf
    share = np.bincount(labels) / len(labels)
    merit = np.zeros(x.shape[1])
    for label in np.unique(labels):
        members = np.flatnonzero(labels == label)
        count = min(RELIEF_NEIGHBOURS, len(members) - 1) or 1
        weight = np.where(labels[anchors] == label, -1, share[label] / (1 - share[labels[anchors]])) / count
        for neighbours in members[np.argsort(distances[:, members], kind="stable")[:, :count]].T:
            merit += weight @ np.abs(x[anchors] - x[neighbours])
    return _best(merit, depth)


def mrmr(z: NDArray, labels: NDArray, depth: int) -> NDArray:
    """Minimum redundancy, maximum relevance: next is the highest F over mean |r| with those chosen."""
    relevance, redundancy = anova_f(z, labels), np.zeros(z.shape[1])
    chosen = [int(relevance.argmax())]
    while len(chosen) < min(depth, z.shape[1]):
        redundancy += np.abs(z[:, chosen[-1]] @ z) / len(z)
        merit = relevance / np.maximum(redundancy / len(chosen), 1e-3)
        merit[chosen] = -1
        chosen.append(int(merit.argmax()))
    return np.array(chosen)


def lasso(z: NDArray, labels: NDArray, depth: int) -> NDArray:
    """By the penalty at which a feature enters the LASSO path of any class's indicator, highest first."""
    from sklearn.linear_model import lars_path

    members = _indicators(labels)
    entry = np.zeros(z.shape[1])
    for target in members.T[1 if members.shape[1] == 2 else 0 :]:
        penalties, _, path = lars_path(z, target - target.mean(), method="lasso", max_iter=2 * depth)
        entry = np.maximum(entry, ((path[:, 1:] != 0) * penalties[:-1]).max(axis=1, initial=0))
    return _best(entry, depth)


SELECTORS: dict[str, Callable[[NDArray, NDArray, int], NDArray]] = {
    selector.__name__: selector for selector in (kruskal, rfe, relief, mrmr, lasso)
}


def _indicators(labels: NDArray) -> NDArray:
    return (labels[:, None] == np.unique(labels)).astype(float)


def _best(merit: NDArray, depth: int) -> NDArray:
    return np.argsort(-merit, kind="stable")[:depth]
