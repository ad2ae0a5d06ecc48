"""A sprite, one PNG with an image in each row, presented as a tree of small files."""

import dataclasses
import functools
import itertools
from collections.abc import Iterator

import numpy as np
import numpy.typing as npt
import xxhash

from shardbeam.errors import BadImageError, ShardbeamError
from shardbeam.io.storage import Location, Options, open_parent
from shardbeam.io.store import File, FolderFilter, Store, Tree
from shardbeam.pixels import decode
from shardbeam.settings.values import Size

LAYOUT = "{split}/row-*/{label}.pnm"
"""Sorting such paths gives the sprite's order back."""


def _load_rows(store: Store, name: str) -> npt.NDArray[np.uint8]:
    """Rows x width x channels, with one channel if the sprite is grey."""
    data = store.read(name)
    try:
        rows = decode.decode_flat(data)
    except BadImageError as error:
        raise ShardbeamError(f"Cannot read the sprite {store.locate(name)}: {error}.") from None
    return rows[..., :1].copy() if (rows == rows[..., :1]).all() else rows


@functools.lru_cache(1)
def _cached_rows(sprite: "Sprite") -> npt.NDArray[np.uint8]:
    return _load_rows(sprite.store, sprite.name)


@dataclasses.dataclass(unsafe_hash=True)
class Sprite(Tree):
    url: str
    version: str
    shape: Size
    store: Store = dataclasses.field(compare=False)
    name: str = dataclasses.field(compare=False)
    labels: Location = dataclasses.field(compare=False)
    splits: dict[str, int] | None = dataclasses.field(compare=False)
    options: Options = dataclasses.field(compare=False, repr=False)

    @property
    def rows(self) -> npt.NDArray[np.uint8]:
        return _cached_rows(self)

    def read_labels(self) -> npt.NDArray[np.uint8]:
        """The one-hot rows, once all sizes are seen to agree."""
        store, name = open_parent(self.labels, self.options)
        data, (count, width, _) = store.read(name), self.rows.shape
        if width != (needed := self.shape[0] * self.shape[1]):
            raise ShardbeamError(
                f"{self.url} is {width:,} pixels wide, but --shape {self.shape[0]}x{self.shape[1]}"
                f" needs {needed:,}."
            )
        if not data or len(data) % count:
            raise ShardbeamError(
                f"{store.locate(name)} has {len(data):,} bytes, which is no multiple of the"
                f" sprite's {count:,} rows."
            )
        if self.splits and (total := sum(self.splits.values())) != count:
            raise ShardbeamError(
                f"--split adds up to {total:,}, but the sprite has {count:,} rows."
            )
        labels = np.frombuffer(data, np.uint8).reshape(count, -1)
        if (wrong := np.flatnonzero(labels.sum(axis=1) != 1)).size:
            raise ShardbeamError(f"Row {wrong[0]} of {store.locate(name)}, from 0, is not one-hot.")
        return labels

    def is_folder(self) -> bool:
        return True

    def partition(self, skip: FolderFilter) -> list[None]:
        return [None]

    def scan(self, part: None, skip: FolderFilter) -> Iterator[File]:
        counts = (self.splits or {"train": len(self.rows)}).items()
        splits = itertools.chain.from_iterable(itertools.repeat(*pair) for pair in counts)
        labels = self.read_labels().argmax(axis=1).tolist()
        for number, (split, label) in enumerate(zip(splits, labels, strict=True)):
            data = self.read(path := f"{split}/row-{number:09d}/{label}.pnm")
            yield File(path, len(data), xxhash.xxh3_64_hexdigest(data))

    def read(self, name: str, limit: int | None = None) -> bytes:
        row = self.rows[int(name.split("/")[1].removeprefix("row-"))]
        header = b"P%d %d %d 255\n" % (5 if row.shape[1] == 1 else 6, *self.shape[::-1])
        return (header + bytes(row.data))[:limit]


def open_sprite(
    image: Location, labels: Location, shape: Size, splits: dict[str, int] | None, options: Options
) -> Sprite:
    store, name = open_parent(image, options)
    if not (file := store.stat(name)):
        raise ShardbeamError(f"The sprite {store.locate(name)} does not exist.")
    return Sprite(store.locate(name), file.version, shape, store, name, labels, splits, options)
