"""Stored pixels: their encodings and their statistics."""

import io

import numkong
import numpy as np
import simplejpeg

from shardbeam.errors import BadImageError
from shardbeam.pixels.arrays import Pixels, to_image, to_pixels
from shardbeam.settings import Settings

_JPEG_MAX_SIDE = 65_500


def encode_pixels(pixels: Pixels, settings: Settings) -> bytes:
    if settings.encoding == "jpeg":
        return _encode_jpeg(pixels, settings)
    image = to_image(pixels, "RGB" if settings.channels == 3 else "L")
    if settings.encoding == "raw":
        return image.tobytes()
    png = io.BytesIO()
    image.save(png, "PNG", compress_level=2)
    return png.getvalue()


def _encode_jpeg(pixels: Pixels, settings: Settings) -> bytes:
    height, width, depth = pixels.shape
    if max(height, width) > _JPEG_MAX_SIDE:
        raise BadImageError(f"over JPEG's limit of {_JPEG_MAX_SIDE:,} a side; try --encoding png")
    jpeg: bytes
    if depth > 1:
        jpeg = simplejpeg.encode_jpeg(pixels, settings.quality, "RGBX", "420")
    elif settings.channels == 1:
        jpeg = simplejpeg.encode_jpeg(pixels, settings.quality, "GRAY", "Gray")
    elif height % 2 or width % 2:
        return _encode_jpeg(to_pixels(to_image(pixels, "RGB")), settings)
    else:  # Grey is luma with neutral chroma: there is no need to go through RGB.
        neutral = np.full((height // 2, width // 2), 128, np.uint8)
        jpeg = simplejpeg.encode_jpeg_yuv_planes(pixels[..., 0], neutral, neutral, settings.quality)
    return jpeg


def channel_sums(pixels: Pixels, channels: int) -> tuple[list[int], list[int]]:
    """Each channel's exact sum, and sum of squares."""
    bands = pixels.reshape(-1, pixels.shape[2]).T[:3]
    sums, squares = zip(*map(numkong.moments, bands), strict=True)
    copies = channels // len(bands)
    return list(sums) * copies, list(squares) * copies
