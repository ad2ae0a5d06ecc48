"""The CPU back end: an image file's bytes to the pixels that are stored."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any, NamedTuple

from PIL import Image

from shardbeam.pixels import color, decode
from shardbeam.pixels.decode import Pixels
from shardbeam.pixels.geometry import Geometry, plan_geometry
from shardbeam.pixels.resample import orient_and_pad, resample, to_array, to_image
from shardbeam.settings import Settings, Size

# A JPEG is decoded at reduced size only while this much is left for the filter to shrink.
# With less, the decoder's own scaling shows as aliasing.
_FILTER_MARGIN = 1.5
_LARGE_PIXELS = 2**26


class Picture(NamedTuple):
    pixels: Pixels
    """One channel if the picture is grey, even where three are to be stored."""
    format: str
    source_size: Size
    """As a viewer shows it."""


def geometry_of(image: Image.Image, settings: Settings) -> Geometry:
    stored, orientation = (image.height, image.width), decode.orientation_of(image)
    return plan_geometry(stored, orientation, settings.mode, settings.size, settings.resize)


def _reduction(geometry: Geometry, settings: Settings) -> int:
    # libjpeg also scales by 3/8, 5/8 and so on, but more slowly than it decodes whole.
    room = 0 if settings.filter == "nearest" else geometry.shrink / _FILTER_MARGIN
    return 8 if room >= 8 else 4 if room >= 4 else 2 if room >= 2 else 1


def profile_of(image: Image.Image, settings: Settings) -> bytes | None:
    profile = image.info.get("icc_profile")
    return profile if settings.color_profile == "srgb" and isinstance(profile, bytes) else None


def finish(pixels: Pixels, profile: bytes | None, geometry: Geometry, settings: Settings) -> Pixels:
    """The steps after resampling, where there are fewest pixels to work on."""
    grey = pixels.shape[2] == 1
    if transform := profile and color.to_srgb(profile, "L" if grey else "RGB"):
        pixels = to_array(transform.apply(to_image(pixels)))
    if pixels.shape[2] == 3 and (grey or settings.channels == 1):
        pixels = to_array(to_image(pixels).convert("L"))
    return orient_and_pad(pixels, geometry)


def render(
    data: bytes,
    settings: Settings,
    take_turn: Callable[[], AbstractContextManager[Any]] = nullcontext,
) -> Picture:
    """Raises BadImageError for a bad file. A very large picture is decoded in `take_turn()`."""
    image, kind = decode.open_image(data)
    reduction = _reduction(geometry_of(image, settings), settings) if kind == "JPEG" else 1
    # A progressive JPEG is held whole, whatever size it is decoded at.
    held = image.width * image.height // (1 if "progressive" in image.info else reduction**2)
    with take_turn() if held > _LARGE_PIXELS else nullcontext():
        with decode.blaming_the_file(kind):
            decoded: Pixels | Image.Image = image
            if kind != "JPEG":
                decode.decode_other(data, image)  # It may turn the picture, or find more metadata.
            geometry, profile = geometry_of(image, settings), profile_of(image, settings)
            size = (
                (image.width, image.height) if geometry.transpose else (image.height, image.width)
            )
            if kind == "JPEG":
                decoded = decode.decode_jpeg(data, image, reduction)
            if isinstance(decoded, Image.Image):
                decoded, profile = color.flatten(decoded, profile)
        pixels = resample(decoded, geometry, reduction, settings.filter)
        del decoded, image
        return Picture(finish(pixels, profile, geometry, settings), kind, size)
