"""Stored pixels: their bytes and their statistics."""

import numkong

from shardbeam.pixels.arrays import Pixels, Stored
from shardbeam.pixels.encodings import ENCODINGS
from shardbeam.settings import Settings
from shardbeam.settings.values import Size

_SUMMED_PIXELS = 2**15  # Their squares fit the 32 bits in which some SIMD kernels add.


def encode_pixels(pixels: Pixels, settings: Settings) -> bytes:
    return ENCODINGS[settings.encoding].encode(pixels, settings)


def decode_stored(data: bytes, size: Size, settings: Settings) -> Stored:
    """The inverse of `encode_pixels`."""
    return ENCODINGS[settings.encoding].decode(data, size, settings.channels)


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
