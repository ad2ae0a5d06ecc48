"""Opens and decodes an image file, or says what is wrong with it."""

import contextlib
import functools
import io
import re
from collections.abc import Iterator

import simplejpeg
from isal import isal_zlib
from PIL import Image, UnidentifiedImageError

from shardbeam.errors import BadImageError, ShardbeamError
from shardbeam.pixels import formats
from shardbeam.pixels.arrays import Pixels

_EXIF_ORIENTATION = 0x0112
_TOO_MANY_PIXELS = f"more pixels than the limit of {formats.MAX_PIXELS:,}"
# libjpeg only warns of these, and fills what it cannot read with grey.
_JPEG_DAMAGE = re.compile(r"premature end|bad (huffman|arithmetic) code|instead of RST", re.I)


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
def _enable_heif() -> None:
    try:
        import pillow_heif
    except ImportError:
        raise ShardbeamError(
            "Reading HEIC needs an extra: run `pip install pillow-heif`, or install shardbeam"
            " with [heic]."
        ) from None
    pillow_heif.register_heif_opener(thumbnails=False, decode_threads=1)


def open_image(data: bytes) -> tuple[Image.Image, str]:
    """Reads the header alone, and returns the image and its format."""
    kind = formats.identify(data)
    if kind is None:
        raise BadImageError(formats.explain_unknown(data))
    if kind == "HEIF":
        _enable_heif()
    with blaming_the_file(kind):
        image = Image.open(io.BytesIO(data), formats=[kind])
    if image.width * image.height > formats.MAX_PIXELS:
        raise BadImageError(_TOO_MANY_PIXELS)
    return image, kind


def orientation_of(image: Image.Image) -> int:
    """The EXIF orientation; 1 if it is absent or nonsense."""
    if "exif" not in image.info:
        return 1
    try:
        exif = Image.Exif()
        exif.load(image.info["exif"])
        value = exif.get(_EXIF_ORIENTATION)
    except Exception:  # Broken EXIF does not spoil a good picture.
        return 1
    return value if isinstance(value, int) and 1 <= value <= 8 else 1


def decode_jpeg(data: bytes, image: Image.Image, reduction: int) -> Pixels | None:
    """Decodes at 1/`reduction` of the size, rounded up: into pixels, or else into `image`.

    simplejpeg goes first, since it reports the damage that Pillow paints over. Pillow takes
    CMYK, and files at whose harmless oddities simplejpeg stops.
    """
    height, width = -(-image.height // reduction), -(-image.width // reduction)
    space = {"L": "GRAY", "RGB": "RGBX"}.get(image.mode, "CMYK")
    try:
        least = {"min_height": height, "min_width": width} if reduction > 1 else {}
        pixels: Pixels = simplejpeg.decode_jpeg(data, space, **least)
        if space != "CMYK" and pixels.shape[:2] == (height, width):
            return pixels
    except ValueError as error:
        if _JPEG_DAMAGE.search(str(error)):
            raise
    image.draft(None, (image.width // reduction, image.height // reduction))
    image.load()
    return None


def _check_png_chunks(data: bytes) -> None:
    """Pillow does not check the CRCs of the pixel data, and so can load a wrong picture."""
    view, at = memoryview(data), 8
    while at + 8 <= len(data) and (kind := data[at + 4 : at + 8]) != b"IEND":
        end = at + 8 + int.from_bytes(view[at : at + 4])
        if end + 4 > len(data):
            raise ValueError("it is truncated")
        crc = int.from_bytes(view[end : end + 4])
        if kind == b"IDAT" and isal_zlib.crc32(view[at + 4 : end]) != crc:
            raise ValueError("the pixel data fails its CRC")
        at = end + 4


def decode_other(data: bytes, image: Image.Image) -> None:
    """Decodes the first frame of `image`, in place."""
    if image.format == "PNG":
        _check_png_chunks(data)
        key, bits, colour_type = image.info.get("transparency"), data[24], data[25]
        # Pillow scales samples to 8 bits, but leaves the colour key as the file has it.
        if key is not None and (bits, colour_type) == (16, 2):
            image.info["transparency"] = tuple(sample >> 8 for sample in key)
        elif key is not None and bits in (2, 4) and colour_type == 0 and key < 2**bits:
            image.info["transparency"] = key * 255 // (2**bits - 1)
    image.load()
