"""Tells from the folders where split and label stand, or says why it cannot."""

import re
from collections import defaultdict
from collections.abc import Iterable

from shardbeam.errors import ShardbeamError, quote_names
from shardbeam.io.names import canonical
from shardbeam.settings.patterns import escape

Folder = tuple[str, ...]
_Tree = dict[str, set[Folder]]
_SPLIT_WORDS = {"train", "training", "val", "valid", "validation", "dev", "test", "testing", "eval"}
_SPLIT_STEMS = re.compile("|".join(_SPLIT_WORDS), re.IGNORECASE)
_SAMPLE_DEPTH = 8
_CLASSES, _SPLITS = "{label}/**", "{split}/{label}/**"


def is_split_like(name: str) -> bool:
    """True for `val`, `Training_Set`, `seg_test`, `train2017`, `trainSet` and the like."""
    if not _SPLIT_STEMS.search(name):  # Spares the work below for thousands of classes.
        return False
    words = (word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name))
    return any(word.removesuffix("set") in _SPLIT_WORDS for word in [name.lower(), *words])


class FolderSample:
    """Enough of the folders that hold images to detect the layout, however many there are.

    Folders are grouped by the names that can bear on the layout: the top one, split-like
    ones and their children. The first and the last of each group are kept.
    """

    def __init__(self, paths: Iterable[str] = ()) -> None:
        self._groups: dict[Folder, tuple[Folder, Folder]] = {}
        for text in {path.rpartition("/")[0] for path in paths}:
            folder = tuple(text.split("/")[:_SAMPLE_DEPTH]) if text else ()
            telling = [True, *map(is_split_like, folder)]
            group = (
                name if telling[at] or telling[at + 1] else "" for at, name in enumerate(folder)
            )
            self._add(tuple(group), folder, folder)

    def _add(self, group: Folder, *ends: Folder) -> None:
        ends += self._groups.get(group, ())
        self._groups[group] = min(ends), max(ends)

    def update(self, other: "FolderSample") -> None:
        for group, ends in other._groups.items():
            self._add(group, *ends)

    @property
    def folders(self) -> set[Folder]:
        return {folder for ends in self._groups.values() for folder in ends}


def _tree(folders: Iterable[Folder]) -> _Tree:
    """Each first name, with the folders under it."""
    tree: _Tree = defaultdict(set)
    for folder in filter(None, folders):
        tree[folder[0]].add(folder[1:])
    return tree


def _children(folders: Iterable[Folder]) -> set[str]:
    return {canonical(folder[0]) for folder in folders if folder}


def _holds_splits(folders: set[Folder]) -> bool:
    children = _children(folders)
    return len(children) > 1 and all(map(is_split_like, children))


def _unclear(cause: str, **ways: str) -> ShardbeamError:
    choices = ", or ".join(
        f"--pattern '{way}' {why.replace('_', ' ')}" for why, way in ways.items()
    )
    return ShardbeamError(f"The layout is unclear: {cause}. Pass {choices}.")


def detect_layout(folders: set[Folder], prefix: str = "") -> str:
    """The pattern for a source whose images lie in `folders`."""
    tree = _tree(folders)
    if not tree:
        return "*"
    if any(_children(below) for top, below in tree.items() if is_split_like(top)):
        if len(tree) == 1 and _holds_splits(*tree.values()):  # A wrapper such as `train_test`.
            return _wrapped_layout(tree, prefix)
        return _split_layout(tree, prefix)
    if len(tree) == 1 and _children(next(iter(tree.values()))):
        return _wrapped_layout(tree, prefix)
    if all(map(is_split_like, tree)):
        raise _unclear(
            f"{quote_names(tree)} could be splits or classes",
            for_unlabelled_splits=prefix + "{split}/**",
            for_classes=prefix + _CLASSES,
        )
    inner = [
        f"{top}/{child}"
        for top, below in tree.items()
        for child in _children(below)
        if is_split_like(child)
    ]
    if len(inner) > 1 and len(holders := {path.partition("/")[0] for path in inner}) == 1:
        raise _unclear(
            f"{quote_names(inner)} look like splits, but {quote_names(tree.keys() - holders)} lies beside them",
            to_convert_those_splits_alone=f"{prefix}{escape(min(holders))}/{_SPLITS}",
            if_the_top_folders_are_classes=prefix + _CLASSES,
        )
    if len(inner) > 1:
        raise _unclear(
            f"{quote_names(inner)} look like splits inside classes",
            if_they_are=prefix + "{label}/{split}/**",
            to_merge_them=prefix + _CLASSES,
        )
    return prefix + _CLASSES


def _wrapped_layout(tree: _Tree, prefix: str) -> str:
    """All lies under one folder. That is a wrapper for certain if splits lie under it."""
    ((top, below),) = tree.items()
    inside = f"{prefix}{escape(top)}/"
    inner = _tree(below)
    deeper = any(map(_children, inner.values()))
    if deeper and () not in below and (len(inner) == 1 or any(map(is_split_like, inner))):
        return detect_layout(below, inside)
    if not deeper and all(map(is_split_like, inner)):
        raise _unclear(
            f"{top!r} holds only {quote_names(inner)}, and could be a class or a wrapper",
            for_a_class=prefix + "{label}/{split}/**",
            for_unlabelled_splits=inside + "{split}/**",
        )
    raise _unclear(
        f"all images lie under {top!r}, which would be the only class",
        if_the_folders_in_it_are_the_classes=inside + _CLASSES,
        for_one_class=prefix + _CLASSES,
    )


def _split_layout(tree: _Tree, prefix: str) -> str:
    layout = prefix + _SPLITS
    if all(_children(below) <= {canonical(top)} for top, below in tree.items()):
        # Each split was unpacked into a folder of its own name.
        tree = {top: {folder[1:] for folder in below} for top, below in tree.items()}
        layout = prefix + "{split}/*/{label}/**"
    classes = {top: _children(below) for top, below in tree.items()}
    splits = [top for top in sorted(tree) if is_split_like(top)]
    folded = [{name.casefold() for name in classes[split]} for split in splits]
    shared = sum(map(len, folded)) > len(set().union(*folded))
    if len(splits) < len(tree) and not shared:
        raise _unclear(
            f"{quote_names(splits)} could be a split, but {quote_names(tree.keys() - splits)} could not",
            if_the_top_folders_are_classes=prefix + _CLASSES,
            if_they_are_splits=layout,
        )
    nested = [top for top, below in tree.items() if len(_children(f[1:] for f in below)) > 1]
    if nested and len(only := set().union(*classes.values())) == 1:
        raise _unclear(
            f"{quote_names(only)} would be the only class, and holds folders",
            if_those_are_the_classes=layout.replace("{label}", "*/{label}"),
            for_one_class=layout,
        )
    return layout
