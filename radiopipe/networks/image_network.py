"""The grey scale that networks of one image share."""

import numpy as np
import torch

from radiopipe.errors import InputError
from radiopipe.networks.network import Network, Task
from radiopipe.networks.samples import Arrays


class ImageNetwork(Network):
    """A network of the array `image`, with background-aware normalisation.

    A value p becomes (p - p_min) / SD, and background (NaN) becomes 0. Both figures come from the training
    samples' other pixels, over all channels together, so the shape of a spectral curve survives.
    """

    low: torch.Tensor
    deviation: torch.Tensor
    centre: torch.Tensor  # the mean after normalisation

    def __init__(self, task: Task) -> None:
        super().__init__()
        if len(task.shapes.get("image", ())) != 3:
            raise InputError("this architecture takes 2D images. Choose another, or another input type.")
        self.channels, self.size, _ = task.shapes["image"]
        for name, start in [("low", 0.0), ("deviation", 1.0), ("centre", 0.0)]:
            self.register_buffer(name, torch.tensor(start))

    def calibrate(self, arrays: Arrays, rows: np.ndarray) -> None:
        low, moments = np.inf, np.zeros(3)
        for row in rows:
            image = arrays["image"][row]
            values = image[~np.isnan(image)].astype(np.float64)
            low = values.min(initial=low)
            moments += values.size, values.sum(), np.square(values).sum()
        _, mean, square = moments / moments[0]
        deviation = np.sqrt(max(square - mean**2, 0)) or 1.0
        self.low.fill_(low)
        self.deviation.fill_(deviation)
        self.centre.fill_((mean - low) / deviation)

    def normalise(self, arrays: Arrays) -> Arrays:
        image = torch.from_numpy(arrays["image"].astype(np.float32))
        return {"image": image.sub_(self.low.item()).div_(self.deviation.item()).nan_to_num_(0).numpy()}
