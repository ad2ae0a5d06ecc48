"""Reads a published dataset."""

import importlib.util
from collections.abc import Iterator
from typing import Any, NamedTuple

from shardbeam.dataset import manifest as names
from shardbeam.dataset.examples import parse_example
from shardbeam.dataset.manifest import ShardInfo, SplitInfo
from shardbeam.dataset.verify import checked_records
from shardbeam.errors import ShardbeamError, quote_names
from shardbeam.io.storage import Location, open_store
from shardbeam.io.store import Store
from shardbeam.pixels.arrays import Stored
from shardbeam.pixels.encode import decode_stored
from shardbeam.settings import Settings
from shardbeam.settings.schemas import feature_names


class Record(NamedTuple):
    image: Stored
    label: int
    name: str
    """Of the class."""
    path: str


def _framework(module: str, package: str) -> Any:
    if not importlib.util.find_spec(package):
        raise ShardbeamError(f"This needs {package}: run `pip install {package}`.")
    return importlib.import_module(f"shardbeam.reading.{module}")


class Dataset:
    """One version of a dataset. If it is replaced while being read, reading raises."""

    def __init__(self, store: Store) -> None:
        self.store = store
        self.manifest = names.read_manifest(store)
        self.settings = Settings(**self.manifest["settings"])
        self.classes: list[str] = self.manifest["classes"]
        self.splits: dict[str, SplitInfo] = self.manifest["splits"]
        self.features = feature_names(self.settings.schema, self.settings.image_key)

    def records(self, split: str = "train") -> Iterator[Record]:
        """The split's images, in stored order."""
        shards = self.shards(split)
        return (self.decode(payload) for shard in shards for payload in self.payloads(shard))

    def tf_dataset(self, split: str = "train", **options: Any) -> Any:
        """A `tf.data.Dataset` of (images, labels). docs/reading.md lists the options."""
        return _framework("tf_data", "tensorflow").make_tf_dataset(self, split, **options)

    def torch_dataset(self, split: str = "train", transform: Any = None, **options: Any) -> Any:
        """An `IterableDataset` of (image, label). docs/reading.md lists the options."""
        return _framework("torch_data", "torch").TorchDataset(self, split, transform, **options)

    def shards(self, split: str) -> list[ShardInfo]:
        if split not in self.splits:
            raise ShardbeamError(
                f"{self.store.url} has no split {split!r}, only {quote_names(self.splits, 9)}."
            )
        return self.splits[split]["shards"]

    def check_unchanged(self) -> None:
        """A run changes the manifest before any shard, so this vouches for shards now open."""
        if names.read_manifest(self.store) != self.manifest:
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
        facts: dict[str, Any] = {fact: example[name] for fact, name in self.features.items()}
        image = decode_stored(facts["image"], (facts["height"], facts["width"]), self.settings)
        return Record(image, facts["label"], facts["label_name"].decode(), facts["path"].decode())


def open_dataset(path: Location, **options: Any) -> Dataset:
    """Opens the dataset at `path`. Raises ShardbeamError if there is no whole one.

    `options` are Beam's storage options, such as `s3_endpoint_url`.
    """
    return Dataset(open_store(path, options))
