"""The few elements of a DICOM file that radiopipe uses. Names and birth dates are never among them."""

import os
import struct
import zlib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from io import BytesIO
from pathlib import Path
from typing import Any, BinaryIO

from pydicom import uid
from pydicom.datadict import keyword_dict, keyword_for_tag
from pydicom.filereader import data_element_generator

from radiopipe import limits
from radiopipe.imaging.dicom.elements import UNDEFINED_LENGTH, Elements, measure
from radiopipe.imaging.formats import Format, files_under, sniff
from radiopipe.imaging.lazy import naming

_KEYWORDS = """
    SpecificCharacterSet ImageType SOPClassUID SOPInstanceUID StudyDate AcquisitionDate ContentDate
    AcquisitionDateTime AcquisitionTime ContentTime Modality Manufacturer ManufacturerModelName
    SeriesDescription ReferencedSeriesSequence PatientID SliceThickness RepetitionTime EchoTime
    MagneticFieldStrength SpacingBetweenSlices ContrastBolusStartTime TriggerTime FrameTime FrameTimeVector
    CineRate EstimatedRadiographicMagnificationFactor ImagerPixelSpacing FlipAngle ViewPosition
    SequenceOfUltrasoundRegions DiffusionBValue MultienergyCTCharacteristicsSequence
    MonoenergeticEnergyEquivalent StudyInstanceUID SeriesInstanceUID SeriesNumber AcquisitionNumber
    InstanceNumber ImagePositionPatient ImageOrientationPatient FrameOfReferenceUID Laterality ImageLaterality
    TemporalPositionIdentifier ImageComments SamplesPerPixel PhotometricInterpretation PlanarConfiguration
    NumberOfFrames Rows Columns PixelSpacing BitsAllocated BitsStored PixelRepresentation RescaleIntercept
    RescaleSlope ModalityLUTSequence ViewCodeSequence SegmentationType SegmentSequence MaximumFractionalValue
    DoseGridScaling GridFrameOffsetVector ReferencedFrameOfReferenceSequence StructureSetROISequence
    ROIContourSequence SharedFunctionalGroupsSequence PerFrameFunctionalGroupsSequence
""".split()  # noqa: SIM905
_TAGS = frozenset(keyword_dict[keyword] for keyword in _KEYWORDS)
_USUAL_HEADER_BYTES = 2**15


@dataclass(eq=False)
class Header:
    """One file. `damage` says why it could not be read to its end; the elements before that are kept."""

    path: Path
    elements: Elements
    syntax: str = ""
    pixel_keyword: str = ""
    pixel_vr: str = "OW"
    pixel_start: int = 0
    pixel_length: int = 0
    damage: str = ""

    @cached_property
    def kind(self) -> str:
        """`image`, `SEG`, `RTSTRUCT`, or `other` for reports, directories and the like."""
        sop_class, modality = self.elements.text("SOPClassUID"), self.elements.text("Modality")
        if sop_class == uid.RTStructureSetStorage or modality == "RTSTRUCT":
            return "RTSTRUCT"
        if modality == "SEG" and sop_class != uid.SurfaceSegmentationStorage:
            return "SEG"
        return "image" if self.pixel_keyword or "Image Storage" in uid.UID(sop_class).name else "other"

    def open(self) -> BinaryIO:
        """The bytes that `pixel_start` counts in."""
        file = self.path.open("rb")
        if self.syntax != uid.DeflatedExplicitVRLittleEndian:
            return file
        with file:
            _read_syntax(file)
            return _inflated(file)


def read_header(path: Path) -> Header:
    """Read a file up to its pixels, and check that they are all there."""
    header = Header(path, Elements({}))
    try:
        with path.open("rb", buffering=0) as file:
            start, size = file.read(_USUAL_HEADER_BYTES), os.fstat(file.fileno()).st_size
        _read_file(header, start, size)
    except (PermissionError, FileNotFoundError, MemoryError):
        raise
    except Exception as error:  # pydicom raises many kinds on damaged files
        header.damage = str(error) or type(error).__name__
    header.elements.charset = header.elements.text("SpecificCharacterSet")
    return header


def _read_file(header: Header, start: bytes, size: int) -> None:
    source = BytesIO(start)
    header.syntax = _read_syntax(source)
    body = source.tell()
    is_deflated = header.syntax == uid.DeflatedExplicitVRLittleEndian
    if header.syntax in (uid.ImplicitVRLittleEndian, uid.ExplicitVRLittleEndian):
        with suppress(EOFError, struct.error):  # parsing in memory is faster, and usually reaches the pixels
            _read_body(header, source)
    if not header.pixel_length:
        with header.open() as file:
            size = file.seek(0, os.SEEK_END)
            file.seek(0 if is_deflated else body)
            _read_body(header, file)
            if file.tell() > size or any(_is_cut(each) for each in header.elements.raw.values()):
                raise EOFError("it ends inside its header")
    if header.pixel_start + header.pixel_length > size:
        raise EOFError("it ends inside its pixels")
    if not header.pixel_keyword and (header.kind in ("image", "SEG") or not header.syntax):
        raise EOFError("it ends before its pixels")


def _is_cut(element: Any) -> bool:
    return len(element.value or b"") < element.length < UNDEFINED_LENGTH


def _read_syntax(file: BinaryIO) -> str:
    """The transfer syntax, leaving the file after its meta information. Old files have none."""
    if file.read(132)[128:] != b"DICM":
        file.seek(0)
    syntax = b""
    for element in data_element_generator(file, False, True, lambda tag, *_: tag >> 16 != 2):
        if int(element.tag) == 0x00020010:
            syntax = element.value or b""
    return syntax.decode().strip(" \0")


def _inflated(file: BinaryIO) -> BytesIO:
    return BytesIO(zlib.decompressobj(-zlib.MAX_WBITS).decompress(file.read(), limits.MAX_FRAME_VOXELS))


def _read_body(header: Header, file: BinaryIO) -> None:
    start = file.tell()
    first = file.read(6)
    file.seek(start)
    implicit = not (first[4:].isalpha() and first[4:].isupper())  # some files misstate their syntax
    if len(first) == 6 and not header.syntax:
        header.syntax = uid.ImplicitVRLittleEndian if implicit else uid.ExplicitVRLittleEndian

    if pixels := header.elements.read(file, implicit, header.syntax != uid.ExplicitVRBigEndian, _TAGS):
        header.pixel_keyword, header.pixel_start = keyword_for_tag(pixels.tag), pixels.value_tell
        header.pixel_vr = pixels.VR or "OW"
        header.pixel_length = measure(file, pixels) if pixels.length == UNDEFINED_LENGTH else pixels.length


def require_whole(headers: Iterable[Header]) -> None:
    """Raise for the first damaged file."""
    for header in headers:
        if header.damage:
            with naming(header.path):
                raise EOFError(header.damage)


def headers_under(path: Path) -> Iterator[Header]:
    """The header of a file, or of each DICOM file in a folder and those below it."""
    if not path.is_dir():
        yield read_header(path)
        return
    for file in files_under(path):
        if file.suffix.lower() == ".dcm" or sniff(file) is Format.DICOM:
            yield read_header(file)
