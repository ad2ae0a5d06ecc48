"""Step 1: list the images, in parallel."""

import dataclasses
import pickle
from collections import Counter
from collections.abc import Iterator

import apache_beam as beam

from shardbeam.batch import Batch
from shardbeam.catalog.listing import Source
from shardbeam.io.store import PASSED_OVER, File, PassedOver
from shardbeam.transforms.common import count, flat_map, runs_in_one_process, spread

_MAX_LISTERS = 1024
_BATCH_FILES = 10_000


def _divide(_: bytes, source: Source, listers: int) -> Iterator[bytes]:
    parts = source.partition()
    for first in range(min(len(parts), listers)):
        yield pickle.dumps(parts[first::listers])


def _list(parts: bytes, source: Source) -> Iterator[Batch[File]]:
    batch: Batch[File] = Batch()
    passed_over: Counter[str] = Counter()
    for found in source.scan(pickle.loads(parts)):
        if isinstance(found, PassedOver):
            passed_over[PASSED_OVER + found.kind] += 1
            continue
        batch.append(found)
        if len(batch) == _BATCH_FILES:
            yield batch
            batch = Batch()
    count(passed_over)
    yield batch  # Even if empty, so that the planner gets to report an empty source.


@dataclasses.dataclass(eq=False)
class ListImages(beam.PTransform):
    """Gives lists of `File`s."""

    source: Source

    def expand(self, root: beam.pvalue.PBegin) -> beam.PCollection:
        listers = 1 if runs_in_one_process(root.pipeline) else _MAX_LISTERS
        parts = root | beam.Impulse() | "Divide" >> flat_map(_divide, self.source, listers)
        return spread(parts, "Spread") | "List" >> flat_map(_list, self.source)
