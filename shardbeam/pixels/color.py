"""Colour: any of Pillow's modes to 8-bit grey or RGB, and embedded profiles to sRGB."""

import functools
import io
from typing import TYPE_CHECKING

import numpy as np
from PIL import Image

from shardbeam.errors import BadImageError
from shardbeam.pixels.arrays import to_image

if TYPE_CHECKING:
    from PIL.ImageCms import ImageCmsTransform

_TIFF_BITS_PER_SAMPLE, _TIFF_PHOTOMETRIC = 258, 262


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
    if mode == "RGB":  # Most profiles are sRGB under some name, and change nothing.
        levels = np.arange(0, 256, 15, dtype=np.uint8)
        probe = np.stack(np.meshgrid(levels, levels, levels), axis=-1).reshape(1, -1, 3)
        if np.abs(np.asarray(transform.apply(Image.fromarray(probe)), int) - probe).max() <= 1:
            return None
    return transform


def flatten(image: Image.Image, profile: bytes | None) -> tuple[Image.Image, bytes | None]:
    """`image` as opaque L or RGB, and the profile that has yet to be applied to it."""
    if image.mode[0] in "IF":
        image = _to_8_bits(image)
    if image.has_transparency_data:
        grey = image.mode in ("1", "L", "LA", "La")
        image = to_image(image, "LA" if grey else "RGBA")
        canvas = Image.new("L" if grey else "RGB", image.size, "white")
        canvas.paste(image, mask=image)
        return canvas, profile
    if image.mode == "CMYK":
        transform = profile and to_srgb(profile, "CMYK")
        return transform.apply(image) if transform else image.convert("RGB"), None
    return to_image(image, "L" if image.mode in ("1", "L") else "RGB"), profile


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
