"""Undecimated wavelet bands of the VOI, equal bit for bit to pyradiomics's of the whole image.

As there, each odd axis is made even by repeating its first sample at the end, the image then wraps
around, and deeper levels filter the approximation again with the same, undilated, taps.
"""

from functools import cache, partial

import numpy as np

from radiopipe.radiomics.params import Setting
from radiopipe.radiomics.scan import Scan, Voi, along, pieces, shift
from radiopipe.radiomics.taps import weighted_sums


def wavelet(scan: Scan, voi: Voi, setting: Setting) -> dict[str, np.ndarray]:
    """The VOI's values in each band. A band's letters are for x, y and z, in that order."""
    slabs = []
    for slab in pieces(len(voi.mask), voi.mask[0].size, least=16):
        box = shift((slab, *voi.box[1:]), [voi.corner[0], 0, 0])
        slabs.append(_bands(scan, Voi(voi.mask[slab], box, voi.grid), setting))
    return {name: np.concatenate([slab[name] for slab in slabs]) for name in slabs[0]}


def _bands(scan: Scan, voi: Voi, setting: Setting) -> dict[str, np.ndarray]:
    axes = [axis for axis in reversed(scan.axes) if axis != setting.across]
    precision = np.float32 if scan.dtype == np.float32 else np.float64
    taps = _taps(setting.wavelet, precision)
    depth = setting.start_level + setting.level
    plans = {axis: _plan(voi.box[axis], scan.grid.shape[axis], taps.shape[1], depth) for axis in axes}
    wanted = [np.arange(side.start, side.stop) for side in voi.box]

    def positions(step: int) -> list[np.ndarray]:
        return [plans[axis][0][step] if axis in plans else wanted[axis] for axis in range(3)]

    def in_voi(band: np.ndarray, step: int) -> np.ndarray:
        if step < depth:
            band = _take(band, list(map(np.searchsorted, positions(step), wanted)))
        return band[voi.mask]

    first = [indices % size for indices, size in zip(positions(0), scan.grid.shape, strict=True)]
    approximation = scan.rescale(_take(scan.array, first))
    images: dict[str, np.ndarray] = {}
    for step in range(depth):
        bands = {"": approximation}
        for axis in axes:
            sources = plans[axis][1][step]
            weights = np.broadcast_to(taps[:, None], (2, *sources.shape))
            split = partial(weighted_sums, sources=sources, weights=weights)
            bands = {
                name + letter: half
                for name, band in bands.items()
                for letter, half in zip("LH", along(band, axis, split, precision), strict=True)
            }
        approximation = bands.pop("L" * len(axes))
        if (level := step + 1 - setting.start_level) > 0:
            prefix = f"wavelet{level if level > 1 else ''}-"
            images |= {prefix + name: in_voi(band, step + 1) for name, band in bands.items()}
    return images | {prefix + "L" * len(axes): in_voi(approximation, depth)}


def _plan(side: slice, size: int, length: int, depth: int) -> tuple[list[np.ndarray], list[np.ndarray]]:
    """Along one axis: the positions needed at each step, and where each output's taps are among them."""
    positions, sources = [np.arange(side.start, side.stop)], list[np.ndarray]()
    for _ in range(depth):
        taps = (positions[0][:, None] + length // 2 - np.arange(length)) % (size + size % 2)
        positions.insert(0, np.bincount(taps.ravel()).nonzero()[0])
        sources.insert(0, np.searchsorted(positions[0], taps))
    return positions, sources


def _take(array: np.ndarray, indices: list[np.ndarray]) -> np.ndarray:
    """`array[np.ix_(*indices)]`, by slicing wherever the indices are consecutive."""
    is_run = [bool((np.diff(each) == 1).all()) for each in indices]
    array = array[
        tuple(
            slice(each[0], each[-1] + 1) if run else slice(None)
            for each, run in zip(indices, is_run, strict=True)
        )
    ]
    for axis, each in enumerate(indices):
        if not is_run[axis]:
            array = array[(slice(None),) * axis + (each,)]
    return array


@cache
def _taps(name: str, precision: type) -> np.ndarray:
    """The low-pass and high-pass taps. An impulse gives them as PyWavelets rounds them in that precision."""
    import pywt

    length = pywt.Wavelet(name).dec_len
    impulse: np.ndarray = np.zeros(length, precision)
    impulse[length // 2] = 1
    return np.array(pywt.swt(impulse, name, level=1)[0])
