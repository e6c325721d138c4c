"""Grad-CAM (Selvaraju et al., 2017): where a network found its evidence for a class."""

import numpy as np
import torch
from matplotlib import colormaps
from torch import Tensor

from radiopipe.imaging.crops import grey_limits, resize, to_unit
from radiopipe.networks.network import Network, reproducible
from radiopipe.networks.samples import Arrays

SIDE = 224  # pixels of each panel


def gradcam(network: Network, arrays: Arrays, target: int) -> np.ndarray:
    """The (SIDE, SIDE) map of one sample: ReLU(sum over channels of mean gradient * activation).

    The gradient is of the class's logit less the mean of all logits: what they share changes no probability.
    Frames of a clip are averaged, and streams are added.
    """
    maps: list[Tensor] = []

    def keep(module: object, inputs: object, output: Tensor) -> Tensor:
        maps.append(output.detach().requires_grad_())  # nothing before the tap needs a gradient
        return maps[-1].clone()

    # cuDNN's recurrent layers cannot be differentiated outside training.
    with reproducible(), network.tap.register_forward_hook(keep), torch.backends.cudnn.flags(enabled=False):
        logits = network(network.batch_of(arrays))[0]
        gradients = torch.autograd.grad(logits[target] - logits.mean(), maps)
    heat = np.zeros((SIDE, SIDE), np.float32)
    for activation, gradient in zip(maps, gradients, strict=True):
        evidence = (gradient.mean(dim=(-2, -1), keepdim=True) * activation.detach()).sum(dim=1)
        heat += resize(evidence.flatten(0, -3).mean(dim=0).cpu().numpy(), SIDE, SIDE)
    return np.maximum(heat, 0)


def overlay(picture: np.ndarray, heat: np.ndarray) -> np.ndarray:
    """The grey picture and, to its right, the same under the heat map, as 8-bit RGB."""
    grey = np.nan_to_num(to_unit(picture, grey_limits(picture.astype(np.float32))))
    plain = np.repeat(resize(grey, SIDE, SIDE)[..., None], 3, axis=2)
    strength = heat / (heat.max() or 1)
    opacity = 0.6 * np.sqrt(strength)[..., None]
    coloured = (1 - opacity) * plain + opacity * colormaps["turbo"](strength)[..., :3]
    return np.rint(255 * np.hstack([plain, coloured]).clip(0, 1)).astype(np.uint8)


def explain(networks: list[Network], arrays: Arrays, pictures: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """The networks' mean map over a case's most telling sample. `scores` is (sample, class).

    With two classes the map is of the positive one; with more, of the one called.
    """
    target = 1 if scores.shape[1] == 2 else int(scores.mean(axis=0).argmax())
    sample = int(scores[:, target].argmax())
    one = {name: array[sample : sample + 1] for name, array in arrays.items()}
    return overlay(pictures[sample], np.mean([gradcam(network, one, target) for network in networks], axis=0))
