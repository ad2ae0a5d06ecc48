"""Opens and decodes an image file, or says what is wrong with it."""

import contextlib
import functools
import pkgutil
import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from PIL import Image, UnidentifiedImageError

from shardbeam.errors import MEMORY_SHORTAGE, BadImageError, ShardbeamError
from shardbeam.pixels import color, formats, memory
from shardbeam.pixels.arrays import Pixels, Stored, to_image
from shardbeam.pixels.samples import Samples, check_within_white, to_8_bits, used_range
from shardbeam.pixels.source_image import SourceImage
from shardbeam.settings import Settings

_TOO_MANY_PIXELS = f"more pixels than the limit of {formats.MAX_PIXELS:,}"
_NO_CODEC = re.compile(r"decoder \w+ not available|no codec available|no decoding plugin", re.I)
_DECODER_BYTES = 64 << 20  # For its tables and threads, whatever the picture.


@contextlib.contextmanager
def blaming_the_file(kind: str, bytes_needed: int = 0) -> Iterator[None]:
    """Turns a decoder's failure into a reason, unless it is the machine's fault.

    Decoders raise every sort of exception, and several fail alike for damage and for want of
    memory. So a file is called damaged only if `bytes_needed` can be had.
    """
    try:
        yield
    except (ShardbeamError, MemoryError):
        raise
    except Image.DecompressionBombError:
        raise BadImageError(_TOO_MANY_PIXELS) from None
    except Exception as error:
        raise _explain(error, kind, bytes_needed) from None


def _explain(error: Exception, kind: str, bytes_needed: int) -> Exception:
    said = str(error)
    if isinstance(error, ImportError) or _NO_CODEC.search(said):
        return ShardbeamError(
            f"This machine cannot decode {kind} ({said}); reinstall that library from its wheel,"
            " or free some memory."
        )
    if MEMORY_SHORTAGE.search(said):
        return MemoryError(said)
    if re.search("premature end|truncated", said, re.I):
        return BadImageError(f"truncated {kind}: {said}")
    memory.require(bytes_needed + _DECODER_BYTES)
    if isinstance(error, UnidentifiedImageError):
        return BadImageError(f"the {kind} header is damaged, or of an unsupported kind")
    return BadImageError(f"damaged {kind}: {said}")


@functools.cache
def _reader(kind: str) -> Callable[[bytes, str], SourceImage]:
    reader: type[SourceImage] = pkgutil.resolve_name(
        f"shardbeam.pixels.{formats.FORMATS[kind].reader}"
    )
    return reader


def open_image(data: bytes) -> SourceImage:
    """Reads the header."""
    kind = formats.identify(data)
    if kind is None:
        raise BadImageError(formats.explain_unknown(data))
    with blaming_the_file(kind, len(data)):
        source = _reader(kind)(data, kind)
        if source.pixels_held(1) > formats.MAX_PIXELS:
            raise BadImageError(_TOO_MANY_PIXELS)
    return source


class Opaque(NamedTuple):
    """A decoded picture in 8-bit grey or RGB."""

    image: Pixels | Image.Image
    profile: bytes | None
    """The colour profile that is still to be applied."""
    samples: tuple[float, float, float] | None = None
    """Of a deep picture: its lowest and highest value, and its declared white."""


def profile_of(source: SourceImage, settings: Settings) -> bytes | None:
    """The colour profile to convert from."""
    return source.profile if settings.color_profile == "srgb" else None


def decode_opaque(source: SourceImage, reduction: int, settings: Settings) -> Opaque:
    with blaming_the_file(source.format, source.bytes_needed(reduction)):
        decoded, profile = source.decode(reduction), profile_of(source, settings)
        alpha = samples = None
        if isinstance(decoded, Samples):
            black_and_white = 0.0, decoded.white
            if source.is_deep:
                low, high = used_range(decoded)
                samples = low, high, decoded.white
                if isinstance(settings.range, tuple):
                    black_and_white = settings.range
                else:
                    check_within_white(decoded, low, high)
            unmultiply = settings.background != "ignore"  # If ignored, it may be no alpha at all.
            decoded, alpha = to_8_bits(decoded, black_and_white, unmultiply)
        elif not isinstance(decoded, Image.Image):
            if not (profile and color.is_far_from_srgb(profile)):
                return Opaque(decoded, profile)
            decoded = to_image(decoded)
        return Opaque(*color.flatten(decoded, profile, settings.background, alpha), samples)


def decode_flat(data: bytes) -> Stored:
    """A whole picture as its file holds it, on white: not turned, and with no colour profile."""
    opaque = decode_opaque(open_image(data), 1, Settings(color_profile="ignore"))
    return np.atleast_3d(np.asarray(to_image(opaque.image)))
