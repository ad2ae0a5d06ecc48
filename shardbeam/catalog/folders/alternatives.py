"""The readings to offer for each kind of tree whose layout is in doubt.

`prefix` is the pattern that leads to the folder in question, such as `data/{split}/`.
"""

import re
from collections.abc import Iterable

from shardbeam.catalog.folders.names import is_generic, is_split_like
from shardbeam.catalog.folders.readings import Reading
from shardbeam.catalog.folders.tree import Folder, overlay
from shardbeam.errors import quote_names
from shardbeam.settings.patterns import escape

CLASSES, SPLITS = "{label}/**", "{split}/{label}/**"
_WORDS_THEN_NUMBER = re.compile(r"[^\W\d_]\D*?([_. -])\(?\d")
_MOST_SPLITS = 10
_MOST_DEPTHS = 3


def inside(prefix: str, name: str) -> str:
    if not prefix and name.startswith("!"):  # That would make an exclusion of the pattern.
        return f"?{escape(name[1:])}/"
    return f"{prefix}{escape(name)}/"


def without_fields(prefix: str) -> str:
    return prefix.replace("{split}", "*")


def leave_out(prefix: str, names: Iterable[str], readings: Iterable[Reading]) -> list[Reading]:
    """The `readings`, without the folders called `names`."""
    names = sorted(names)
    anywhere = "!" + without_fields(prefix)
    exclusions = tuple(inside(anywhere, name) + "**" for name in names)
    return [
        reading._replace(
            meaning=f"{reading.meaning}, without {quote_names(names)}",
            patterns=exclusions + reading.patterns,
        )
        for reading in readings
    ]


def only(name: str, readings: Iterable[Reading]) -> list[Reading]:
    """The `readings` of one folder among several."""
    return [r._replace(meaning=f"only {name!r} is wanted, and {r.meaning}") for r in readings]


def labels_in_names(file_names: Iterable[str], prefix: str) -> list[Reading]:
    """For names such as `cat.12.jpg` and `border_collie_3.jpg`."""
    matches = filter(None, map(_WORDS_THEN_NUMBER.match, file_names))
    separators = sorted({match.string[match.start(1) : match.end() - 1] for match in matches})
    unlabelled_splits = (prefix + "*",) if "{split}" in prefix else ()
    return [
        Reading(
            "each file's name starts with its class",
            (f"{prefix}{{label}}{separator}[0-9]*", *unlabelled_splits),
            is_guess=True,
        )
        for separator in separators
    ]


def no_class_folders(folder: Folder, prefix: str) -> list[Reading]:
    unlabelled = Reading("the images have no labels", (prefix + "**",))
    return [*labels_in_names(folder.file_names, prefix), unlabelled]


def splits_beside_classes(prefix: str) -> list[Reading]:
    """For `cat/ dog/ val/cat/ val/dog/`."""
    both = (prefix + SPLITS, prefix + "{label}/*")
    return [
        Reading("the class folders at the top are the training split", both),
        Reading("only the splits are wanted", (f"!{prefix}*/*", prefix + SPLITS)),
    ]


def flat_splits(folder: Folder, prefix: str) -> list[Reading]:
    splits = overlay(folder.children.values())
    unlabelled = Reading("the folders are splits with no labels", (prefix + "{split}/**",))
    return [*labels_in_names(splits.file_names, prefix + "{split}/"), unlabelled]


def _joined(prefix: str, depths: Iterable[int]) -> tuple[str, ...]:
    """Patterns that make one label of all the folders below `prefix`."""
    return tuple(prefix + "{label}/" * depth + "*" for depth in sorted(depths, reverse=True))


def classes_below(folder: Folder, prefix: str, alike: bool) -> list[Reading]:
    """For top folders that hold the classes: the same ones in each if `alike`."""
    tops = list(folder.children.values())
    has_flat_top = any(not top.children for top in tops)
    between = ""
    while all((child := top.only_child()) and child[1].children for top in tops):
        tops = [child for top in tops for child in top.children.values()]
        between += "*/"  # As in `amazon/images/mug`.
    flat_tops = (prefix + CLASSES,) if has_flat_top else ()
    below = f"{prefix}*/{between}"
    readings = [Reading("the folders in them are the classes", (below + CLASSES, *flat_tops))]

    depths = folder.image_depths() - {0}
    inner_depths = overlay(tops).image_depths() - {0}
    all_deep = min(inner_depths) > 1
    may_be_splits = "{split}" not in prefix and len(tops) <= _MOST_SPLITS and not has_flat_top
    splits = f"{prefix}{{split}}/{between}"
    if may_be_splits and alike:
        readings.append(Reading("each top folder is a split", (splits + CLASSES,)))
    if all_deep:
        innermost = prefix + "*/**/{label}/*"
        readings.append(Reading("the innermost folders are the classes", (innermost,)))
    if len(depths) <= _MOST_DEPTHS:
        if may_be_splits and all_deep:
            meaning = "each top folder is a split, and the folders below it name a class together"
            readings.append(Reading(meaning, _joined(splits, inner_depths)))
        readings.append(Reading("each innermost folder is a class", _joined(prefix, depths)))
    return readings


def unwrapped_splits(folder: Folder, prefix: str, classes: set[str]) -> list[Reading]:
    """For splits of which some hold one extra folder, as `val/images` or `train/train/cat`."""
    patterns = set()
    for split in folder.children.values():
        path = prefix + "{split}/"
        while child := split.only_child():
            name, inner = child
            if name in classes and not (is_generic(name) or is_split_like(name)):
                break
            path, split = inside(path, name), inner
        patterns.add(path + (CLASSES if split.children else "*"))
    if patterns <= {prefix + SPLITS, prefix + "{split}/*"} or len(patterns) > _MOST_SPLITS:
        return []
    deepest_first = sorted(patterns, key=lambda text: (-text.replace(CLASSES, "").count("/"), text))
    return [Reading("a split's only folder is not a class", tuple(deepest_first))]
