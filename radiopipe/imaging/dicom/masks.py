"""Opening a DICOM file or folder as a mask."""

from pathlib import Path

from radiopipe.errors import InputError, listing
from radiopipe.imaging.dicom.header import Header, headers_under, require_whole
from radiopipe.imaging.dicom.read import series_image
from radiopipe.imaging.dicom.rtstruct import StructureSet
from radiopipe.imaging.dicom.seg import Segmentation
from radiopipe.imaging.dicom.series import choose_series, image_groups
from radiopipe.imaging.labels import LabelMap


def open_dicom_mask(path: Path) -> Segmentation | StructureSet | LabelMap:
    """The one SEG or RTSTRUCT at a path or, without any, the series as a label map."""
    headers = list(headers_under(path))
    masks = [header for header in headers if header.kind in ("SEG", "RTSTRUCT")]
    if len(masks) > 1:
        names = listing(header.path.relative_to(path).as_posix() for header in masks)
        raise InputError(f"the folder holds {len(masks)} masks: {names}. Give the path of one.")
    return (
        drawn_mask(masks[0]) if masks else LabelMap(series_image(choose_series(image_groups(headers), None)))
    )


def drawn_mask(header: Header) -> Segmentation | StructureSet:
    """Open a SEG or an RTSTRUCT."""
    require_whole([header])
    return Segmentation(header) if header.kind == "SEG" else StructureSet(header)
