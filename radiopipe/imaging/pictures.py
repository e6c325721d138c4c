"""PNG, JPEG, TIFF and BMP. Their dots per inch describe a print, so they give no pixel size."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image as Picture
from PIL.BmpImagePlugin import BmpImageFile
from PIL.JpegImagePlugin import JpegImageFile
from PIL.PngImagePlugin import PngImageFile
from PIL.TiffImagePlugin import SAMPLEFORMAT, TiffImageFile

from radiopipe.errors import InputError
from radiopipe.imaging.geometry import check_size, unplaced_grid
from radiopipe.imaging.image import Box, Image
from radiopipe.imaging.lazy import Access, lazy_image
from radiopipe.imaging.raw import MAX_DEFLATE_RATIO

SIGNATURES: dict[bytes, Callable[..., Any]] = {
    b"\x89PNG": PngImageFile, b"\xff\xd8\xff": JpegImageFile, b"BM": BmpImageFile,
    b"II*\0": TiffImageFile, b"MM\0*": TiffImageFile, b"II+\0": TiffImageFile, b"MM\0+": TiffImageFile,
}  # fmt: skip
COLOUR_TYPE = np.uint32  # of labels that are colours; no grey picture has it
_GREY_MODES = ("L", "I", "F", "I;16", "I;16B", "I;16L")


def open_picture(path: Path, *, as_labels: bool = False) -> Image:
    """Open a picture as grey values. A TIFF's pages are slices.

    With `as_labels`, each colour becomes one number, 0xRRGGBB, and black or transparent becomes 0.
    """
    with _opened(path) as picture:
        pages = picture.n_frames if isinstance(picture, TiffImageFile) else 1
        grid = unplaced_grid((pages, picture.height, picture.width))
        check_size(grid.shape)
        bits = 8 * MAX_DEFLATE_RATIO * path.stat().st_size
        if isinstance(picture, PngImageFile) and picture.height * picture.width > bits:
            raise EOFError("it holds fewer pixels than its header promises")
    convert: Callable[[Picture.Image], np.ndarray] = _labels if as_labels else _grey

    def read(_: Sequence[int], box: Box) -> Iterator[np.ndarray]:
        planes = []
        with _opened(path) as picture:
            for page in range(pages)[box[0]]:
                picture.seek(page)
                if (picture.height, picture.width) != grid.shape[1:]:
                    raise InputError("the pages differ in size. Save the image alone, without thumbnails.")
                planes.append(convert(picture)[box[1:]])
        yield planes[0][None] if len(planes) == 1 else np.stack(planes)

    return lazy_image(path, grid, 1, read, Access.FRAME, 2, stored_2d=pages == 1)


def is_jpeg(path: Path) -> bool:
    """Whether the picture is stored with loss."""
    with path.open("rb") as file:
        return file.read(3) == b"\xff\xd8\xff"


@contextmanager
def _opened(path: Path) -> Iterator[Picture.Image]:
    """The picture through its format's own class, so that radiopipe's size limit applies, not Pillow's."""
    with path.open("rb") as file, warnings.catch_warnings():
        start = file.read(4)
        warnings.simplefilter("ignore")  # of metadata
        if start[:2] in (b"II", b"MM"):  # Pillow only warns of a TIFF whose list of pages is cut short
            warnings.filterwarnings("error", "Corrupt EXIF|Truncated File")
        file.seek(0)
        yield next(kind for signature, kind in SIGNATURES.items() if start.startswith(signature))(file)


def _grey(picture: Picture.Image) -> np.ndarray:
    if picture.mode not in _GREY_MODES:
        picture = (picture.convert("RGBA") if picture.mode == "P" else picture).convert("L")
    values = np.asarray(picture)
    if (
        isinstance(picture, TiffImageFile)
        and picture.mode == "L"
        and picture.tag_v2.get(SAMPLEFORMAT) == (2,)
    ):
        return values.view(np.int8)  # Pillow has no mode for signed bytes
    return values.astype(values.dtype.newbyteorder("="), copy=False)


def _labels(picture: Picture.Image) -> np.ndarray:
    if picture.mode in _GREY_MODES:
        return _grey(picture)
    if picture.mode == "1" or (picture.mode == "P" and not any((picture.getpalette() or [])[:3])):
        return np.asarray(picture).astype(np.uint8)  # a palette's indices are the labels, where 0 is black
    red, green, blue, alpha = (np.asarray(band) for band in picture.convert("RGBA").split())
    is_grey = np.array_equal(red, green) and np.array_equal(red, blue)
    labels = red if is_grey else red.astype(COLOUR_TYPE) << 16 | green.astype(COLOUR_TYPE) << 8 | blue
    if alpha.min() == alpha.max():
        return labels
    shown = labels * (alpha > 0)
    return shown if shown.any() else alpha  # drawn in black on nothing
