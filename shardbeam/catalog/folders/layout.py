"""Tells from the folders where split and label stand, or says why it cannot.

Each rule takes a folder and `prefix`, the pattern that leads to it, and gives a verdict if it
applies. Below `{split}/`, the folder is all the splits laid over each other.
"""

from shardbeam.catalog.folders import alternatives, names, suspects
from shardbeam.catalog.folders.alternatives import CLASSES, inside, leave_out, only, without_fields
from shardbeam.catalog.folders.readings import Reading, Verdict
from shardbeam.catalog.folders.tree import Folder, overlay
from shardbeam.errors import quote_names
from shardbeam.names import canonical

_VARIANTS_SHOWN = 4
_MOST_LEFT_OUT = 4
_DEEPEST_PREFIX = 32


def detect_layout(folder: Folder, prefix: str = "") -> Verdict:
    if not folder.children:
        return Verdict([Reading("the images have no labels", (prefix + "*",))])
    if prefix.count("/") > _DEEPEST_PREFIX:
        return Verdict([_as_classes(prefix)], "the folders are nested too deeply")
    rules = [_masks, _nested_copy, _splits, _one_folder, _inner_masks, _inner_splits]
    rules += [_flat_splits, _groups, _generic_classes, _mask_files]
    for rule in rules:
        if verdict := rule(folder, prefix):
            return verdict
    return Verdict([_as_classes(prefix)])


def _as_classes(prefix: str) -> Reading:
    if "{split}" in prefix:
        return Reading("the folders in each split are the classes", (prefix + CLASSES,))
    if prefix:
        return Reading("the folders in it are the classes", (prefix + CLASSES,))
    return Reading("the top folders are the classes", (CLASSES,))


def _readings(folder: Folder, prefix: str) -> list[Reading]:
    """The ways to read a part of the tree, whether certain or not."""
    if not folder.children:
        return alternatives.no_class_folders(folder, prefix)
    return detect_layout(folder, prefix).readings


def _alone(folder: Folder, prefix: str, name: str) -> list[Reading]:
    """The likeliest ways to read one child."""
    return only(name, _readings(folder.children[name], inside(prefix, name))[:2])


def _without(folder: Folder, prefix: str, unwanted: list[str]) -> list[Reading]:
    if len(unwanted) > _MOST_LEFT_OUT:
        return []
    return leave_out(prefix, unwanted, _readings(folder.without(unwanted), prefix))


def _as_named(folder: Folder, prefix: str) -> str | None:
    """The pattern that makes classes of the children, unless they are splits."""
    if "{split}" not in prefix and any(map(names.is_only_a_split, folder.children)):
        return None
    return prefix + CLASSES


def _masks(folder: Folder, prefix: str) -> Verdict | None:
    beside_images = len(folder.children) == 1 and folder.images > 0 and "{split}" not in prefix
    masks = suspects.find_mask_folders(folder, beside_images)
    others = folder.children.keys() - masks
    if not masks or not (others or folder.images):
        return None
    whose = quote_names(others) or "the images beside it"
    doubt = f"{quote_names(masks)} looks like the masks or annotations of {whose}"
    readings = _without(folder, prefix, masks)
    if not readings and others:
        readings = _alone(folder, prefix, folder.without(masks).largest())
    paths = tuple(without_fields(prefix) + name for name in masks)
    return Verdict(readings, doubt, _as_named(folder, prefix), paths)


def _nested_copy(folder: Folder, prefix: str) -> Verdict | None:
    if not (copy := suspects.find_copy(folder)):
        return None
    repeated = folder.children[copy].unwrapped().children.keys() & folder.children.keys() - {copy}
    splits = [name for name, top in folder.children.items() if suspects.holds_classes(name, top)]
    if copy in splits and "{split}" not in prefix:
        doubt = f"the split {copy!r} lies beside its own classes, {quote_names(repeated)}"
        readings = alternatives.splits_beside_classes(prefix) + _without(folder, prefix, splits)
        return Verdict(readings, doubt)
    doubt = f"{copy!r} looks like a nested copy, as it holds {quote_names(repeated)} again"
    readings = _without(folder, prefix, [copy]) + _alone(folder, prefix, copy)
    return Verdict(readings, doubt, _as_named(folder, prefix))


def _splits(folder: Folder, prefix: str) -> Verdict | None:
    """Split-like folders that hold folders."""
    tops = folder.children
    splits = [name for name in tops if names.is_split_like(name)]
    if "{split}" in prefix or not any(tops[name].children for name in splits):
        return None
    if not names.find_splits(tops) and not any(suspects.holds_classes(n, tops[n]) for n in splits):
        return None  # Classes such as `train` and `test_tube`.
    if len(tops) == 1 and _wraps_splits(tops[splits[0]]):  # A wrapper such as `train_test`.
        return None

    inner = prefix + "{split}/"
    if all(set(map(canonical, top.children)) <= {canonical(name)} for name, top in tops.items()):
        # Each split was unpacked into a folder of its own name.
        tops = {name: overlay(top.children.values()) for name, top in tops.items()}
        inner += "*/"
    classes = {name: set(top.children) for name, top in tops.items()}
    merged = overlay(tops.values())
    if not merged.children:
        doubt = f"{quote_names(tops)} hold no class folders"
        return Verdict(alternatives.no_class_folders(merged, inner), doubt)
    verdict = detect_layout(merged, inner)

    others = sorted(tops.keys() - splits)
    leftovers = [name for name in others if classes[name] and names.is_generic(name)]
    if leftovers or (others and not suspects.share_a_class(*(classes[name] for name in splits))):
        doubt = f"{quote_names(splits)} could be a split, but {quote_names(others)} could not"
        readings = [] if verdict.doubt else list(verdict.readings)
        readings += _without(folder, prefix, others)[:2]
        if tops[largest := folder.without(splits).largest()].children:
            readings += _alone(folder, prefix, largest)
        return Verdict([*readings, _as_classes(prefix)], doubt, masks=verdict.masks)
    if merged.is_partial or not (unrelated := suspects.find_unrelated_split(classes)):
        return verdict

    split, main = unrelated
    doubt = (
        f"the split {split!r} ({quote_names(classes[split])}) shares no class with {main!r}"
        f" ({quote_names(classes[main])})"
    )
    readings = alternatives.unwrapped_splits(folder, prefix, classes[main])
    grouped = [name for name in unrelated if suspects.find_groups(tops[name])]
    if not readings and len(grouped) == 1:
        meaning = f"the classes lie one level deeper in {grouped[0]!r}"
        readings = [Reading(meaning, (f"{inner}*/{CLASSES}", inner + CLASSES))]
    if not (readings and verdict.doubt):
        readings += verdict.readings
    as_named = verdict.as_named if verdict.doubt else inner + CLASSES
    return Verdict(readings, doubt, as_named, verdict.masks)


def _wraps_splits(folder: Folder) -> bool:
    return len(folder.children) > 1 and all(map(names.is_split_like, folder.children))


def _one_folder(folder: Folder, prefix: str) -> Verdict | None:
    """All lies under one folder. That is a wrapper for certain if splits lie under it."""
    if len(folder.children) > 1:
        return None
    ((name, top),) = folder.children.items()
    generic = names.mentions_images(name) or names.is_numbered_part(name)
    in_splits = "{split}" in prefix
    is_copy = (folder.images, folder.file_names) == (top.total, top.file_names)
    if (folder.images > top.total or is_copy) and not in_splits:
        readings = [
            Reading("the images have no labels", (prefix + "**",)),
            Reading(f"{name!r} is not wanted", (prefix + "*",)),
            Reading(f"{name!r} is the only class", (prefix + CLASSES,)),
        ]
        doubt = f"many images lie loose beside {name!r}, which would be the only class"
        return Verdict(readings, doubt, prefix + CLASSES)
    if not top.children:
        if not generic or (names.is_split_like(name) and not in_splits):
            return None
        readings = alternatives.no_class_folders(top, inside(prefix, name))
        return Verdict(readings, f"the only class would be {name!r}", prefix + CLASSES)
    if in_splits and not generic and len(top.unwrapped().children) < 2:
        return None  # One class, with a stray subfolder.

    inner = detect_layout(top, inside(prefix, name))
    finds_splits = not in_splits and any("{split}" in text for text in _first_patterns(inner))
    if finds_splits and not inner.doubt and not top.images:
        return inner
    readings = list(inner.readings)
    if not generic and not in_splits and all(map(names.is_split_like, top.children)):
        readings.append(Reading(f"{name!r} is a class", (prefix + "{label}/{split}/**",)))
    if not (generic or finds_splits or inner.masks):
        readings.append(Reading(f"{name!r} is the only class", (prefix + CLASSES,)))
    doubt = inner.doubt or f"all images lie under {name!r}, which would be the only class"
    as_named = inner.as_named if finds_splits else prefix + CLASSES
    return Verdict(readings, doubt, as_named, inner.masks)


def _first_patterns(verdict: Verdict) -> tuple[str, ...]:
    return verdict.readings[0].patterns if verdict.readings else ()


def _inner_masks(folder: Folder, prefix: str) -> Verdict | None:
    if not (masks := suspects.find_inner_masks(folder)):
        return None
    tops = {name: top.without(masks) for name, top in folder.children.items()}
    rest = folder.with_children({name: top for name, top in tops.items() if top.total})
    readings = [Reading("only the images directly in a class count", (prefix + "{label}/*",))]
    if len(masks) <= _MOST_LEFT_OUT:
        readings = leave_out(prefix + "*/", masks, _readings(rest, prefix))
    readings.append(Reading("they are images of their class", (prefix + CLASSES,)))
    doubt = f"{quote_names(masks)}, inside {quote_names(tops)}, looks like masks or annotations"
    paths = tuple(f"{without_fields(prefix)}*/{name}" for name in masks)
    return Verdict(readings, doubt, masks=paths)


def _inner_splits(folder: Folder, prefix: str) -> Verdict | None:
    if "{split}" in prefix or not (inner := suspects.find_inner_splits(folder)):
        return None
    paths = quote_names(f"{top}/{split}" for top in inner for split in inner[top])
    first = min(inner)
    if len(inner) == 1:
        others = quote_names(folder.children.keys() - inner)
        doubt = f"{paths} look like splits, but {others} lies beside them"
        return Verdict([*_alone(folder, prefix, first), _as_classes(prefix)], doubt)
    readings = []
    merged = overlay(folder.children.values())
    if any(suspects.holds_classes(name, split) for name, split in merged.children.items()):
        together = _readings(merged, prefix + "*/")[:1]
        readings += [r._replace(meaning=f"all are merged, and {r.meaning}") for r in together]
        readings += _alone(folder, prefix, first)
    readings.append(Reading("each class holds its splits", (prefix + "{label}/{split}/**",)))
    readings.append(Reading("the splits are to be merged", (prefix + CLASSES,)))
    return Verdict(readings, f"{paths} look like splits inside classes")


def _flat_splits(folder: Folder, prefix: str) -> Verdict | None:
    """Split-like folders that hold only images."""
    if "{split}" in prefix or not (splits := names.find_splits(folder.children)):
        return None
    readings = alternatives.flat_splits(folder, prefix)
    doubt = f"{quote_names(splits)} could be splits or classes"
    if others := folder.children.keys() - splits:
        doubt += f", beside {quote_names(others)}"
        if len(others) > len(splits):
            readings = []
        if len(others) > 1 or folder.children[min(others)].children:
            readings += _without(folder, prefix, splits)[:2]
    return Verdict([*readings, _as_classes(prefix)], doubt, prefix + CLASSES)


def _groups(folder: Folder, prefix: str) -> Verdict | None:
    """Variants, domains, folds, letters or supercategories, with the classes inside."""
    shared, groups = suspects.find_shared_folders(folder), suspects.find_groups(folder)
    if not (shared or groups):
        return None
    readings = alternatives.classes_below(folder, prefix, alike=bool(shared))
    if shared:
        tops = sorted(folder.children)
        doubt = f"{quote_names(tops)} each hold the same folders, {quote_names(shared)}"
        for name in tops if len(tops) <= _VARIANTS_SHOWN else tops[:1]:
            readings += _alone(folder, prefix, name)[:1]
    else:
        doubt = f"the images of {quote_names(groups)} lie in several subfolders, not in the folder"
        if len(groups) == 1:
            readings += _alone(folder, prefix, groups[0])
    return Verdict([*readings, _as_classes(prefix)], doubt, prefix + CLASSES)


def _generic_classes(folder: Folder, prefix: str) -> Verdict | None:
    tops, main = folder.children, folder.largest()
    if names.is_the_image_folder(main) and tops[main].total >= 0.8 * folder.total:
        doubt = f"nearly all images lie in {main!r}, which is not named as a class is"
        return Verdict(_alone(folder, prefix, main), doubt, prefix + CLASSES)
    if not all(names.is_generic(name) or names.is_numbered_part(name) for name in tops):
        return None
    readings = alternatives.no_class_folders(overlay(tops.values()), prefix + "*/")
    if "{split}" not in prefix:
        readings += alternatives.flat_splits(folder, prefix)[-1:]
    doubt = f"{quote_names(tops)} are not named as classes are"
    return Verdict([*readings, _as_classes(prefix)], doubt, prefix + CLASSES)


def _mask_files(folder: Folder, prefix: str) -> Verdict | None:
    if not (suffix := suspects.find_mask_suffix(folder)):
        return None
    files = f"*{suffix}[._]*"
    readings = [
        Reading("they are masks, to be left out", (f"!**/{files}", prefix + CLASSES)),
        Reading("they are images of their class", (prefix + CLASSES,)),
    ]
    doubt = f"the files whose names end in {suffix!r} look like masks of the others"
    return Verdict(readings, doubt, masks=(f"*{suffix}.*",))
