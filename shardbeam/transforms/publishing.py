"""Reads each finished shard's index, and then publishes the shards with their manifest."""

import dataclasses
from collections import OrderedDict, defaultdict
from collections.abc import Iterator
from typing import Any

import apache_beam as beam
from apache_beam.pvalue import AsSingleton

from shardbeam.batch import Batch
from shardbeam.conversion.duplicates import Occurrence, find_duplicates
from shardbeam.conversion.job import Job
from shardbeam.conversion.limits import Approval
from shardbeam.conversion.publishing import Tally, publish
from shardbeam.conversion.shards import BuiltShard
from shardbeam.dataset.commit import stage_text
from shardbeam.dataset.companions import offsets_text
from shardbeam.dataset.files import offsets_name
from shardbeam.metrics import DUPLICATES
from shardbeam.transforms.common import (
    aside,
    by_group,
    count,
    flat_map,
    map_,
    merge,
    shuffle,
    to_groups,
    two_outputs,
)


def _review(built: BuiltShard, job: Job, approval: Approval) -> Iterator[Any]:
    """Gives the shard's tally, with its offsets file if it needs one; and its contents."""
    index = built.read_index(job.output)
    groups: dict[int, Batch[Occurrence]] = defaultdict(Batch)
    for row in index.rows():
        if not row.reason:
            occurrence = Occurrence(row.content_hash, built.key.split, row.label)
            groups[approval.plan.content_group(row.content_hash)].append(occurrence)
    yield aside(groups)
    if name := offsets_name(built.shard_file.name):
        offsets = stage_text(job.output, name, offsets_text(index.rows()))
        built = built._replace(offsets_file=offsets)
    yield Tally(built)


def _count_duplicates(_: int, parts: list[Batch[Occurrence]]) -> None:
    found = find_duplicates(one for part in parts for one in part)
    count({kind: len(hashes) for kind, hashes in found._asdict().items()}, DUPLICATES)


def _publish(tally: Tally, job: Job, approval: Approval) -> dict[str, Any]:
    count({"images_rejected": sum(totals.rejected for totals in tally.totals.values())})
    # Beam pickles a subclass whole. In a plain dict, it fails on a path that is not UTF-8.
    return OrderedDict(publish(tally, job, approval))


@dataclasses.dataclass(eq=False)
class PublishDataset(beam.PTransform):
    """From all the `BuiltShard`s to the one published manifest."""

    job: Job
    approval: beam.PCollection

    def expand(self, shards: beam.PCollection) -> beam.PCollection:
        approval = AsSingleton(self.approval)
        tallies, contents = two_outputs(shards, "Review", flat_map(_review, self.job, approval))
        by_content = shuffle("ByContent", contents | "Key" >> to_groups(dict))
        _ = by_content | "CountDuplicates" >> map_(by_group(_count_duplicates))
        return (
            tallies
            | "MergeTallies" >> merge(Tally)
            | "Publish" >> map_(_publish, self.job, approval)
        )
