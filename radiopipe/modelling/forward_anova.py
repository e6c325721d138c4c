"""The default workflow as one scikit-learn estimator."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.model_selection import check_cv
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from radiopipe.cohort.splits import patient_folds
from radiopipe.errors import InputError
from radiopipe.modelling.classifiers import Linear
from radiopipe.modelling.cleaning import without_overflow
from radiopipe.modelling.fold import Data
from radiopipe.modelling.logits import to_probabilities
from radiopipe.modelling.search import Search
from radiopipe.modelling.settings import EvaluationSettings, ModelSettings
from radiopipe.settings import validate
from radiopipe.stats.cutoffs import find_cutoffs


class ForwardAnovaLogistic(ClassifierMixin, BaseEstimator):
    """Impute, scale, drop similar features, add the rest by ANOVA F, and fit a logistic regression.

    The count of features is the one with the best mean AUC over `cv` folds, with every step refitted in
    each. `cv` is a number, lowered to the size of the smallest class, or a splitter whose test sets share
    out the rows. The other parameters are those of a pipeline file's `model` and `evaluation.cutoff`.

    Attributes:
        selected_: Indices of the chosen columns, by descending F.
        coef_, intercept_: The formula in raw units; `coef_` is 0 for the other columns.
        cv_auc_: The mean AUC of each count from 1. Its maximum is optimistic, since it made the choice.
        cutoff_: From out-of-fold probabilities; past two classes, one for each class.

    `predict` gives the likeliest class, as scikit-learn requires. `predict_at_cutoff` applies `cutoff_`.
    """

    def __init__(
        self,
        *,
        max_features: int = 20,
        cosine: float = 0.86,
        center: bool = True,
        order: str = "f",
        C: float = 0.1,
        max_missing: float = 0.5,
        rule: str = "best",
        cutoff: Any = "youden",
        cv: Any = 10,
        random_state: int = 0,
    ) -> None:
        self.max_features = max_features
        self.cosine = cosine
        self.center = center
        self.order = order
        self.C = C
        self.max_missing = max_missing
        self.rule = rule
        self.cutoff = cutoff
        self.cv = cv
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """Fit to (cases, features), with NaN for gaps. `groups` keeps a patient's cases in one fold."""
        own = {name: value for name, value in vars(self).items() if name in ModelSettings.model_fields}
        settings = validate(ModelSettings, own, type(self).__name__)
        rule = validate(EvaluationSettings, {"cutoff": self.cutoff}, type(self).__name__).cutoff
        values, y = validate_data(self, X, y, dtype=float, order="C", ensure_all_finite=False)
        check_classification_targets(y)
        self.classes_, labels = np.unique(y, return_inverse=True)
        if len(self.classes_) < 2:
            raise InputError("y has only one class. A model needs two or more.")
        # Rows are put in an order of their own, so that the order they came in changes nothing.
        rows = np.argsort(labels, kind="stable")
        rows = rows[np.argsort(values[rows].view(f"V{values[0].nbytes}")[:, 0], kind="stable")]
        names = getattr(self, "feature_names_in_", np.arange(values.shape[1]))
        data = Data(without_overflow(values[rows]), labels[rows], len(self.classes_), names)
        search = Search(data, self._folds(values, labels, groups, rows), settings, 0)
        self._adopt(search)
        cutoffs = find_cutoffs(data.labels, search.tune().probabilities, rule)
        self.cutoff_ = float(cutoffs[0]) if len(cutoffs) == 1 else cutoffs
        return self

    def decision_function(self, X: ArrayLike) -> NDArray:
        """Log odds: (cases,) for two classes, or (cases, classes)."""
        logits = self._logits(X)
        return logits[:, 0] if logits.shape[1] == 1 else logits

    def predict_proba(self, X: ArrayLike) -> NDArray:
        """Probabilities (cases, classes)."""
        p = to_probabilities(self._logits(X))
        return np.hstack([1 - p, p]) if p.shape[1] == 1 else p

    def predict(self, X: ArrayLike) -> NDArray:
        """The likeliest class."""
        likeliest = self.predict_proba(X).argmax(axis=1)
        return self.classes_[likeliest]

    def predict_at_cutoff(self, X: ArrayLike) -> NDArray:
        """The call that a report makes: positive at or above `cutoff_`, or the likeliest of more classes."""
        p = self.predict_proba(X)
        return self.classes_[(p[:, 1] >= self.cutoff_).astype(int) if p.shape[1] == 2 else p.argmax(axis=1)]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _folds(self, values: NDArray, labels: NDArray, groups: ArrayLike | None, rows: NDArray) -> NDArray:
        if isinstance(self.cv, int | np.integer):
            patients = np.arange(len(rows)) if groups is None else np.asarray(groups)[rows]
            fewest = min(len(np.unique(patients[labels[rows] == k])) for k in range(len(self.classes_)))
            if min(self.cv, fewest) < 2:
                raise InputError("Cross-validation needs at least 2 folds, and 2 patients of each class.")
            return patient_folds(patients, labels[rows], min(int(self.cv), fewest), self.random_state)
        tests = [test for _, test in check_cv(self.cv).split(values, labels, groups)]
        if not np.array_equal(np.sort(np.concatenate(tests)), np.arange(len(rows))):
            raise InputError("cv must hold each row out exactly once, as StratifiedKFold does.")
        folds = np.empty(len(rows), int)
        for fold, test in enumerate(tests):
            folds[test] = fold
        return folds[rows]

    def _adopt(self, search: Search) -> None:
        self._model = search.model()
        assert isinstance(self._model.head, Linear)
        position = {name: index for index, name in enumerate(search.data.features.tolist())}
        self._position = {name: position[name] for name in self._model.features}
        self.selected_ = np.array(list(self._position.values()))
        self.intercept_ = self._model.head.intercept
        self.coef_ = np.zeros((len(self.intercept_), len(position)))
        self.coef_[:, self.selected_] = self._model.head.weights.T
        self.cv_auc_ = search.aucs().mean(axis=0)

    def _logits(self, X: ArrayLike) -> NDArray:
        check_is_fitted(self)
        values = validate_data(self, X, dtype=float, reset=False, ensure_all_finite=False)
        return self._model.logits(self._model.prepare(values, self._position))
