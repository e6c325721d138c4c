"""Non-linear classifiers as plain arrays, so that a stored model outlives the scikit-learn that fitted it.

Each form has `logits`, from (cases, columns) to uncalibrated (cases, scores). The names of the forms and of
their fields are stored, so they are part of the file format.
"""

from dataclasses import dataclass
from itertools import combinations, pairwise
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from radiopipe.errors import InputError
from radiopipe.modelling.logits import to_logits, to_probabilities

SMALLEST_VOTE = 0.005  # a pure leaf says "very likely", not "certain"
WALKERS = 20_000  # pairs of a case and a tree that descend at once: few enough to stay in the cache


@dataclass(frozen=True)
class Trees:
    """The sum of one leaf from each tree. The nodes of all trees share one numbering."""

    roots: NDArray
    column: NDArray
    threshold: NDArray
    children: NDArray  # (node, 2): for x <= threshold, and above it. A leaf is its own child.
    votes: NDArray  # (node, class)
    depth: int
    are_shares: bool  # the sums are probabilities; otherwise they are boosting's margins

    @classmethod
    def of(cls, fitted: Any, x: NDArray) -> Self:
        trees = [member.tree_ for member in getattr(fitted, "estimators_", [fitted])]
        sizes = [tree.node_count for tree in trees]
        roots = np.cumsum([0, *sizes[:-1]])
        column, threshold, left, right, value = (
            np.concatenate([getattr(tree, name) for tree in trees])
            for name in ("feature", "threshold", "children_left", "children_right", "value")
        )
        children = np.column_stack([left, right]) + roots.repeat(sizes)[:, None]
        children[left < 0] = np.flatnonzero(left < 0)[:, None]
        shares, weights = value[:, 0], getattr(fitted, "estimator_weights_", None)
        votes = shares / len(trees)
        if weights is not None:  # SAMME (Zhu et al. 2009): 1 for a tree's class, -1 / (K - 1) for the others
            is_called = np.arange(shares.shape[1]) == shares.argmax(axis=1)[:, None]
            say = (weights[: len(trees)] / weights.sum()).repeat(sizes)
            votes = say[:, None] * np.where(is_called, 1, -1 / (shares.shape[1] - 1))
        depth = max(tree.max_depth for tree in trees)
        return cls(roots, np.maximum(column, 0), threshold, children, votes, depth, weights is None)

    def logits(self, x: NDArray) -> NDArray:
        single = x.astype(np.float32).astype(
            float, order="C"
        )  # the precision in which the thresholds were chosen
        parts = np.array_split(single, 1 + len(x) * len(self.roots) // WALKERS)
        sums = np.concatenate([self.votes.take(self._leaves(part), axis=0).sum(axis=0) for part in parts])
        if self.are_shares:
            return _softened(sums)
        return np.diff(sums) if sums.shape[1] == 2 else sums

    def _leaves(self, x: NDArray) -> NDArray:
        """(tree, case). `take` on flat arrays is several times as fast as indexing by rows and columns."""
        nodes, starts = self.roots[:, None].repeat(len(x), axis=1), np.arange(len(x)) * x.shape[1]
        for _ in range(self.depth):
            is_above = x.take(starts + self.column.take(nodes)) > self.threshold.take(nodes)
            nodes = self.children.take(2 * nodes + is_above)
        return nodes


@dataclass(frozen=True)
class SupportVectors:
    """kernel(x, vectors) @ weights + intercept, for each pair of classes; positive favours the second."""

    vectors: NDArray
    weights: NDArray  # (vector, pair)
    intercept: NDArray
    classes: int
    kernel: str
    gamma: float
    degree: int
    shift: float

    @classmethod
    def of(cls, fitted: Any, x: NDArray) -> Self:
        classes = len(fitted.classes_)
        owner = np.arange(classes).repeat(fitted.n_support_)
        # libsvm gives each vector one coefficient against each class but its own.
        weights = [
            fitted.dual_coef_[second - 1] * (owner == first) + fitted.dual_coef_[first] * (owner == second)
            for first, second in combinations(range(classes), 2)
        ]
        sign = 1 if classes == 2 else -1
        named = {"auto": 1 / x.shape[1], "scale": 1 / (x.shape[1] * x.var() or 1)}
        shape = fitted.kernel, named.get(fitted.gamma, fitted.gamma), fitted.degree, fitted.coef0
        vectors = fitted.support_vectors_
        return cls(vectors, sign * np.transpose(weights), sign * fitted.intercept_, classes, *shape)

    def logits(self, x: NDArray) -> NDArray:
        margins = self._similarity(x) @ self.weights + self.intercept
        if self.classes == 2:
            return margins
        # A class scores the pairs that it wins. Its summed margin, squashed to within 1/3, settles ties.
        first, second = np.eye(self.classes)[np.transpose(list(combinations(range(self.classes), 2)))]
        summed = margins @ (second - first)
        return (margins > 0) @ second + (margins <= 0) @ first + summed / (3 * (np.abs(summed) + 1))

    def _similarity(self, x: NDArray) -> NDArray:
        if self.kernel == "rbf":
            return _gaussian(x, self.vectors, self.gamma)
        products = x @ self.vectors.T
        if self.kernel == "linear":
            return products
        inner = self.gamma * products + self.shift
        return inner**self.degree if self.kernel == "poly" else np.tanh(inner)


@dataclass(frozen=True)
class NaiveBayes:
    """P(class | x) is proportional to prior * the product over columns of Normal(x; mean, variance)."""

    prior: NDArray
    mean: NDArray  # (class, column)
    variance: NDArray

    @classmethod
    def of(cls, fitted: Any, x: NDArray) -> Self:
        return cls(fitted.class_prior_, fitted.theta_, fitted.var_)

    def logits(self, x: NDArray) -> NDArray:
        misfit = np.log(self.variance) + (x[:, None] - self.mean) ** 2 / self.variance
        return _softened(to_probabilities(np.log(self.prior) - misfit.sum(axis=2) / 2))


@dataclass(frozen=True)
class GaussianProcess:
    """Laplace's approximation (Rasmussen and Williams 2006, algorithm 3.2), for each class against the rest.

    With k = height * exp(-gamma |x - cases|^2), the log odds are normal with mean k @ residuals and variance
    height - |whitening @ k|^2. The probability is the mean of their logistic.
    """

    cases: NDArray
    height: NDArray  # this and the rest have one entry for each score
    gamma: NDArray
    residuals: NDArray
    whitening: NDArray

    @classmethod
    def of(cls, fitted: Any, x: NDArray) -> Self:
        from scipy.linalg import solve_triangular

        members = getattr(fitted.base_estimator_, "estimators_", [fitted.base_estimator_])
        if fitted.multi_class != "one_vs_rest" or np.ndim(members[0].kernel_.k2.length_scale):
            raise InputError(
                "model.params.gaussian_process: only 'multi_class: one_vs_rest' and one length scale for all "
                "features are supported. Remove that setting."
            )
        return cls(
            x.copy(),
            np.array([one.kernel_.k1.constant_value for one in members]),
            np.array([0.5 / one.kernel_.k2.length_scale**2 for one in members]),
            np.array([one.y_train_ - one.pi_ for one in members]),
            np.array([solve_triangular(one.L_, np.diag(one.W_sr_), lower=True) for one in members]),
        )

    def logits(self, x: NDArray) -> NDArray:
        shares = np.empty((len(x), len(self.height)))
        for score, height in enumerate(self.height):
            similarity = height * _gaussian(x, self.cases, self.gamma[score])
            variance = height - np.square(similarity @ self.whitening[score].T).sum(axis=1)
            shares[:, score] = mean_logistic(similarity @ self.residuals[score], np.maximum(variance, 0))
        return _softened(shares if len(self.height) == 1 else shares / shares.sum(axis=1, keepdims=True))


@dataclass(frozen=True)
class Perceptron:
    """Layers of x @ weights + bias, with the activation between them."""

    widths: NDArray  # of the input and of each layer
    parameters: NDArray  # each layer's weights, row by row, and then its biases
    activation: str

    @classmethod
    def of(cls, fitted: Any, x: NDArray) -> Self:
        layers = [np.vstack(layer).ravel() for layer in zip(fitted.coefs_, fitted.intercepts_, strict=True)]
        widths = [x.shape[1], *map(len, fitted.intercepts_)]
        return cls(np.array(widths), np.concatenate(layers), fitted.activation)

    def logits(self, x: NDArray) -> NDArray:
        start = 0
        for before, after in pairwise(self.widths):
            layer = self.parameters[start : start + (before + 1) * after].reshape(-1, after)
            x = (_ACTIVATIONS[self.activation](x) if start else x) @ layer[:-1] + layer[-1]
            start += layer.size
        return _softened(to_probabilities(x))


Form = Trees | SupportVectors | NaiveBayes | GaussianProcess | Perceptron
FORMS: dict[str, type[Form]] = {
    "svm_rbf": SupportVectors,
    "random_forest": Trees,
    "adaboost": Trees,
    "decision_tree": Trees,
    "naive_bayes": NaiveBayes,
    "gaussian_process": GaussianProcess,
    "mlp": Perceptron,
}


@dataclass(frozen=True)
class Portable:
    """A classifier of the menu that no short formula describes. It reads the first `width` columns."""

    kind: str
    width: int
    form: Form

    @classmethod
    def of(cls, kind: str, fitted: Any, x: NDArray) -> Self:
        """From a scikit-learn classifier, and the rows that it was fitted to."""
        return cls(kind, x.shape[1], FORMS[kind].of(fitted, x))

    def logits(self, x: NDArray) -> NDArray:
        return self.form.logits(np.clip(x[:, : self.width], -1e30, 1e30))  # within single precision


def mean_logistic(mean: NDArray, variance: NDArray) -> NDArray:
    """The mean of logistic(x) for a normal x, however wide.

    It is the mean of Phi(mean / sqrt(4 k^2 + variance)), since a logistic variable is a normal one whose SD
    is 2 k, where k has Kolmogorov's density: 8 k * the sum over n of (-1)^(n - 1) n^2 exp(-2 n^2 k^2).
    """
    from scipy.special import ndtr

    k, n = np.arange(0.2, 4, 0.05)[:, None], np.arange(1, 40)
    density = (k * (-1) ** (n - 1) * n**2 * np.exp(-2 * n**2 * k**2)).sum(axis=1)
    return density @ ndtr(mean / np.sqrt(4 * k**2 + variance)) / density.sum()


def _gaussian(x: NDArray, others: NDArray, gamma: float) -> NDArray:
    from scipy.spatial.distance import cdist

    return np.exp(-gamma * cdist(x, others, "sqeuclidean"))


def _logistic(x: NDArray) -> NDArray:
    return to_probabilities(x[..., None])[..., 0]


def _softened(probabilities: NDArray) -> NDArray:
    """Log odds that keep the order of very confident predictions, which a clip would lose."""
    softened = (probabilities + SMALLEST_VOTE) / (1 + SMALLEST_VOTE * max(probabilities.shape[1], 2))
    return to_logits(softened[:, 1:] if softened.shape[1] == 2 else softened)


_ACTIVATIONS: dict[str, Any] = {
    "identity": lambda x: x,
    "logistic": _logistic,
    "relu": lambda x: np.maximum(x, 0),
    "tanh": np.tanh,
}
