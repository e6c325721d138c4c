"""Pretrained timm models, by name or from local files. torch is imported only when one is loaded."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import AfterValidator, Field, ValidationInfo

from radiopipe.errors import SetupError, require_extra, suggestion
from radiopipe.settings import beside_settings

if TYPE_CHECKING:
    from torch import nn

CHECKPOINT_ENDINGS = (".safetensors", ".pth", ".pt", ".bin")


def _resolve_folder(model: str, info: ValidationInfo) -> str:
    text = model.removeprefix("local-dir:")
    path = beside_settings(Path(text), info)
    is_path = text != model or text.startswith((".", "~")) or path.is_dir()
    return str(path) if is_path or text.endswith(CHECKPOINT_ENDINGS) else model


ModelName = Annotated[str, Field(min_length=1), AfterValidator(_resolve_folder)]
"""For settings: a timm name, a Hugging Face repository, or a folder, which becomes an absolute path."""


def local_files(model: str, weights: Path | None = None) -> list[Path]:
    """The local folder and checkpoint, if any, that a backbone is read from."""
    return [path for path in (Path(model), weights) if path and path.is_absolute()]


def load_backbone(
    model: str,
    weights: Path | None = None,
    *,
    pretrained: bool = True,
    classes: int = 0,
    channels: int = 3,
    size: int | None = None,
    **options: Any,
) -> "nn.Module":
    """A timm model with a fresh head for `classes`, or with none (0), which gives pooled features.

    `model` is a `ModelName`. `weights` is a checkpoint, or its folder, that stands in for the download.
    Weights that are missing, or that fit only in part, are an error. `pretrained=False` builds the
    architecture alone. `size` is the input's side, which transformers must know. `options` go to timm.
    """
    require_extra("deep", f"The network '{model}'", "torch", "timm")
    import timm
    import torch

    source = _source(model)
    options |= {"in_chans": channels, "num_classes": 0}
    try:
        with torch.device("meta"):
            config: Any = timm.create_model(source, **options).pretrained_cfg
        if size and config.get("fixed_input_size"):
            options["img_size"] = size
        if pretrained and (local := local_files(model, weights)):
            options["pretrained_cfg_overlay"] = _strict_overlay(local[-1], config)
        network: Any = timm.create_model(source, pretrained=pretrained, **options)
    except SetupError:
        raise
    except Exception as error:  # timm, torch, safetensors and the hub's client each raise their own kinds
        raise SetupError(_failure(model, weights, error)) from error
    network.pretrained_cfg.pop("state_dict", None)
    if classes:
        network.reset_classifier(classes)
    return network


def _source(model: str) -> str:
    """The name as timm wants it."""
    import timm

    path = Path(model)
    if path.is_absolute():
        if not (path / "config.json").is_file():
            raise SetupError(
                f"{path} is not a timm model's folder, which holds config.json and the weights. For a lone "
                "checkpoint, give the architecture's name as 'model' and the file as 'weights'."
            )
        return f"local-dir:{path}"
    name = model.removeprefix("timm/")
    if "/" in name:
        return name if ":" in name else f"hf-hub:{name}"
    if not timm.is_model(name):
        raise SetupError(f"timm has no model '{name}'. {suggestion(name.split('.')[0], timm.list_models())}")
    return name


def _strict_overlay(path: Path, config: dict[str, Any]) -> dict[str, Any]:
    """Make timm load a checkpoint strictly. If it drops the head itself, it lets missing layers pass."""
    from timm.models import load_state_dict

    if path.is_dir():
        found = (file for ending in CHECKPOINT_ENDINGS for file in sorted(path.glob(f"*{ending}")))
        path = next(found, path / "model.safetensors")
    if not path.is_file():
        raise SetupError(f"{path}: no such file of weights. Check the path.")
    heads = config.get("classifier") or ()
    prefixes = tuple(f"{head}." for head in ([heads] if isinstance(heads, str) else heads))
    state = {key: value for key, value in load_state_dict(str(path)).items() if not key.startswith(prefixes)}
    if not state:
        raise SetupError(f"{path} holds no weights of a backbone. Give the checkpoint of a whole model.")
    return {"source": "", "state_dict": state, "num_classes": 0, "custom_load": False}


def _failure(model: str, weights: Path | None, error: Exception) -> str:
    cause = " ".join(str(error).split())[:240]
    if local := local_files(model, weights):
        return f"{local[-1]}: cannot load '{model}' from it ({cause}). Give a whole checkpoint of that model."
    return (
        f"Cannot load the pretrained weights of '{model}' ({cause}). Check the name and the connection to "
        "Hugging Face, or download the weights elsewhere and name the file in the setting 'weights'."
    )
