"""Writes one shard into staging, from decoded images and the previous dataset's records."""

import contextlib
import hashlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import IO

import xxhash

from shardbeam.conversion.job import Job
from shardbeam.conversion.monitor import Monitor
from shardbeam.conversion.reuse import Built, Fingerprint, Old, Task, join_previous
from shardbeam.conversion.shards import Plan, ShardKey
from shardbeam.dataset import manifest as names
from shardbeam.dataset.commit import Artifact
from shardbeam.dataset.index import Header, Row, Totals, serialize_index, serialize_row
from shardbeam.dataset.tfrecord import Packed, ShardWriter
from shardbeam.decoders.messages import Converted, Entry
from shardbeam.io.store import Store

_READ_THROUGH_BYTES = 4 << 20


class _OldShards(contextlib.ExitStack):
    """Reads records out of the previous dataset, in order."""

    def __init__(self, store: Store) -> None:
        super().__init__()
        self._store = store
        self._name: str | None = None
        self._file: IO[bytes]

    def copy(self, old: Old) -> Converted | None:
        """The record as it was written, or None if it has been damaged or replaced since."""
        row = old.row
        if row.reason:
            return Converted(row, b"")
        try:
            if old.shard != self._name:
                self.close()
                self._name = None
                self._file = self.enter_context(self._store.open(str(old.shard)))
                self._name = old.shard
            if 0 <= (gap := row.offset - self._file.tell()) <= _READ_THROUGH_BYTES:
                self._file.read(gap)  # On an object store, a seek is a new request.
            else:
                self._file.seek(row.offset)
            record = self._file.read(row.length)
        except FileNotFoundError:
            return None
        return (
            Converted(row, record) if xxhash.xxh3_64_hexdigest(record) == row.record_hash else None
        )


def gather_records(
    task: Task,
    job: Job,
    plan: Plan,
    convert: Callable[[Sequence[Entry]], Iterator[Converted | None]],
) -> Iterator[Converted]:
    """A result for each of the shard's files that still exists, in order."""
    decoded = convert([e for e in task.entries if e.path in task.fresh and not e.problem])
    with _OldShards(job.previous) as old_shards:
        for entry, old in join_previous(job, plan, task.key, task.entries):
            if entry is None:
                continue
            result: Converted | None
            if entry.problem:
                result = entry.rejected(entry.problem)
            elif entry.path in task.fresh:
                result = next(decoded)
            elif not (result := old_shards.copy(old) if old and old.matches(entry) else None):
                result = next(convert([entry]))
            if result:
                yield result


def stage_shard(
    results: Iterable[Converted], key: ShardKey, store: Store, plan: Plan, monitor: Monitor
) -> Built:
    """Writes the shard and then its index, whose presence says that the shard is finished."""
    name, attempt = plan.shard_name(key), names.new_attempt()
    fingerprint, totals, rows = Fingerprint(plan, key), Totals(), bytearray()
    shard_at = f"{attempt}.shard"
    with store.create(shard_at) as file:
        writer = ShardWriter(file, plan.compression)
        for row, record in results:
            monitor.count_image()
            if record:
                offset = writer.add(Packed(record, row.plain_length, row.plain_crc32))
                row = Row(*row[:-1], offset)
            fingerprint.add(row)
            totals.add(row)
            rows += serialize_row(row)
        sha256 = writer.finish()
    header = Header(plan.recipe, str(fingerprint), writer.size, sha256, totals)
    index, index_at = serialize_index(header, rows), f"{attempt}.{header.fingerprint}"
    store.write(index_at, index)
    listing = Artifact(names.index_name(name), hashlib.sha256(index).hexdigest(), index_at)
    return Built(key, header, Artifact(name, sha256, shard_at), listing)
