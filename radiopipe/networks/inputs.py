"""Lesion crops and spectral stacks as samples."""

from functools import partial

import numpy as np

from radiopipe.errors import InputError, listing
from radiopipe.imaging.crops import Region, crop_lesion, spread
from radiopipe.imaging.image import Image
from radiopipe.networks.samples import Arrays, Inputs, Samples, Scan
from radiopipe.networks.settings import LesionInput, SpectralInput

REGIONS = {
    "masked": "The lesion on black",
    "box": "The lesion's box",
    "both": "The lesion's box",
    "whole": "The whole image",
}
FITS = {"pad": "resized and padded with black", "stretch": "resized", "native": "padded with black"}


class LesionInputs(Inputs[LesionInput]):
    """One sample for each chosen frame, or two with `region: both`."""

    def images(self) -> list[str]:
        return [self.settings.image]

    def masks(self) -> list[str]:
        return [] if self.settings.region == "whole" else [self.settings.mask]

    def prepare(self, case: Scan, extras: bool = False) -> Samples:
        settings = self.settings
        image = case.image(settings.image)
        crop = partial(
            crop_lesion,
            image,
            case.mask(settings.mask, on=settings.image) if self.masks() else None,
            settings.size,
            frames=spread(image.frames, min(image.frames, settings.frames)),
            margin=settings.margin,
            fit=settings.fit,
            window=settings.window,
        )
        # On black the outline is plain; the box keeps the tissue around it, such as a shadow behind.
        regions: list[Region] = ["masked", "box"] if settings.region == "both" else [settings.region]
        return Samples({"image": np.concatenate([crop(region=each).pixels[0] for each in regions])[:, None]})

    def methods(self) -> str:
        settings = self.settings
        margin = f", with a {settings.margin:.0%} margin," if self.masks() and settings.margin else ""
        both = " It was scored as it is and with all but the lesion black, and the scores were averaged."
        return (
            f"{REGIONS[settings.region]}{margin} was {FITS[settings.fit]} to {settings.size} × "
            f"{settings.size} pixels.{both * (settings.region == 'both')} The score of a clip is the mean "
            f"over up to {settings.frames} frames."
        )


class SpectralInputs(Inputs[SpectralInput]):
    """One sample, in Hounsfield units, with NaN for the background outside the mask."""

    def images(self) -> list[str]:
        return [self.settings.image]

    def masks(self) -> list[str]:
        return [self.settings.mask]

    @property
    def energies(self) -> list[float]:
        """The energies of the channels, in keV."""
        return sorted(self.settings.use_kev or self.settings.energies_kev)

    def prepare(self, case: Scan, extras: bool = False) -> Samples:
        size = self.settings.size
        image = case.image(self.settings.image)
        mask = case.mask(self.settings.mask, on=self.settings.image)
        # Resizing values and outline apart keeps the background's marker from bleeding into the node.
        frames = self._frames(image)
        values = crop_lesion(image, mask, size, frames=frames, region="box", fit="stretch", window=None)
        outline = crop_lesion(Image.from_array(mask.array, mask.grid), mask, size, fit="stretch", window=None)
        return Samples({"image": np.where(outline.inside[:, None], values.pixels, np.float32("nan"))})

    def _frames(self, image: Image) -> list[int]:
        held = list(image.energies_kev or self.settings.energies_kev)
        if len(held) != image.frames:
            raise InputError(
                f"the image has {image.frames} frame(s), but {len(held)} energies are expected. Give one "
                "frame for each energy, or list yours in the network's input.energies_kev."
            )
        if missing := [energy for energy in self.energies if energy not in held]:
            raise InputError(
                f"the image holds {listing(f'{energy:g}' for energy in held)} keV and lacks {missing[0]:g} "
                "keV. Export that energy, or list yours in the network's input.energies_kev."
            )
        return [held.index(energy) for energy in self.energies]

    def picture(self, arrays: Arrays) -> np.ndarray:
        """The lowest energy, where iodine shows best."""
        return arrays["image"][:, 0]

    def methods(self) -> str:
        return (
            f"The node's largest slice at {', '.join(f'{energy:g}' for energy in self.energies)} keV was "
            f"cropped and resized bilinearly to {self.settings.size} × {self.settings.size} pixels."
        )
