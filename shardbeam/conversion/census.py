"""Counts the Items, by split and class. Censuses of batches merge in any order."""

import dataclasses
from collections import Counter, defaultdict

from shardbeam.catalog.item import Layout, ListedItem
from shardbeam.conversion.features import FeatureUse
from shardbeam.conversion.splits import SplitBatch


@dataclasses.dataclass
class SplitCensus:
    labelled: int = 0
    unlabelled: int = 0
    source_bytes: int = 0
    class_counts: Counter[str] = dataclasses.field(default_factory=Counter)

    @property
    def images(self) -> int:
        """Those that the split can take: where some have labels, all must."""
        return self.labelled or self.unlabelled

    def update(self, other: "SplitCensus") -> None:
        self.labelled += other.labelled
        self.unlabelled += other.unlabelled
        self.source_bytes += other.source_bytes
        self.class_counts.update(other.class_counts)


@dataclasses.dataclass
class Census:
    layout: Layout | None = None
    found: int = 0
    """All Items, including those with no place in a split."""
    splits: dict[str, SplitCensus] = dataclasses.field(
        default_factory=lambda: defaultdict(SplitCensus)
    )
    first_unplaced: ListedItem | None = None
    multi_label: bool = False
    features: dict[str, FeatureUse] = dataclasses.field(
        default_factory=lambda: defaultdict(FeatureUse)
    )

    @classmethod
    def of(cls, batch: SplitBatch) -> "Census":
        census = cls(batch.layout)
        for split, items in batch.by_split.items():
            census.found += len(items)
            if split is None:
                census.first_unplaced = min(items, key=lambda item: item.path)
            else:
                census._count(census.splits[split], items)
        return census

    def _count(self, split: SplitCensus, items: list[ListedItem]) -> None:
        split.source_bytes += sum(item.size for item in items)
        for label, count in Counter(item.label for item in items).items():
            if label is None:
                split.unlabelled += count
                continue
            split.labelled += count
            self.multi_label |= isinstance(label, tuple)
            for name in label if isinstance(label, tuple) else [label]:
                split.class_counts[name] += count
        for item in items:
            if item.features:
                for name, value in item.features.items():
                    self.features[name].add(item.path, value)

    def update(self, other: "Census") -> None:
        self.layout = self.layout or other.layout
        self.found += other.found
        self.multi_label |= other.multi_label
        unplaced = filter(None, (self.first_unplaced, other.first_unplaced))
        self.first_unplaced = min(unplaced, key=lambda item: item.path, default=None)
        for name, split in other.splits.items():
            self.splits[name].update(split)
        for name, use in other.features.items():
            self.features[name].update(use)
