"""Finds byte-identical images that leak between splits, or carry two labels."""

from collections.abc import Iterable
from typing import NamedTuple


class Sighting(NamedTuple):
    content_hash: str
    split: str
    label: int | None


class Duplicates(NamedTuple):
    """Content hashes."""

    across_splits: set[str]
    across_labels: set[str]


def find_duplicates(sightings: Iterable[Sighting]) -> Duplicates:
    found = Duplicates(set(), set())
    splits: dict[str, str] = {}
    labels: dict[str, int | None] = {}
    for content, split, label in sightings:
        if splits.setdefault(content, split) != split:
            found.across_splits.add(content)
        if label != -1 and labels.setdefault(content, label) != label:
            found.across_labels.add(content)
    return found
