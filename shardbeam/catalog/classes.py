"""The vocabulary: one list of class names, whose positions are the ids, for all splits."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence

from shardbeam.errors import ShardbeamError, quote_names
from shardbeam.io.storage import Options, open_parent
from shardbeam.names import canonical

_MAX_FILE_BYTES = 64 << 20
_LEADING_ZEROS = re.compile(r"(?<![0-9])(?<![0-9]\.)0+(?=[0-9])")
_SEPARATORS = re.compile(r"(?<=[^\s_.,-])[\s_.,-]+(?=[^\s_.,-])")


def read_classes(given: str | Sequence[str], options: Options | None = None) -> list[str]:
    """The names in a `--classes` file, or in a list."""
    lines, where = given, "--classes"
    if isinstance(given, str):
        store, name = open_parent(given, options)
        where = f"--classes {store.locate(name)}"
        try:
            data = store.read(name, _MAX_FILE_BYTES + 1)
            if len(data) > _MAX_FILE_BYTES:
                raise ShardbeamError(f"{where} is larger than the limit of 64 MiB.")
            lines = data.decode("utf-8-sig").splitlines()
        except FileNotFoundError:
            raise ShardbeamError(f"{where} does not exist.") from None
        except UnicodeDecodeError:
            raise ShardbeamError(f"{where} is not UTF-8 text; save it as UTF-8.") from None
    names = [canonical(line.strip()) for line in lines if line.strip()]
    if twice := [name for name, count in Counter(names).items() if count > 1]:
        raise ShardbeamError(f"{where} lists {quote_names(twice)} more than once.")
    if not names:
        raise ShardbeamError(f"{where} lists no class.")
    return names


def sort_classes(names: Iterable[str]) -> list[str]:
    ordered = sorted(names)
    if all(re.fullmatch(r"-?[0-9]+", name) for name in ordered):
        ordered.sort(key=int)
    return ordered


def build_vocabulary(
    found: Mapping[str, set[str]], known: Sequence[str], pinned: Sequence[str] | None
) -> list[str]:
    """The classes, given those `found` in each split and those `known` from earlier runs."""
    names = set().union(*found.values())
    if pinned is not None:
        # A list drops the spaces around a name, but a folder may have them.
        spaced = {name.strip(): name for name in sorted(names, key=lambda name: (-len(name), name))}
        pinned = [spaced.get(name, name) for name in pinned]
        if missing := names.difference(pinned):
            raise ShardbeamError(
                f"The source has the class folder {quote_names(missing)}, which --classes does not"
                f" list (it lists {quote_names(pinned)})."
            )
        return list(pinned)
    if odd := [name for name in names if name.splitlines() != [name] or not name.strip()]:
        raise ShardbeamError(
            f"The class name {quote_names(odd)} cannot be a line of text; rename it."
        )
    _refuse_near_twins(found, set(known))
    return [*known, *sort_classes(names.difference(known))]


def _ignoring_case(name: str) -> str:
    return name.strip().casefold()


def _between_words(separator: re.Match[str]) -> str:
    """Separators count only between digits, where `1_2` is not `12`."""
    text = separator.string
    return "_" if text[separator.start() - 1].isdigit() and text[separator.end()].isdigit() else ""


def spelling(name: str) -> str:
    """The same text for `Sea Lion`, `sea_lion` and `sealion`, or for `01` and `1`."""
    name = _LEADING_ZEROS.sub("", _ignoring_case(canonical(name)))
    return _SEPARATORS.sub(_between_words, name)


def find_twins(
    names: Iterable[str], sets: Collection[set[str]], key: Callable[[str], str] = spelling
) -> set[str] | None:
    """Spellings of one name that none of the `sets` holds together.

    `A` beside `a` in one split are two classes; in different splits they may be a typo.
    """
    names = set(names)
    if any(names <= together for together in sets):
        return None
    spellings = defaultdict(set)
    for name in sorted(names):
        spellings[key(name)].add(name)
    for twins in spellings.values():
        if len(twins) > 1 and not any(twins <= together for together in sets):
            return twins
    return None


def _refuse_near_twins(found: Mapping[str, set[str]], known: set[str]) -> None:
    sets, present = [known, *found.values()], set().union(*found.values())
    if twins := find_twins(known | present, sets, _ignoring_case):
        cause = "differ only in case or spaces, and are in different splits or runs"
    elif twins := find_twins(present, sets):
        cause = "differ only in case, separators or leading zeros, and are in different splits"
    else:
        return
    raise ShardbeamError(
        f"The classes {quote_names(twins)} {cause}; rename them alike, or list both in --classes"
        " to keep them apart."
    )
