"""The settings of the contrast-ultrasound study's input and networks."""

from typing import Annotated, Literal

from pydantic import Field

from radiopipe.kinetics.flow_settings import FlowSettings
from radiopipe.settings import Settings

Units = Annotated[int, Field(ge=1, le=4096)]


class CeusInput(FlowSettings):
    """A contrast-enhanced clip's region on black, and its particle flow field."""

    type: Literal["ceus"] = "ceus"
    frames: int = Field(100, ge=2, le=1000)
    """Frames taken from the clip, evenly spaced."""
    size: int = Field(128, ge=16, le=512)
    """The side of each frame, in pixels."""
    flow_size: int = Field(32, ge=16, le=512)
    """The side of each flow field, in vectors."""


class StreamSettings(Settings):
    streams: Literal["both", "frames", "flow"] = "both"
    """What the network sees."""


class ParticleSpaceTimeArchitecture(StreamSettings):
    """A ConvNet and an LSTM for each stream, and a fusion layer with an l2,1 penalty."""

    type: Literal["particle_space_time"] = "particle_space_time"
    widths: list[Units] = Field([128, 64, 32, 16], min_length=1, max_length=4)
    """Channels of the 3 x 3 convolutions, each followed by 2 x 2 max pooling."""
    feature_width: Units = 1024
    """The width of each frame's feature vector."""
    lstm_widths: list[Units] = Field([512, 256], min_length=1, max_length=4)
    """Hidden units of the LSTM's layers."""
    fusion_width: Units = 128
    """Units of the fusion layer: the rows of its weights."""
    lambda2: float = Field(0.1, ge=0)
    """The factor of the l2,1 penalty, which switches whole units of the fusion layer off."""
    loss: Literal["squared", "cross_entropy"] = "squared"
    """The squared error of the probabilities, as in the paper, or the cross-entropy."""


class I3dArchitecture(StreamSettings):
    """An I3D-style baseline: a 3D Inception network for each stream, with their logits added."""

    type: Literal["i3d"] = "i3d"
    width: int = Field(64, ge=8, le=256, multiple_of=8)
    """Channels of the first convolution. Later layers have up to eight times as many."""
