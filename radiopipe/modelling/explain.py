"""What each input does to a model's output: over a cohort, and for single cases."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from radiopipe.modelling.classifiers import Linear
from radiopipe.modelling.logits import logit_auc
from radiopipe.modelling.model import Model

SHUFFLES = 5
CHUNK_CELLS = 1_000_000


def permutation_importance(model: Model, x: NDArray, labels: NDArray, seed: int) -> NDArray:
    """The mean fall in AUC when each of the prepared inputs is shuffled across the cases."""
    random = np.random.default_rng(seed)
    shuffled = [
        np.concatenate([logit_auc(labels, logits) for logits in _replacing(model, x, random.permutation(x))])
        for _ in range(SHUFFLES)
    ]
    return logit_auc(labels, model.logits(x)) - np.mean(shuffled, axis=0)


def contributions(model: Model, x: NDArray) -> NDArray:
    """(cases, inputs): the log odds lost when an input is set to its training mean.

    Past two classes, they are the log odds of each case's likeliest class against the rest.
    """
    logits = model.logits(x)
    own = np.arange(logits.shape[1]) == logits.argmax(axis=1)[:, None]

    def log_odds(scores: NDArray) -> NDArray:
        rest = np.logaddexp.reduce(np.where(own, -np.inf, scores), axis=-1) if own.shape[1] > 1 else 0
        return (scores * own).sum(axis=-1) - rest

    average = np.broadcast_to(model.inputs.mean, x.shape)
    return (log_odds(logits) - np.concatenate(list(map(log_odds, _replacing(model, x, average))))).T


def _replacing(model: Model, x: NDArray, others: NDArray) -> Iterator[NDArray]:
    """Chunks of logits (inputs, cases, scores), with each input in turn taken from `others`."""
    step = max(1, CHUNK_CELLS // (len(x) if isinstance(model.head, Linear) else x.size))
    logits = model.logits(x)
    for start in range(0, x.shape[1], step):
        columns = np.arange(start, min(start + step, x.shape[1]))
        if isinstance(model.head, Linear):
            change = (others[:, columns] - x[:, columns]).T
            yield logits + change[:, :, None] * model.head.weights[columns, None]
        else:
            copies = np.tile(x, (len(columns), 1, 1))
            copies[np.arange(len(columns)), :, columns] = others[:, columns].T
            yield model.logits(copies.reshape(-1, x.shape[1])).reshape(len(columns), len(x), -1)
