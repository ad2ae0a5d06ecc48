"""`manifest.json`, and the names of the files that it describes."""

import json
import re
import uuid
from typing import Any, NamedTuple, TypedDict

import msgspec

from shardbeam.dataset.index import Totals
from shardbeam.errors import ShardbeamError
from shardbeam.io.store import Store
from shardbeam.settings import Settings

FORMAT_VERSION = 1
MANIFEST = "manifest.json"
LABELS = "labels.txt"
REJECTED = "rejected.jsonl"
INDEX = "_index"
OFFSETS = "_offsets"
TFDS_FILES = ("dataset_info.json", "features.json", "label.labels.txt")
STAGING = "_staging"
_STAGED = re.compile(STAGING + r"/[0-9a-f]{32}\.\w+")


class ShardInfo(TypedDict):
    path: str
    records: int
    bytes: int
    sha256: str


class SplitInfo(TypedDict):
    records: int
    class_counts: dict[str, int]
    mean: list[float]
    std: list[float]
    shards: list[ShardInfo]


class _Versioned(TypedDict):
    format_version: int


class Manifest(_Versioned):
    source: str
    settings: dict[str, Any]
    layout: str
    backend: str
    pixel_algorithm: int
    classes: list[str]
    rejected: int
    splits: dict[str, SplitInfo]


class Lease(TypedDict):
    """Stands in the manifest's place while a run moves files."""

    run: str
    expires: float
    files: list[str]
    """Every file that shardbeam may have left in the dataset."""
    next: Manifest


class State(NamedTuple):
    """What `manifest.json` held at one moment."""

    raw: bytes | None = None
    manifest: Manifest | None = None
    """Under a lease, the manifest that was being published."""
    lease: Lease | None = None

    @property
    def owned_files(self) -> set[str]:
        if self.lease:
            return set(self.lease["files"])
        return dataset_files(self.manifest) if self.manifest else set()


def shard_name(split: str, number: int, count: int, compression: str) -> str:
    suffix = ".gz" if compression == "gzip" else ""
    return f"{split}/{split}-{number:05d}-of-{count:05d}.tfrecord{suffix}"


def index_name(shard: str) -> str:
    return f"{INDEX}/{shard.partition('/')[2].rpartition('.tfrecord')[0]}.jsonl.gz"


def new_attempt() -> str:
    """The stem for one attempt's staged files. No attempt ever writes over another's."""
    return f"{STAGING}/{uuid.uuid4().hex}"


def is_staged(name: str) -> bool:
    return bool(_STAGED.fullmatch(name))


def all_shards(manifest: Manifest) -> list[ShardInfo]:
    return [shard for split in manifest["splits"].values() for shard in split["shards"]]


def offsets_name(shard: str) -> str | None:
    """Only an uncompressed shard has an offsets file."""
    stem, _, suffix = shard.partition("/")[2].rpartition(".")
    return f"{OFFSETS}/{stem}.idx" if suffix == "tfrecord" else None


def file_names(shards: list[str], schema: str) -> set[str]:
    """Every file of a dataset but the manifest."""
    beside = [*map(index_name, shards), *filter(None, map(offsets_name, shards))]
    return {LABELS, REJECTED, *shards, *beside, *(TFDS_FILES if schema == "tfds" else ())}


def dataset_files(manifest: Manifest) -> set[str]:
    return file_names(
        [shard["path"] for shard in all_shards(manifest)], manifest["settings"]["schema"]
    )


def describe_split(totals: Totals, classes: list[str], shards: list[ShardInfo]) -> SplitInfo:
    counts = {name: totals.labels[n] for n, name in enumerate(classes) if totals.labels[n]}
    return SplitInfo(
        records=totals.records,
        class_counts=counts,
        mean=totals.mean(),
        std=totals.std(),
        shards=shards,
    )


def split_size(split: SplitInfo) -> dict[str, int]:
    size = sum(shard["bytes"] for shard in split["shards"])
    return {"images": split["records"], "shards": len(split["shards"]), "bytes": size}


def count_records(manifest: Manifest) -> int:
    return sum(split["records"] for split in manifest["splits"].values())


def serialize_manifest(manifest: Manifest) -> bytes:
    return json.dumps(manifest, indent=2).encode() + b"\n"


def serialize_lease(lease: Lease) -> bytes:
    return json.dumps({"format_version": FORMAT_VERSION, "publishing": lease}).encode()


def _check_manifest(manifest: Manifest) -> None:
    msgspec.convert(manifest, Manifest)
    Settings(**manifest["settings"])
    for name, split in manifest["splits"].items():
        shards, compression = split["shards"], manifest["settings"]["compression"]
        expected = [shard_name(name, n, len(shards), compression) for n in range(len(shards))]
        if not shards or [shard["path"] for shard in shards] != expected or "/" in name:
            raise ValueError(f"the shards of {name!r} are misnamed")
        if split["records"] != sum(shard["records"] for shard in shards):
            raise ValueError(f"the counts of {name!r} do not add up")


def parse_state(raw: bytes | None, where: str) -> State:
    if raw is None:
        return State()
    try:
        document = json.loads(raw)
        version = msgspec.convert(document, _Versioned)["format_version"]
        if version <= FORMAT_VERSION:
            if (lease := document.get("publishing")) is not None:
                msgspec.convert(lease, Lease)
            state = State(raw, lease["next"] if lease else document, lease)
            _check_manifest(lease["next"] if lease else document)
            if any(name.startswith("/") or ".." in name.split("/") for name in state.owned_files):
                raise ValueError("it names a file outside the dataset")
            return state
    except (msgspec.ValidationError, ValueError, TypeError, RecursionError) as error:
        cause = str(error).rstrip(".")
        raise ShardbeamError(f"{where} is damaged, or not shardbeam's: {cause}.") from None
    raise ShardbeamError(
        f"{where} has format version {version}, and this shardbeam reads up to"
        f" {FORMAT_VERSION}; upgrade shardbeam."
    )


def read_state(store: Store) -> State:
    return parse_state(store.read_if_present(MANIFEST), store.locate(MANIFEST))


def read_manifest(store: Store) -> Manifest:
    """The manifest of a whole, published dataset."""
    state = read_state(store)
    if state.manifest is None:
        raise ShardbeamError(f"{store.url} is not a dataset: it has no {MANIFEST}.")
    if state.lease:
        raise ShardbeamError(
            f"{store.url} is being published, or its publishing was cut short; try again in a"
            " moment, or repeat the conversion to repair it."
        )
    return state.manifest
