"""The pipeline file's sections on feature sets, models, validation and the ICC filter."""

from typing import Annotated, Any, Literal, Self, TypeAlias, TypeVar

from pydantic import Field, field_validator, model_validator

from radiopipe.settings import Settings
from radiopipe.stats.settings import CutoffRule, IntervalSettings

T = TypeVar("T")
Searchable: TypeAlias = T | Annotated[list[T], Field(min_length=1)]
Share = Annotated[float, Field(ge=0, le=1)]
Count = Annotated[int, Field(ge=1, le=1000)]

Scaler = Literal["l2", "zscore", "minmax", "mean"]
Order = Literal["f", "fae", "columns"]
Selector = Literal["anova", "kruskal", "rfe", "relief", "mrmr", "lasso", "none"]
Balance = Literal["none", "weights", "up", "down", "smote"]
Classifier = Literal[
    "logistic",
    "ridge",
    "elastic_net",
    "lda",
    "svm",
    "svm_rbf",
    "random_forest",
    "adaboost",
    "decision_tree",
    "naive_bayes",
    "gaussian_process",
    "mlp",
    "score",
]


class ModelSettings(Settings):
    """The steps from features to a probability. A list is searched inside the nested cross-validation."""

    max_missing: Share = 0.5
    """A feature is dropped if more than this share of training cases lack it. Other gaps get the median."""
    combat: bool = False
    """Harmonise features by `site` with ComBat, fitted on training rows."""
    scaler: Searchable[Scaler] = "l2"
    """Scale each feature to unit L2 norm, unit SD, the range 0 to 1, or zero mean and unit range."""
    center: Searchable[bool] = True
    """Centre features before taking norms and cosines. `false` is the DCE paper's literal wording."""
    cosine: Searchable[Annotated[float, Field(gt=0, le=1)]] = 0.86
    """Drop one of each pair of features whose |cosine| is above this. 1 keeps them all."""
    order: Searchable[Order] = "f"
    """The cosine filter's order of visits: by descending F, as FAE 0.6.4 does, or by column (FAE 2018)."""
    pca: Searchable[bool] = False
    """Select among principal components, in place of the cosine filter's survivors."""
    pca_variance: Searchable[Annotated[float, Field(gt=0, le=1)]] = 0.95
    """The share of the variance that the principal components keep."""
    selector: Searchable[Selector] = "anova"
    """How features are ranked. `none` keeps every survivor."""
    max_features: Count = 20
    """Counts from 1 to this are searched."""
    n_features: Searchable[Count] | None = None
    """The count, or the counts to search, in place of 1 to `max_features`."""
    balance: Searchable[Balance] = "none"
    """Class weights, up-sampling, down-sampling or SMOTE. Probabilities still reflect the real prevalence."""
    classifier: Searchable[Classifier] = "logistic"
    """`ridge` is logistic regression on every feature. `score` takes a provider's own class scores."""
    C: Searchable[Annotated[float, Field(gt=0, le=1e6)]] | None = None
    """Inverse penalty of the logistic models and SVMs. Default 0.1; `ridge` searches it; `svm_rbf` has 1."""
    params: dict[Classifier, dict[str, Any]] = Field(default_factory=dict)
    """scikit-learn's own parameters for a classifier, such as `{random_forest: {max_depth: [3, 6]}}`."""
    rule: Literal["best", "one_se"] = "best"
    """Take the best cross-validated AUC, or the fewest features within one standard error of it."""

    @model_validator(mode="after")
    def _score_stands_alone(self) -> Self:
        if isinstance(self.classifier, list) and "score" in self.classifier:
            raise ValueError(
                "'classifier: score' fits nothing, so it cannot be searched. Give it its own set."
            )
        return self

    def overridden_by(self, other: "ModelSettings | None") -> "ModelSettings":
        """These settings, with those that `other` states in their place."""
        return (
            self.model_copy(update={name: getattr(other, name) for name in other.model_fields_set})
            if other
            else self
        )


class FeatureSet(Settings):
    """The columns of one model. It may be written as a plain list of providers."""

    providers: Annotated[list[str], Field(min_length=1)]
    """Providers, the start of column names up to a dot (`net.embedding`), or patterns (`*_glcm_*`)."""
    model: ModelSettings | None = None
    """Settings that replace those under the pipeline's `model`, for this set."""
    fusion: Literal["early", "late"] = "early"
    """Pool the columns, or fit a model to each provider and a logistic model to their out-of-fold scores."""
    provider_models: dict[str, ModelSettings] = Field(default_factory=dict)
    """With late fusion, settings for the model of single providers."""

    @model_validator(mode="before")
    @classmethod
    def _from_list(cls, data: Any) -> Any:
        return {"providers": data} if isinstance(data, list) else data

    @model_validator(mode="after")
    def _members_exist(self) -> Self:
        if self.provider_models and self.fusion != "late":
            raise ValueError("provider_models needs 'fusion: late'. Use 'model' for pooled columns.")
        if unknown := sorted(set(self.provider_models) - set(self.providers)):
            raise ValueError(f"provider_models names '{unknown[0]}', which is not among the set's providers.")
        return self


class EvaluationSettings(IntervalSettings):
    """The split, the folds, the cutoff and further validation, shared by all feature sets."""

    test_size: Annotated[float, Field(gt=0, lt=1)] = 0.3
    """The share of patients held out, where the table has no `split`."""
    validation_size: Annotated[float, Field(ge=0, lt=1)] = 0.0
    """The share of patients set aside for validation as well. No coefficient is fitted to them."""
    folds: Annotated[int, Field(ge=3, le=50)] = 10
    """Cross-validation folds. Each outer fold tunes on the other folds."""
    cutoff: CutoffRule = "youden"
    """`youden`, a fixed probability such as 0.2, or `{sensitivity: 0.95}`."""
    leave_one_site_out: bool = False
    """Also predict each site from a model fitted to the other sites."""
    repeats: Annotated[int, Field(ge=1, le=1000)] = 1
    """Also repeat the whole fit on this many random splits, to show how much the test AUC owes to one."""
    permutations: Annotated[int, Field(ge=0, le=100_000)] = 0
    """Shuffles of the training labels, for a permutation test of the cross-validated AUC."""

    @field_validator("cutoff")
    @classmethod
    def _is_a_probability(cls, cutoff: CutoffRule) -> CutoffRule:
        if isinstance(cutoff, float) and not 0 < cutoff < 1:
            raise ValueError("a fixed cutoff is a probability between 0 and 1, such as 0.2")
        return cutoff

    @model_validator(mode="after")
    def _leaves_training_patients(self) -> Self:
        if self.test_size + self.validation_size >= 1:
            raise ValueError("test_size and validation_size leave no patients to train on")
        return self


class IccSettings(Settings):
    """The filter that drops features which change when the lesion is outlined again."""

    enabled: bool = True
    """Apply the filter when the table has features of repeat masks."""
    threshold: Annotated[float, Field(ge=0, lt=1)] = 0.75
    """A feature is kept if its ICC is above this for every kind of repeat."""
    form: Literal["ICC(1,1)", "ICC(2,1)", "ICC(3,1)"] = "ICC(2,1)"
    """Shrout and Fleiss's form: ICC(2,1) is absolute agreement, ICC(3,1) is consistency."""
    min_patients: Annotated[int, Field(ge=3)] = 10
    """Fewer training patients than this with a repeat is an error."""
