"""NRRD files, with 3D Slicer's MultiVolume, sequence and segmentation fields."""

import math
import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from radiopipe.errors import InputError
from radiopipe.imaging.geometry import check_size, grid_from_axes, unplaced_grid
from radiopipe.imaging.image import Acquisition, Grid, Image
from radiopipe.imaging.raw import Block, Encoding, block_image

_ENCODINGS: dict[str, Encoding] = {
    "raw": "raw", "gzip": "gzip", "gz": "gzip", "bzip2": "bzip2", "bz2": "bzip2",
    "ascii": "text", "text": "text", "txt": "text",
}  # fmt: skip
_C_TYPE_BITS = {"char": 8, "short": 16, "longlong": 64, "int": 32}
_MILLIMETRES = {"m": 1000.0, "cm": 10.0, "um": 0.001, "micron": 0.001, "microns": 0.001}
_SECONDS = {"s": 1.0, "sec": 1.0, "ms": 0.001, "min": 60.0}
_OTHER_TAGS = ("EchoTime", "RepetitionTime", "InversionTime")  # in milliseconds, but not frame times


@dataclass(frozen=True)
class NrrdHeader:
    """The format's own fields (named in lower case, without spaces), the writer's keys, and their end."""

    fields: dict[str, str]
    keys: dict[str, str]
    length: int

    def each(self, field: str) -> list[str]:
        """A field's words, quoted texts or vectors in brackets."""
        return [item.strip('"') for item in re.findall(r'\([^)]*\)|"[^"]*"|\S+', self.fields.get(field, ""))]


def read_nrrd_header(path: Path) -> NrrdHeader:
    """Read the lines up to the first empty one."""
    fields, keys = {}, {}
    with path.open("rb") as file:
        if not file.readline(16).startswith(b"NRRD"):
            raise ValueError("it has no NRRD header")
        while line := file.readline(2**20).decode(errors="replace").rstrip("\r\n"):
            if match := re.match(r"([^#].*?):([= ])(.*)", line):
                name, sign, value = match.groups()
                if sign == "=":
                    keys[name] = value
                else:
                    fields[name.lower().replace(" ", "")] = value.strip()
        if not fields.keys() >= {"type", "sizes", "encoding"}:
            raise EOFError("its header is incomplete")
        return NrrdHeader(fields, keys, file.tell())


def _data_file(path: Path, header: NrrdHeader) -> Path:
    """The file that holds the voxels, which a `.nhdr` names."""
    name = header.fields.get("datafile", path.name)
    if name.startswith("LIST") or ("datafile" in header.fields and re.search(r"%\d*d ", name)):
        raise InputError("the voxels are spread over several files. Save the image as one .nrrd file.")
    return path.parent / name


def open_nrrd(path: Path) -> Image:
    """Open a 2D or 3D image, whose first or last axis may list frames, layers or colours."""
    header = read_nrrd_header(path)
    sizes = [int(size) for size in header.each("sizes")]
    listed = _list_axis(header, len(sizes))
    spatial = [axis for axis in range(len(sizes)) if axis != listed]
    if len(spatial) not in (2, 3) or listed not in (None, 0, len(sizes) - 1):
        raise InputError("expected two or three axes in space, with any frames first or last. Save it so.")
    frames = 1 if listed is None else sizes[listed]
    shape = [*(sizes[axis] for axis in spatial), 1][2::-1]
    check_size(shape, frames)
    return block_image(
        _block(path, header, frames, listed == 0, math.prod(sizes)),
        _grid(header, shape, spatial),
        times_s=_times(header, listed, frames) if listed is not None and frames > 1 else None,
        stored_2d=len(spatial) == 2,
        acquisition=Acquisition(
            repetition_time_ms=_number(header, "MultiVolume.DICOM.RepetitionTime"),
            flip_angle_deg=_number(header, "MultiVolume.DICOM.FlipAngle"),
        ),
    )


def _list_axis(header: NrrdHeader, rank: int) -> int | None:
    for axis, direction in enumerate(header.each("spacedirections")):
        if direction == "none":
            return axis
    for axis, kind in enumerate(header.each("kinds")):
        if kind.lower() not in ("domain", "space", "none", "???"):
            return axis
    return 3 if rank == 4 else None


def _block(path: Path, header: NrrdHeader, frames: int, interleaved: bool, values: int) -> Block:
    fields, source = header.fields, _data_file(path, header)
    dtype = _dtype(fields["type"].lower()).newbyteorder(">" if fields.get("endian") == "big" else "<")
    if fields["encoding"].lower() not in _ENCODINGS or int(fields.get("lineskip", 0)):
        raise InputError("this way of storing NRRD voxels is not read. Save the image as raw or gzip.")
    start, skip = header.length if source == path else 0, int(fields.get("byteskip", 0))
    if skip == -1:  # the voxels end the file
        skip = max(source.stat().st_size - start - values * dtype.itemsize, 0)
    kind = [*header.each("kinds"), ""][0].lower()
    is_picture = kind == "vector" and dtype == np.uint8 and len(header.each("sizes")) == 3
    colour = interleaved and frames in (3, 4) and ("color" in kind or is_picture)
    return Block(
        source, dtype, frames, interleaved, colour, _ENCODINGS[fields["encoding"].lower()], start, skip
    )


def _dtype(name: str) -> np.dtype:
    if name in ("float", "double"):
        return np.dtype("f4" if name == "float" else "f8")
    digits = re.search(r"\d+", name)
    bits = (
        digits[0] if digits else next(n for word, n in _C_TYPE_BITS.items() if word in name.replace(" ", ""))
    )
    return np.dtype(f"{'u' if name.startswith('u') else ''}int{bits}")


def _vector(text: str) -> list[float]:
    return [float(number) for number in text.strip("()").split(",")]


def _grid(header: NrrdHeader, shape: list[int], spatial: list[int]) -> Grid:
    unit = _MILLIMETRES.get([*header.each("spaceunits"), "mm"][0], 1.0)
    if not (directions := header.each("spacedirections")):
        steps = header.each("spacings")
        spacing = [*(float(steps[axis]) for axis in spatial), 1.0][2::-1] if steps else [math.nan]
        return unplaced_grid(shape, spacing if np.isfinite(spacing).all() else None)
    space = header.fields.get("space", "lps").lower()
    sides = "".join(word[0] for word in space.split("-")) if "-" in space else space
    to_lps = unit * np.array([-1 if sides[:2] == "ra" else 1, -1 if sides[:3] in ("ras", "las") else 1, 1])
    *axes, origin = (
        to_lps * [*_vector(text), 0][:3]
        for text in [*(directions[axis] for axis in spatial), header.fields.get("spaceorigin", "0,0,0")]
    )
    return grid_from_axes(shape, np.array(axes), origin)


def _times(header: NrrdHeader, axis: int, frames: int) -> tuple[float, ...] | None:
    """Frame times in seconds, where the header gives both numbers and a unit of time."""
    keys = header.keys
    if labels := keys.get("MultiVolume.FrameLabels"):
        tag = keys.get("MultiVolume.FrameIdentifyingDICOMTagName", "Time")
        unit = keys.get("MultiVolume.FrameIdentifyingDICOMTagUnits", "") if tag not in _OTHER_TAGS else ""
        numbers = labels.replace(",", " ").split()
    else:
        unit = header.each("units")[axis] if header.each("units") else ""
        numbers = keys.get(f"axis {axis} index values", "").split()
    if numbers:
        is_timed = unit in _SECONDS and len(numbers) == frames
        return tuple(float(number) * _SECONDS[unit] for number in numbers) if is_timed else None
    step = math.nan
    if steps := header.each("spacings"):
        step = float(steps[axis])
    if (directions := header.each("spacedirections")) and len(directions[axis].split(",")) == 4:
        step, unit = _vector(directions[axis])[3], [*header.each("spaceunits"), "", "", "", ""][3]
    return tuple(i * step * _SECONDS[unit] for i in range(frames)) if unit in _SECONDS and step > 0 else None


def _number(header: NrrdHeader, key: str) -> float | None:
    return float(header.keys[key]) if re.fullmatch(r"\s*\d+\.?\d*\s*", header.keys.get(key, "")) else None
