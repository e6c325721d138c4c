"""Decoding DICOM planes."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import groupby
from typing import BinaryIO

import numpy as np
from pydicom import dcmread, uid
from pydicom.pixels import apply_color_lut, apply_modality_lut, get_decoder

from radiopipe.errors import InputError
from radiopipe.imaging.dicom.header import Header
from radiopipe.imaging.dicom.planes import Plane
from radiopipe.imaging.lazy import naming
from radiopipe.imaging.values import rescale, to_grey

_PLAIN = (uid.ImplicitVRLittleEndian, uid.ExplicitVRLittleEndian, uid.DeflatedExplicitVRLittleEndian)


def read_slices(planes: Sequence[Plane], rows: slice, columns: slice) -> np.ndarray:
    """Part of each plane as (plane, y, x) grey values: rescaled, each by its own slope, with bright high."""
    volume = np.empty(0)
    for place, (plane, stored) in enumerate(zip(planes, stored_values(planes), strict=True)):
        with naming(plane.header.path):
            values = _grey(plane, stored[rows, columns])
        if place == 0:
            volume = np.empty((len(planes), *values.shape), values.dtype)
        elif values.dtype != volume.dtype:
            volume = volume.astype(np.promote_types(volume.dtype, values.dtype), copy=False)
        volume[place] = values
    return volume


def stored_values(planes: Sequence[Plane]) -> Iterator[np.ndarray]:
    """Each plane as it is stored, (y, x) or (y, x, RGB); of YBR, its luma.

    A file is opened once for a run of its planes.
    """
    for header, run in groupby(planes, lambda plane: plane.header):
        tags = header.elements
        is_plain = header.syntax in _PLAIN and header.pixel_keyword == "PixelData"
        with naming(header.path), header.open() as file:
            if is_plain and tags.count("SamplesPerPixel", 1) == 1:
                yield from (_read_plain(file, plane) for plane in run)
            else:
                yield from _decode(file, header, [plane.index for plane in run])


def _read_plain(file: BinaryIO, plane: Plane) -> np.ndarray:
    rows, columns = plane.shape
    tags, size = plane.tags, rows * columns
    allocated = tags.count("BitsAllocated")
    first_byte, first_bit = divmod(plane.index * size * allocated, 8)
    file.seek(plane.header.pixel_start + first_byte)
    content = file.read((first_bit + size * allocated + 7) // 8)
    if allocated == 1:  # frames follow one another without padding, so one may begin inside a byte
        bits = np.unpackbits(np.frombuffer(content, np.uint8), bitorder="little")
        return bits[first_bit : first_bit + size].reshape(rows, columns)
    is_signed = tags.count("PixelRepresentation")
    stored = np.frombuffer(content, f"<{'i' if is_signed else 'u'}{allocated // 8}").reshape(rows, columns)
    used = tags.count("BitsStored", allocated)
    if 0 < used < allocated:  # the unused bits may hold overlays
        return stored << (allocated - used) >> (allocated - used) if is_signed else stored & (2**used - 1)
    return stored


def _decode(file: BinaryIO, header: Header, indices: list[int]) -> Iterator[np.ndarray]:
    tags, syntax = header.elements, uid.UID(header.syntax)
    try:
        decoder = get_decoder(syntax)
    except NotImplementedError:
        decoder = None
    if decoder is None or not decoder.is_available:
        raise InputError(f"its compression ({syntax.name}) cannot be decoded. Export it uncompressed.")
    file.seek(header.pixel_start)
    frames = decoder.iter_array(
        file,
        indices=indices,
        as_rgb=False,
        decoding_plugin=_fastest_decoder(header),
        rows=tags.count("Rows"),
        columns=tags.count("Columns"),
        number_of_frames=max(tags.count("NumberOfFrames"), 1),
        samples_per_pixel=tags.count("SamplesPerPixel", 1),
        planar_configuration=tags.count("PlanarConfiguration"),
        photometric_interpretation=tags.text("PhotometricInterpretation"),
        bits_allocated=tags.count("BitsAllocated"),
        bits_stored=tags.count("BitsStored", tags.count("BitsAllocated")),
        pixel_representation=tags.count("PixelRepresentation"),
        pixel_keyword=header.pixel_keyword,
        pixel_vr=header.pixel_vr,
    )
    for array, decoded in frames:
        is_luma_first = str(decoded["photometric_interpretation"]).startswith("YBR_FULL")
        yield (array[..., 0] if is_luma_first else array).astype(array.dtype.newbyteorder("="), copy=False)


def _fastest_decoder(header: Header) -> str:
    """A decoder for this kind of file that is faster than pydicom's first choice, GDCM, if there is one."""
    tags = header.elements
    if header.syntax in uid.JPEG2000TransferSyntaxes:
        return "pillow" if tags.count("SamplesPerPixel", 1) == 1 and tags.count("BitsAllocated") <= 16 else ""
    if header.syntax in uid.JPEGLSTransferSyntaxes:
        return "pyjpegls"
    return "pillow" if header.syntax == uid.JPEGBaseline8Bit else ""


def _grey(plane: Plane, stored: np.ndarray) -> np.ndarray:
    tags = plane.tags
    photometric = tags.text("PhotometricInterpretation")
    if stored.ndim == 3:
        return to_grey(stored)
    if photometric == "PALETTE COLOR" or tags.value("ModalityLUTSequence"):
        return _lookup_table(plane.header)[stored]
    if photometric == "MONOCHROME1":
        stored = ~stored if stored.dtype.kind == "i" else (2 ** tags.count("BitsStored") - 1) - stored
    slope = tags.number("RescaleSlope") or tags.number("DoseGridScaling") or 1.0
    return rescale(stored, slope, tags.number("RescaleIntercept") or 0.0)


@lru_cache(1)
def _lookup_table(header: Header) -> np.ndarray:
    """Each stored value's grey value, by a palette or modality table. Negative ones index from the end."""
    tags, dataset = header.elements, dcmread(header.path, stop_before_pixels=True, force=True)
    stored = np.arange(2 ** min(tags.count("BitsAllocated"), 16), dtype=np.uint16)
    if tags.text("PhotometricInterpretation") == "PALETTE COLOR":
        colours = apply_color_lut(stored, dataset)[None, :, :3]
        # Cut to 8 bits, to match every other ultrasound image.
        return to_grey((colours >> 8 if colours.max() > 255 else colours).astype(np.uint8))[0]
    table = apply_modality_lut(
        stored.view(np.int16) if tags.count("PixelRepresentation") else stored, dataset
    )
    return table.max() - table if tags.text("PhotometricInterpretation") == "MONOCHROME1" else table
