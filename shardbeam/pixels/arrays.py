"""Pixels in memory, and their passage between NumPy and Pillow."""

import numpy as np
import numpy.typing as npt
from PIL import Image

Pixels = npt.NDArray[np.uint8]
"""Height x width x 1 for grey, or x 4 for RGB and an unused byte.

That is Pillow's own layout and the fastest for SIMD code, so no step needs a copy. A decoder
may also give x 3, which `to_pixels` widens.
"""
Stored = npt.NDArray[np.uint8]
"""Height x width x 1 or 3, as users get it."""


def to_pixels(image: Pixels | Image.Image) -> Pixels:
    if not isinstance(image, Image.Image):
        if image.shape[2] != 3:
            return image
        image = view_as_image(image)
    data = image.tobytes("raw", "L" if image.mode == "L" else "RGBX")
    return np.frombuffer(data, np.uint8).reshape(image.height, image.width, -1)


def view_as_image(pixels: Pixels) -> Image.Image:
    """An image on the same memory; or a copy, for a depth of 3, which Pillow cannot share."""
    height, width, depth = pixels.shape
    mode = {1: "L", 3: "RGB", 4: "RGBX"}[depth]
    return Image.frombuffer(mode, (width, height), np.ascontiguousarray(pixels), "raw", mode, 0, 1)


def to_image(image: Pixels | Image.Image, mode: str | None = None) -> Image.Image:
    """`image` in `mode`, which by default is L or RGB, whichever it is."""
    image = image if isinstance(image, Image.Image) else view_as_image(image)
    mode = mode or ("L" if image.mode == "L" else "RGB")
    return image if image.mode == mode else image.convert(mode)


def to_stored(pixels: Pixels, channels: int) -> Stored:
    """Read-only."""
    mode = "RGB" if channels == 3 else "L"
    drops_padding = (pixels.shape[2], channels) == (4, 3)  # `tobytes` does that with no copy first.
    image = view_as_image(pixels) if drops_padding else to_image(pixels, mode)
    return np.frombuffer(image.tobytes("raw", mode), np.uint8).reshape(*pixels.shape[:2], channels)


def stored_as_image(stored: Stored) -> Image.Image:
    return Image.fromarray(stored[..., 0] if stored.shape[2] == 1 else stored)
