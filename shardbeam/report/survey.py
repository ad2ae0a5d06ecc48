"""Gathers a report's facts from a dataset's indexes, and its thumbnails from the shards."""

import bisect
import dataclasses
import io
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import xxhash
from PIL import Image

from shardbeam.catalog.listing import open_source
from shardbeam.conversion.duplicates import Sighting, find_duplicates
from shardbeam.dataset.index import Row, read_index
from shardbeam.dataset.manifest import index_name
from shardbeam.dataset.tfrecord import unpack_record
from shardbeam.errors import ShardbeamError
from shardbeam.io.storage import Options
from shardbeam.pixels import cpu
from shardbeam.pixels.arrays import stored_as_image, to_image
from shardbeam.reading.dataset import Dataset
from shardbeam.settings import Settings

SIDE_STEPS = (32, 64, 128, 256, 512, 1024, 2048, 4096)
LISTED = 200
"""The most rejects, and groups of duplicates of each kind, that are listed."""
PICTURED_CLASSES = 2000
_THUMBNAILS = 3000
_PAIRS = 8


class Found(NamedTuple):
    split: str
    shard: str
    row: Row


@dataclasses.dataclass
class Survey:
    formats: Counter[str] = dataclasses.field(default_factory=Counter)
    sides: Counter[int] = dataclasses.field(default_factory=Counter)
    """Shorter sides, by their place among `SIDE_STEPS`."""
    reasons: Counter[str] = dataclasses.field(default_factory=Counter)
    rejects: list[Row] = dataclasses.field(default_factory=list)
    samples: dict[int | None, list[Found]] = dataclasses.field(
        default_factory=lambda: defaultdict(list)
    )
    duplicates: dict[str, tuple[int, list[list[Found]]]] = dataclasses.field(default_factory=dict)
    """For each kind, the number of groups, and the first of them."""


def _rows(dataset: Dataset) -> Iterator[Found]:
    for split in sorted(dataset.splits, key=lambda name: -dataset.splits[name]["records"]):
        for shard in dataset.shards(split):
            index = read_index(dataset.store, index_name(shard["path"]))
            if not index or index.header.sha256 != shard["sha256"]:
                dataset.check_unchanged()
                raise ShardbeamError(
                    f"The index of {shard['path']} is damaged; repeat the conversion."
                )
            yield from (Found(split, shard["path"], row) for row in index.rows())


def survey_dataset(dataset: Dataset) -> Survey:
    survey = Survey()
    each = max(1, min(8, _THUMBNAILS // (len(dataset.classes) or 1)))

    def tally() -> Iterator[Sighting]:
        for found in _rows(dataset):
            row = found.row
            if row.reason:
                survey.reasons[row.reason.partition(":")[0].partition(" (")[0]] += 1
                survey.rejects += [row][: LISTED - len(survey.rejects)]
                continue
            survey.formats[row.format] += 1
            survey.sides[bisect.bisect(SIDE_STEPS, min(row.source_height, row.source_width))] += 1
            if (row.label or 0) < PICTURED_CLASSES and len(survey.samples[row.label]) < each:
                survey.samples[row.label].append(found)
            yield Sighting(row.content_hash, found.split, row.label)

    duplicates = find_duplicates(tally())._asdict()
    listed = {kind: sorted(hashes)[:LISTED] for kind, hashes in duplicates.items()}
    groups: dict[str, dict[tuple[str, int | None], Found]] = {
        h: {} for hs in listed.values() for h in hs
    }
    for found in _rows(dataset) if groups else ():
        if found.row.content_hash in groups:
            groups[found.row.content_hash].setdefault((found.split, found.row.label), found)
    for kind, hashes in listed.items():
        survey.duplicates[kind] = len(duplicates[kind]), [list(groups[h].values()) for h in hashes]
    return survey


def _jpeg(image: Image.Image, side: int) -> bytes:
    image.thumbnail((side, side))
    image.save(file := io.BytesIO(), "JPEG", quality=75, optimize=True)
    return file.getvalue()


def stored_thumbnail(dataset: Dataset, found: Found, side: int) -> bytes:
    record = dataset.store.read_range(found.shard, found.row.offset, found.row.length)
    if xxhash.xxh3_64_hexdigest(record) != found.row.record_hash:
        dataset.check_unchanged()
        raise ShardbeamError(
            f"{dataset.store.locate(found.shard)} is damaged; repeat the conversion."
        )
    pixels = dataset.decode(unpack_record(record, dataset.settings.compression)).image
    return _jpeg(stored_as_image(pixels), side)


def source_thumbnails(
    dataset: Dataset, survey: Survey, side: int, options: Options
) -> list[tuple[Found, bytes]]:
    """Whole source pictures for a few samples: those whose files are reachable and unchanged."""
    ranked = sorted(
        (n, label or 0, f) for label, fs in survey.samples.items() for n, f in enumerate(fs)
    )
    pairs = []
    try:
        store = open_source(dataset.manifest["source"], options=options).store
        for _, _, found in ranked[:_PAIRS]:
            row, data = found.row, store.read_if_present(found.row.path)
            if data and xxhash.xxh3_128_hexdigest(data) == row.content_hash:
                scale = side / max(row.source_height, row.source_width, side)
                size = (
                    max(1, round(row.source_height * scale)),
                    max(1, round(row.source_width * scale)),
                )
                whole = Settings(mode="stretch", size=size)
                pairs.append(
                    (
                        found,
                        _jpeg(to_image(cpu.render(cpu.open_file(data, whole), whole).pixels), side),
                    )
                )
    except (ShardbeamError, OSError):
        pass  # The page says so if there are none.
    return pairs
