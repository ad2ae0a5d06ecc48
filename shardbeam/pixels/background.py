"""Puts a transparent picture on its background, and sees that the picture survives."""

import numpy as np
import numpy.typing as npt
from PIL import Image

from shardbeam.errors import BadImageError

_BLANK_LEVELS = 8
_VISIBLE_LEVELS = 2 * _BLANK_LEVELS
_GLANCE = 8, 8


def _place(image: Image.Image, background: str) -> Image.Image:
    mode = image.mode.removesuffix("A")
    if background == "ignore":
        return image.convert(mode)
    canvas = Image.new(mode, image.size, background)
    canvas.paste(image, mask=image)
    return canvas


def _extremes(image: Image.Image) -> npt.NDArray[np.int_]:
    """The lowest and highest value of each band."""
    return np.reshape(image.getextrema(), (-1, 2))


def _is_blank(image: Image.Image) -> bool:
    """All but white, or all but black."""
    extremes = _extremes(image)
    return bool(extremes.max() <= _BLANK_LEVELS or extremes.min() >= 255 - _BLANK_LEVELS)


def put_on_background(image: Image.Image, background: str) -> Image.Image:
    """An LA or RGBA image as L or RGB."""
    flat = _place(image, background)
    if not (_is_blank(flat.resize(_GLANCE, Image.Resampling.NEAREST)) and _is_blank(flat)):
        return flat
    if _extremes(image)[-1].max() == 0:  # An alpha channel of zeros was never filled in.
        return _place(image, "ignore")
    for other in ("black", "white", "ignore"):
        if np.ptp(_extremes(_place(image, other)), axis=1).max() > _VISIBLE_LEVELS:
            raise BadImageError(
                f"it is blank with --background {background}; --background {other} shows it"
            )
    return flat
