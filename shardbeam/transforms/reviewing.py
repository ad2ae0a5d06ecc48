"""Step 5: read each finished shard's index, to count duplicates and list record offsets."""

import dataclasses
import pickle
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

import apache_beam as beam
from apache_beam.pvalue import TaggedOutput

from shardbeam.batch import Batch
from shardbeam.conversion.duplicates import Sighting, find_duplicates
from shardbeam.conversion.job import Job
from shardbeam.conversion.reuse import Built
from shardbeam.dataset.commit import stage_text
from shardbeam.dataset.companions import offsets_text
from shardbeam.dataset.manifest import offsets_name
from shardbeam.transforms.common import KEYED, count, flat_map, map_


def _review(built: Built, job: Job) -> Iterator[Any]:
    index = built.read_index(job.output)
    by_prefix: dict[str, Batch[Sighting]] = defaultdict(Batch)
    for row in index.rows():
        if not row.reason:
            by_prefix[row.content_hash[:2]].append(
                Sighting(row.content_hash, built.key[0], row.label)
            )
    for prefix, sightings in by_prefix.items():
        yield TaggedOutput("sightings", (prefix, pickle.dumps(sightings)))
    if name := offsets_name(built.shard.name):
        built = built._replace(offsets=stage_text(job.output, name, offsets_text(index.rows())))
    yield built


def _count_duplicates(group: tuple[str, Iterable[bytes]]) -> None:
    found = find_duplicates(sighting for part in group[1] for sighting in pickle.loads(part))
    count({f"duplicates_{kind}": len(hashes) for kind, hashes in found._asdict().items()})


@dataclasses.dataclass(eq=False)
class ReviewShards(beam.PTransform):
    """Passes each `Built` on, complete with its offsets file if it needs one."""

    job: Job

    def expand(self, shards: beam.PCollection) -> beam.PCollection:
        reviewed = shards | "Read" >> flat_map(_review, self.job).with_outputs(
            "sightings", main="shards"
        )
        _ = (
            reviewed.sightings
            | "Key" >> beam.Map(lambda pair: pair).with_output_types(KEYED)
            | "ByContent" >> beam.GroupByKey()
            | "Count" >> map_(_count_duplicates)
        )
        return reviewed.shards
