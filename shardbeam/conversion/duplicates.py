"""Finds byte-identical images that leak between splits, or carry two labels."""

from collections.abc import Iterable
from typing import NamedTuple

from shardbeam.dataset.index import UNLABELLED, LabelId


class Occurrence(NamedTuple):
    content_hash: str
    split: str
    label: LabelId


class Duplicates(NamedTuple):
    """Content hashes."""

    across_splits: set[str]
    across_labels: set[str]


def find_duplicates(occurrences: Iterable[Occurrence]) -> Duplicates:
    found = Duplicates(set(), set())
    splits: dict[str, str] = {}
    labels: dict[str, LabelId] = {}
    for content, split, label in occurrences:
        if splits.setdefault(content, split) != split:
            found.across_splits.add(content)
        if label not in (UNLABELLED, [UNLABELLED]) and labels.setdefault(content, label) != label:
            found.across_labels.add(content)
    return found
