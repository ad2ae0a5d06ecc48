"""Whether the layout that a dataset was made with still fits its source.

Only what is new since then can be in doubt: the dataset has settled all that it holds.
"""

from collections import defaultdict
from collections.abc import Mapping
from typing import NamedTuple

from shardbeam.catalog.folders.names import find_masks, is_generic, is_only_a_split, is_split_like
from shardbeam.catalog.folders.readings import Paths, compile_patterns
from shardbeam.catalog.item import Layout
from shardbeam.errors import quote_names
from shardbeam.names import canonical


class Earlier(NamedTuple):
    """How the dataset being updated was read."""

    layout: Layout
    classes: list[str]
    splits: Mapping[str, list[str]]
    """The classes that have images in each."""


def find_misfit(earlier: Earlier, paths: Paths) -> str | None:
    """What no longer fits, if anything."""
    patterns = earlier.layout.patterns
    if not compile_patterns(patterns).ignores_file_names:
        return None  # Such a pattern was given, since none is ever detected.
    outcome = paths.outcome(patterns)
    if not outcome.images:
        return "no image fits it now" if outcome.exact else None
    prefix = patterns[0].removesuffix("{label}/**")
    if len(patterns) > 1 or prefix == patterns[0] or "**" in prefix or "{label" in prefix:
        return None
    has_splits = "{split}" in prefix
    if has_splits and (misfit := _check_new_splits(earlier, outcome.splits)):
        return misfit
    known = set(earlier.classes)
    if outcome.classes.keys() == known:
        return None
    contents = _folders_in_classes(paths, patterns, depth=prefix.count("/"))
    for name, inner in sorted(contents.items()):
        if misfit := _check_class(name, inner, known, set(contents), has_splits):
            return misfit
    return None


def _folders_in_classes(paths: Paths, patterns: tuple[str, ...], depth: int) -> dict[str, set[str]]:
    """Each class, with the names of the folders at any depth in it."""
    contents: dict[str, set[str]] = defaultdict(set)
    match = compile_patterns(patterns).match
    for _, first, last in paths.folders:
        if (found := match(first)) and found.label:
            for path in (first, last):
                contents[found.label].update(map(canonical, path.split("/")[depth + 1 : -1]))
    return contents


def _check_new_splits(earlier: Earlier, splits: Mapping[str, set[str]]) -> str | None:
    known = set(earlier.classes)
    new = sorted(splits.keys() - earlier.splits.keys())
    if classes := [name for name in new if name in known and not is_split_like(name)]:
        return f"the class {quote_names(classes)} would become a split"
    if masks := set(find_masks(splits.keys())).intersection(new):
        return f"{quote_names(masks)} looks like masks, and would become a split"
    for name in new:
        if not splits[name] or not splits[name].isdisjoint(known):
            continue
        if moved := splits[name] & earlier.splits.keys():
            return f"the split {quote_names(moved)} would become a class of a new split, {name!r}"
        if all(is_generic(label) or label == name for label in splits[name]):
            return f"{quote_names(splits[name])} would become the class of the new split {name!r}"
    return None


def _check_class(
    name: str, inner: set[str], known: set[str], present: set[str], has_splits: bool
) -> str | None:
    """`inner` are the folders in the class `name`; `present` are all the classes there are now."""
    if name in known:
        moved = (inner & known) - present
        if is_split_like(name) and len(moved) > 1:
            return f"the classes {quote_names(moved)} now lie inside the class {name!r}"
        return None
    held = {other for other in inner if other != name and other in known}
    may_be_split = is_split_like(name) and not has_splits
    if len(held) > 1 or (held and (may_be_split or len(known) == 1)):
        return f"the new folder {name!r} holds {quote_names(held)}, yet would become a class"
    if may_be_split and not any(map(is_only_a_split, known)):
        holds_folders = any(not is_generic(other) for other in inner)
        if is_only_a_split(name) or (name.lower() == "train" and len(inner) > 1 and holds_folders):
            return f"the new folder {name!r} looks like a split, yet would become a class"
    return None
