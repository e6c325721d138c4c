"""Recognising what a path holds."""

from enum import Enum
from pathlib import Path

from radiopipe.errors import InputError
from radiopipe.imaging.image import Image
from radiopipe.imaging.metaimage import open_metaimage, read_metaimage_header
from radiopipe.imaging.nifti import nifti_data_file, open_nifti
from radiopipe.imaging.nrrd import nrrd_data_file, open_nrrd, read_nrrd_header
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
    """The format of a file that must be an image. A folder is taken to hold DICOM."""
    if path.is_dir():
        return Format.DICOM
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


def data_file(path: Path) -> Path:
    """The file that holds the voxels of a detached header (`.hdr`, `.nhdr`, `.mhd`), or else the path."""
    match path.suffix.lower():
        case ".hdr":
            return nifti_data_file(path)
        case ".nhdr":
            return nrrd_data_file(path, read_nrrd_header(path))
        case ".mhd":
            return read_metaimage_header(path)[1]
    return path
