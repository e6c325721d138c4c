"""DICOM elements, as pydicom splits them.

Values stay bytes until they are asked for, which on a series of hundreds of files is several times faster
than building a dataset for each.
"""

import os
import struct
from functools import cache, lru_cache
from io import BytesIO
from typing import Any, BinaryIO, Literal

import numpy as np
from pydicom.charset import convert_encodings, decode_bytes
from pydicom.datadict import dictionary_VR, keyword_for_tag
from pydicom.dataelem import RawDataElement
from pydicom.filereader import data_element_generator
from pydicom.valuerep import EXPLICIT_VR_LENGTH_32, STANDARD_VR

UNDEFINED_LENGTH = 0xFFFFFFFF
_ITEM, _SEQUENCE_END = 0xE000, 0xE0DD
_PIXEL_TAGS = {0x7FE00008, 0x7FE00009, 0x7FE00010}
_EXPLICIT = {vr.value.encode(): vr in EXPLICIT_VR_LENGTH_32 for vr in STANDARD_VR}  # has a 4-byte length
_BINARY = {"US": "u2", "SS": "i2", "UL": "u4", "SL": "i4", "FL": "f4", "FD": "f8"}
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
        source, items = BytesIO(element.value), []
        order: Literal["little", "big"] = "little" if element.is_little_endian else "big"
        implicit = element.is_implicit_VR or element.VR == "UN"
        while len(head := source.read(8)) == 8 and int.from_bytes(head[2:4], order) == _ITEM:
            length = int.from_bytes(head[4:], order)
            content = source if length == UNDEFINED_LENGTH else BytesIO(source.read(length))
            items.append(Elements({}, self.charset))
            items[-1].read(content, implicit, element.is_little_endian)
        return items

    def read(
        self, file: BinaryIO, implicit: bool, little_endian: bool, tags: Any = None
    ) -> RawDataElement | None:
        """Add a file's elements, or those of `tags`, up to its pixels. Return their element, without a value.

        pydicom would build datasets for every sequence of undefined length, wanted or not, which is most of
        the time that a scanner's header takes. So it is stopped at each, and the sequence kept as bytes.
        """
        stops: list[RawDataElement] = []

        def stop(tag: Any, vr: str | None, length: int) -> bool:
            if length != UNDEFINED_LENGTH and (tag >> 16 != 0x7FE0 or int(tag) not in _PIXEL_TAGS):
                return False
            stops.append(RawDataElement(tag, vr, length, None, file.tell(), implicit, little_endian))
            return True

        while True:
            for element in data_element_generator(file, implicit, little_endian, stop, specific_tags=tags):
                self.raw[_keyword(int(element.tag))] = element
            if not stops or int(stops[0].tag) in _PIXEL_TAGS:
                return stops[0] if stops else None
            sequence = stops.pop()
            length = measure(file, sequence)
            if tags is None or int(sequence.tag) in tags:
                file.seek(sequence.value_tell)
                self.raw[_keyword(int(sequence.tag))] = sequence._replace(value=file.read(length))


def measure(file: BinaryIO, element: RawDataElement) -> int:
    """The bytes in an element of undefined length, found by stepping to its delimiter."""
    order = "><"[element.is_little_endian]
    split, short, long = (struct.Struct(order + layout).unpack for layout in ("HHL", "H", "L"))
    file.seek(element.value_tell)
    depth = 1
    while depth:
        if len(head := file.read(8)) < 8:
            raise EOFError("it ends inside a sequence or its pixels")
        group, number, length = split(head)
        if group == 0xFFFE:
            depth -= number == _SEQUENCE_END
        else:
            if not element.is_implicit_VR and head[4:6] in _EXPLICIT:
                (length,) = long(file.read(4)) if _EXPLICIT[head[4:6]] else short(head[6:])
            depth += length == UNDEFINED_LENGTH
        if length != UNDEFINED_LENGTH:
            file.seek(length, os.SEEK_CUR)
    return file.tell() - element.value_tell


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
