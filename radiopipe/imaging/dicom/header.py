"""The few elements of a DICOM file that radiopipe uses. Names and birth dates are never among them.

pydicom splits the file into elements. Values stay bytes until they are asked for, which on a series of
hundreds of files is several times faster than building a dataset for each.
"""

import os
import struct
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache
from io import BytesIO
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from pydicom import uid
from pydicom.charset import convert_encodings, decode_bytes
from pydicom.datadict import dictionary_VR, keyword_dict, keyword_for_tag
from pydicom.filereader import data_element_generator
from pydicom.values import convert_SQ

from radiopipe import limits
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
_WANTED = {keyword_dict[keyword]: keyword for keyword in _KEYWORDS}
_TAGS: list[Any] = list(_WANTED)
_PIXEL_TAGS = {0x7FE00008: "FloatPixelData", 0x7FE00009: "DoubleFloatPixelData", 0x7FE00010: "PixelData"}
_BINARY = {"US": "u2", "SS": "i2", "UL": "u4", "SL": "i4", "FL": "f4", "FD": "f8"}
_UNDEFINED_LENGTH = 0xFFFFFFFF
_USUAL_HEADER_BYTES = 2**15
_keyword = cache(keyword_for_tag)


class Elements:
    """DICOM elements by keyword. An absent or empty one reads as empty."""

    def __init__(self, raw: dict[str, Any], charset: str = "") -> None:
        self.raw, self.charset = raw, charset

    def value(self, keyword: str) -> Any:
        """The stored bytes, or None."""
        return element.value if (element := self.raw.get(keyword)) is not None else None

    def text(self, keyword: str) -> str:
        """The text, with a backslash between several values."""
        value = self.value(keyword) or b""
        if value.isascii() and b"\x1b" not in value:
            return value.decode().strip(" \0")
        if not self.charset:
            return value.decode(errors="replace").strip(" \0")
        return decode_bytes(value, convert_encodings(self.charset.split("\\")), {0x5C}).strip(" \0")

    def numbers(self, keyword: str) -> tuple[float, ...]:
        """The numbers, or none if any is unreadable."""
        element = self.raw.get(keyword)
        if element is None or not element.value:
            return ()
        parse = _short_numbers if len(element.value) < 200 else _numbers
        return parse(keyword, element.VR, element.value, element.is_little_endian)

    def number(self, keyword: str) -> float | None:
        """The first number."""
        return numbers[0] if (numbers := self.numbers(keyword)) else None

    def count(self, keyword: str, default: int = 0) -> int:
        """The first number, as an integer."""
        return int(numbers[0]) if (numbers := self.numbers(keyword)) else default

    def items(self, keyword: str) -> list["Elements"]:
        """The items of a sequence."""
        element = self.raw.get(keyword)
        if element is None or not element.value:
            return []
        datasets = element.value
        if isinstance(datasets, bytes):
            datasets = convert_SQ(
                datasets, element.is_implicit_VR or element.VR == "UN", element.is_little_endian
            )
        return [
            Elements({_keyword(int(tag)): inner for tag, inner in dataset.items()}, self.charset)
            for dataset in datasets
        ]


def _numbers(keyword: str, vr: str | None, value: bytes, little_endian: bool) -> tuple[float, ...]:
    kind = _BINARY.get(dictionary_VR(keyword) if vr in (None, "UN") else str(vr))
    try:
        if kind:
            numbers = np.frombuffer(value, "><"[little_endian] + kind).astype(float).tolist()
        else:
            numbers = list(map(float, value.rstrip(b"\0 ").replace(b",", b".").split(b"\\")))
    except ValueError:
        return ()
    return tuple(numbers) if abs(sum(numbers)) < np.inf else ()


_short_numbers = lru_cache(4096)(_numbers)  # most values repeat in every file of a series


@dataclass(eq=False)
class Header:
    """One file. `damage` says why it could not be read to its end; the elements before that are kept."""

    path: Path
    elements: Elements
    syntax: str = ""
    pixel_keyword: str = ""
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
    # Parsing in memory is faster, so try that where the pixels' tag is in sight.
    if not is_deflated and (len(start) == size or b"\xe0\x7f\x10\x00" in start):
        try:
            _read_body(header, source)
        except (EOFError, OSError, struct.error):
            header.pixel_keyword = ""
    if not header.pixel_keyword or header.pixel_length == _UNDEFINED_LENGTH:
        with header.open() as file:
            size = file.seek(0, os.SEEK_END)
            if not header.pixel_keyword:
                file.seek(0 if is_deflated else body)
                _read_body(header, file)
            if file.tell() > size or any(_is_cut(each) for each in header.elements.raw.values()):
                raise EOFError("it ends inside its header")
            if header.pixel_length == _UNDEFINED_LENGTH:
                header.pixel_length = _fragments_length(file, header.pixel_start)
    if header.pixel_start + header.pixel_length > size:
        raise EOFError("it ends inside its pixels")
    if not header.pixel_keyword and (header.kind in ("image", "SEG") or not header.syntax):
        raise EOFError("it ends before its pixels")


def _is_cut(element: Any) -> bool:
    return isinstance(element.value, bytes) and len(element.value) < element.length < _UNDEFINED_LENGTH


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

    def is_pixels(tag: int, _: object, length: int) -> bool:
        if tag >> 16 != 0x7FE0 or int(tag) not in _PIXEL_TAGS:
            return False
        header.pixel_keyword, header.pixel_length = _PIXEL_TAGS[int(tag)], length
        header.pixel_start = file.tell()
        return True

    little_endian = header.syntax != uid.ExplicitVRBigEndian
    for element in data_element_generator(file, implicit, little_endian, is_pixels, specific_tags=_TAGS):
        header.elements.raw[_WANTED[int(element.tag)]] = element


def _fragments_length(file: BinaryIO, start: int) -> int:
    """The length of compressed pixels, by stepping from fragment to fragment until their delimiter."""
    file.seek(start)
    while len(item := file.read(8)) == 8:
        if item[:4] != b"\xfe\xff\x00\xe0":
            return file.tell() - start
        file.seek(int.from_bytes(item[4:], "little"), os.SEEK_CUR)
    raise EOFError("it ends inside its pixels")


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
