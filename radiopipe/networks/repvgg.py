"""RepVGG with CBAM attention (Luo et al., doi:10.21203/rs.3.rs-4437751/v1)."""

from timm.layers.cbam import CbamModule
from timm.models.byobnet import RepVggBlock

from radiopipe.networks.network import Task
from radiopipe.networks.settings import RepVggCbamArchitecture
from radiopipe.networks.timm_network import TimmNetwork


class RepVggCbam(TimmNetwork):
    """CBAM sits between the summed branches and the ReLU, in stage 0 (the stem) and stage 4."""

    def __init__(self, settings: RepVggCbamArchitecture, task: Task) -> None:
        super().__init__(settings, task)
        for block in self.backbone.stem, self.backbone.stages[-1][-1]:
            block.attn = CbamModule(block.conv_kxk.out_channels)

    def simplify(self) -> None:
        """Fold each block's three branches and their batch norms into one 3 x 3 convolution."""
        for block in [module for module in self.modules() if isinstance(module, RepVggBlock)]:
            block.reparameterize()

    def methods(self) -> str:
        return (
            f"The network was {self.settings.model} (timm), {self._start()}, with CBAM attention before the "
            "ReLU of stages 0 and 4, and was re-parameterised for inference."
        )
