"""A mammogram as its axillary patch, with the rest of the breast as extra negatives."""

import numpy as np

from radiopipe.imaging.mammogram_patches import cut_patches
from radiopipe.networks.samples import CASE_LABEL, Inputs, Samples, Scan
from radiopipe.networks.settings import MammogramInput


class MammogramInputs(Inputs[MammogramInput]):
    """The first sample is the axilla. The others have no axillary node, so they are of the negative class."""

    def images(self) -> list[str]:
        return [self.settings.image]

    def prepare(self, case: Scan, extras: bool = False) -> Samples:
        settings = self.settings
        image = case.image(settings.image)
        patches = cut_patches(image, settings.size, settings.patch_mm, settings.height_fraction)
        if not image.grid.spacing_known:
            case.note(f"With no pixel size, a patch is {settings.height_fraction:.0%} of the image's height.")
        if patches.breast.inverted:
            case.note("The mammogram showed tissue dark, and was inverted.")
        if patches.breast.upside_down:
            case.note("The mammogram had the pectoral muscle at the bottom, and was turned over.")
        pixels = patches.pixels if extras else patches.pixels[:1]
        return Samples({"image": pixels[:, None]}, np.array([CASE_LABEL] + [0] * (len(pixels) - 1)))

    def methods(self) -> str:
        settings = self.settings
        return (
            "Each mammogram was turned to one polarity and orientation, and blanked outside the breast's "
            f"contour. A {settings.patch_mm:g} mm patch ({settings.height_fraction:.0%} of the height, where "
            f"the pixel size was unknown) was cut at the pectoral corner, resized to {settings.size} × "
            f"{settings.size} pixels and standardised. Non-axillary patches came from a window that slid by "
            "half its side."
        )
