"""Decodes a PNG file, and finds the damage in it that Pillow would not."""

import contextlib
from collections.abc import Iterator

import kornia_rs
from isal import isal_zlib
from PIL import Image

from shardbeam.pixels.arrays import Pixels
from shardbeam.pixels.pillow_formats import PillowImage, exif_orientation
from shardbeam.pixels.source_image import Decoded

_SIGNATURE_BYTES = 8
_PICTURE_CHUNKS = (b"IHDR", b"PLTE", b"tRNS", b"IDAT")
_END = b"\0\0\0\0IEND\xae\x42\x60\x82"
_MAX_PROFILE_BYTES = 16 << 20
_QUICK_MODES = {"L": "mono", "RGB": "rgb", "RGBA": "rgba"}
_QUICK_PIXELS = 2**25  # The quick decoder needs a second copy of the picture.


def _chunks(data: bytes) -> Iterator[tuple[bytes, memoryview, bool]]:
    """Each chunk's type, all its bytes, and whether it passes its CRC."""
    view, at = memoryview(data), _SIGNATURE_BYTES
    while at + 8 <= len(data) and (kind := data[at + 4 : at + 8]) != b"IEND":
        end = at + 12 + int.from_bytes(view[at : at + 4])
        if end > len(data):
            raise ValueError("it is truncated")
        chunk, at = view[at:end], end
        yield kind, chunk, isal_zlib.crc32(chunk[4:-4]) == int.from_bytes(chunk[-4:])


class PngImage(PillowImage):
    """Pillow is shown only the chunks that make the picture.

    It does not check the CRCs of pixel data, and refuses a sound picture for the sake of a long
    or damaged comment.
    """

    def __init__(self, data: bytes, format: str) -> None:
        kept: list[bytes | memoryview] = [data[:_SIGNATURE_BYTES]]
        orientation, profile = 1, None
        for kind, chunk, sound in _chunks(data):
            if kind in _PICTURE_CHUNKS:
                if not sound:
                    raise ValueError(f"its {kind.decode()} chunk fails its CRC")
                kept.append(chunk)
            elif sound and kind == b"eXIf":
                orientation = exif_orientation(b"Exif\0\0" + chunk[8:-4])
            elif sound and kind == b"iCCP":
                packed = bytes(chunk[8:-4]).partition(b"\0")[2][1:]
                with contextlib.suppress(isal_zlib.error):
                    profile = isal_zlib.decompressobj().decompress(packed, _MAX_PROFILE_BYTES)
        super().__init__(b"".join([*kept, _END]), format)
        self.orientation, self.profile = orientation, profile

    def decode(self, reduction: int) -> Decoded:
        data, image = self.data, self.image
        key, bits, colour_type = image.info.get("transparency"), data[24], data[25]
        quick = _QUICK_MODES.get(image.mode)
        if quick and bits == 8 and key is None and image.width * image.height <= _QUICK_PIXELS:
            with contextlib.suppress(Exception):  # Pillow has the last word on a bad file.
                pixels: Pixels = kornia_rs.io.decode_image_png_u8(data, self.size, quick)
                return Image.fromarray(pixels) if image.mode == "RGBA" else pixels
        # Pillow scales samples to 8 bits, but leaves the colour key as the file has it.
        if key is not None and (bits, colour_type) == (16, 2):
            image.info["transparency"] = tuple(sample >> 8 for sample in key)
        elif key is not None and bits in (2, 4) and colour_type == 0 and key < 2**bits:
            image.info["transparency"] = key * 255 // (2**bits - 1)
        image.load()
        return image
