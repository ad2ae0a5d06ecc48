"""Items from folders: survey all paths, choose a layout, then read each path with it."""

import dataclasses
import functools
from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple

from shardbeam.batch import Batch
from shardbeam.catalog.item import ItemBatch, Layout, ListedItem
from shardbeam.catalog.layout import FolderSample, detect_layout
from shardbeam.catalog.listing import Listing
from shardbeam.errors import ShardbeamError
from shardbeam.io.names import canonical
from shardbeam.settings.patterns import Pattern

_pattern = functools.lru_cache(64)(Pattern)


class Earlier(NamedTuple):
    """How the dataset being updated was read."""

    layout: Layout
    classes: list[str]
    splits: Mapping[str, list[str]]
    """The classes that have images in each."""


class Hints(NamedTuple):
    """What bears on the layout besides the paths."""

    patterns: tuple[str, ...] | None = None
    """`--pattern`, given now or when the dataset was made."""
    classes: list[str] | None = None
    """`--classes`."""


@dataclasses.dataclass
class Survey:
    """What `choose_layout` needs of a listing. Parts merge in any order."""

    folders: FolderSample = dataclasses.field(default_factory=FolderSample)
    passed_over: Counter[str] = dataclasses.field(default_factory=Counter)

    @classmethod
    def of(cls, listing: Listing, hints: Hints) -> "Survey":
        return cls(FolderSample(file.path for file in listing.files), listing.passed_over.copy())

    def update(self, other: "Survey") -> None:
        self.folders.update(other.folders)
        self.passed_over.update(other.passed_over)


def choose_layout(survey: Survey, url: str, hints: Hints, earlier: Earlier | None) -> Layout:
    """Raises ShardbeamError unless the source at `url` can be read in just one way."""
    if not survey.folders.folders:
        raise ShardbeamError(f"No images were found in {url}.")
    if hints.patterns:
        return Layout(hints.patterns, detected=False)
    return earlier.layout if earlier else Layout((detect_layout(survey.folders.folders),), True)


def read_items(listing: Listing, layout: Layout) -> ItemBatch:
    items: Batch[ListedItem] = Batch()
    pattern = _pattern(layout.patterns[0])
    for file in listing.files:
        if found := pattern.match(file.path):
            split, label = (name and canonical(name) for name in found)
            items.append(ListedItem(*file, split, label))
        else:
            items.append(ListedItem(*file, rejected=f"its path does not fit the layout {layout}"))
    return ItemBatch(items, layout, listing.passed_over)
