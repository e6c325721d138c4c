"""Recognising what a path holds."""

import os
import re
from collections.abc import Iterator
from enum import Enum
from pathlib import Path

from radiopipe.errors import InputError, listing
from radiopipe.imaging.image import Image
from radiopipe.imaging.metaimage import open_metaimage
from radiopipe.imaging.nifti import open_nifti
from radiopipe.imaging.nrrd import open_nrrd
from radiopipe.imaging.pictures import SIGNATURES, open_picture
from radiopipe.imaging.video import open_video


class Format(Enum):
    """Each format with the endings of its file names."""

    NIFTI = (".nii", ".nii.gz", ".hdr")
    NRRD = (".nrrd", ".nhdr")
    METAIMAGE = (".mha", ".mhd")
    PICTURE = (".png", ".jpg", ".jpeg", ".tif", ".tiff", ".bmp")
    VIDEO = (".mp4", ".mov", ".avi", ".mkv", ".m4v", ".mpg", ".mpeg", ".wmv", ".webm", ".gif")
    DICOM = (".dcm", ".dicom", ".ima")
    FOLDER = ()  # of numbered files in any format but DICOM


OPENERS = {
    Format.NIFTI: open_nifti,
    Format.NRRD: open_nrrd,
    Format.METAIMAGE: open_metaimage,
    Format.PICTURE: open_picture,
    Format.VIDEO: open_video,
}


def sniff(path: Path) -> Format | None:
    """A file's format by its first bytes where they tell, or else by its name."""
    with path.open("rb") as file:
        start = file.read(132)
    if start[128:] == b"DICM":
        return Format.DICOM
    if start.startswith(b"NRRD"):
        return Format.NRRD
    named = next((kind for kind in Format if path.name.lower().endswith(kind.value)), None)
    if start.startswith(tuple(SIGNATURES)) and (named or not start.startswith(b"BM")):
        return Format.PICTURE
    if start[:2] in (b"\2\0", b"\10\0") and start[3:4] == b"\0" and named is None:
        return Format.DICOM  # without the preamble, it begins with a tag of group 2 or 8
    return None if named is Format.PICTURE else named


def format_of(path: Path) -> Format:
    """The format of a file that must be an image. A folder with any DICOM file in it is DICOM."""
    if path.is_dir():
        holds_dicom = any(sniff(file) is Format.DICOM for file in files_under(path))
        return Format.DICOM if holds_dicom else Format.FOLDER
    if path.stat().st_size == 0:
        raise InputError("the file is empty. Copy or export it again.")
    if kind := sniff(path):
        return kind
    raise InputError(
        "the file is damaged or is not an image. Give DICOM, NIfTI, NRRD, MHA, PNG, JPEG, TIFF or a video."
    )


def open_file(path: Path) -> Image:
    """Open any file but DICOM."""
    return OPENERS[format_of(path)](path)


def files_under(folder: Path, *, follow_links: bool = False) -> Iterator[Path]:
    """The files in a folder and below it, without hidden ones, with numbers in names in their order."""
    seen = set()
    for parent, folders, names in os.walk(folder, followlinks=follow_links):
        if follow_links:
            seen.add(Path(parent).resolve())
            folders[:] = [name for name in folders if Path(parent, name).resolve() not in seen]
        folders[:] = sorted((name for name in folders if not name.startswith(".")), key=natural_order)
        base = Path(parent)
        yield from (base / name for name in sorted(names, key=natural_order) if not name.startswith("."))


def natural_order(name: str) -> list[str]:
    """A sorting key that puts phase2 before phase10."""
    return [part.zfill(40) if part.isdecimal() else part for part in re.split(r"(\d+)", name)]


def numbered_files(folder: Path) -> list[Path]:
    """The frames of a folder without DICOM: image files whose names differ only in their numbers."""
    files = [path for path in files_under(folder) if path.parent == folder and sniff(path)]
    if len({re.sub(r"\d+", "#", path.name) for path in files}) > 1:
        raise InputError(
            f"the folder holds several images ({listing(path.name for path in files)}). Name one, or join "
            "the paths of its frames with |."
        )
    if not files:
        raise InputError("the folder holds no images. Check the path, and unpack any archive.")
    return files
