"""What the pool and its decoder processes say to each other."""

from typing import NamedTuple

from shardbeam.dataset.index import Row
from shardbeam.io.store import Tree
from shardbeam.settings import Settings


class Entry(NamedTuple):
    """An image's place in a shard. Entries sort into the order of their records."""

    key: int
    path: str
    size: int
    version: str
    label: int | None
    label_name: str
    problem: str | None
    """Why it is rejected unread."""

    def rejected(self, reason: str) -> "Converted":
        return Converted(Row(self.path, self.size, self.version, self.label, reason), b"")


class Converted(NamedTuple):
    row: Row
    record: bytes
    """As it will stand in the shard; empty if the image is rejected."""


class Request(NamedTuple):
    store: Tree
    settings: Settings
    entries: list[Entry]


class Reply(NamedTuple):
    results: list[Converted | None]
    """One for each of the first entries, and at least one. None: the file is gone."""
    seconds: dict[str, float]
    """By stage."""
