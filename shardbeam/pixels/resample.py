"""Carries out a `Geometry` on the CPU."""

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

from shardbeam.pixels.decode import Pixels
from shardbeam.pixels.geometry import Axis, Geometry

# The same kernels as Pillow's filters of these names.
_FILTERS = {
    "bicubic": FilterType.catmull_rom,
    "bilinear": FilterType.bilinear,
    "lanczos": FilterType.lanczos3,
}
_PIXEL_TYPES = {1: PixelType.U8, 3: PixelType.U8x3}
_idle_resizers: list[Resizer] = []  # Each keeps its scratch buffers, and serves one thread.


def to_array(image: Pixels | Image.Image) -> Pixels:
    return np.atleast_3d(np.asarray(image))


def to_image(image: Pixels | Image.Image) -> Image.Image:
    if isinstance(image, Image.Image):
        return image
    return Image.fromarray(image[..., 0] if image.shape[2] == 1 else image)


def _extent(axis: Axis, reduction: int) -> tuple[float, float]:
    """Start and length in the decoded picture. Their sum never rounds past the edge."""
    start, stop = axis.start / reduction, axis.stop / reduction
    length = stop - start
    return start, math.nextafter(length, 0) if start + length > stop else length


@functools.lru_cache(1024)
def _options(rows: Axis, columns: Axis, reduction: int, kernel: str) -> ResizeOptions:
    (top, height), (left, width) = _extent(rows, reduction), _extent(columns, reduction)
    algorithm = ResizeAlg.convolution(_FILTERS[kernel])
    return ResizeOptions(algorithm, crop_box=CropBox(left, top, width, height), use_alpha=False)


def resample(
    image: Pixels | Image.Image, geometry: Geometry, reduction: int, kernel: str
) -> Pixels:
    """Crops and scales a picture that was decoded at 1/`reduction` of its size."""
    rows, columns = geometry.rows, geometry.columns
    size = columns.length, rows.length
    if all(
        axis.stop - axis.start == axis.length and axis.start % 1 == 0 for axis in (rows, columns)
    ):
        return to_array(image)[
            int(rows.start) : int(rows.stop), int(columns.start) : int(columns.stop)
        ]
    if kernel == "nearest":
        box = columns.start, rows.start, columns.stop, rows.stop
        return to_array(to_image(image).resize(size, Image.Resampling.NEAREST, box))
    options = _options(rows, columns, reduction, kernel)
    try:
        resizer = _idle_resizers.pop()
    except IndexError:
        resizer = Resizer()
    if isinstance(image, Image.Image):
        scaled = Image.new(image.mode, size)
        resizer.resize_pil(image, scaled, options)
        pixels = to_array(scaled)
    else:
        height, width, depth = image.shape
        target = ImageData(*size, _PIXEL_TYPES[depth])
        resizer.resize(
            ImageData(width, height, _PIXEL_TYPES[depth], image.tobytes()), target, options
        )
        pixels = np.frombuffer(target.get_buffer(), np.uint8).reshape(*size[::-1], depth)
    _idle_resizers.append(resizer)
    return pixels


def orient_and_pad(pixels: Pixels, geometry: Geometry) -> Pixels:
    if geometry.transpose:
        pixels = pixels.swapaxes(0, 1)
    pixels = pixels[:: -1 if geometry.flip_rows else 1, :: -1 if geometry.flip_columns else 1]
    if geometry.padding != ((0, 0), (0, 0)):
        pixels = np.pad(pixels, (*geometry.padding, (0, 0)))
    return np.ascontiguousarray(pixels)
