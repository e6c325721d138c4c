"""A fitted model: from named raw features to probabilities."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from radiopipe.errors import InputError, listing
from radiopipe.modelling.classifiers import Linear
from radiopipe.modelling.cleaning import filled, without_overflow
from radiopipe.modelling.combat import Combat
from radiopipe.modelling.fold import Projection
from radiopipe.modelling.logits import to_logits, to_probabilities
from radiopipe.modelling.portable import Portable


@dataclass(frozen=True)
class Inputs:
    """A model's inputs, described on its training cases after imputation and any harmonisation."""

    names: list[str]
    fill: NDArray
    mean: NDArray
    sd: NDArray
    low: NDArray
    high: NDArray

    @classmethod
    def describe(cls, names: list[str], x: NDArray, fill: NDArray) -> "Inputs":
        return cls(names, fill, x.mean(axis=0), x.std(axis=0), x.min(axis=0), x.max(axis=0))


@dataclass(frozen=True)
class Nonlinear:
    """A classifier between its scaling and its calibration."""

    projection: Projection
    classifier: Portable
    slope: float
    offset: NDArray

    def logits(self, x: NDArray) -> NDArray:
        return self.slope * self.classifier.logits(self.projection.apply(x)) + self.offset


@dataclass(frozen=True)
class Model:
    """`head` is in raw units. Without one, the inputs are themselves the probabilities.

    With `members` (late fusion), the inputs are the members' log odds.
    """

    inputs: Inputs
    head: Linear | Nonlinear | None
    combat: Combat | None = None
    members: dict[str, "Model"] = field(default_factory=dict)

    @property
    def leaves(self) -> list["Model"]:
        """The models that read the table."""
        return list(self.members.values()) or [self]

    @property
    def features(self) -> list[str]:
        """The table's columns that it reads."""
        return list(dict.fromkeys(name for leaf in self.leaves for name in leaf.inputs.names))

    def check_sites(self, sites: Iterable[str], source: object) -> None:
        """Refuse sites that its ComBat was not fitted to."""
        for combat in (leaf.combat for leaf in self.leaves if leaf.combat is not None):
            if unseen := sorted(set(sites) - set(combat.sites)):
                names = listing(f"site '{site}'" if site else "a case with no site" for site in unseen)
                raise InputError(
                    f"{source}: ComBat was fitted to the sites {listing(combat.sites)}, and cannot harmonise "
                    f"{names}. Correct the 'site' column, or fit with that site in the training set or with "
                    "'combat: false'."
                )

    def prepare(self, values: NDArray, position: Mapping[str, int], sites: Any = None) -> NDArray:
        """The inputs (cases, inputs), imputed and harmonised. `position` finds a feature in `values`."""
        if self.members:
            scores: dict[str, NDArray] = {}
            for name, member in self.members.items():
                logits = member.logits(member.prepare(values, position, sites))
                scores.update(zip(score_names(name, logits.shape[1]), logits.T, strict=True))
            return np.column_stack([scores[name] for name in self.inputs.names])
        x = without_overflow(values[:, [position[name] for name in self.inputs.names]])
        if self.head is None:
            return x  # a score that is missing is never made up
        x = filled(x, self.inputs.fill)
        return x if self.combat is None else self.combat.apply(x, sites)

    def logits(self, x: NDArray) -> NDArray:
        """Log odds (cases, scores) from prepared inputs."""
        return to_logits(x) if self.head is None else self.head.logits(x)

    def probabilities(self, x: NDArray) -> NDArray:
        """Probabilities (cases, scores) from prepared inputs."""
        return x if self.head is None else to_probabilities(self.head.logits(x))


def score_names(member: str, width: int) -> list[str]:
    """What a fused model calls a member's log odds: one name, or one for each class."""
    return [f"{member} score"] if width == 1 else [f"{member} score {k + 1}" for k in range(width)]


def in_raw_units(
    projection: Projection, classifier: Linear | Portable, slope: float, offset: NDArray
) -> Linear | Nonlinear:
    """Join scaling, classifier and calibration: into one formula, if the classifier is linear."""
    if isinstance(classifier, Portable):
        return Nonlinear(projection, classifier, slope, offset)
    weights = slope * classifier.weights
    if projection.components is not None:
        weights = projection.components @ weights
    weights = weights / projection.unit[:, None]
    return Linear(weights, slope * classifier.intercept + offset - projection.origin @ weights)
