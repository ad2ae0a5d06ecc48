"""Doubts about a `--pattern`: the few ways in which one gives classes that nobody meant."""

import re
from collections import Counter

from shardbeam.catalog.folders import alternatives
from shardbeam.catalog.folders.names import is_container
from shardbeam.catalog.folders.readings import Outcome, Paths, Reading, Verdict, compile_patterns
from shardbeam.catalog.folders.tree import build_tree
from shardbeam.errors import quote_names
from shardbeam.settings.patterns import LONGEST, SHORTEST

_NEARLY_ALL = 0.9
_LABEL_THEN_ANYTHING = re.compile(r"(\{label\}[^/*?[{]+)\*")


def check_patterns(patterns: tuple[str, ...], paths: Paths) -> Verdict | None:
    """The doubt about `patterns`, if there is one."""
    if any(SHORTEST in text or LONGEST in text for text in patterns):
        return None  # These say that the label is meant as it is cut.
    outcome = paths.outcome(patterns)
    for check in (_class_for_each_file, _two_cuts, _generic_class):
        if verdict := check(patterns, outcome, paths):
            return verdict
    return None


def _with_cut(patterns: tuple[str, ...], field: str) -> tuple[str, ...]:
    """`patterns`, with `field` for each label that is only a part of a name."""
    return tuple(
        "/".join(
            segment if segment == "{label}" else segment.replace("{label}", field)
            for segment in text.split("/")
        )
        for text in patterns
    )


def splits_of_lone_files(outcome: Outcome) -> list[str]:
    """The splits in which nearly every file is the only one of its class."""
    images: Counter[str] = Counter()
    lone: Counter[str] = Counter()
    for (split, label), count in outcome.images.items():
        if label:
            images[split or "train"] += count
            lone[split or "train"] += outcome.classes[label] == 1
    splits = [split for split in images if lone[split] >= _NEARLY_ALL * images[split]]
    too_few_to_tell = images.total() < 3
    return [] if too_few_to_tell else sorted(splits)


def _class_for_each_file(
    patterns: tuple[str, ...], outcome: Outcome, paths: Paths
) -> Verdict | None:
    if not compile_patterns(patterns).labels_by_file_name:
        return None
    if not (splits := splits_of_lone_files(outcome)):
        return None
    labelling = next(text for text in patterns if compile_patterns((text,)).labels_by_file_name)
    prefix = labelling[: labelling.rfind("/") + 1]
    file_names = (first.rpartition("/")[2] for _, first, _ in paths.names)
    readings = alternatives.labels_in_names(file_names, prefix)
    if "{split}" in prefix and "{label}.*" in labelling:
        two_dots = labelling.replace("{label}.*", "{label}.*.*")
        meaning = "only the names with two dots hold a class"
        readings.append(Reading(meaning, (two_dots, prefix + "*"), is_guess=True))
    readings.append(Reading("the file names hold no labels", (prefix + "*",)))
    readings.append(Reading("each file is meant to be a class", _with_cut(patterns, SHORTEST)))
    examples = quote_names(outcome.splits[splits[0]])
    where = f" in {quote_names(splits)}" if len(outcome.splits) > 1 else ""
    doubt = f"--pattern gives nearly every file{where} a class of its own ({examples})"
    return Verdict(readings, doubt)


def _added_words(short: tuple[str, ...], long: tuple[str, ...], paths: Paths) -> set[str] | None:
    """What the labels gain by the longer cut, or None if that takes in serial numbers."""
    shorter, longer = compile_patterns(short), compile_patterns(long)
    added = set()
    for _, path, _ in paths.names if shorter.labels_by_file_name else paths.folders:
        before, after = shorter.match(path), longer.match(path)
        if before and before.label:
            if not (after and after.label):
                return None
            added.add(after.label.replace(before.label, "", 1))
    return None if any(re.search("[0-9]", words) for words in added) else added


def _two_cuts(patterns: tuple[str, ...], outcome: Outcome, paths: Paths) -> Verdict | None:
    """As when `{label}_*` reads `border_collie_1` as `border`."""
    longest = _with_cut(patterns, LONGEST)
    if longest == patterns:
        return None
    up_to_a_number = tuple(_LABEL_THEN_ANYTHING.sub(r"\1[0-9]*", text) for text in patterns)
    for longer in (up_to_a_number, longest):
        # If all gain the same, as in `cat_photo_1` and `dog_photo_1`, that is no part of a class.
        if len(_added_words(patterns, longer, paths) or ()) < 2:
            continue
        other = paths.outcome(longer)
        if splits_of_lone_files(other):
            continue
        gained = other.classes.keys() - outcome.classes.keys()
        lost = outcome.classes.keys() - other.classes.keys() or outcome.classes.keys()
        doubt = (
            f"--pattern can cut names in two ways, which give {quote_names(lost)} or"
            f" {quote_names(gained)}"
        )
        shortest = Reading("the shorter names are the classes", _with_cut(patterns, SHORTEST))
        return Verdict([Reading("the longer names are the classes", longer), shortest], doubt)
    return None


def _generic_class(patterns: tuple[str, ...], outcome: Outcome, paths: Paths) -> Verdict | None:
    """As when `val/images` would be a class beside the real ones in `train`."""
    stand_ins = {
        split: classes
        for split, classes in outcome.splits.items()
        if len(classes) == 1 and is_container(min(classes))
    }
    real = {split: classes for split, classes in outcome.splits.items() if split not in stand_ins}
    real_classes = set().union(*real.values())
    splits = sorted(split for split in stand_ins if stand_ins[split].isdisjoint(real_classes))
    if not splits or not real_classes:
        return None
    names = set().union(*(stand_ins[split] for split in splits))
    doubt = f"--pattern makes {quote_names(names)} the class of all of {quote_names(splits)}"
    return Verdict(_unwrapped(patterns, paths, real_classes), doubt, as_named=patterns[0])


def _unwrapped(patterns: tuple[str, ...], paths: Paths, classes: set[str]) -> list[Reading]:
    prefix, found, _ = patterns[-1].partition("{split}/{label}/")
    if not found:
        return []
    folder = build_tree(paths.folders)
    for name in prefix.split("/")[:-1]:
        if name not in folder.children:
            return []
        folder = folder.children[name]
    return alternatives.unwrapped_splits(folder, prefix, classes)
