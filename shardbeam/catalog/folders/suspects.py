"""Finds the folders in a tree that are probably not classes."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence

from shardbeam.catalog.classes import spelling
from shardbeam.catalog.folders.names import (
    find_masks,
    find_splits,
    is_container,
    is_generic,
    is_split_like,
    may_be_masks,
)
from shardbeam.catalog.folders.tree import Folder

_MASK_FILE = re.compile(r".*[\d)]([_.-](?:mask|segmentation|seg|gt|label))(?:_\d+)?\.\w+", re.I)
_COVER_IMAGES = 2
"""So many stray images do not make a class of a folder that holds many more in its subfolders."""


def _is_hollow(folder: Folder) -> bool:
    """Whether it has next to no images of its own, counting those in a folder such as `images`."""
    if not folder.children:
        return False
    own = folder.images
    own += sum(child.images for name, child in folder.children.items() if is_generic(name))
    return own <= _COVER_IMAGES and own * 10 < folder.total


def find_groups(folder: Folder) -> list[str]:
    """The children that look like groups of classes, if they make up most of the tree."""
    hollow = {name: top for name, top in folder.children.items() if _is_hollow(top)}
    groups = [name for name, top in hollow.items() if len(top.unwrapped().children) > 1]
    most_folders = 2 * len(hollow) > len(folder.children)
    most_images = sum(hollow[name].total for name in groups) >= 0.8 * folder.total
    return groups if most_folders or most_images or any(map(is_container, groups)) else []


def find_shared_folders(folder: Folder) -> set[str]:
    """The subfolders that every child has, if they are several and hold most of the images."""
    tops = [top.unwrapped() for top in folder.children.values()]
    if len(tops) < 2 or not all(top.children for top in tops):
        return set()
    shared = set.intersection(*(set(top.children) for top in tops))
    images = sum(top.children[name].total for top in tops for name in shared)
    return shared if len(shared) > 1 and 2 * images > folder.total else set()


def find_copy(folder: Folder) -> str | None:
    """A child that holds folders named as those beside it."""
    for name, top in folder.children.items():
        inner = top.unwrapped().children
        if len(inner) < 2:
            continue
        repeated = [other for other in inner if other != name and other in folder.children]
        if len(repeated) < 2 or 2 * len(repeated) < min(len(inner), len(folder.children) - 1):
            continue
        # In a table of pairs, such as `cat/dog` and `dog/cat`, no folder is the copy.
        if not any(name in folder.children[other].children for other in repeated):
            return name
    return None


def _stems(folder: Folder) -> list[str]:
    return [name.rpartition(".")[0] for name in folder.file_names]


def find_mask_folders(folder: Folder, beside_images: bool) -> list[str]:
    """The children that hold masks, by their names or since their files mirror a sibling's."""
    tops = folder.children
    if masks := find_masks(tops, beside_images):
        return masks
    for name, top in tops.items():
        if top.images and may_be_masks(name, tops):
            others = (other for other in tops.values() if other is not top)
            if any((other.total, _stems(other)) == (top.total, _stems(top)) for other in others):
                return [name]
    return []


def find_inner_masks(folder: Folder) -> set[str]:
    """The names of the mask folders inside the children, unless very few have one."""
    found = [
        masks
        for top in folder.children.values()
        if top.children and (masks := find_mask_folders(top, beside_images=top.images > 0))
    ]
    return set().union(*found) if 10 * len(found) >= len(folder.children) else set()


def find_mask_suffix(folder: Folder) -> str | None:
    """What ends the names of masks, if most children hold both `7.png` and `7_mask.png`."""
    suffixes: Counter[str] = Counter()
    for checked, top in enumerate(folder.children.values()):
        if 2 * (checked - suffixes.total()) >= len(folder.children):
            return None
        matches = [_MASK_FILE.fullmatch(name) for name in top.unwrapped().file_names]
        if None in matches:
            suffixes.update({match[1] for match in matches if match})
    return max(sorted(suffixes), key=suffixes.__getitem__, default=None)


def find_inner_splits(folder: Folder) -> dict[str, list[str]]:
    """The children that hold split-like folders, with those, if there are several in all."""
    inner = {
        name: splits
        for name, top in folder.children.items()
        if top.children and (splits := find_splits(top.children))
    }
    return inner if sum(map(len, inner.values())) > 1 else {}


def holds_classes(name: str, folder: Folder) -> bool:
    """Whether a split-like folder holds more than a stray subfolder or a folder of images."""
    if not is_split_like(name):
        return False
    inner = [top for child, top in folder.children.items() if top.children or not is_generic(child)]
    return len(inner) > 1 or sum(top.total for top in inner) > folder.images


def _overlap(sets: Sequence[set[str]]) -> bool:
    return sum(map(len, sets)) > len(set().union(*sets))


def share_a_class(*splits: set[str]) -> bool:
    """Whether any two do, however they spell it."""
    return _overlap(splits) or _overlap([set(map(spelling, classes)) for classes in splits])


def find_unrelated_split(classes: Mapping[str, set[str]]) -> tuple[str, str] | None:
    """A split that shares no class with the split that has the most, and that one."""
    labelled = sorted(split for split in classes if classes[split])
    main = max(labelled, key=lambda split: len(classes[split]), default="")
    for split in labelled:
        if not share_a_class(classes[split], classes[main]):
            return split, main
    return None
