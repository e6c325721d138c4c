"""Several files as the frames of one image."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from radiopipe.errors import InputError
from radiopipe.imaging.geometry import same_grid
from radiopipe.imaging.image import Box, Image
from radiopipe.imaging.lazy import Access, lazy_image, uncached


def join_frames(images: Sequence[Image], paths: Sequence[Path]) -> Image:
    """The frames of the images, in the order given. They must share one grid."""
    first = images[0]
    if len(images) == 1:
        return first
    for image, path in zip(images, paths, strict=True):
        if not same_grid(image.grid, first.grid):
            raise InputError(
                f"{path} has another size or position than {paths[0]}, so they are not frames of one image. "
                "Check the paths, or resample the files to one grid."
            )
    places = [(uncached(image), index) for image in images for index in range(image.frames)]

    def read(indices: Sequence[int], box: Box) -> Iterator[np.ndarray]:
        return (places[index][0](places[index][1], box) for index in indices)

    notes = tuple(dict.fromkeys(note for image in images for note in image.notes))
    joined = lazy_image(paths[0], first.grid, len(places), read, Access.FRAME, 4, notes=notes)
    return replace(joined, acquisition=first.acquisition, stored_2d=first.stored_2d)
