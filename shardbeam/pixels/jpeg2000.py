"""Reads a JPEG 2000 file with OpenJPEG, or names its variant.

The decoder is given only the codestream. What its components mean is read here, from the boxes
around it, so that deep samples and the colour profile are treated as in any other format.
"""

import struct
from collections.abc import Iterator

import imagecodecs
import numpy as np

from shardbeam.errors import BadImageError
from shardbeam.pixels.samples import Array, Samples, white_of, without_sign
from shardbeam.pixels.source_image import Decoded, SourceImage

_CODESTREAM = b"\xff\x4f\xff\x51"
_CMYK, _SRGB, _GREY, _SYCC = 12, 16, 17, 18
_SPACES = {None: "", 0: "", 15: "", _CMYK: "CMYK", _SRGB: "sRGB", _GREY: "grey", _SYCC: "sYCC"}
_INVERTED_BILEVEL, _LAB = 0, 14
_COLOUR, _STRAIGHT, _PREMULTIPLIED = 0, 1, 2  # Kinds of channel.
_SIGNED = 0x80
_WHOLE = (1, 1)
_CHROMA_STEPS = [(2, 1), (2, 2)]
_YCC_TO_RGB = np.array([[1, 1, 1], [0, -0.344136, 1.772], [1.402, -0.714136, 0]], np.float32)


def _boxes(data: bytes) -> Iterator[tuple[bytes, bytes]]:
    at = 0
    while at + 8 <= len(data):
        (length, kind), header = struct.unpack_from(">I4s", data, at), 8
        if length == 1:
            length, header = int.from_bytes(data[at + 8 : at + 16]), 16
        end = at + length if length >= header else len(data)
        yield kind, data[at + header : end]
        at = end


def _first_boxes(data: bytes) -> dict[bytes, bytes]:
    return dict(reversed(list(_boxes(data))))


class Jpeg2000Image(SourceImage):
    def __init__(self, data: bytes, format: str) -> None:
        super().__init__(data, format)
        boxes = {b"jp2c": data} if data.startswith(_CODESTREAM) else _first_boxes(data)
        self._stream = stream = boxes.get(b"jp2c", b"")
        if len(stream) < 45:
            raise ValueError("it is truncated before its picture")
        right, bottom, left, top, count = struct.unpack_from(">4I16xH", stream, 8)
        self.size = bottom - top, right - left
        if not stream.startswith(_CODESTREAM) or min(*self.size, count) < 1:
            raise ValueError("its codestream has no proper header")
        components = list(struct.iter_unpack("3B", stream[42 : 42 + 3 * count]))
        self._depths: list[int] = [depth for depth, *_ in components]
        self._steps = [(across, down) for _, across, down in components]

        header = _first_boxes(boxes.get(b"jp2h", b""))
        colour = header.get(b"colr", b"")
        self._space = int.from_bytes(colour[3:7]) if colour[:1] == b"\1" else None
        self.profile = colour[3:] if colour[:1] in (b"\2", b"\3") else None
        self._is_cmyk = self._space == _CMYK or (self.profile or b"")[16:20] == b"CMYK"
        self._palette = self._read_palette(header[b"pclr"]) if b"pclr" in header else None
        self._channels = self._read_channels(header.get(b"cdef"))
        self._check_variant()
        self.is_deep = self._bits > 8 and self._palette is None and not self._is_cmyk

    @property
    def _bits(self) -> int:
        return (self._depths[0] & ~_SIGNED) + 1

    def _unsupported(self, trait: str = "") -> BadImageError:
        depths = sorted({(depth & ~_SIGNED) + 1 for depth in self._depths})
        sign = "signed" if any(depth & _SIGNED for depth in self._depths) else "unsigned"
        space = "Lab" if self._space == _LAB else _SPACES.get(self._space, self._space)
        count = len(self._depths)
        traits = [
            f"{count} band{'s' * (count != 1)} of {'- and '.join(map(str, depths))}-bit {sign}"
            " samples",
            f"colour space {space}" if space else "",
            trait,
        ]
        return BadImageError(f"unsupported JPEG 2000 variant: {', '.join(filter(None, traits))}")

    def _read_palette(self, box: bytes) -> Array:
        entries, bands = struct.unpack_from(">HB", box)
        if set(box[3 : 3 + bands]) != {7} or len(self._depths) > 1:
            raise self._unsupported("a palette that is not of 8 bits, or has other bands beside it")
        return np.frombuffer(box, np.uint8, entries * bands, 3 + bands).reshape(entries, bands)

    def _read_channels(self, box: bytes | None) -> tuple[list[int], int | None, bool]:
        """Those that hold colour, in order; the alpha channel; whether it is premultiplied."""
        count = len(self._depths) if self._palette is None else self._palette.shape[1]
        if box is None:
            has_alpha = count == 5 if self._is_cmyk else count in (2, 4)
            if count == 4 and not self._is_cmyk and self._space == _GREY:
                raise self._unsupported()
            return list(range(count - has_alpha)), count - 1 if has_alpha else None, False
        channels = list(struct.iter_unpack(">3H", box[2:]))
        ordered = sorted(channels, key=lambda channel: channel[2])
        colours = [number for number, kind, _ in ordered if kind == _COLOUR]
        for number, kind, _ in channels:
            if kind in (_STRAIGHT, _PREMULTIPLIED):
                return colours, number, kind == _PREMULTIPLIED
        if len(colours) == 1 and count > 1:  # One band of several is not the picture.
            colours = list(range(count))
        return colours, None, False

    def _check_variant(self) -> None:
        counts = (4,) if self._is_cmyk else (3,) if self._space == _SYCC else (1, 3)
        if (
            len(self._channels[0]) not in counts
            or len(set(self._depths)) > 1
            or self._space not in _SPACES
        ):
            raise self._unsupported()
        # The decoder takes subsampled colour for sYCC, and converts it.
        is_video = any(self._steps == [_WHOLE, step, step] for step in _CHROMA_STEPS)
        if set(self._steps) != {_WHOLE} and not (is_video and self._space in (None, _SYCC)):
            raise self._unsupported("subsampled")

    def pixels_held(self, reduction: int) -> int:
        return super().pixels_held(1) * -(-len(self._depths) // 5)

    def bytes_needed(self, reduction: int) -> int:
        return 2 * super().bytes_needed(reduction)  # OpenJPEG works in 32 bits.

    def decode(self, reduction: int) -> Decoded:
        values: Array = imagecodecs.jpeg2k_decode(self._stream, planar=False, numthreads=1)
        values = values.reshape(*self.size, len(self._depths))
        bits, kind = self._bits, values.dtype.kind
        if self._palette is not None:
            values, bits, kind = self._palette[values[..., 0]], 8, "u"
        elif bits <= 8 and kind == "i":
            values, kind = without_sign(values, bits), "u"
        white = white_of(bits, kind)
        colours, alpha, premultiplied = self._channels
        picture = values if colours == list(range(values.shape[2])) else values[..., colours]
        if self._space == _SYCC and set(self._steps) == {_WHOLE}:
            middle = 0 if kind == "i" else 1 << bits - 1
            picture = (picture - np.array([0, middle, middle], np.float32)) @ _YCC_TO_RGB
            picture = picture.round().clip(0, white)
        return Samples(
            picture,
            white,
            None if alpha is None else values[..., alpha],
            premultiplied,
            inverted=self._space == _INVERTED_BILEVEL and bits == 1,
        )
