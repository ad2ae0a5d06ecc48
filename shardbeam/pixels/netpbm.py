"""Reads PBM, PGM and PPM files. Pillow would rescale deep samples, so those are read here."""

import re

import numpy as np

from shardbeam.pixels.pillow_formats import PillowImage
from shardbeam.pixels.samples import Array, Samples
from shardbeam.pixels.source_image import Decoded

_COMMENT = re.compile(rb"#[^\r\n]*+")
_FIELD = rb"(?:\s|#[^\r\n]*+)++(\d++)"
_HEADER = re.compile(rb"P([2356])" + _FIELD * 3 + rb"(?:#[^\r\n]*+)?\s")


class NetpbmImage(PillowImage):
    def __init__(self, data: bytes, format: str) -> None:
        super().__init__(data, format)
        self._header = _HEADER.match(data)
        self.is_deep = bool(self._header and int(self._header[4]) > 255)
        if self.image.mode == "I" and not self.is_deep:
            raise ValueError("its header is malformed")

    def decode(self, reduction: int) -> Decoded:
        if not (self._header and self.is_deep):
            return super().decode(reduction)
        kind, body = self._header[1], self.data[self._header.end() :]
        count = self.size[0] * self.size[1] * (3 if kind in b"36" else 1)
        values: Array
        if kind in b"23":
            values = np.array(_COMMENT.sub(b"", body).split()[:count]).astype(np.uint16)
        else:
            values = np.frombuffer(body, ">u2", min(count, len(body) // 2)).astype(np.uint16)
        if len(values) < count:
            raise ValueError("it is truncated")
        return Samples(values.reshape(*self.size, -1), int(self._header[4]))
