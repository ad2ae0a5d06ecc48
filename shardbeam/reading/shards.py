"""Reads the records of one version of a dataset, checking each."""

from collections.abc import Iterator
from typing import NamedTuple

from shardbeam.dataset.examples import parse_example
from shardbeam.dataset.manifest import (
    ShardInfo,
    SplitInfo,
    read_manifest,
    settings_of,
    training_split,
)
from shardbeam.dataset.verify import checked_records
from shardbeam.errors import ShardbeamError, quote_names
from shardbeam.io.store import Store
from shardbeam.pixels.arrays import Stored
from shardbeam.pixels.encode import decode_stored
from shardbeam.settings.schemas import feature_names


class Record(NamedTuple):
    image: Stored
    label: int | list[int]
    """A list if the dataset's images may have several."""
    name: str | list[str]
    """Of the class."""
    path: str


class ShardReader:
    """If the dataset is replaced while being read, reading raises."""

    def __init__(self, store: Store) -> None:
        self.store = store
        self.manifest = read_manifest(store)
        self.settings = settings_of(self.manifest)
        self.classes: list[str] = self.manifest["classes"]
        self.splits: dict[str, SplitInfo] = self.manifest["splits"]
        self.multi_label = self.manifest.get("multi_label", False)
        self.features = feature_names(self.settings.schema, self.settings.image_key)

    def records(self, split: str = "train") -> Iterator[Record]:
        """The split's images, in stored order."""
        shards = self.shards(split)
        return (self.decode(payload) for shard in shards for payload in self.payloads(shard))

    def training_first(self) -> list[str]:
        """The splits' names."""
        training = training_split(self.splits)
        return sorted(self.splits, key=lambda name: name != training)

    def shards(self, split: str) -> list[ShardInfo]:
        if split not in self.splits:
            raise ShardbeamError(
                f"{self.store.url} has no split {split!r}, only {quote_names(self.splits, 9)}."
            )
        return self.splits[split]["shards"]

    def check_unchanged(self) -> None:
        """A run changes the manifest before any shard, so this vouches for shards now open."""
        if read_manifest(self.store) != self.manifest:
            raise ShardbeamError(f"{self.store.url} was updated while it was read; open it again.")

    def payloads(self, shard: ShardInfo) -> Iterator[bytes]:
        """The shard's serialized Examples."""
        try:
            with self.store.open(shard["path"]) as file:
                self.check_unchanged()
                yield from checked_records(file, shard, self.settings.compression)
        except (FileNotFoundError, ShardbeamError) as error:
            self.check_unchanged()
            fault = "missing" if isinstance(error, FileNotFoundError) else f"damaged: {error}"
            raise ShardbeamError(f"{self.store.locate(shard['path'])} is {fault}.") from None

    def decode(self, payload: bytes) -> Record:
        example = parse_example(payload)
        facts = {fact: example[name] for fact, name in self.features.items()}
        size = facts["height"][0], facts["width"][0]
        image = decode_stored(facts["image"][0], size, self.settings)
        path = facts["path"][0].decode()
        if self.multi_label:
            names = [name.decode() for name in facts["label_name"]]
            return Record(image, list(facts["label"]), names, path)
        return Record(image, facts["label"][0], facts["label_name"][0].decode(), path)
