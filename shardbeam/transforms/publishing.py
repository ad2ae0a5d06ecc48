"""Step 6: check what was lost, and publish the shards with their manifest."""

import dataclasses
from collections import OrderedDict
from typing import Any

import apache_beam as beam
from apache_beam.pvalue import AsSingleton

from shardbeam.conversion.job import Job
from shardbeam.conversion.limits import Approved
from shardbeam.conversion.publishing import Tally, publish
from shardbeam.transforms.common import count, map_, merge


def _publish(tally: Tally, job: Job, approved: Approved) -> dict[str, Any]:
    count({"images_rejected": sum(totals.rejected for totals in tally.totals.values())})
    # Beam pickles a subclass whole. In a plain dict, it fails on a path that is not UTF-8.
    return OrderedDict(publish(tally, job, approved))


@dataclasses.dataclass(eq=False)
class PublishDataset(beam.PTransform):
    """From all the `Built` shards to the one published manifest."""

    job: Job
    approved: beam.PCollection

    def expand(self, shards: beam.PCollection) -> beam.PCollection:
        return (
            shards
            | "Tally" >> map_(Tally)
            | "MergeTallies" >> merge(Tally)
            | "Publish" >> map_(_publish, self.job, AsSingleton(self.approved))
        )
