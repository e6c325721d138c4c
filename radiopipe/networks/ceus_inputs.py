"""A contrast-enhanced ultrasound clip as one sample of frames and flow."""

import numpy as np

from radiopipe.imaging.crops import crop_lesion, fit_square, spread
from radiopipe.kinetics.flow_field import contrast_region, flow_field
from radiopipe.networks.ceus_settings import CeusInput
from radiopipe.networks.samples import Inputs, Samples, Scan


class CeusInputs(Inputs[CeusInput]):
    """`frames` is 8-bit (1, frame, 1, y, x). `flow` is (1, pair, 2, y, x), y then x, and 0 where unknown.

    Velocity is in sides of the square picture per second, so clips without a pixel size agree with the rest.
    """

    def images(self) -> list[str]:
        return [self.settings.image]

    def masks(self) -> list[str]:
        return [self.settings.mask]

    def prepare(self, case: Scan, extras: bool = False) -> Samples:
        settings = self.settings
        clip = case.image(settings.image)
        region = contrast_region(clip, case.mask(settings.mask, on=settings.image), settings)
        field = flow_field(clip, region, settings)
        case.note(*region.notes, *field.notes)
        pixels = crop_lesion(clip, region, settings.size, frames=spread(clip.frames, settings.frames)).pixels

        pixel_mm = np.array(clip.grid.spacing[1:])
        side_mm = (pixel_mm * field.inside.shape * settings.patch).max()
        velocity = np.nan_to_num(field.velocity) * (pixel_mm / side_mm)[:, None, None]
        flow = [[fit_square(part, settings.flow_size, pixel_mm) for part in pair] for pair in velocity]
        frames = np.rint(255 * pixels[:, :, None]).astype(np.uint8)
        return Samples({"frames": frames, "flow": np.array([flow], np.float32)})

    def methods(self) -> str:
        settings = self.settings
        return (
            f"The region of interest was set on black in {settings.frames} evenly spaced frames of "
            f"{settings.size} × {settings.size} pixels. Its particle flow was measured in {settings.pairs} "
            f"pairs of adjacent frames, by matching {settings.patch} × {settings.patch} patches within "
            f"{settings.radius} pixels under a speckle noise model, with sub-pixel refinement."
        )
