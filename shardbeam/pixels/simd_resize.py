"""Pillow's filters in SIMD, by cykooz.resizer, which not every platform has."""

import functools
import math

import numpy as np
from cykooz_resizer import (
    CropBox,
    FilterType,
    ImageData,
    PixelType,
    ResizeAlg,
    ResizeOptions,
    Resizer,
)
from PIL import Image

from shardbeam.pixels import memory
from shardbeam.pixels.arrays import Pixels, to_pixels
from shardbeam.pixels.geometry import Axis

# The same kernels as Pillow's filters of these names.
_FILTERS = {
    "bicubic": FilterType.catmull_rom,
    "bilinear": FilterType.bilinear,
    "lanczos": FilterType.lanczos3,
}
_PIXEL_TYPES = {1: PixelType.U8, 3: PixelType.U8x3, 4: PixelType.U8x4}
# The resizer copies what it is given, so a picture over this size goes to it in strips.
_WHOLE_PIXELS = 2**21
_STRIP_PIXELS = 2**17
_SPARE = 1 << 20
_idle_resizers: list[Resizer] = []  # Each keeps its scratch buffers, and serves one thread.


def _extent(axis: Axis) -> tuple[float, float]:
    """Start and length, such that their sum never rounds past the edge."""
    length = axis.stop - axis.start
    return axis.start, math.nextafter(length, 0) if axis.start + length > axis.stop else length


@functools.lru_cache(1024)
def _options(rows: Axis, columns: Axis, kernel: str) -> ResizeOptions:
    (top, height), (left, width) = _extent(rows), _extent(columns)
    algorithm = ResizeAlg.convolution(_FILTERS[kernel])
    return ResizeOptions(algorithm, use_alpha=False, crop_box=CropBox(left, top, width, height))


def _convolve(pixels: Pixels, rows: Axis, columns: Axis, kernel: str) -> Pixels:
    height, width, depth = pixels.shape
    kind = _PIXEL_TYPES[depth]
    memory.require(2 * pixels.size + rows.length * (width + 2 * columns.length) * depth + _SPARE)
    source = ImageData(width, height, kind, pixels.tobytes())
    target = ImageData(columns.length, rows.length, kind)
    try:
        resizer = _idle_resizers.pop()
    except IndexError:
        resizer = Resizer()
    resizer.resize(source, target, _options(rows, columns, kernel))
    _idle_resizers.append(resizer)
    return np.frombuffer(target.get_buffer(), np.uint8).reshape(rows.length, columns.length, depth)


def _unchanged(length: int) -> Axis:
    return Axis(0, length, length)


def _strip(image: Pixels | Image.Image, top: int, bottom: int) -> Pixels:
    if not isinstance(image, Image.Image):
        return image[top:bottom]
    whole = bottom - top == image.height
    return to_pixels(image if whole else image.crop((0, top, image.width, bottom)))


def resize(image: Pixels | Image.Image, rows: Axis, columns: Axis, kernel: str) -> Pixels:
    height, width = image.size[::-1] if isinstance(image, Image.Image) else image.shape[:2]
    # The horizontal pass is the slow one, so it should come when there are fewer rows.
    if height * width <= _WHOLE_PIXELS and height >= rows.length:
        return to_pixels(_convolve(_strip(image, 0, height), rows, columns, kernel))
    step = max(4, _STRIP_PIXELS // width)
    strips = (_strip(image, top, min(top + step, height)) for top in range(0, height, step))
    narrow = [_convolve(strip, _unchanged(len(strip)), columns, kernel) for strip in strips]
    return to_pixels(_convolve(np.concatenate(narrow), rows, _unchanged(columns.length), kernel))
