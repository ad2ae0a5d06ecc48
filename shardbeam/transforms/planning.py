"""Step 3: group the paths into shards, and find out which need work."""

import dataclasses
import pickle
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

import apache_beam as beam
from apache_beam.pvalue import AsSingleton, TaggedOutput

from shardbeam.batch import Batch
from shardbeam.conversion.job import Job
from shardbeam.conversion.labels import Census, Labelled
from shardbeam.conversion.limits import Approved, approve
from shardbeam.conversion.monitor import Monitor
from shardbeam.conversion.reuse import compare_shard
from shardbeam.conversion.shards import Plan, assign_shards, make_plan
from shardbeam.transforms.common import KEYED, count, flat_map, map_, merge


def _key(split: str, number: int) -> str:
    return f"{split}/{number}"


def _every_shard(plan: Plan) -> Iterator[tuple[str, bytes]]:
    """So that a shard to which no image falls is written too."""
    return ((_key(*key), pickle.dumps([])) for key in plan.shard_keys())


def _assign(batch: Labelled, plan: Plan, seed: int) -> Iterator[tuple[str, bytes]]:
    for key, entries in assign_shards(batch, plan, seed).items():
        yield _key(*key), pickle.dumps(Batch(entries))


def _compare(group: tuple[str, Iterable[bytes]], job: Job, plan: Plan) -> Iterator[Any]:
    split, _, number = group[0].rpartition("/")
    entries = [entry for part in group[1] for entry in pickle.loads(part)]
    shard, changes = compare_shard((split, int(number)), entries, job, plan)
    yield shard
    yield TaggedOutput("changes", changes)


def _approve(changes: Counter[str], job: Job, plan: Plan, monitor: Monitor) -> Approved:
    approved = approve(job, plan, changes)
    changes = Counter({**changes, "images_found": plan.found, "removed": approved.removed})
    count(changes)
    monitor.plan, monitor.changes = plan, changes
    return approved


@dataclasses.dataclass(eq=False)
class PlanShards(beam.PTransform):
    """From `Labelled` batches to a `Task` or `Built` for each shard, and one `Approved`."""

    job: Job
    baseline: beam.PCollection
    monitor: Monitor = dataclasses.field(default_factory=Monitor)

    def expand(self, images: beam.PCollection) -> Any:
        plan = (
            images
            | "Count" >> map_(Census.of)
            | "MergeCounts" >> merge(Census)
            | "Plan" >> map_(make_plan, AsSingleton(self.baseline), self.job)
        )
        keyed = (  # Flink and Spark need one coder on all sides of a Flatten.
            plan | "EveryShard" >> flat_map(_every_shard).with_output_types(KEYED),
            images
            | "Assign"
            >> flat_map(_assign, AsSingleton(plan), self.job.settings.seed).with_output_types(
                KEYED
            ),
        )
        compared = (
            keyed
            | beam.Flatten().with_output_types(KEYED)
            | "ShufflePaths" >> beam.GroupByKey()
            | "Compare"
            >> flat_map(_compare, self.job, AsSingleton(plan)).with_outputs(
                "changes", main="shards"
            )
        )
        approved = (
            compared.changes
            | "MergeChanges" >> merge(Counter)
            | "Approve" >> map_(_approve, self.job, AsSingleton(plan), self.monitor)
        )
        return compared.shards, approved
