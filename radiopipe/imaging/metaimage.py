"""MetaImage files: `.mha`, and `.mhd` with its data file."""

import math
from pathlib import Path

import numpy as np

from radiopipe.errors import InputError
from radiopipe.imaging.geometry import check_size, grid_from_axes, unplaced_grid
from radiopipe.imaging.image import Image
from radiopipe.imaging.raw import Block, Encoding, block_image

_TYPES = {
    "CHAR": "i1", "UCHAR": "u1", "SHORT": "i2", "USHORT": "u2", "INT": "i4", "UINT": "u4", "LONG": "i4",
    "ULONG": "u4", "LONG_LONG": "i8", "ULONG_LONG": "u8", "FLOAT": "f4", "DOUBLE": "f8",
}  # fmt: skip


def _read_header(path: Path) -> tuple[dict[str, str], Path, int]:
    """The fields, the file that holds the voxels, and the byte at which they begin."""
    fields: dict[str, str] = {}
    with path.open("rb") as file:
        while "ElementDataFile" not in fields:
            if not (line := file.readline(2**20).decode(errors="replace")):
                raise EOFError("its header does not end")
            name, _, value = line.partition("=")
            fields[name.strip()] = value.strip()
        source = fields["ElementDataFile"]
        if source.startswith("LIST") or "%" in source:
            raise InputError("the voxels are spread over several files. Save the image as one .mha file.")
        return (fields, path, file.tell()) if source.upper() == "LOCAL" else (fields, path.parent / source, 0)


def open_metaimage(path: Path) -> Image:
    """Open a 2D or 3D image. A fourth axis, or several channels, are its frames or colours."""
    fields, source, start = _read_header(path)
    sizes = [int(size) for size in fields["DimSize"].split()]
    rank, channels = len(sizes), int(fields.get("ElementNumberOfChannels", 1))
    if not 2 <= rank <= (4 if channels == 1 else 3):
        raise InputError("expected two or three axes in space, and at most one more. Save it so.")
    shape, frames = [*sizes, 1][2::-1], channels * math.prod(sizes[3:])
    check_size(shape, frames)

    def numbers(*names: str) -> list[float]:
        return [float(word) for word in next((fields[n] for n in names if n in fields), "").split()]

    def flag(*names: str) -> bool:
        return any(fields.get(name, "").lower() in ("true", "1") for name in names)

    if spacing := numbers("ElementSpacing", "ElementSize"):
        axes = np.reshape(numbers("TransformMatrix", "Orientation", "Rotation") or np.eye(rank), (rank, rank))
        origin = numbers("Offset", "Position", "Origin") or [0.0] * rank
        grid = grid_from_axes(shape, (axes * np.array(spacing)[:, None])[:3, :3], origin[:3])
    else:
        grid = unplaced_grid(shape)
    order = ">" if flag("BinaryDataByteOrderMSB", "ElementByteOrderMSB") else "<"
    dtype = np.dtype(order + _TYPES[fields["ElementType"].removeprefix("MET_").removesuffix("_ARRAY")])
    encoding: Encoding = "zlib" if flag("CompressedData") else "raw"
    if fields.get("BinaryData", "").lower() == "false":
        encoding = "text"
    if (skipped := int(fields.get("HeaderSize", 0))) == -1:  # the voxels end the file
        skipped = source.stat().st_size - math.prod(shape) * frames * dtype.itemsize
    colour = channels in (3, 4) and dtype == np.uint8 and rank == 2
    return block_image(
        Block(source, dtype, frames, channels > 1, colour, encoding, max(start, skipped)),
        grid,
        stored_2d=rank == 2,
    )
