"""Step 4: build each shard, streaming from the source and the old shards into staging."""

import contextlib
import dataclasses
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import apache_beam as beam
from apache_beam.pvalue import AsSingleton

from shardbeam.conversion.building import gather_records, stage_shard
from shardbeam.conversion.job import Job
from shardbeam.conversion.monitor import Monitor
from shardbeam.conversion.reuse import Built
from shardbeam.decoders.messages import Converted, Entry
from shardbeam.decoders.pool import Pool, shared_pool
from shardbeam.transforms.common import count, runs_in_one_process, spread


class _BuildShardFn(beam.DoFn):
    def __init__(self, job: Job, alone: bool, monitor: Monitor) -> None:
        self._job, self._alone, self._monitor = job, alone, monitor

    def setup(self) -> None:
        workers, self._held = self._job.settings.workers, contextlib.ExitStack()
        if self._alone:
            self._pool = self._held.enter_context(shared_pool(self._job.settings))
        else:  # A cluster runs one of these DoFns for each core or slot, which is its share.
            self._pool = self._held.enter_context(contextlib.closing(Pool(workers or 1)))

    def teardown(self) -> None:
        self._held.close()

    def process(self, shard: Any, approved: Any) -> Iterator[Any]:
        if isinstance(shard, Built):
            yield shard
            return
        job, plan = self._job, approved.plan
        amounts: Counter[str] = Counter()
        seconds: dict[str, float] = defaultdict(float)

        def convert(entries: Sequence[Entry]) -> Iterator[Converted | None]:
            amounts.update(images_read=len(entries), bytes_read=sum(e.size for e in entries))
            return self._pool.convert(job.source.store, job.settings, entries, seconds)

        results = gather_records(shard, job, plan, convert)
        built = stage_shard(results, shard.key, job.output, plan, self._monitor)
        totals = built.header.totals
        count(amounts)
        count({f"{stage}_msec": round(spent * 1000) for stage, spent in seconds.items()})
        count({"records_written": totals.records, "bytes_written": built.header.bytes})
        count({"removed": len(shard.entries) - totals.records - totals.rejected})
        yield built


@dataclasses.dataclass(eq=False)
class BuildShards(beam.PTransform):
    """From each `Task` to a `Built`. No image bytes pass through Beam."""

    job: Job
    approved: beam.PCollection
    monitor: Monitor = dataclasses.field(default_factory=Monitor)

    def expand(self, shards: beam.PCollection) -> beam.PCollection:
        build = _BuildShardFn(self.job, runs_in_one_process(shards.pipeline), self.monitor)
        return spread(shards, "Spread") | "Build" >> beam.ParDo(build, AsSingleton(self.approved))
