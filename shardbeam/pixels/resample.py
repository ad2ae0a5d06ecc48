"""Carries out a `Geometry` on the CPU."""

import functools
import math

import numpy as np
from cykooz_resizer import CropBox, FilterType, ResizeAlg, ResizeOptions, Resizer
from PIL import Image

from shardbeam.pixels.arrays import Pixels, to_image, to_pixels, view_as_image
from shardbeam.pixels.geometry import Axis, Geometry

# The same kernels as Pillow's filters of these names.
_FILTERS = {
    "bicubic": FilterType.catmull_rom,
    "bilinear": FilterType.bilinear,
    "lanczos": FilterType.lanczos3,
}
_FOUR_BANDS = "CMYK"  # The one mode in which the resizer takes four bands, none of them alpha.
_idle_resizers: list[Resizer] = []  # Each keeps its scratch buffers, and serves one thread.


def _extent(axis: Axis) -> tuple[float, float]:
    """Start and length, such that their sum never rounds past the edge."""
    length = axis.stop - axis.start
    return axis.start, math.nextafter(length, 0) if axis.start + length > axis.stop else length


@functools.lru_cache(1024)
def _options(rows: Axis, columns: Axis, kernel: str) -> ResizeOptions:
    (top, height), (left, width) = _extent(rows), _extent(columns)
    algorithm = ResizeAlg.convolution(_FILTERS[kernel])
    return ResizeOptions(algorithm, crop_box=CropBox(left, top, width, height))


def _convolve(image: Pixels | Image.Image, rows: Axis, columns: Axis, kernel: str) -> Pixels:
    source = image if isinstance(image, Image.Image) else view_as_image(image, _FOUR_BANDS)
    pixels = np.empty((rows.length, columns.length, 1 if source.mode == "L" else 4), np.uint8)
    target = view_as_image(pixels, "RGBA" if source.mode == "RGB" else _FOUR_BANDS)
    target.readonly = 0
    try:
        resizer = _idle_resizers.pop()
    except IndexError:
        resizer = Resizer()
    resizer.resize_pil(source, target, _options(rows, columns, kernel))
    _idle_resizers.append(resizer)
    return pixels


def resample(
    image: Pixels | Image.Image, geometry: Geometry, reduction: int, kernel: str
) -> Pixels:
    """Crops and scales a picture that was decoded at 1/`reduction` of its size."""
    rows, columns = geometry.rows, geometry.columns
    if reduction > 1:  # From the exact size: the decoded one is rounded up.
        rows, columns = (
            Axis(a.start / reduction, a.stop / reduction, a.length) for a in (rows, columns)
        )
    if rows.is_whole and columns.is_whole:
        return to_pixels(image)[
            int(rows.start) : int(rows.stop), int(columns.start) : int(columns.stop)
        ]
    if kernel == "nearest":
        size, box = (
            (columns.length, rows.length),
            (columns.start, rows.start, columns.stop, rows.stop),
        )
        return to_pixels(to_image(image).resize(size, Image.Resampling.NEAREST, box))
    height = image.height if isinstance(image, Image.Image) else len(image)
    if height < rows.length:  # The horizontal pass is the slow one: do it on the fewer rows.
        image = _convolve(image, Axis(0, height, height), columns, kernel)
        columns = Axis(0, columns.length, columns.length)
    return _convolve(image, rows, columns, kernel)


def orient_and_pad(pixels: Pixels, geometry: Geometry) -> Pixels:
    if geometry.transpose or geometry.flip_rows or geometry.flip_columns:
        whole = pixels.view(np.uint32) if pixels.shape[2] == 4 else pixels  # Moves faster.
        whole = whole.swapaxes(0, 1) if geometry.transpose else whole
        whole = whole[:: -1 if geometry.flip_rows else 1, :: -1 if geometry.flip_columns else 1]
        pixels = np.ascontiguousarray(whole).view(np.uint8)
    if geometry.padding != ((0, 0), (0, 0)):
        pixels = np.pad(pixels, (*geometry.padding, (0, 0)))
    return np.ascontiguousarray(pixels)
