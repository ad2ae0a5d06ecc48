"""The whole conversion, as one PTransform."""

import dataclasses
from typing import Any

import apache_beam as beam

from shardbeam.conversion.job import Job, open_job, read_baseline
from shardbeam.conversion.monitor import Monitor
from shardbeam.io.storage import Location
from shardbeam.settings import Settings
from shardbeam.transforms.building import BuildShards
from shardbeam.transforms.common import map_
from shardbeam.transforms.labels import LabelImages
from shardbeam.transforms.listing import ListImages
from shardbeam.transforms.planning import PlanShards
from shardbeam.transforms.publishing import PublishDataset
from shardbeam.transforms.reviewing import ReviewShards


@dataclasses.dataclass(eq=False)
class ReadBaseline(beam.PTransform):
    """Gives one `Baseline`: what earlier runs left, read when the pipeline runs."""

    job: Job

    def expand(self, root: beam.pvalue.PBegin) -> beam.PCollection:
        return root | beam.Impulse() | "Read" >> map_(lambda _, job: read_baseline(job), self.job)


def convert_images(
    root: beam.pvalue.PBegin, job: Job, monitor: Monitor, dry_run: bool = False
) -> beam.PCollection:
    baseline = root | ReadBaseline(job)
    shards, approved = (
        root
        | ListImages(job.source)
        | LabelImages(job, baseline)
        | PlanShards(job, baseline, monitor)
    )
    if dry_run:
        return approved
    return (
        shards
        | BuildShards(job, approved, monitor)
        | ReviewShards(job)
        | PublishDataset(job, approved)
    )


class ImagesToTFRecords(beam.PTransform):
    """Converts the images in `source` into a dataset at `output`.

    `settings` are the fields of `Settings`. Apply it to a pipeline; the result holds one
    element, the manifest, once the dataset is published.
    """

    def __init__(self, source: Location, output: Location, **settings: Any) -> None:
        super().__init__()
        self._source, self._output, self._settings = source, output, Settings(**settings)

    def expand(self, root: beam.pvalue.PBegin) -> beam.PCollection:
        options = root.pipeline.options.get_all_options(drop_default=True)
        job = open_job(self._source, self._output, self._settings, options)
        return convert_images(root, job, Monitor())
