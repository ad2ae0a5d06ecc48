"""Compares one planned shard with what earlier runs left, to find the work that remains."""

import hashlib
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import xxhash

from shardbeam.batch import Batch
from shardbeam.conversion.job import Job
from shardbeam.conversion.shards import Plan, ShardKey
from shardbeam.dataset import manifest as names
from shardbeam.dataset.commit import Artifact, overtaken
from shardbeam.dataset.index import Header, Index, Row, read_index
from shardbeam.dataset.order import order_key, shard_of
from shardbeam.decoders.messages import Entry
from shardbeam.io.store import Store


class Built(NamedTuple):
    """A finished shard, staged or in place."""

    key: ShardKey
    header: Header
    shard: Artifact
    listing: Artifact
    """Its index."""
    offsets: Artifact | None = None

    def read_index(self, store: Store) -> Index:
        for name in filter(None, (self.listing.staged, self.listing.name)):
            index = read_index(store, name)
            if index and index.header.fingerprint == self.header.fingerprint:
                return index
        raise overtaken(store)


class Task(NamedTuple):
    """A shard that has yet to be written."""

    key: ShardKey
    entries: list[Entry]
    fresh: set[str]
    """The paths to decode. The other records are copied."""


class Old(NamedTuple):
    """An image's row in the previous dataset."""

    place: tuple[int, str]
    row: Row
    shard: str | None
    """Where its record is, if that can be reused."""

    def matches(self, entry: Entry) -> bool:
        return self.shard is not None and _identity(self.row) == _identity(entry)


def _identity(image: Entry | Row) -> tuple[str, int, str, int | None]:
    return image.path, image.size, image.version, image.label


class Fingerprint:
    """A hash of all that a shard is made from."""

    def __init__(self, plan: Plan, key: ShardKey) -> None:
        self._hash = xxhash.xxh3_128(f"{plan.recipe} {plan.shard_name(key)}".encode())

    def add(self, image: Entry | Row) -> None:
        text = f"{image.path}\0{image.size}\0{image.version}\0{image.label}\0"
        self._hash.update(text.encode(errors="surrogatepass"))

    def __str__(self) -> str:
        return self._hash.hexdigest()


def _old_rows(job: Job, plan: Plan, key: ShardKey) -> Iterator[Old]:
    """The previous rows that fall in this shard's range, in order."""
    previous, (split, number) = plan.baseline.previous, key
    if not previous or split not in previous["splits"]:
        return
    was = previous["layout"], previous["settings"]["seed"], previous["settings"]["split"]
    if was != (plan.layout, job.settings.seed, job.settings.split):  # Rows lie elsewhere.
        return
    shards, count = previous["splits"][split]["shards"], plan.splits[split].shards
    first, end = number * len(shards) // count, -(-(number + 1) * len(shards) // count)
    for name in (shard["path"] for shard in shards[first:end]):
        if index := read_index(job.previous, names.index_name(name)):
            file = job.previous.stat(name)
            usable = index.header.recipe == plan.recipe and file and file.size == index.header.bytes
            for row in index.rows():
                place = order_key(row.path, job.settings.seed)
                if shard_of(place, count) == number:
                    yield Old((place, row.path), row, name if usable else None)


def join_previous(
    job: Job, plan: Plan, key: ShardKey, entries: Iterable[Entry]
) -> Iterator[tuple[Entry | None, Old | None]]:
    """Pairs entries with old rows by path. Both are in order, so neither is held in memory."""
    rows = _old_rows(job, plan, key)
    old = next(rows, None)
    for entry in entries:
        place = entry.key, entry.path
        while old and old.place < place:
            yield None, old
            old = next(rows, None)
        if old and old.place == place:
            yield entry, old
            old = next(rows, None)
        else:
            yield entry, None
    while old:
        yield None, old
        old = next(rows, None)


def _find_built(
    store: Store, key: ShardKey, name: str, fingerprint: str, staged_index: str | None = None
) -> Built | None:
    """The published or staged shard, if it has this fingerprint and is undamaged."""
    index_at = staged_index or names.index_name(name)
    shard_at = staged_index.removesuffix(fingerprint) + "shard" if staged_index else name
    index_file, shard_file = store.stat(index_at), store.stat(shard_at)
    if not (index_file and shard_file and (index := read_index(store, index_at))):
        return None
    header = index.header
    if header.fingerprint != fingerprint or store.sha256(shard_at) != header.sha256:
        return None
    shard = Artifact(name, header.sha256)
    listing = Artifact(names.index_name(name), hashlib.sha256(index.data).hexdigest())
    if staged_index:
        return Built(
            key, header, shard._replace(staged=shard_at), listing._replace(staged=index_at)
        )
    shard, listing = (
        shard._replace(version=shard_file.version),
        listing._replace(version=index_file.version),
    )
    return Built(key, header, shard, listing)


def compare_shard(
    key: ShardKey, entries: list[Entry], job: Job, plan: Plan
) -> tuple[Task | Built, Counter[str]]:
    """The shard if it exists already, or else the task of building it; and what has changed."""
    entries.sort()
    name, digest = plan.shard_name(key), Fingerprint(plan, key)
    for entry in entries:
        digest.add(entry)
    fingerprint, published = str(digest), plan.baseline.state.manifest
    shards = (
        published["splits"][key[0]]["shards"] if published and key[0] in published["splits"] else []
    )
    in_place = key[1] < len(shards) and shards[key[1]]["path"] == name
    if in_place and (built := _find_built(job.output, key, name, fingerprint)):
        return built, Counter(reused=len(entries))

    changes: Counter[str] = Counter()
    fresh, size = set(), 0
    for new, old in join_previous(job, plan, key, entries):
        if new is None:
            changes["removed"] += 1
        elif old and old.matches(new):
            changes["reused"] += 1
            size += old.row.length
        else:
            changes["changed" if old else "added"] += 1
            fresh.add(new.path)
            size += plan.splits[key[0]].record_bytes
    for staged_index in plan.baseline.staged.get(fingerprint, []):
        if built := _find_built(job.output, key, name, fingerprint, staged_index):
            return built, changes + Counter(resumed_shards=1)
    changes.update(shards_to_write=1, images_to_write=len(entries), bytes_to_write=size)
    return Task(key, Batch(entries), fresh), changes
