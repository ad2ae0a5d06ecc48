"""Carries out a `Geometry` on the CPU."""

import functools
from collections.abc import Callable

import numpy as np
from PIL import Image

from shardbeam.errors import ShardbeamError
from shardbeam.pixels.arrays import Pixels, to_pixels, view_as_image
from shardbeam.pixels.geometry import Axis, Geometry
from shardbeam.pixels.platforms import has_simd_resizer


def resize_with_pillow(
    image: Pixels | Image.Image, rows: Axis, columns: Axis, kernel: str
) -> Pixels:
    image = image if isinstance(image, Image.Image) else view_as_image(image)
    box = columns.start, rows.start, columns.stop, rows.stop
    size = columns.length, rows.length
    return to_pixels(image.resize(size, Image.Resampling[kernel.upper()], box))


@functools.cache
def _resizer() -> Callable[[Pixels | Image.Image, Axis, Axis, str], Pixels]:
    if not has_simd_resizer():
        return resize_with_pillow
    try:
        from shardbeam.pixels import simd_resize
    except ImportError as error:  # Pillow's pixels must not be stored under the other's name.
        raise ShardbeamError(f"cykooz.resizer is installed, but cannot load ({error}).") from None
    return simd_resize.resize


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
    resize = resize_with_pillow if kernel == "nearest" else _resizer()
    return resize(image, rows, columns, kernel)


def orient_and_pad(pixels: Pixels, geometry: Geometry) -> Pixels:
    if geometry.transpose or geometry.flip_rows or geometry.flip_columns:
        whole = pixels.view(np.uint32) if pixels.shape[2] == 4 else pixels  # Moves faster.
        whole = whole.swapaxes(0, 1) if geometry.transpose else whole
        whole = whole[:: -1 if geometry.flip_rows else 1, :: -1 if geometry.flip_columns else 1]
        pixels = np.ascontiguousarray(whole).view(np.uint8)
    if geometry.padding != ((0, 0), (0, 0)):
        pixels = np.pad(pixels, (*geometry.padding, (0, 0)))
    return np.ascontiguousarray(pixels)
