"""The settings that the `perfusion` provider and the contrast-ultrasound networks share."""

from typing import Literal

from pydantic import Field

from radiopipe.settings import Settings


class FlowSettings(Settings):
    """Where a clip's contrast signal is, and how its particle flow is measured."""

    image: str = "image"
    """The manifest column of the clip."""
    mask: str = "mask"
    """The manifest column of the region of interest: one 2D mask, the size of a frame."""
    pane: Literal["whole", "left", "right", "top", "bottom"] = "whole"
    """Which half of a dual display shows contrast. A mask drawn on the other half is moved across."""
    pane_offset: int | None = Field(None, ge=1)
    """Pixels between the same point in the two panes. By default, half the frame."""
    pairs: int = Field(50, ge=1, le=1000)
    """Pairs of adjacent frames, spread evenly over the clip, whose flow is measured."""
    patch: int = Field(5, ge=3, le=32)
    """The side of the matched patches, in the clip's own pixels."""
    radius: int = Field(5, ge=1, le=32)
    """The largest displacement searched along each axis, in pixels for each frame."""
    epsilon: float = Field(1.0, ge=1e-6)
    """The grey level added to the denominator of the distance, (a − b)² / (b + epsilon)."""
