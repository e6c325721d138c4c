"""How a network was trained, in sentences for a report."""

from pathlib import Path
from typing import Any

from radiopipe.errors import listing
from radiopipe.networks.record import Record
from radiopipe.networks.settings import AugmentSettings, TrainingSettings

CHECKPOINTS = {
    "loss": "the epoch with the lowest validation loss",
    "auc": "the epoch with the highest validation AUC",
    "last": "the last epoch",
}


def describe_choice(choice: dict[str, Any]) -> str:
    """A search's combination in words. Of a local path, only the last part shows."""

    def plain(value: Any) -> str:
        if isinstance(value, dict):
            return f"({describe_choice(value)})"
        return Path(value).name if isinstance(value, str) else str(value)

    return ", ".join(
        f"{key.split('.')[-1].replace('_', ' ')} {plain(value)}" for key, value in choice.items()
    )


def describe_training(record: Record) -> str:
    """The schedule, the search and the protection against leakage."""
    settings, members = record.members[0].settings, record.members
    sentences = [
        f"It had {record.parameters:,} parameters.",
        f"It was fine-tuned from the network '{settings.start_from}'." if settings.start_from else "",
        _schedule(settings.training),
        _augmentation(settings.augment),
    ]
    if members[0].trials:
        inner = record.settings.search_folds
        judge = f"{inner}-fold cross-validated loss" if inner > 1 else "validation loss"
        winners = "; ".join(dict.fromkeys(describe_choice(member.choice) for member in members))
        sentences.append(f"Of {len(members[0].trials)} candidates, the lowest {judge} chose: {winners}.")
    kept = CHECKPOINTS[settings.training.checkpoint]
    if len(members) == 1:
        sentences.append(
            f"One network trained on {len(members[0].trained_on)} patients and kept {kept}, with "
            f"{len(members[0].stopped_on)} other patients for validation."
        )
    else:
        sentences.append(
            f"A network was trained for each of {len(members)} folds of the training patients, and kept "
            f"{kept}, with {settings.validation_fraction:.0%} of its own patients for validation. A training "
            "patient's score came from the network that never met them; others got the mean of all folds."
        )
    return " ".join(filter(None, sentences))


def _schedule(training: TrainingSettings) -> str:
    parts = [
        f"learning rate {training.learning_rate:g}",
        f"multiplied by {training.step_factor:g} every {training.step_epochs} epochs"
        * bool(training.step_epochs),
        "cosine decay" * training.cosine,
        f"weight decay {training.weight_decay:g}" * bool(training.weight_decay),
        f"batches of up to {training.batch_size}",
    ]
    optimiser = "Adam" if training.optimiser == "adam" else f"SGD with momentum {training.momentum:g}"
    stop = f", stopping after {training.patience} without gain" if training.patience else ""
    return f"Training used {optimiser} ({', '.join(filter(None, parts))}) for {training.epochs} epochs{stop}."


def _augmentation(augment: AugmentSettings) -> str:
    used = {
        "flips": augment.flip_horizontal or augment.flip_vertical,
        "quarter turns": augment.quarter_turn,
        f"rotations within ±{augment.degrees:g}°": augment.rotate,
        "sharpening": augment.sharpen,
        "noise": augment.noise,
        "changes of contrast": augment.contrast,
        "four-fold flipping and rotation that balanced the classes": augment.fourfold,
    }
    names = [name for name, chance in used.items() if chance]
    return f"Images were augmented by: {listing(names)}." if names else ""
