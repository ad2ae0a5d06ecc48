"""Samples of any depth and type, as a file holds them, and their scaling to 8 bits."""

from typing import Any, NamedTuple

import numpy as np
import numpy.typing as npt
from PIL import Image

from shardbeam.errors import BadImageError

Array = npt.NDArray[Any]

_MODES = {1: "L", 3: "RGB", 4: "CMYK"}
_RANKED_PIXELS = 2**14
_MOST_HOT_PIXELS = 8  # Or a thousandth of a large picture.
_STRIP_SAMPLES = 2**17
_NARROW_ALPHAS = (255, 1023, 4095)  # Opaque, where fewer bits were put into a wider type.


class Samples(NamedTuple):
    values: Array
    """Height x width x 1 for grey, 3 for RGB or 4 for CMYK."""
    white: float
    """The value that the sample type, or the header, declares as white. Black is 0."""
    alpha: Array | None = None
    """Height x width, on the same scale."""
    premultiplied: bool = False
    inverted: bool = False
    """The lowest value is white."""
    no_data: float | None = None
    """A value that marks a pixel as missing."""


def white_of(bits: int, kind: str) -> float:
    """For samples of NumPy's `kind`. Wide signed integers are how Pillow saves 16 bits."""
    if kind == "f":
        return 1
    return min((1 << bits - 1) - 1, 65535) if kind == "i" else (1 << bits) - 1


def without_sign(values: Array, bits: int) -> Array:
    """Signed samples of up to 8 bits, moved so that the lowest is 0."""
    return (values.astype(np.int16) + (1 << bits - 1)).astype(np.uint8)


def _shown_values(samples: Samples) -> Array:
    """Pixels x bands, less the pixels that are transparent, missing or not a number."""
    values = samples.values.reshape(-1, samples.values.shape[2])
    if samples.alpha is not None and samples.alpha.any() and not samples.alpha.all():
        values = values[samples.alpha.ravel() != 0]
    if values.dtype.kind == "f" and not (finite := np.isfinite(values)).all():
        values = values[finite.all(1)]
    if samples.no_data is not None:
        values = values[(values != samples.no_data).all(1)]
    return values


def used_range(samples: Samples) -> tuple[float, float]:
    """The lowest and highest value, leaving out hot and dead pixels: a few, far from the rest."""
    values = _shown_values(samples)
    if not values.size:
        return 0, 0
    low, high = float(values.min()), float(values.max())
    ranked = values[:: len(values) // _RANKED_PIXELS | 1]
    few = min(len(ranked) // 50, max(_MOST_HOT_PIXELS, len(ranked) // 1000))
    inner_low = float(np.partition(ranked.min(1), few)[few])
    inner_high = float(np.partition(ranked.max(1), -1 - few)[-1 - few])
    span = inner_high - inner_low
    if span and low < inner_low - span:
        low = float(values[values >= inner_low - span].min())
    if span and high > inner_high + span:
        high = float(values[values <= inner_high + span].max())
    return low, high


def check_within_white(samples: Samples, low: float, high: float) -> None:
    if low < 0 or high > samples.white:
        kind = {"f": "float", "i": "signed"}.get(samples.values.dtype.kind, "unsigned")
        raise BadImageError(
            f"its {kind} samples run from {low:.7g} to {high:.7g}, outside 0 to {samples.white},"
            " so black and white are undefined; give them with --range"
        )


def _scale(values: Array, low: float, high: float) -> npt.NDArray[np.uint8]:
    """`low` to `high` becomes 0 to 255, with clipping. What is not a number becomes 0."""
    if values.dtype == np.uint8 and (low, high) == (0, 255):
        return values
    result = np.empty(values.shape, np.uint8)
    exact = np.float32 if values.dtype.itemsize <= 2 else np.float64
    step = max(1, _STRIP_SAMPLES // values[0].size)
    with np.errstate(over="ignore", invalid="ignore"):
        for top in range(0, len(values), step):
            strip = np.subtract(values[top : top + step], low, dtype=exact)
            strip *= 255 / (high - low)
            if values.dtype.kind == "f":
                strip[np.isnan(strip)] = 0
            result[top : top + step] = np.rint(strip.clip(0, 255, out=strip), out=strip)
    return result


def to_8_bits(
    samples: Samples, black_and_white: tuple[float, float], unmultiply: bool
) -> tuple[Image.Image, Image.Image | None]:
    """The picture as L, RGB or CMYK, and its alpha channel."""
    values, alpha = samples.values, None
    if samples.alpha is not None:
        most = float(samples.alpha.max())
        opaque = most if most in _NARROW_ALPHAS else samples.white
        alpha = Image.fromarray(_scale(samples.alpha, 0, opaque))
        if samples.premultiplied and unmultiply:
            share = samples.alpha[..., None] / np.float32(opaque)
            values = values / np.where(share > 0, share, 1)
    scaled = _scale(values, *black_and_white)
    scaled = np.ascontiguousarray(255 - scaled if samples.inverted else scaled)
    height, width, bands = scaled.shape
    mode = _MODES[bands]
    return Image.frombuffer(mode, (width, height), scaled, "raw", mode, 0, 1), alpha
