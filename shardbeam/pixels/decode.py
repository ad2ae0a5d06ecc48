"""Opens and decodes an image file, or says what is wrong with it."""

import contextlib
import functools
import pkgutil
import re
from collections.abc import Callable, Iterator

import numpy as np
from PIL import Image, UnidentifiedImageError

from shardbeam.errors import BadImageError, ShardbeamError
from shardbeam.pixels import color, formats
from shardbeam.pixels.arrays import Stored, to_image
from shardbeam.pixels.source_image import SourceImage

_TOO_MANY_PIXELS = f"more pixels than the limit of {formats.MAX_PIXELS:,}"


@contextlib.contextmanager
def blaming_the_file(kind: str) -> Iterator[None]:
    """Turns a decoder's failure into a reason. Decoders raise every sort of exception."""
    try:
        yield
    except (ShardbeamError, MemoryError):
        raise
    except Image.DecompressionBombError:
        raise BadImageError(_TOO_MANY_PIXELS) from None
    except UnidentifiedImageError:
        raise BadImageError(f"the {kind} header is damaged, or of an unsupported kind") from None
    except Exception as error:
        cut = re.search("premature end|truncated", str(error), re.I)
        raise BadImageError(f"{'truncated' if cut else 'damaged'} {kind}: {error}") from None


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
    reader = _reader(kind)
    with blaming_the_file(kind):
        source = reader(data, kind)
    if source.size[0] * source.size[1] > formats.MAX_PIXELS:
        raise BadImageError(_TOO_MANY_PIXELS)
    return source


def decode_flat(data: bytes) -> Stored:
    """A whole picture as its file holds it, on white: not turned, and with no colour profile."""
    source = open_image(data)
    with blaming_the_file(source.format):
        decoded = source.decode(1)
        image = decoded if isinstance(decoded, Image.Image) else to_image(decoded)
        return np.atleast_3d(np.asarray(color.flatten(image, None)[0]))
