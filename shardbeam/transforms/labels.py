"""Step 2: read each image's split and class from its path."""

import dataclasses
import os

import apache_beam as beam
from apache_beam.pvalue import AsSingleton

from shardbeam.batch import Batch
from shardbeam.catalog.layout import FolderSample, detect_layout
from shardbeam.conversion.job import Baseline, Job
from shardbeam.conversion.labels import label_images
from shardbeam.io.store import File
from shardbeam.transforms.common import map_, merge


def _sample(files: Batch[File]) -> FolderSample:
    return FolderSample(file.path for file in files)


def _choose_layout(sample: FolderSample, baseline: Baseline) -> bytes:
    return os.fsencode(baseline.layout or detect_layout(sample.folders))


@dataclasses.dataclass(eq=False)
class LabelImages(beam.PTransform):
    """From lists of `File`s to `Labelled` batches."""

    job: Job
    baseline: beam.PCollection

    def expand(self, files: beam.PCollection) -> beam.PCollection:
        settings = self.job.settings
        layout = (
            files
            | "SampleFolders" >> map_(_sample)
            | "MergeSamples" >> merge(FolderSample)
            | "ChooseLayout" >> map_(_choose_layout, AsSingleton(self.baseline))
        )
        return files | "Label" >> map_(
            lambda batch, chosen: label_images(batch, os.fsdecode(chosen), settings),
            AsSingleton(layout),
        )
