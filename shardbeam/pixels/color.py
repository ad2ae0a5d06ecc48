"""Colour: any of Pillow's modes to 8-bit grey or RGB, and embedded profiles to sRGB."""

import functools
import io
from typing import TYPE_CHECKING

import numpy as np
import numpy.typing as npt
from PIL import Image

from shardbeam.errors import BadImageError
from shardbeam.pixels.arrays import to_image

if TYPE_CHECKING:
    from PIL.ImageCms import ImageCmsTransform

_TIFF_BITS_PER_SAMPLE, _TIFF_PHOTOMETRIC = 258, 262
_FAR_SHIFT = 18


@functools.lru_cache(64)
def to_srgb(profile: bytes, mode: str) -> "ImageCmsTransform | None":
    """The transform for pixels of `mode` (L, RGB or CMYK), if one is needed.

    As in a viewer, a profile that is broken, or is for another mode, is ignored.
    """
    from PIL import ImageCms

    try:
        transform = ImageCms.buildTransform(
            ImageCms.ImageCmsProfile(io.BytesIO(profile)),
            ImageCms.createProfile("sRGB"),
            mode,
            "RGB",
        )
    except (OSError, ValueError, ImageCms.PyCMSError):
        return None
    # Most profiles are sRGB under some name, and change nothing.
    return None if mode == "RGB" and _shifts(transform).max() <= 1 else transform


def _shifts(transform: "ImageCmsTransform") -> npt.NDArray[np.int_]:
    """How far the transform moves each value of a grid of colours."""
    levels = np.arange(0, 256, 15, dtype=np.uint8)
    grid = np.stack(np.meshgrid(levels, levels, levels), axis=-1).reshape(1, -1, 3)
    moved = np.asarray(transform.apply(Image.fromarray(grid)), int)
    return np.asarray(np.abs(moved - grid))


@functools.lru_cache(64)
def is_far_from_srgb(profile: bytes) -> bool:
    """True for the likes of Rec. 2020, where converting after resampling would shift edges."""
    transform = to_srgb(profile, "RGB")
    return bool(transform and _shifts(transform).mean() > _FAR_SHIFT)


def flatten(image: Image.Image, profile: bytes | None) -> tuple[Image.Image, bytes | None]:
    """`image` as opaque L or RGB, and the profile that can wait until after resampling."""
    if image.mode[0] in "IF":
        image = _to_8_bits(image)
    mode = "L" if image.mode in ("1", "L", "LA", "La") else "RGB"
    if profile and (image.mode == "CMYK" or (mode == "RGB" and is_far_from_srgb(profile))):
        if transform := to_srgb(profile, "CMYK" if image.mode == "CMYK" else "RGB"):
            image = transform.apply(image if image.mode == "CMYK" else _on_white(image, mode))
        profile = None
    return _on_white(image, mode), profile


def _on_white(image: Image.Image, mode: str) -> Image.Image:
    if not image.has_transparency_data:
        return to_image(image, mode)
    image, canvas = to_image(image, mode + "A"), Image.new(mode, image.size, "white")
    canvas.paste(image, mask=image)
    return canvas


def _to_8_bits(image: Image.Image) -> Image.Image:
    """Scales deep grey: integers from 16 bits (or a TIFF's 12), floats from 0 to 1."""
    values = np.asarray(image)
    tags = getattr(image, "tag_v2", {})
    white = 1 if image.mode == "F" else 2 ** min(16, tags.get(_TIFF_BITS_PER_SAMPLE, [16])[0]) - 1
    low, high = values.min(), values.max()
    if not 0 <= low <= high <= white:
        raise BadImageError(
            f"its values run from {low:g} to {high:g}, outside 0 to {white}, so black and white"
            " are undefined"
        )
    scaled = np.multiply(values, 255 / white, dtype=np.float32)
    grey = np.rint(scaled, out=scaled).astype(np.uint8)
    if tags.get(_TIFF_PHOTOMETRIC) == 0:  # Zero is white, which Pillow heeds only up to 8 bits.
        grey = 255 - grey
    if "transparency" in image.info:
        grey[values == image.info["transparency"]] = 255
    return Image.fromarray(grey)
