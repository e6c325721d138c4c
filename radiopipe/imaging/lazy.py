"""Decoding a file's frames on demand, and keeping what was decoded within a memory budget."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from enum import Enum, auto
from pathlib import Path
from typing import Any

import numpy as np

from radiopipe.errors import InputError
from radiopipe.imaging.geometry import check_size
from radiopipe.imaging.image import Box, Grid, Image

KEPT_BYTES = 300 * 2**20  # for each image; the latest array is kept whatever its size
AHEAD_BYTES = 100 * 2**20  # a box is widened up to this, over all frames, for whoever asks next

Reader = Callable[[Sequence[int], Box], Iterable[np.ndarray]]  # a (z, y, x) array for each ascending frame
Region = tuple[range, range, range]


class Access(Enum):
    """The least that a file must decode to reach a voxel."""

    SLICE = auto()
    FRAME = auto()
    ALL_FRAMES = auto()


class _Named(InputError):
    """An error that already names its file."""


@contextmanager
def naming(path: Path) -> Iterator[None]:
    """Turn whatever goes wrong in reading a file into an InputError that names it."""
    try:
        yield
    except InputError as error:
        if isinstance(error, _Named):
            raise
        raise _Named(f"{path}: {error}") from None
    except (FileNotFoundError, PermissionError) as error:
        raise _Named(f"{error.filename or path}: {error.strerror}. Check the path.") from None
    except MemoryError:
        raise
    except Exception as error:  # decoders raise every kind of exception on damaged files
        cause = " ".join(str(error).split())[:200] or type(error).__name__
        raise _Named(f"{path} is truncated or damaged ({cause}). Copy or export it again.") from error


def lazy_image(
    path: Path, grid: Grid, frames: int, read: Reader, access: Access, itemsize: int, **details: Any
) -> Image:
    """An image that calls `read` only for voxels that it has not kept. `itemsize` is a voxel's bytes."""
    check_size(grid.shape, frames)
    store = _Store(path, grid.shape, frames, read, access, itemsize)
    return Image(grid, store, frames, decode_stack=store.stack, **details)


def uncached(image: Image) -> Callable[[int, Box], np.ndarray]:
    """An image's `decode` that keeps nothing, for a caller that keeps frames within its own budget."""
    return image.decode.read_once if isinstance(image.decode, _Store) else image.decode


class _Store:
    def __init__(
        self, path: Path, shape: Sequence[int], frames: int, read: Reader, access: Access, itemsize: int
    ) -> None:
        self.path, self.shape, self.read, self.access = path, shape, read, access
        self.frames = range(frames)
        self.voxels_ahead = AHEAD_BYTES // (itemsize * frames)
        self.kept: dict[int, dict[Region, np.ndarray]] = {}  # the frame used last comes last
        self.kept_bytes = 0

    def __call__(self, index: int, box: Box) -> np.ndarray:
        return dict(self._parts([self.frames[index]], box))[self.frames[index]]

    def read_once(self, index: int, box: Box) -> np.ndarray:
        with naming(self.path):
            (array,) = self.read([index], box)
        return array

    def stack(self, indices: Sequence[int], box: Box) -> np.ndarray:
        order = np.array([self.frames[index] for index in indices])
        stack = None
        for index, part in self._parts(sorted(set(order.tolist())), box):
            if stack is None:
                stack = np.empty((len(order), *part.shape), part.dtype)
            stack = stack.astype(np.promote_types(stack.dtype, part.dtype), copy=False)
            stack[order == index] = part
        if stack is None:
            raise ValueError("no frames were asked for")
        return stack

    def _parts(self, indices: list[int], box: Box) -> Iterator[tuple[int, np.ndarray]]:
        """Each frame's box: first those that are kept, then the others in one pass over the file."""
        z, y, x = (range(size)[part] for size, part in zip(self.shape, box, strict=True))
        wanted, missing = (z, y, x), []
        for index in indices:
            if (part := self._recall(index, wanted)) is None:
                missing.append(index)
            else:
                yield index, part
        if not missing:
            return
        region = self._widen(wanted)
        reading: Sequence[int] = missing
        if self.access is Access.ALL_FRAMES and _voxels(region) <= self.voxels_ahead:
            reading = self.frames
        with naming(self.path):
            for index, array in zip(reading, self._read(reading, region), strict=True):
                self._keep(index, region, array)
                if index in missing:
                    yield index, array[_within(wanted, region)]

    def _recall(self, index: int, wanted: Region) -> np.ndarray | None:
        for region, array in self.kept.get(index, {}).items():
            if _holds(region, wanted):
                self.kept[index] = self.kept.pop(index)
                return array[_within(wanted, region)]
        return None

    def _read(self, indices: Sequence[int], region: Region) -> Iterable[np.ndarray]:
        if self.access is Access.SLICE:
            return (self._read_slices(index, region) for index in indices)
        return self.read(indices, _box(region))

    def _read_slices(self, index: int, region: Region) -> np.ndarray:
        """A region, with no slice read again that is kept."""
        z, y, x = region
        for held, array in self.kept.get(index, {}).items():
            shared = range(max(z.start, held[0].start), min(z.stop, held[0].stop))
            if shared and _holds(held, (shared, y, x)):
                below, above = (
                    [self._read_slices(index, (rest, y, x))] if rest else []
                    for rest in (range(z.start, shared.start), range(shared.stop, z.stop))
                )
                return np.concatenate([*below, array[_within((shared, y, x), held)], *above])
        (array,) = self.read([index], _box(region))
        return array

    def _widen(self, wanted: Region) -> Region:
        """The region grown as far as the budget allows, along the axes that cost nothing more to decode."""
        margin = max(self.shape)
        while True:
            margins = (0 if self.access is Access.SLICE else margin, margin, margin)
            z, y, x = (
                range(max(part.start - extra, 0), min(part.stop + extra, size))
                for part, extra, size in zip(wanted, margins, self.shape, strict=True)
            )
            if margin == 0 or len(self.frames) == 1 or _voxels((z, y, x)) <= self.voxels_ahead:
                return z, y, x
            margin = margin * 3 // 4

    def _keep(self, index: int, region: Region, array: np.ndarray) -> None:
        array.flags.writeable = False
        others = self._forget(index)
        held = {old: part for old, part in others.items() if not _holds(region, old)}
        if sum(part.nbytes for part in held.values()) + array.nbytes > KEPT_BYTES:
            held = {}
        self.kept[index] = held | {region: array}
        self.kept_bytes += sum(part.nbytes for part in self.kept[index].values())
        while self.kept_bytes > KEPT_BYTES and len(self.kept) > 1:
            self._forget(next(iter(self.kept)))

    def _forget(self, index: int) -> dict[Region, np.ndarray]:
        held = self.kept.pop(index, {})
        self.kept_bytes -= sum(part.nbytes for part in held.values())
        return held


def _voxels(region: Region) -> int:
    return math.prod(map(len, region))


def _holds(outer: Region, inner: Region) -> bool:
    return all(a.start <= b.start and b.stop <= a.stop for a, b in zip(outer, inner, strict=True))


def _box(region: Region) -> Box:
    z, y, x = (slice(part.start, part.stop) for part in region)
    return z, y, x


def _within(inner: Region, outer: Region) -> Box:
    z, y, x = (slice(a.start - b.start, a.stop - b.start, a.step) for a, b in zip(inner, outer, strict=True))
    return z, y, x
