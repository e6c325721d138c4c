"""The code behind each `type` of input and architecture in `settings`, imported on first use."""

from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

from radiopipe.networks.samples import Inputs
from radiopipe.networks.settings import ArchitectureSettings, InputSettings

if TYPE_CHECKING:
    from radiopipe.networks.network import Network, Task

INPUTS = {
    "lesion": "radiopipe.networks.inputs:LesionInputs",
    "spectral": "radiopipe.networks.inputs:SpectralInputs",
    "mammogram": "radiopipe.networks.mammogram_inputs:MammogramInputs",
    "ceus": "radiopipe.networks.ceus_inputs:CeusInputs",
}
ARCHITECTURES = {
    "timm": "radiopipe.networks.timm_network:TimmNetwork",
    "repvgg_cbam": "radiopipe.networks.repvgg:RepVggCbam",
    "space_squeeze": "radiopipe.networks.space_squeeze:SpaceSqueeze",
    "particle_space_time": "radiopipe.networks.particle_space_time:ParticleSpaceTime",
    "i3d": "radiopipe.networks.i3d:TwoStreamI3d",
}


def build_inputs(settings: InputSettings) -> Inputs[Any]:
    """The input preparation that the settings describe."""
    return resolve_name(INPUTS[settings.type])(settings)


def build_network(settings: ArchitectureSettings, task: "Task") -> "Network":
    """An untrained network."""
    return resolve_name(ARCHITECTURES[settings.type])(settings, task)
