"""Small pictures of an image with its mask outlined, for people to check by eye."""

from io import BytesIO

import numpy as np
from PIL import Image as Picture

from radiopipe.imaging.frames import FrameChoice, choose_frame
from radiopipe.imaging.image import WHOLE, Box, Image, Mask

OUTLINE_COLOUR = (255, 196, 0)
SCREENS = ("US", "OT", "SC")  # ultrasound, and screen captures
BANNER_SHARE = 0.1  # the top of a screen, where scanners print the patient's name


def outline(
    image: Image, mask: Mask | None, frame: FrameChoice = None, *, size: int = 256, zoom: bool = False
) -> np.ndarray:
    """The slice where the mask is largest as (rows, columns, RGB) bytes, with the mask outlined.

    Pixels are square and the longer side has `size` of them. `zoom` shows only the mask's surroundings.
    With no `frame`, a series shows its middle one.
    """
    axis, box = slice_to_show(image, mask, zoom)
    values = image.frame(choose_frame(image, "middle" if frame is None else frame, mask), box).squeeze(axis)
    inside = np.zeros(values.shape, bool) if mask is None else mask.array[box].squeeze(axis)
    extent = np.delete(image.grid.spacing, axis) * values.shape
    height, width = np.maximum(np.rint(extent / extent.max() * size), 1).astype(int).tolist()
    shades = window(values, inside, image.acquisition.modality)
    if image.acquisition.modality in SCREENS:
        banner = max(int(BANNER_SHARE * image.grid.shape[1]) - (box[1].start or 0), 0)
        shades[:banner] *= inside[:banner]
    grey = Picture.fromarray(shades)
    picture = np.array(grey.resize((width, height), Picture.Resampling.BILINEAR).convert("RGB"))
    picture[_rim(inside, height, width)] = OUTLINE_COLOUR
    return upright(picture, image, axis)


def png_bytes(picture: np.ndarray) -> bytes:
    """The content of a PNG file of a grey, RGB or RGBA array of bytes."""
    buffer = BytesIO()
    Picture.fromarray(picture).save(buffer, "PNG", compress_level=3)
    return buffer.getvalue()


def thumbnail_png(picture: np.ndarray) -> bytes:
    """An `outline` as a PNG of 64 greys, a quarter of the size, for pages that hold thousands."""
    shades = np.where(picture[..., 0] == picture[..., 2], picture[..., 0] >> 2, 64).astype(np.uint8)
    small, buffer = Picture.fromarray(shades), BytesIO()
    small.putpalette([*np.repeat(np.arange(64) * 255 // 63, 3).tolist(), *OUTLINE_COLOUR])
    small.save(buffer, "PNG")
    return buffer.getvalue()


def slice_to_show(image: Image, mask: Mask | None, zoom: bool) -> tuple[int, Box]:
    """The axis across the slice where the mask is largest, and that slice's box."""
    grid = image.grid
    axis = grid.flat_axis or 0
    box, index = list(WHOLE), grid.shape[axis] // 2
    if mask is not None:
        part = mask.array[mask.bounds]
        areas = np.moveaxis(part, axis, 0).sum(axis=(1, 2))
        index = mask.bounds[axis].start + int(areas.argmax())
        if zoom:
            extent = np.multiply(part.shape, grid.spacing)
            field = 1.8 * np.delete(extent, axis).max()
            box = list(mask.box(np.maximum((field - extent) / 2 / grid.spacing, 8).tolist()))
    box[axis] = slice(index, index + 1)
    return axis, (box[0], box[1], box[2])


def window(values: np.ndarray, inside: np.ndarray, modality: str | None) -> np.ndarray:
    """Grey bytes that span most of the slice's values, and the lesion's."""
    finite = np.isfinite(values)
    if not finite.any():
        return np.zeros(values.shape, np.uint8)
    sample = values[finite]
    low, high = np.percentile(sample[:: 1 + sample.size // 50_000], [0.5, 99.5])
    if modality == "CT":
        low, high = -160, 240  # soft tissue
    if (inside & finite).any():
        darkest, brightest = np.percentile(values[inside & finite], [2, 98])
        low, high = min(low, darkest), max(high, brightest)
    scaled = (np.where(finite, values, low).astype(np.float32) - low) / (high - low or 1)
    return (255 * scaled.clip(0, 1)).astype(np.uint8)


def _rim(inside: np.ndarray, height: int, width: int) -> np.ndarray:
    """The mask's edge pixels at the picture's size. A mask smaller than one pixel still shows."""
    rows = ((np.arange(height) + 0.5) * inside.shape[0] / height).astype(int)
    columns = ((np.arange(width) + 0.5) * inside.shape[1] / width).astype(int)
    shown = inside[np.ix_(rows, columns)]
    if not shown.any():
        y, x = np.nonzero(inside)
        shown[y * height // inside.shape[0], x * width // inside.shape[1]] = True
    wide = np.pad(shown, 1)
    return shown & ~(wide[:-2, 1:-1] & wide[2:, 1:-1] & wide[1:-1, :-2] & wide[1:-1, 2:])


def upright(picture: np.ndarray, image: Image, axis: int) -> np.ndarray:
    """Turn a slice as radiologists view it: head or front at the top, the patient's left on the right."""
    if not image.grid.placed:
        return picture
    down, right = np.delete(image.grid.affine[:3, :3].T * [1, 1, -1], axis, axis=0)  # towards L, P and I
    if np.abs(down).argmax() < np.abs(right).argmax():
        picture, down, right = picture.swapaxes(0, 1), right, down
    row_step, column_step = (1 if way[np.abs(way).argmax()] > 0 else -1 for way in (down, right))
    return np.ascontiguousarray(picture[::row_step, ::column_step])
