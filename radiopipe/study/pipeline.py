"""The pipeline file, as typed settings."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from pydantic import Field, ValidationInfo, field_validator, model_validator

from radiopipe.cohort.exclusion import Exclusion
from radiopipe.cohort.labels import OutcomeSettings
from radiopipe.errors import InputError, suggestion
from radiopipe.modelling.settings import EvaluationSettings, FeatureSet, IccSettings, ModelSettings
from radiopipe.networks.settings import NetworkSettings
from radiopipe.report.settings import ReportSettings
from radiopipe.settings import Settings, read_yaml, validate

if TYPE_CHECKING:
    from radiopipe.providers.base import Provider

# What `run` keeps in its folder beside the results.
RUN_ENTRIES = (
    "networks",
    "features.csv",
    "features.json",
    "features.repeats.csv",
    "features.cache",
    "features.files",
    "cohort",  # the demo's images
)
_PYRADIOMICS_KEYS = {"setting", "imageType", "featureClass", "voxelSetting"}
_PACKAGE = Path(__file__).parents[1]
# A wheel holds the pipelines inside the package; a checkout, beside it.
SHIPPED = _PACKAGE / "pipelines" if (_PACKAGE / "pipelines").is_dir() else _PACKAGE.parent / "pipelines"


class Pipeline(Settings):
    """A whole study. Every section is optional."""

    providers: dict[str, dict[str, Any]] = Field(default_factory=lambda: {"radiomics": {"type": "radiomics"}})
    """Each provider's `type` and settings. Its name prefixes its columns."""
    networks: dict[str, NetworkSettings] = Field(default_factory=dict)
    """Networks to train, for providers of the type `network`."""
    outcome: OutcomeSettings = Field(default_factory=OutcomeSettings)
    """The outcome's column and classes."""
    exclude: list[Exclusion] = Field(default_factory=list)
    """Rules that leave cases out."""
    meta: list[str] = Field(default_factory=list)
    """Manifest columns that describe the patients in Table 1, where present. They are never fitted on."""
    icc: IccSettings = Field(default_factory=IccSettings)
    """The filter by agreement between repeat masks."""
    feature_sets: dict[str, FeatureSet] = Field(default_factory=dict)
    """Models to fit and compare on one split. The first is the primary one. Default: one, of all features."""
    model: ModelSettings = Field(default_factory=ModelSettings)
    """Selection and classifier."""
    evaluation: EvaluationSettings = Field(default_factory=EvaluationSettings)
    """Split, folds, cutoff and intervals."""
    report: ReportSettings = Field(default_factory=ReportSettings)
    """The report's wording."""
    seed: int = Field(0, ge=0, lt=2**31)
    """Seeds the split, the folds, the networks and the bootstrap. `--seed` replaces it."""

    _source: str = "pipeline"
    _folder: Path = Path()
    _is_parameter_file: bool = False

    @property
    def is_parameter_file(self) -> bool:
        """Whether it was read from a pyradiomics parameter file."""
        return self._is_parameter_file

    @model_validator(mode="before")
    @classmethod
    def _drop_empty_sections(cls, data: Any) -> Any:
        """A section whose lines are all commented out is read as null."""
        if not isinstance(data, dict):
            return data
        return {key: value for key, value in data.items() if value is not None or key not in cls.model_fields}

    @field_validator("exclude", "meta", mode="before")
    @classmethod
    def _one_or_many(cls, value: Any, info: ValidationInfo) -> Any:
        items = value if isinstance(value, list) else [value]
        is_rule = info.field_name == "exclude"
        return [{"column": item} if is_rule and isinstance(item, str) else item for item in items]

    @field_validator("providers")
    @classmethod
    def _check_providers(cls, providers: dict[str, dict[str, Any]]) -> dict[str, dict[str, Any]]:
        if not providers:
            raise ValueError("name at least one provider, or leave the section out")
        for name in providers:
            if not re.fullmatch(r"\w[\w-]*", name) or name.lower() == "meta":
                raise ValueError(
                    f"'{name}' cannot name a provider. Use letters, digits, - and _, but not 'meta'"
                )
        typed = {name: {"type": name, **entry} for name, entry in providers.items()}
        for entry in typed.values():
            entry["type"] = str(entry.pop("Type", entry["type"])).lower()
        return typed

    @model_validator(mode="after")
    def _check_feature_sets(self) -> Self:
        if "providers" not in self.model_fields_set:
            return self  # the sets name columns of a table made elsewhere
        for name, members in self.feature_sets.items():
            for prefix in (member.partition(".")[0] for member in members.providers):
                if prefix not in self.providers and "*" not in prefix:
                    hint = suggestion(prefix, self.providers)
                    raise ValueError(f"feature_sets.{name}: there is no provider '{prefix}'. {hint}")
        return self

    @property
    def needed_columns(self) -> list[str]:
        """The columns beside the outcome that fitting cannot do without."""
        return [rule.column for rule in self.exclude if not rule.optional] + self.evaluation.readers

    def build_providers(self) -> "list[Provider[Any]]":
        """The providers, with their settings checked."""
        from radiopipe.providers.registry import build_provider

        return [
            build_provider(name, entry, self._source, self._folder) for name, entry in self.providers.items()
        ]

    def on_synthetic_data(self) -> Self:
        """The pipeline with reports that say that their data are generated."""
        return self.model_copy(update={"report": self.report.model_copy(update={"synthetic": True})})

    def with_options(
        self, label: str | None = None, positive: object = None, seed: int | None = None
    ) -> Self:
        """The pipeline with a command's --label, --positive and --seed applied."""
        chosen = self.seed if seed is None else validate(Pipeline, {"seed": seed}, "--seed").seed
        return self.model_copy(update={"outcome": self.outcome.override(label, positive), "seed": chosen})


PipelineLike = str | Path | Mapping[str, Any] | Pipeline | None


def shipped_pipelines() -> list[str]:
    """The names that `-p` takes in place of a file."""
    return sorted(path.stem for path in SHIPPED.glob("*.yaml"))


def load_pipeline(pipeline: PipelineLike = None) -> Pipeline:
    """Settings from a pipeline file or name, a pyradiomics parameter file, or a mapping."""
    if isinstance(pipeline, Pipeline):
        return pipeline
    if pipeline is None or isinstance(pipeline, Mapping):
        data, source, folder = dict(pipeline or {}), "pipeline", Path.cwd()
    else:
        path = _find(pipeline)
        data, source, folder = read_yaml(path), str(pipeline), path.absolute().parent
    is_parameters = bool(_PYRADIOMICS_KEYS & data.keys()) and not Pipeline.model_fields.keys() & data.keys()
    if is_parameters:
        data = {"providers": {"radiomics": {"type": "radiomics", "params": data, "as_pyradiomics": True}}}
    loaded = validate(Pipeline, data, source, folder)
    loaded._source, loaded._folder, loaded._is_parameter_file = source, folder, is_parameters
    return loaded


def _find(name: str | Path) -> Path:
    for path in (Path(name), SHIPPED / f"{name}.yaml"):
        if path.is_file():
            return path
    hint = suggestion(str(name), shipped_pipelines())
    raise InputError(f"{name}: no such pipeline file, and no pipeline of that name is shipped. {hint}")
