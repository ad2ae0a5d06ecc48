"""Stored pixels: their encodings and their statistics."""

import kornia_rs
import numkong
import numpy as np
import simplejpeg

from shardbeam.errors import BadImageError
from shardbeam.pixels.arrays import Pixels, Stored, to_image, to_pixels, to_stored
from shardbeam.settings import Settings
from shardbeam.settings.values import Size

_JPEG_MAX_SIDE = 65_500
_SMALL_PNG_BYTES = 4096
_SUMMED_PIXELS = 2**15  # Their squares fit the 32 bits in which some SIMD kernels add.


def encode_pixels(pixels: Pixels, settings: Settings) -> bytes:
    if settings.encoding == "jpeg":
        return _encode_jpeg(pixels, settings)
    stored = to_stored(pixels, settings.channels)
    if settings.encoding == "raw":
        return stored.tobytes()
    # Level 1 is ten times as fast as any other, but wasteful on the smallest pictures.
    level = 1 if stored.size > _SMALL_PNG_BYTES else None
    png: bytes = kornia_rs.image.Image.from_numpy(stored).encode("png", compress_level=level)
    return png


def decode_stored(data: bytes, size: Size, settings: Settings) -> Stored:
    """The inverse of `encode_pixels`."""
    grey = settings.channels == 1
    stored: Stored
    if settings.encoding == "jpeg":
        stored = simplejpeg.decode_jpeg(data, "GRAY" if grey else "RGB")
    elif settings.encoding == "png":
        stored = kornia_rs.io.decode_image_png_u8(data, size, "mono" if grey else "rgb")
    else:
        stored = np.frombuffer(data, np.uint8).reshape(*size, -1).copy()
    return stored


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
    flat = pixels.reshape(-1, pixels.shape[2])[:, :3]
    sums, squares = [0] * flat.shape[1], [0] * flat.shape[1]
    for start in range(0, len(flat), _SUMMED_PIXELS):
        for number, band in enumerate(flat[start : start + _SUMMED_PIXELS].T):
            total, square = numkong.moments(band)
            sums[number] += total
            squares[number] += square
    copies = channels // len(sums)
    return sums * copies, squares * copies
