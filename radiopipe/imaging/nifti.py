"""NIfTI-1 and NIfTI-2 files: `.nii`, `.nii.gz`, and `.hdr` with `.img`."""

import struct
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from isal import igzip

from radiopipe.errors import InputError
from radiopipe.imaging.geometry import check_size, grid_from_axes, unplaced_grid
from radiopipe.imaging.image import Grid, Image
from radiopipe.imaging.raw import Block, block_image

# For each header size, the offset and struct format of the fields in use.
_LAYOUTS = {
    348: {
        "dim": (40, "8h"), "datatype": (70, "h"), "pixdim": (76, "8f"), "vox_offset": (108, "f"),
        "scale": (112, "2f"), "units": (123, "B"), "toffset": (136, "f"), "codes": (252, "2h"),
        "quatern": (256, "6f"), "srow": (280, "12f"), "magic": (344, "2s"),
    },
    540: {
        "dim": (16, "8q"), "datatype": (12, "h"), "pixdim": (104, "8d"), "vox_offset": (168, "q"),
        "scale": (176, "2d"), "units": (500, "i"), "toffset": (216, "d"), "codes": (344, "2i"),
        "quatern": (352, "6d"), "srow": (400, "12d"), "magic": (4, "2s"),
    },
}  # fmt: skip
_TYPES = {
    2: "u1",
    4: "i2",
    8: "i4",
    16: "f4",
    64: "f8",
    256: "i1",
    512: "u2",
    768: "u4",
    1024: "i8",
    1280: "u8",
}
_COLOUR_CHANNELS = {128: 3, 2304: 4}
_MILLIMETRES = {1: 1000.0, 3: 0.001}
_SECONDS = {8: 1.0, 16: 1e-3, 24: 1e-6}
MIN_VOLUME_S = 0.02  # no volume is acquired faster, but converters store the repetition time as the step
_RAS_TO_LPS = np.array([-1.0, -1.0, 1.0])


def open_nifti(path: Path) -> Image:
    """Open a file of up to four dimensions. The fourth, or a vector's components, are the frames."""
    header = _read_header(path)
    rank, *sizes = header["dim"]
    if not 2 <= rank <= 7:
        raise ValueError(f"it claims {rank} dimensions")
    padded: list[int] = [*sizes[:rank], 1, 1, 1]
    x, y, z, *rest = padded
    if sum(size != 1 for size in rest) > 1:
        raise InputError(f"the image has {rank} dimensions. Save it with at most four.")
    frames = int(np.prod(rest))
    check_size((z, y, x), frames)
    grid = _grid(header, (z, y, x))
    notes = ["The NIfTI file's qform and sform disagree; the qform was used."] if grid.as_stored else []
    return block_image(
        _block(path, header, frames),
        grid,
        times_s=_times(header, rest[0]),
        notes=tuple(notes),
        stored_2d=rank == 2,
    )


def _data_file(path: Path) -> Path:
    """The file that holds the voxels, which for a `.hdr` is the `.img` beside it."""
    return path.with_suffix({".hdr": ".img", ".HDR": ".IMG"}.get(path.suffix, path.suffix))


def _is_gzip(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(2) == b"\x1f\x8b"


def _read_header(path: Path) -> dict[str, Any]:
    with igzip.open(path) if _is_gzip(path) else path.open("rb") as file:
        content = file.read(540)
    for order in "<>":
        if layout := _LAYOUTS.get(struct.unpack_from(order + "i", content)[0]):
            fields = {
                name: struct.unpack_from(order + kind, content, at) for name, (at, kind) in layout.items()
            }
            if fields["magic"][0] not in (b"n+", b"ni"):
                raise InputError("this is Analyze, which does not tell left from right. Convert it to NIfTI.")
            return {name: each[0] if len(each) == 1 else each for name, each in fields.items()} | {
                "order": order
            }
    raise ValueError("it has no NIfTI header")


def _block(path: Path, header: dict[str, Any], frames: int) -> Block:
    source, code = _data_file(path), header["datatype"]
    skip = max(int(header["vox_offset"]), 352 if source == path else 0)
    block = Block(source, np.dtype("u1"), encoding="gzip" if _is_gzip(source) else "raw", skip=skip)
    if code in _COLOUR_CHANNELS and frames == 1:
        return replace(block, frames=_COLOUR_CHANNELS[code], interleaved=True, colour=True)
    if code not in _TYPES:
        raise InputError(f"the voxels are not plain numbers (NIfTI type {code}). Save a grey image.")
    slope, intercept = header["scale"]
    if slope != 0 and np.isfinite(slope):
        block = replace(block, slope=slope, intercept=intercept if np.isfinite(intercept) else 0.0)
    return replace(block, dtype=np.dtype(header["order"] + _TYPES[code]), frames=frames)


def _grid(header: dict[str, Any], shape: tuple[int, int, int]) -> Grid:
    unit = _MILLIMETRES.get(header["units"] & 7, 1.0)
    steps = np.abs(header["pixdim"][1:4]) * unit
    if shape[0] == 1 and not steps[2] > 0:
        steps[2] = 1.0
    has_qform, has_sform = (code > 0 for code in header["codes"])
    if not (has_qform or has_sform):
        return unplaced_grid(shape, steps[::-1].tolist() if (steps > 0).all() else None)
    qform = np.vstack([_rotation(header).T * steps[:, None], np.multiply(header["quatern"][3:], unit)])
    sform = np.reshape(header["srow"], (3, 4)).T * unit
    lengths = np.linalg.norm(sform[:3], axis=1)
    if has_sform and np.allclose(lengths, steps, rtol=1e-4, atol=0) and lengths.all():
        sform[:3] *= (steps / lengths)[:, None]  # pixdim holds the voxel size without rounding by rotation
    # A 32-bit quaternion fixes a half turn only to about a thousandth of a radian.
    slack = np.append(2e-3 * steps, 0.05 * steps.min())[:, None]
    if has_sform and (not has_qform or (np.abs(qform - sform) <= slack).all()):
        forms = [sform]
    else:
        forms = [qform, sform] if has_sform else [qform]
    grids = tuple(grid_from_axes(shape, form[:3] * _RAS_TO_LPS, form[3] * _RAS_TO_LPS) for form in forms)
    return replace(grids[0], as_stored=grids) if len(grids) == 2 else grids[0]


def _rotation(header: dict[str, Any]) -> np.ndarray:
    """The qform's axes as columns, from the unit quaternion (a, v): (a² - v·v) I + 2 v vᵀ + 2 a [v]×."""
    v = np.array(header["quatern"][:3])
    a = np.sqrt(1 - v @ v) if 1 - v @ v > 1e-7 else 0.0
    cross = np.array([[0, -v[2], v[1]], [v[2], 0, -v[0]], [-v[1], v[0], 0]])
    rotation = ((a * a - v @ v) * np.eye(3) + 2 * np.outer(v, v) + 2 * a * cross) / (a * a + v @ v)
    return rotation * [1, 1, -1 if header["pixdim"][0] < 0 else 1]


def _times(header: dict[str, Any], frames: int) -> tuple[float, ...] | None:
    """Frame times, unless the step is a writer's placeholder of 1, or MRI's repetition time."""
    step, unit = header["pixdim"][4], _SECONDS.get(header["units"] & 56)
    if frames == 1 or unit is None or step == 1 or not step > 0:
        return None
    if header["dim"][3] > 1 and step * unit < MIN_VOLUME_S:
        return None
    return tuple((header["toffset"] + index * step) * unit for index in range(frames))
