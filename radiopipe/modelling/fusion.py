"""Learners beside the plain search: a provider's own scores, and late fusion. All are judged alike."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from radiopipe.modelling.fold import Data
from radiopipe.modelling.logits import to_logits
from radiopipe.modelling.model import Inputs, Model, score_names
from radiopipe.modelling.search import Search, Tuned
from radiopipe.modelling.settings import ModelSettings

# Providers' scores are strongly correlated, so this penalty draws their weights together. Calibration then
# restores the scale.
FUSION_MODEL = ModelSettings.model_construct(classifier="ridge", C=0.1)
LARGEST_LOGIT = 12.0  # one wild out-of-fold score must not set a provider's scale


class GivenScores:
    """A provider's own probabilities, one column for each score, taken as they are."""

    def __init__(self, data: Data) -> None:
        self.data = data

    def run(self, nested: bool, jobs: int = 1) -> None:
        """There is nothing to fit."""

    def tune(self, outer: int | None = None) -> Tuned:
        return Tuned(to_logits(self.data.values), self.data.values)

    def model(self) -> Model:
        scores = np.nan_to_num(self.data.values, nan=0.5)
        return Model(Inputs.describe(self.data.features.tolist(), scores, scores.mean(axis=0)), None)


class Fusion:
    """A logistic model on each member's out-of-fold log odds, fitted anew inside each outer fold."""

    def __init__(self, members: dict[str, Search | GivenScores], folds: NDArray) -> None:
        self.members, self.folds = members, folds

    def run(self, nested: bool, jobs: int = 1) -> None:
        for member in self.members.values():
            member.run(nested, jobs)

    def tune(self, outer: int | None = None) -> Tuned:
        tuned = [member.tune(outer) for member in self.members.values()]
        features = dict.fromkeys(name for each in tuned for name in each.features)
        return replace(self._stack(tuned).tune(outer), features=list(features))

    def model(self) -> Model:
        stack = self._stack([member.tune() for member in self.members.values()]).model()
        return replace(stack, members={name: member.model() for name, member in self.members.items()})

    def _stack(self, tuned: list[Tuned]) -> Search:
        scores = np.hstack([each.logits for each in tuned]).clip(-LARGEST_LOGIT, LARGEST_LOGIT)
        data = next(iter(self.members.values())).data
        names = np.concatenate([score_names(name, tuned[0].logits.shape[1]) for name in self.members])
        return Search(Data(scores, data.labels, data.classes, names), self.folds, FUSION_MODEL, 0)


Learner = Search | GivenScores | Fusion
