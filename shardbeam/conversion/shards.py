"""The plan: classes, splits and shard counts, and which shard each image goes to."""

import dataclasses
import functools
import math
from collections import Counter, defaultdict
from typing import NamedTuple

from shardbeam.catalog.classes import build_vocabulary, refuse_unrelated_splits
from shardbeam.catalog.listing import Source
from shardbeam.conversion.job import Baseline, Job
from shardbeam.conversion.labels import Census, Labelled
from shardbeam.dataset import manifest as names
from shardbeam.dataset.commit import refuse_strangers
from shardbeam.dataset.order import order_key, shard_of
from shardbeam.decoders.messages import Entry
from shardbeam.errors import ShardbeamError, quote_names
from shardbeam.io.store import DANGLING, File
from shardbeam.pixels.estimates import estimate_record_bytes
from shardbeam.pixels.formats import MAX_FILE_BYTES
from shardbeam.settings import Settings

_SHARD_BYTES = 100 * 10**6
_SHARD_SOURCE_BYTES = 10**9
_SHARD_IMAGES = 2**16
_MAX_DOUBLINGS = 16
_RESERVED = {
    names.INDEX,
    names.OFFSETS,
    names.STAGING,
    names.MANIFEST,
    *names.file_names([], "tfds"),
    ".",
    "..",
}

ShardKey = tuple[str, int]
"""The split, and the shard's number in it."""


class SplitPlan(NamedTuple):
    images: int
    class_counts: dict[str, int]
    source_bytes: int
    record_bytes: int
    """Estimated."""
    shards: int


@dataclasses.dataclass(frozen=True)
class Plan:
    baseline: Baseline
    layout: str
    recipe: str
    compression: str
    classes: list[str]
    splits: dict[str, SplitPlan]
    found: int
    """All images, including those with no place in a split."""

    @functools.cached_property
    def ids(self) -> dict[str, int]:
        return {name: number for number, name in enumerate(self.classes)}

    def shard_keys(self) -> list[ShardKey]:
        return [(name, n) for name, split in self.splits.items() for n in range(split.shards)]

    def shard_name(self, key: ShardKey) -> str:
        return names.shard_name(*key, self.splits[key[0]].shards, self.compression)


def count_shards(images: int, source_bytes: int, record_bytes: int, settings: Settings) -> int:
    """A power of two, so that a growing split changes its shard count seldom."""
    if settings.num_shards:
        return settings.num_shards
    wanted = images * record_bytes / (settings.shard_size or _SHARD_BYTES)
    needed = max(source_bytes / _SHARD_SOURCE_BYTES, images / _SHARD_IMAGES)
    doublings = max(0, round(math.log2(wanted)), math.ceil(math.log2(needed)))
    return 1 << min(doublings, images.bit_length() - 1, _MAX_DOUBLINGS)


def plan_splits(census: Census, source: Source, settings: Settings) -> dict[str, SplitPlan]:
    if not census.images:
        raise ShardbeamError(f"No images were found in {source.url}.")
    counts: dict[str, dict[str | None, int]] = defaultdict(dict)
    for (split, label), count in census.images.items():
        if split is not None:
            counts[split][label] = count
    splits = {}
    for split, by_label in sorted(counts.items()):
        by_class = {label: count for label, count in by_label.items() if label is not None}
        images, size = sum((by_class or by_label).values()), census.source_bytes[split]
        record = estimate_record_bytes(size / images, settings)
        shards = count_shards(images, size, record, settings)
        splits[split] = SplitPlan(images, dict(sorted(by_class.items())), size, record, shards)
    return splits


def make_plan(census: Census, baseline: Baseline, job: Job) -> Plan:
    """Stops here, before any decoding, if the source or OUTPUT is unfit."""
    splits = plan_splits(census, job.source, job.settings)
    if not splits:
        raise ShardbeamError(
            f"No image in {job.source.url} fits the layout {census.layout}; --pattern sets another."
        )
    folded = Counter([*_RESERVED, *map(str.casefold, splits)])
    if clashes := [split for split in splits if folded[split.casefold()] > 1]:
        raise ShardbeamError(
            f"The split name {quote_names(clashes)} would clash in OUTPUT; rename it."
        )

    found = {name: set(split.class_counts) for name, split in splits.items()}
    known = baseline.known_classes
    if not baseline.previous and set(known).isdisjoint(set().union(*found.values())):
        known = []  # An unrelated dataset is being overwritten.
    classes = build_vocabulary(found, known, job.pinned_classes)
    if not (baseline.layout or job.pinned_classes or job.settings.split):
        refuse_unrelated_splits(found, census.layout)

    recipe, total = job.recipe_hash(census.layout), census.images.total()
    plan = Plan(baseline, census.layout, recipe, job.settings.compression, classes, splits, total)
    shards = [plan.shard_name(key) for key in plan.shard_keys()]
    files = names.file_names(shards, job.settings.schema)
    refuse_strangers(job.output, splits, files, baseline.state)
    return plan


def _unreadable(file: File) -> str | None:
    if file.version == DANGLING:
        return "dangling link"
    if file.size > MAX_FILE_BYTES:
        return f"larger than the limit of {MAX_FILE_BYTES:,} bytes"
    return None if file.size else "empty file"


def assign_shards(batch: Labelled, plan: Plan, seed: int) -> dict[ShardKey, list[Entry]]:
    shards = defaultdict(list)
    for (split, name), files in batch.groups.items():
        label = misplaced = None
        if split is None:  # Every image has a row in some index, so the first split takes it.
            split, misplaced = min(plan.splits), f"its path does not fit the layout {plan.layout}"
        elif name is None and plan.splits[split].class_counts:
            misplaced = "it lies loose beside class folders"
        else:
            label = -1 if name is None else plan.ids[name]
        count = plan.splits[split].shards
        for file in files:
            key = order_key(file.path, seed)
            entry = Entry(key, *file, label, name or "", _unreadable(file) or misplaced)
            shards[split, shard_of(key, count)].append(entry)
    return shards
