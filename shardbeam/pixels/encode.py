"""Stored pixels: their bytes and their statistics."""

import numpy as np

from shardbeam.pixels.arrays import Pixels, Stored
from shardbeam.pixels.encodings import ENCODINGS
from shardbeam.settings import Settings
from shardbeam.settings.values import Size

_SUMMED_ROWS = 256  # The sum of a column fits 16 bits, and that of its squares 32.


def encode_pixels(pixels: Pixels, settings: Settings) -> bytes:
    return ENCODINGS[settings.encoding].encode(pixels, settings)


def decode_stored(data: bytes, size: Size, settings: Settings) -> Stored:
    """The inverse of `encode_pixels`."""
    return ENCODINGS[settings.encoding].decode(data, size, settings.channels)


def channel_sums(pixels: Pixels, channels: int) -> tuple[list[int], list[int]]:
    """Each channel's exact sum, and sum of squares."""
    height, width, depth = pixels.shape
    columns = np.zeros((2, width * depth), np.int64)
    for top in range(0, height, _SUMMED_ROWS):
        rows = pixels[top : top + _SUMMED_ROWS].reshape(-1, width * depth).astype(np.uint16)
        columns[0] += rows.sum(0, np.uint16)
        columns[1] += np.square(rows, out=rows).sum(0, np.uint32)
    sums, squares = columns.reshape(2, width, depth).sum(1)[:, :3].tolist()
    copies = channels // len(sums)
    return sums * copies, squares * copies
