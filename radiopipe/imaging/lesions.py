"""Choosing one lesion from a mask that holds several."""

import numpy as np

from radiopipe.imaging.image import Mask


def largest_lesion(mask: Mask) -> Mask:
    """The largest group of voxels that touch by a face, an edge or a corner. Its notes say what was dropped.

    Of equally large lesions, the first in the array is taken.
    """
    from scipy.ndimage import label

    labels, lesions = label(mask.array[mask.bounds], np.ones((3, 3, 3), bool))
    if lesions == 1:
        return mask
    sizes = np.bincount(labels.ravel())[1:]
    array = np.zeros(mask.array.shape, bool)
    array[mask.bounds] = labels == sizes.argmax() + 1
    note = (
        f"The mask holds {lesions} separate lesions; the largest "
        f"({sizes.max():,} of {sizes.sum():,} voxels) was measured."
    )
    return Mask(array, mask.grid, (*mask.notes, note))
