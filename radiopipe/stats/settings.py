"""Settings of intervals, cutoffs and comparisons."""

from typing import Annotated, Literal

from pydantic import Field

from radiopipe.settings import Settings


class TargetSensitivity(Settings):
    """A cutoff for ruling out."""

    sensitivity: float = Field(gt=0, le=1)
    """The cutoff is the highest that finds at least this share of the positive cases."""


CutoffRule = Literal["youden"] | float | TargetSensitivity
AucInterval = Literal["logit", "delong", "percentile", "bca"]


class IntervalSettings(Settings):
    """How performance is judged: 95% intervals, tests, and the rivals that models are set against."""

    auc_interval: AucInterval | None = None
    """DeLong's on the logit scale, plain, or a bootstrap. Unset: `logit`, or `bca` past two classes."""
    rate_interval: Literal["exact", "percentile"] = "exact"
    """For sensitivity, PPV, F1 and the like: closed forms (Clopper-Pearson, Mercaldo), or the bootstrap."""
    bootstraps: int = Field(1000, ge=100, le=100_000)
    """Resamples of patients, wherever an interval or a test resamples."""
    correction: Literal["holm", "bonferroni", "none"] = "holm"
    """The correction of DeLong p values for the number of comparisons."""
    readers: list[str] = Field(default_factory=list)
    """Columns with readers' calls or scores, to be judged beside the models."""
    reader_cutoffs: dict[str, float] = Field(default_factory=dict)
    """Fixed cutoffs for readers' scores, such as `{birads: 4}`. Any other is found, and cross-validated."""
    any_of: dict[str, Annotated[list[str], Field(min_length=2)]] = Field(default_factory=dict)
    """OR-combinations: each name is positive where any of its models or readers is."""
