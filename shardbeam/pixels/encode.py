"""Stored pixels: their encodings and their statistics."""

import io

import numpy as np
import simplejpeg

from shardbeam.errors import BadImageError
from shardbeam.pixels.decode import Pixels
from shardbeam.pixels.resample import to_array, to_image
from shardbeam.settings import Settings

_JPEG_MAX_SIDE = 65_500
_EXACT_ROWS = 256  # This many bytes add up within uint16, and their squares within uint32.


def with_channels(pixels: Pixels, channels: int) -> Pixels:
    return pixels if pixels.shape[2] == channels else to_array(to_image(pixels).convert("RGB"))


def encode_pixels(pixels: Pixels, settings: Settings) -> bytes:
    if settings.encoding == "jpeg":
        return _encode_jpeg(pixels, settings)
    pixels = with_channels(pixels, settings.channels)
    if settings.encoding == "raw":
        return pixels.tobytes()
    png = io.BytesIO()
    to_image(pixels).save(png, "PNG", compress_level=2)
    return png.getvalue()


def _encode_jpeg(pixels: Pixels, settings: Settings) -> bytes:
    height, width, depth = pixels.shape
    if max(height, width) > _JPEG_MAX_SIDE:
        raise BadImageError(
            f"a side is over JPEG's limit of {_JPEG_MAX_SIDE:,}; use --encoding png"
        )
    jpeg: bytes
    if depth == 3:
        jpeg = simplejpeg.encode_jpeg(pixels, settings.quality, "RGB", "420")
    elif settings.channels == 1:
        jpeg = simplejpeg.encode_jpeg(pixels, settings.quality, "GRAY", "Gray")
    elif height % 2 or width % 2:
        return _encode_jpeg(with_channels(pixels, 3), settings)
    else:  # Grey is luma with neutral chroma: there is no need to go through RGB.
        neutral = np.full((height // 2, width // 2), 128, np.uint8)
        jpeg = simplejpeg.encode_jpeg_yuv_planes(pixels[..., 0], neutral, neutral, settings.quality)
    return jpeg


def channel_sums(pixels: Pixels, channels: int) -> tuple[list[int], list[int]]:
    """Each channel's exact sum, and sum of squares."""
    height, width, depth = pixels.shape
    columns = np.zeros((2, width * depth), np.int64)
    for start in range(0, height, _EXACT_ROWS):
        block = pixels[start : start + _EXACT_ROWS].reshape(-1, width * depth).astype(np.uint16)
        columns[0] += block.sum(axis=0, dtype=np.uint16)
        columns[1] += np.square(block, out=block).sum(axis=0, dtype=np.uint32)
    sums, squares = np.einsum("kwc->kc", columns.reshape(2, width, depth)).tolist()
    return sums * (channels // depth), squares * (channels // depth)
