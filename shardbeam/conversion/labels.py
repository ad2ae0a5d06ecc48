"""Gives each image its split and class name, and counts them."""

import dataclasses
import functools
from collections import Counter, defaultdict
from typing import NamedTuple

from shardbeam.batch import Batch
from shardbeam.conversion.splits import draw_split
from shardbeam.errors import ShardbeamError
from shardbeam.io.names import canonical
from shardbeam.io.store import File
from shardbeam.settings import Settings
from shardbeam.settings.patterns import Pattern


class Labelled(NamedTuple):
    """A batch of images. Batches spare Beam's coders a call for each image."""

    layout: str
    groups: dict[tuple[str | None, str | None], Batch[File]]
    """By split and class name. The split is None for paths that do not fit the layout."""


_pattern = functools.lru_cache(8)(Pattern)


def label_images(files: list[File], layout: str, settings: Settings) -> Labelled:
    pattern, shares = _pattern(layout), settings.split
    if shares and pattern.has_split:
        raise ShardbeamError(
            f"--split is for a source without splits, and this one has them ({layout}); drop"
            " --split, or name one split's folder as SOURCE."
        )
    groups: dict[tuple[str | None, str | None], Batch[File]] = defaultdict(Batch)
    for file in files:
        split = label = None
        if found := pattern.match(file.path):
            split, label = found[0] and canonical(found[0]), found[1] and canonical(found[1])
            split = split or (draw_split(file.path, shares, settings.seed) if shares else "train")
        groups[split, label].append(file)
    return Labelled(layout, groups)


@dataclasses.dataclass
class Census:
    layout: str = ""
    images: Counter[tuple[str | None, str | None]] = dataclasses.field(default_factory=Counter)
    source_bytes: Counter[str | None] = dataclasses.field(default_factory=Counter)

    @classmethod
    def of(cls, batch: Labelled) -> "Census":
        census = cls(batch.layout)
        for (split, label), files in batch.groups.items():
            census.images[split, label] += len(files)
            census.source_bytes[split] += sum(file.size for file in files)
        return census

    def update(self, other: "Census") -> None:
        self.layout = self.layout or other.layout
        self.images.update(other.images)
        self.source_bytes.update(other.source_bytes)
