"""The block of voxels that follows the header of a NIfTI, NRRD or MetaImage file."""

import bz2
import io
import math
import weakref
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, Literal

import numpy as np
from isal import igzip, isal_zlib

from radiopipe.errors import InputError
from radiopipe.imaging.geometry import check_size
from radiopipe.imaging.image import Box, Grid, Image
from radiopipe.imaging.lazy import Access, lazy_image
from radiopipe.imaging.values import rescale, to_grey

Encoding = Literal["raw", "gzip", "zlib", "bzip2", "text"]
CHUNK_BYTES = 2**20
MAX_DEFLATE_RATIO = 1032  # the format cannot pack tighter, so a larger claim means a short file


@dataclass(frozen=True)
class Block:
    """Voxels stored as (frame, z, y, x) or, where `interleaved`, as (z, y, x, frame).

    The encoded stream begins at byte `start` of the file, and the voxels `skip` bytes into the stream.
    With `colour`, the interleaved frames are the channels of one RGB or RGBA frame.
    """

    path: Path
    dtype: np.dtype
    frames: int = 1
    interleaved: bool = False
    colour: bool = False
    encoding: Encoding = "raw"
    start: int = 0
    skip: int = 0
    slope: float = 1.0
    intercept: float = 0.0


def block_image(block: Block, grid: Grid, **details: Any) -> Image:
    """The image whose voxels are in the block. `details` are further fields of `Image`."""
    check_size(grid.shape, block.frames)
    reader = _BlockReader(block, grid.shape)
    held = block.path.stat().st_size - block.start
    most = {"raw": held, "text": held * 8, "bzip2": math.inf}.get(block.encoding, held * MAX_DEFLATE_RATIO)
    if reader.end > most:
        raise InputError(
            f"the file is truncated: {held:,} bytes cannot hold the {reader.end:,} that its header promises. "
            "Copy or export it again."
        )
    if block.encoding == "raw":
        access = Access.FRAME if block.interleaved else Access.SLICE
    else:
        access = Access.ALL_FRAMES if block.interleaved else Access.FRAME
        if access is Access.FRAME and block.frames > 1 and not _ends_with_length(block, reader.end):
            reader.finish()  # its first frames could be read without the cut at its end ever showing
    itemsize = block.dtype.itemsize if (block.slope, block.intercept) == (1, 0) else 8
    frames = 1 if block.colour else block.frames
    return lazy_image(block.path, grid, frames, reader.read, access, itemsize, **details)


def _ends_with_length(block: Block, length: int) -> bool:
    """Whether the file ends as a whole gzip stream of this length does."""
    with block.path.open("rb") as file:
        file.seek(-4, io.SEEK_END)
        return int.from_bytes(file.read(4), "little") == length % 2**32


class _BlockReader:
    """Keeps its place in a compressed stream, so that frames read in order are decompressed once."""

    def __init__(self, block: Block, shape: tuple[int, int, int]) -> None:
        self.block, self.shape = block, shape
        self.end = block.skip + math.prod(shape) * block.frames * block.dtype.itemsize
        self.stream: IO[bytes] | None = None
        self.position = 0
        self.close: Any = lambda: None

    def read(self, frames: Sequence[int], box: Box) -> Iterator[np.ndarray]:
        block = self.block
        if block.colour:
            yield to_grey(np.moveaxis(self._interleaved(range(block.frames), box), 0, -1))
            return
        parts = self._interleaved(frames, box) if block.interleaved else (self._frame(i, box) for i in frames)
        for part in parts:
            yield rescale(part, block.slope, block.intercept)

    def _frame(self, index: int, box: Box) -> np.ndarray:
        z, y, x = box
        first = (index * self.shape[0] + z.start) * math.prod(self.shape[1:])
        slab = self._take(first, (z.stop - z.start, *self.shape[1:]))
        if index == self.block.frames - 1:
            self.finish()
        return np.ascontiguousarray(slab[:, y, x]) if slab[:, y, x].size < slab.size else slab

    def _interleaved(self, frames: Sequence[int], box: Box) -> np.ndarray:
        z, y, x = box
        layout = (*self.shape[1:], self.block.frames)
        stack = np.empty((len(frames), *(p.stop - p.start for p in box)), self.block.dtype.newbyteorder("="))
        for place, index in enumerate(range(z.start, z.stop)):
            stack[:, place] = np.moveaxis(self._take(index * math.prod(layout), layout)[y, x], -1, 0)[frames]
        self.finish()
        return stack

    def _take(self, first: int, shape: tuple[int, ...]) -> np.ndarray:
        """The array of this shape that begins at the `first` stored value."""
        dtype = self.block.dtype
        self._seek(self.block.skip + first * dtype.itemsize)
        array = np.empty(shape, dtype)
        self._fill(array.reshape(-1).view(np.uint8).data)
        return array if dtype.isnative else array.byteswap(inplace=True).view(dtype.newbyteorder("="))

    def _seek(self, position: int) -> None:
        if self.stream is None or position < self.position:
            self.close()
            file = self.block.path.open("rb")
            self.close = weakref.finalize(self, file.close)
            file.seek(self.block.start)
            self.stream, self.position = _decoded(file, self.block), 0
        if self.block.encoding == "raw":
            self.stream.seek(self.block.start + position)
            self.position = position
        spare = memoryview(bytearray(min(position - self.position, CHUNK_BYTES)))
        while self.position < position:
            self._fill(spare[: position - self.position])

    def _fill(self, target: memoryview) -> None:
        stream: Any = self.stream
        self.stream = None  # a failure leaves the stream at an unknown place
        for start in range(0, len(target), CHUNK_BYTES):
            chunk = target[start : start + CHUNK_BYTES]
            if stream.readinto(chunk) < len(chunk):
                raise EOFError("it ends before its last voxel")
        self.stream = stream
        self.position += len(target)

    def finish(self) -> None:
        """Read to the end, where the checksum is."""
        self._seek(self.end)
        stream, self.stream = self.stream, None
        if stream:
            stream.read(1)
        self.close()


def _decoded(file: IO[bytes], block: Block) -> Any:
    match block.encoding:
        case "gzip":
            return igzip.GzipFile(fileobj=file)
        case "zlib":
            return io.BufferedReader(_ZlibStream(file))
        case "bzip2":
            return bz2.BZ2File(file)
        case "text":
            return io.BytesIO(np.array(file.read().replace(b",", b" ").split(), block.dtype).tobytes())
    return file


class _ZlibStream(io.RawIOBase):
    def __init__(self, file: IO[bytes]) -> None:
        self.file, self.inflater = file, isal_zlib.decompressobj()

    def readable(self) -> bool:
        return True

    def readinto(self, target: Any) -> int:
        while not self.inflater.eof:
            packed = self.inflater.unconsumed_tail or self.file.read(2**16)
            if data := self.inflater.decompress(packed, len(target)):
                target[: len(data)] = data
                return len(data)
            if not packed and not self.inflater.eof:
                raise EOFError("its compressed data end early")
        return 0
