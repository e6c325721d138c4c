"""Linear models on the first 1, 2, ... columns of a matrix, solved as one batch by Newton's method.

Each minimises C * sum(loss) + |w|^2 / 2 with a free intercept, as scikit-learn does. Two classes have one
score, and more have one each. Scores are (models, scores, cases).
"""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

# From scores and 0/1 targets to each case's loss, gradient and Hessian (models, scores, scores, cases).
Loss = Callable[[NDArray, NDArray], tuple[NDArray, NDArray, NDArray]]

LAST_STEP = 1e-4  # convergence is quadratic, so a step this small leaves an error near its square
DAMPING = 1e-6  # softmax intercepts can all move together, which would make the Hessian singular


def log_loss(scores: NDArray, targets: NDArray) -> tuple[NDArray, NDArray, NDArray]:
    """Logistic regression, binary or multinomial."""
    if len(targets) == 1:
        p = 0.5 + 0.5 * np.tanh(scores / 2)
        loss = np.maximum(scores, 0) - np.log(np.maximum(p, 1 - p)) - targets * scores
        return loss[:, 0], p - targets, (p * (1 - p))[:, None]
    scores = scores - scores.max(axis=1, keepdims=True)
    odds = np.exp(scores)
    total = odds.sum(axis=1, keepdims=True)
    p = odds / total
    hessian = p[:, None] * (np.eye(len(targets))[..., None] - p[:, :, None])
    return np.log(total[:, 0]) - (targets * scores).sum(axis=1), p - targets, hessian


def squared_hinge(scores: NDArray, targets: NDArray) -> tuple[NDArray, NDArray, NDArray]:
    """The linear SVM of `LinearSVC`, each class against the rest."""
    signs = 2 * targets - 1
    gap = np.maximum(1 - signs * scores, 0)
    return (gap**2).sum(axis=1), -2 * signs * gap, 2 * (gap > 0)[:, None] * np.eye(len(targets))[..., None]


def class_targets(labels: NDArray, classes: int) -> NDArray:
    """(scores, cases): 1 where the case belongs to the score's class."""
    return (labels == np.arange(classes == 2, classes)[:, None]).astype(float)


def suits_batch(cases: int, columns: int, classes: int) -> bool:
    """Whether the Hessians are small enough for the batch to beat one quasi-Newton fit after another."""
    return columns * (1 if classes == 2 else classes) <= 100 and cases * columns**2 <= 2e7


def fit_nested(x: NDArray, targets: NDArray, counts: Sequence[int], cost: NDArray, loss: Loss) -> NDArray:
    """Coefficients (counts, scores, 1 + columns), intercept first and 0 past each count.

    `cost` is C times each case's weight.
    """
    design = np.column_stack([np.ones(len(x)), x])
    models, width, size = len(counts), len(targets), design.shape[1]
    products = (design[:, :, None] * (design * cost[:, None])[:, None]).reshape(len(x), -1)
    weighted = design * cost[:, None]
    used = (np.arange(size) <= np.array(counts)[:, None])[:, None].astype(float)
    both_used = used[:, :, :, None, None] * used[:, :, None, None, :]
    penalty = np.minimum(np.arange(size), 1.0)
    ridge = np.diag(np.tile(np.maximum(penalty, DAMPING), width))

    def evaluate(coefficients: NDArray) -> tuple[NDArray, NDArray, NDArray]:
        scores = (coefficients.reshape(-1, size) @ design.T).reshape(models, width, -1)
        losses, slopes, curvatures = loss(scores, targets)
        return losses @ cost + (coefficients**2 @ penalty).sum(axis=1) / 2, slopes, curvatures

    coefficients = np.zeros((models, width, size))
    objective, slopes, curvatures = evaluate(coefficients)
    for _ in range(100):
        gradient = (slopes @ weighted + penalty * coefficients) * used
        hessian = (curvatures.reshape(-1, len(x)) @ products).reshape(models, width, width, size, size)
        hessian = (hessian.transpose(0, 1, 3, 2, 4) * both_used).reshape(models, width * size, -1) + ridge
        step = np.linalg.solve(hessian, gradient.reshape(models, -1, 1)).reshape(coefficients.shape)
        if np.abs(step).max() < LAST_STEP:
            return coefficients - step
        ceiling = objective * (1 + 1e-12)
        for _ in range(50):
            objective, slopes, curvatures = evaluate(coefficients - step)
            if not (worse := objective > ceiling).any():
                break
            step[worse] /= 2
        coefficients -= step
    return coefficients
