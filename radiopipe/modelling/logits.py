"""Log odds, probabilities, and the calibration that ties a classifier's scores to the real prevalence.

Logits are (..., cases, scores), with one score for two classes and one for each class past two.
"""

import numpy as np
from numpy.typing import NDArray

from radiopipe.modelling.newton import class_targets, log_loss
from radiopipe.stats.auc import auc_rows

SMALLEST_PROBABILITY = 1e-7
SMALLEST_SPREAD = 0.25  # of calibrated log odds: even a useless model keeps the order of its scores


def to_probabilities(logits: NDArray) -> NDArray:
    """Probabilities of the same shape: the positive class's, or each class's."""
    if logits.shape[-1] == 1:
        return np.exp(-np.logaddexp(0, -logits))
    odds = np.exp(logits - logits.max(axis=-1, keepdims=True))
    return odds / odds.sum(axis=-1, keepdims=True)


def to_logits(probabilities: NDArray, floor: float = SMALLEST_PROBABILITY) -> NDArray:
    """The inverse of `to_probabilities`. Probabilities are held `floor` away from 0 and 1."""
    p = np.clip(probabilities, floor, 1 - floor)
    return np.log(p / (1 - p)) if p.shape[-1] == 1 else np.log(p) - np.log(p).mean(axis=-1, keepdims=True)


def logit_auc(labels: NDArray, logits: NDArray) -> NDArray:
    """The AUC (macro, past two classes) of each model in `logits`; NaN if the cases are all of one class."""
    present = np.unique(labels)
    if len(present) < 2:
        return np.full(logits.shape[:-2], np.nan)
    if logits.shape[-1] == 1:
        return auc_rows(labels, logits[..., 0])
    probabilities = to_probabilities(logits)
    return np.mean([auc_rows(labels == label, probabilities[..., label]) for label in present], axis=0)


def calibrate(logits: NDArray, labels: NDArray) -> tuple[float, NDArray]:
    """Platt's (slope, offsets), fitted to out-of-fold scores: slope * score + offset is the log odds."""
    from scipy.optimize import minimize

    width = logits.shape[1]
    middle = np.median(logits, axis=0)
    spread = float(np.quantile(np.abs(logits - middle), 0.68)) or float(logits.std()) or 1.0
    scores = np.clip((logits - middle) / spread, -6, 6).T  # one wild case must not flatten all the others
    targets = class_targets(labels, max(width, 2))
    # Two cases' worth of doubt keeps the slope finite when the classes separate.
    targets += (targets.mean(axis=1, keepdims=True) - targets) * 2 / (len(labels) + 2)

    def objective(parameters: NDArray) -> tuple[float, NDArray]:
        losses, slopes, _ = log_loss((parameters[0] * scores + parameters[1:, None])[None], targets)
        return losses.sum(), np.append((slopes[0] * scores).sum(), slopes[0].sum(axis=1))

    bounds = [(SMALLEST_SPREAD, None), *[(None, None)] * width]
    best = minimize(objective, np.append(1.0, np.zeros(width)), jac=True, method="L-BFGS-B", bounds=bounds).x
    slope = float(best[0] / spread)
    return slope, best[1:] - slope * middle
