"""Decodes a JPEG file, and tells damage from harmless oddities."""

import re

import simplejpeg

from shardbeam.pixels.arrays import Pixels
from shardbeam.pixels.pillow_formats import PillowImage
from shardbeam.pixels.source_image import Decoded

# libjpeg only warns of these, and fills what it cannot read with grey.
_DAMAGE = re.compile(
    r"premature end|bad (huffman|arithmetic) code|instead of RST|inconsistent progression", re.I
)
_SEGMENT = re.compile(rb"\xff[\xc0-\xcf\xda-\xfe]..", re.DOTALL)
_JFIF, _ADOBE, _SCAN = 0xE0, 0xEE, 0xDA


def _tidy_header(data: bytes, progressive: bool) -> bytes:
    """The file without the oddities of which libjpeg warns before it reads any pixels."""
    parts, at = [data[:2]], 2
    while start := _SEGMENT.search(data, at):
        at = start.start() + 2 + max(2, int.from_bytes(start[0][2:]))
        segment = data[start.start() : at]
        if segment[1] == _JFIF and segment[4:9] == b"JFIF\0":
            segment = segment[:9] + b"\1" + segment[10:]  # The major version.
        elif segment[1] == _ADOBE and segment[4:9] == b"Adobe" and segment[15:16] > b"\2":
            continue  # An unknown colour transform.
        elif segment[1] == _SCAN:
            parts.append(segment if progressive else segment[:-3] + b"\0\x3f\0")
            break
        parts.append(segment)
    return b"".join([*parts, data[at:]])


def _decode_strictly(data: bytes, space: str, least: dict[str, int]) -> Pixels | None:
    """None if it stops at something harmless."""
    try:
        pixels: Pixels = simplejpeg.decode_jpeg(data, space, **least)
    except ValueError as error:
        if _DAMAGE.search(str(error)):
            raise
        return None
    return pixels


class JpegImage(PillowImage):
    reductions = (1, 2, 4, 8)  # libjpeg also scales by 3/8 and so on, but slowly.

    def pixels_held(self, reduction: int) -> int:
        return super().pixels_held(1 if "progressive" in self.image.info else reduction)

    def decode(self, reduction: int) -> Decoded:
        """simplejpeg goes first, since it reports the damage that Pillow paints over. It stops at
        libjpeg's first warning, so a harmless one in the header must not be left to hide the rest.
        Pillow takes CMYK, and the files at whose other oddities simplejpeg stops.
        """
        data, image = self.data, self.image
        height, width = -(-image.height // reduction), -(-image.width // reduction)
        space = {"L": "GRAY", "RGB": "RGBX"}.get(image.mode, "CMYK")
        least = {"min_height": height, "min_width": width} if reduction > 1 else {}
        pixels = _decode_strictly(data, space, least)
        if pixels is None and (tidy := _tidy_header(data, "progressive" in image.info)) != data:
            pixels = _decode_strictly(tidy, space, least)
        if pixels is not None and space != "CMYK" and pixels.shape[:2] == (height, width):
            return pixels
        image.draft(None, (image.width // reduction, image.height // reduction))
        image.load()
        return image
