"""TFRecord framing, and the gzip stream around it.

A compressed shard is one ordinary gzip member, in which each record is deflated on its
own and ends on a byte boundary. So records are compressed in parallel, and a rerun
copies them from shard to shard without inflating them.
"""

import hashlib
import struct
from collections.abc import Iterator
from typing import IO, NamedTuple

import google_crc32c
from isal import igzip, isal_zlib

from shardbeam.errors import ShardbeamError

_HEADER = struct.Struct("<QI")
_FOOTER = struct.Struct("<I")
_MAX_RECORD_BYTES = 2**31
_GZIP_HEADER = b"\x1f\x8b\x08\x00\x00\x00\x00\x00\x00\xff"  # No name, time or system.
_STORED_BLOCK = struct.Struct("<BHH")
_MAX_STORED_BYTES = 0xFFFF
_JPEG_HEADER_BYTES = 1024
_SAMPLED_WORDS = 128
_FINAL_BLOCK = b"\x03\x00"


class Packed(NamedTuple):
    """A record as it stands in a shard, and what the gzip trailer must know of it."""

    data: bytes
    plain_length: int
    plain_crc32: int


def _masked_crc(data: bytes) -> int:
    crc: int = google_crc32c.value(data)
    return ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF


def _stored_blocks(data: bytes | memoryview) -> Iterator[bytes | memoryview]:
    """`data` as deflate blocks that hold it as it is."""
    for start in range(0, len(data), _MAX_STORED_BYTES):
        block = data[start : start + _MAX_STORED_BYTES]
        yield _STORED_BLOCK.pack(0, len(block), len(block) ^ 0xFFFF)
        yield block


def _repeats_itself(data: memoryview) -> bool:
    """Judged from a sample. A flat area of a JPEG is one short pattern over and over."""
    words = data[: len(data) // 4 * 4].cast("I")
    sample = words[:: max(1, len(words) // _SAMPLED_WORDS)]
    return len(set(sample)) < len(sample)


def pack_record(payload: bytes, compression: str, dense: bool = False) -> Packed:
    """Of a `dense` payload, such as a photo's JPEG, only the header is worth deflating."""
    header = _HEADER.pack(len(payload), _masked_crc(struct.pack("<Q", len(payload))))
    body = payload + _FOOTER.pack(_masked_crc(payload))
    length = len(header) + len(body)
    if compression == "none":
        return Packed(header + body, length, 0)
    view, deflated = memoryview(body), len(body)
    if dense and not _repeats_itself(view[_JPEG_HEADER_BYTES:]):
        deflated = _JPEG_HEADER_BYTES
    # Started with no history, ISA-L's output depends on the address of its state, and so
    # varies between processes. The header is therefore stored as it is, and is the history.
    deflate = isal_zlib.compressobj(1, wbits=-15, zdict=header)
    parts = [
        *_stored_blocks(header),
        deflate.compress(view[:deflated]),
        deflate.flush(isal_zlib.Z_SYNC_FLUSH),
        *_stored_blocks(view[deflated:]),
    ]
    return Packed(b"".join(parts), length, isal_zlib.crc32(body, isal_zlib.crc32(header)))


def unpack_record(data: bytes, compression: str) -> bytes:
    """The payload of one packed record."""
    plain: bytes = isal_zlib.decompress(data + _FINAL_BLOCK, -15) if compression == "gzip" else data
    return plain[_HEADER.size : -_FOOTER.size]


class ShardWriter:
    """Joins packed records into a shard, and keeps its size and checksum."""

    def __init__(self, file: IO[bytes], compression: str) -> None:
        self.size = 0
        self._file = file
        self._gzip = compression == "gzip"
        self._sha256 = hashlib.sha256()
        self._plain_length = self._plain_crc32 = 0
        if self._gzip:
            self._write(_GZIP_HEADER)

    def _write(self, data: bytes) -> None:
        self._file.write(data)
        self._sha256.update(data)
        self.size += len(data)

    def add(self, record: Packed) -> int:
        """Appends `record`, and returns its offset."""
        offset = self.size
        self._write(record.data)
        self._plain_length += record.plain_length
        self._plain_crc32 = isal_zlib.crc32_combine(
            self._plain_crc32, record.plain_crc32, record.plain_length
        )
        return offset

    def finish(self) -> str:
        """Ends the shard, and returns its SHA-256."""
        if self._gzip:
            trailer = struct.pack("<II", self._plain_crc32, self._plain_length % 2**32)
            self._write(_FINAL_BLOCK + trailer)
        return self._sha256.hexdigest()


def read_records(file: IO[bytes], compression: str) -> Iterator[bytes]:
    """The payloads in a shard, each checked against its CRCs."""
    stream = igzip.IGzipFile(fileobj=file, mode="rb") if compression == "gzip" else file
    number = 0

    def read(count: int) -> bytes:
        data: bytes = stream.read(count)
        if len(data) < count:
            raise ShardbeamError(f"it ends inside record {number}")
        return data

    try:
        while first := stream.read(1):
            header = first + read(_HEADER.size - 1)
            length, crc = _HEADER.unpack(header)
            if crc != _masked_crc(header[:8]) or length > _MAX_RECORD_BYTES:
                raise ShardbeamError(f"the length of record {number} fails its CRC")
            payload = read(length)
            if _FOOTER.unpack(read(_FOOTER.size))[0] != _masked_crc(payload):
                raise ShardbeamError(f"record {number} fails its CRC")
            yield payload
            number += 1
    except (EOFError, igzip.BadGzipFile, isal_zlib.error) as error:
        raise ShardbeamError(f"its gzip stream is damaged near record {number}") from error
