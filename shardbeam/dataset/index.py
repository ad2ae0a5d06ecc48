"""A shard's index: a line that sums the shard up, then a row for each image."""

import dataclasses
import gzip
import io
import json
import math
import zlib
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from isal import igzip, isal_zlib

from shardbeam.io.store import Store


class Row(NamedTuple):
    """One image found. A rejected one has a `reason`, and no record."""

    path: str
    size: int
    version: str
    label: int | None
    """The class id; -1 if unlabelled, None if the path has no place in the layout."""
    reason: str | None = None
    content_hash: str = ""
    format: str = ""
    source_height: int = 0
    source_width: int = 0
    pixels: int = 0
    sums: list[int] | None = None
    squares: list[int] | None = None
    record_hash: str = ""
    length: int = 0
    plain_length: int = 0
    plain_crc32: int = 0
    offset: int = 0


@dataclasses.dataclass
class Totals:
    """Exact sums over rows: however they are grouped, the statistics come out the same."""

    records: int = 0
    rejected: int = 0
    labels: Counter[int] = dataclasses.field(default_factory=Counter)
    pixels: int = 0
    sums: list[int] = dataclasses.field(default_factory=list)
    squares: list[int] = dataclasses.field(default_factory=list)

    def add(self, row: Row) -> None:
        if row.reason or row.label is None:
            self.rejected += 1
        else:
            self.records += 1
            self.labels[row.label] += 1
            self._add_pixels(row)

    def update(self, other: "Totals") -> None:
        self.records += other.records
        self.rejected += other.rejected
        self.labels.update(other.labels)
        self._add_pixels(other)

    def _add_pixels(self, other: "Row | Totals") -> None:
        if other.sums and other.squares:
            self.pixels += other.pixels
            zeros = [0] * len(other.sums)
            self.sums = list(map(int.__add__, self.sums or zeros, other.sums))
            self.squares = list(map(int.__add__, self.squares or zeros, other.squares))

    def mean(self) -> list[float]:
        return [total / (255 * self.pixels) for total in self.sums]

    def std(self) -> list[float]:
        return [
            math.sqrt(self.pixels * square - total**2) / (255 * self.pixels)
            for total, square in zip(self.sums, self.squares, strict=True)
        ]


class Header(NamedTuple):
    recipe: str
    """A hash of all that makes one image's record, apart from the file and its label."""
    fingerprint: str
    """A hash of the recipe, the shard's name and each file's path, size, version and label."""
    bytes: int
    sha256: str
    totals: Totals


_encode = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode


def serialize_row(row: Row) -> bytes:
    return _encode(row).encode() + b"\n"


def serialize_index(header: Header, rows: bytes | bytearray) -> bytes:
    first = {**header._asdict(), "totals": vars(header.totals), "columns": Row._fields}
    return gzip.compress(_encode(first).encode() + b"\n" + rows, compresslevel=1, mtime=0)


class Index:
    def __init__(self, data: bytes) -> None:
        self.data = data
        self._text = igzip.decompress(data)
        first = json.loads(io.BytesIO(self._text).readline())
        totals = Totals(**first["totals"])
        totals.labels = Counter({int(label): count for label, count in totals.labels.items()})
        self.header = Header(*(first[name] for name in Header._fields[:-1]), totals)  # type: ignore[call-arg]

    def rows(self) -> Iterator[Row]:
        lines = io.BytesIO(self._text)
        lines.readline()
        while block := lines.readlines(1 << 20):
            yield from map(Row._make, json.loads(b"[%s]" % b",".join(block)))


def read_index(store: Store, name: str) -> Index | None:
    """The index, or None if it is missing or damaged. A rerun then writes it anew."""
    try:
        return Index(store.read(name))
    except (FileNotFoundError, EOFError, gzip.BadGzipFile, zlib.error, isal_zlib.error):
        return None
    except (ValueError, KeyError, TypeError):
        return None
