"""What a SEG or RTSTRUCT says it was drawn on."""

from radiopipe.errors import InputError
from radiopipe.imaging.dicom.elements import Elements
from radiopipe.imaging.image import Grid


def referenced_series(tags: Elements) -> set[str]:
    """The UIDs of the series."""
    items = tags.items("ReferencedSeriesSequence") + [
        series
        for space in tags.items("ReferencedFrameOfReferenceSequence")
        for study in space.items("RTReferencedStudySequence")
        for series in study.items("RTReferencedSeriesSequence")
    ]
    return {item.text("SeriesInstanceUID") for item in items} - {""}


def referenced_images(tags: Elements) -> set[str]:
    """The UIDs of the files, where a SEG lists them."""
    series = tags.items("ReferencedSeriesSequence")
    return {
        item.text("ReferencedSOPInstanceUID")
        for s in series
        for item in s.items("ReferencedInstanceSequence")
    } - {""}


def referenced_spaces(tags: Elements) -> set[str]:
    """The UIDs of the frames of reference."""
    uids = {
        item.text("FrameOfReferenceUID") for item in [tags, *tags.items("ReferencedFrameOfReferenceSequence")]
    }
    uids |= {item.text("ReferencedFrameOfReferenceUID") for item in tags.items("StructureSetROISequence")}
    return uids - {""}


def require_same_space(tags: Elements, grid: Grid) -> None:
    """Refuse a mask from another scan: its coordinates may well fall inside this one, and mean nothing."""
    named = referenced_spaces(tags) | referenced_series(tags)
    if not grid.placed:  # ultrasound stills share one series, and only their own UIDs tell them apart
        named = referenced_images(tags) or named
    if named and grid.uids and not grid.uids & named:
        raise InputError(
            "the mask was drawn on another scan: it does not refer to this image. Check the pairing. If an "
            "anonymiser broke the link, save the mask as NRRD or NIfTI."
        )
