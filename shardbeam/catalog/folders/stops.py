"""The message of a stop: the doubt, each reading with the dataset it gives, and what to paste."""

import math
import shlex
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from shardbeam.catalog.classes import find_twins, sort_classes
from shardbeam.catalog.folders.names import is_generic
from shardbeam.catalog.folders.pattern_checks import check_patterns, splits_of_lone_files
from shardbeam.catalog.folders.readings import Outcome, Paths, Reading, compile_patterns
from shardbeam.catalog.folders.suspects import find_unrelated_split
from shardbeam.settings.patterns import escape

_NAMES_SHOWN = 3
_SPLITS_SHOWN = 6
_MOST_READINGS = 9
_CAMERA_PREFIXES = {"dsc", "dscf", "dscn", "frame", "gopr", "pxl", "screenshot"}
# What the default of --max-rejected lets pass.
_REJECTS_ALLOWED, _SHARE_ALLOWED = 10, 0.01


def printable(pattern: str) -> str:
    """`pattern`, safe to print and to pass as an option: `?` stands for an unprintable sign."""
    text = "".join(sign if sign.isprintable() else "?" for sign in pattern)
    return "[-]" + text[1:] if text.startswith("-") else text


def as_options(patterns: Iterable[str]) -> str:
    return " ".join(f"--pattern {shlex.quote(printable(text))}" for text in patterns)


def _some(names: Sequence[str], most: int) -> str:
    return ", ".join(names[:most]) + (", ..." if len(names) > most else "")


def describe(outcome: Outcome) -> str:
    """As in "2 classes ('cat', 'dog'); splits 'test' (unlabelled), 'train'"."""
    classes = [repr(name) for name in sort_classes(outcome.classes)]
    count = f"{'' if outcome.exact else 'at least '}{len(classes):,}"
    noun = "class" if len(classes) == 1 else "classes"
    parts = [f"{count} {noun} ({_some(classes, _NAMES_SHOWN)})" if classes else "no classes"]
    if any(split for split, _ in outcome.images):
        splits = [
            f"{split!r} (unlabelled)" if classes and not labels else repr(split)
            for split, labels in sorted(outcome.splits.items())
        ]
        parts.append(f"splits {_some(splits, _SPLITS_SHOWN)}")
    else:
        parts.append("no split folders")
    if outcome.left_out:
        parts.append("other images left out")
    if outcome.rejected:
        parts.append(f"{outcome.rejected:,} misplaced and rejected")
    return "; ".join(parts)


def allowance(outcome: Outcome) -> str:
    """The option without which the misplaced images would stop the job, if they would."""
    share = outcome.rejected / (outcome.images.total() + outcome.misplaced)
    if outcome.rejected <= _REJECTS_ALLOWED or share <= _SHARE_ALLOWED:
        return ""
    return f" --max-rejected {min(math.ceil((share + _SHARE_ALLOWED) * 100) / 100, 1):g}"


def _has_likely_classes(outcome: Outcome) -> bool:
    """Whether the starts of file names look like classes, rather than a camera's or a split's."""
    classes = outcome.classes
    return (
        outcome.exact
        and len(classes) > 1
        and not outcome.rejected
        and not any(is_generic(name) or name.lower() in _CAMERA_PREFIXES for name in classes)
        and not splits_of_lone_files(outcome)
        and not find_unrelated_split(outcome.splits)
    )


def _shorter_forms(patterns: tuple[str, ...], paths: Paths) -> Iterator[tuple[str, ...]]:
    """Fewer patterns that may do the same, such as `{label}/images/*` for leaving out masks."""
    last = patterns[-1]
    yield (last,)
    if last.endswith("{label}/**"):
        yield (last.removesuffix("*"),)
        leaves = Counter(first.split("/")[-2] for _, first, _ in paths.folders if "/" in first)
        for name in sorted(name for name in leaves if leaves[name] > 1 and is_generic(name))[:2]:
            yield (f"{last.removesuffix('**')}{printable(escape(name))}/*",)
    yield patterns[:1]


def _shortened(patterns: tuple[str, ...], outcome: Outcome, paths: Paths) -> tuple[str, ...]:
    if len(patterns) == 1 or not compile_patterns(patterns).ignores_file_names:
        return patterns
    forms = _shorter_forms(patterns, paths)
    return next((form for form in forms if paths.outcome(form) == outcome), patterns)


def _would_convert(patterns: tuple[str, ...], outcome: Outcome, paths: Paths) -> bool:
    return (
        bool(outcome.images)
        and not find_twins(outcome.classes, outcome.splits.values())
        and not check_patterns(patterns, paths)
    )


def offer(readings: Iterable[Reading], paths: Paths, overwrite: bool = False) -> list[str]:
    """Two lines for each reading that gives another dataset, and would not stop in its turn."""
    lines: list[str] = []
    shown: list[tuple[Outcome, str]] = []
    for reading in readings:
        patterns = tuple(map(printable, reading.patterns))
        outcome = paths.outcome(patterns)
        # Equal counts are the same dataset, unless each reading leaves out another part.
        identity = outcome, reading.meaning if outcome.left_out else ""
        if identity in shown or (reading.is_guess and not _has_likely_classes(outcome)):
            continue
        patterns = _shortened(patterns, outcome, paths)
        if not _would_convert(patterns, outcome, paths):
            continue
        shown.append(identity)
        options = as_options(patterns) + allowance(outcome) + (" --overwrite" if overwrite else "")
        lines += suggestion(reading.meaning, outcome, options)
        if len(shown) == _MOST_READINGS:
            break
    return lines


def suggestion(meaning: str, outcome: Outcome, options: str) -> list[str]:
    return [f"  If {meaning}: {describe(outcome)}", f"    {options}"]
