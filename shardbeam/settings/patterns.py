"""Globs and `--pattern`: the two small languages that describe paths."""

import functools
import re
from collections.abc import Iterable
from typing import NamedTuple

from shardbeam.names import canonical

_FIELD = re.compile(r"\{\w*(?::\w+)?\}")
_TOKEN = re.compile(_FIELD.pattern + r"|\*+|\?|\[!?+\]?+[^\]]*\]|.", re.DOTALL)
SHORTEST, LONGEST = "{label:shortest}", "{label:longest}"
_LABELS = ("{label}", SHORTEST, LONGEST)
_FIELDS = ("{split}", "{group}", *_LABELS)


def has_wildcard(text: str) -> bool:
    return bool(re.search(r"[*?]|\[.+\]", text))


def escape(name: str) -> str:
    """A pattern that matches `name` alone."""
    return re.sub(r"([*?[{])", r"[\1]", name)


def _token_regex(token: str, fields: bool, star: str) -> str:
    if fields and token in _FIELDS:
        return "([^/]+)" if token == LONGEST else "([^/]+?)"
    if token[0] == "*":
        return star
    if token == "?":
        return "[^/]"
    if len(token) > 2 and token[0] == "[":
        members = re.escape(token[1:-1].removeprefix("!")).replace(r"\-", "-")
        return f"(?!/)[{'^' if token[1] == '!' else ''}{members}]"
    return re.escape(token)


def _segment_regex(segment: str, fields: bool) -> str:
    if segment == "**":
        return "(?:[^/]+/)*"
    star = "[^/]*?" if LONGEST in segment else "[^/]*"
    return "".join(_token_regex(token, fields, star) for token in _TOKEN.findall(segment)) + "/"


def compile_glob(text: str, fields: bool = False) -> re.Pattern[str]:
    """A regular expression for whole paths. `**` stands for any number of folders."""
    segments = text.split("/")
    if segments[-1] == "**":
        segments.append("*")
    regex = "".join(_segment_regex(segment, fields) for segment in segments)
    try:
        return re.compile(regex.removesuffix("/"))
    except re.error as error:
        raise ValueError(error.msg) from None


def _fields_in(segments: Iterable[str]) -> list[str]:
    tokens = (token for segment in segments for token in _TOKEN.findall(segment))
    return [token for token in tokens if _FIELD.fullmatch(token)]


class Fields(NamedTuple):
    """What a pattern reads in a path, in Unicode NFC."""

    split: str | None = None
    label: str | None = None
    group: str | None = None


class _Form:
    """One shape of path that a pattern accepts."""

    def __init__(self, segments: list[str], excludes: bool = False) -> None:
        self.regex = compile_glob("/".join(segments), fields=True)
        self.excludes = excludes
        self._fields = _fields_in(segments)
        self.read = functools.lru_cache(1024)(self._read)  # Neighbouring files are mostly alike.

    def _read(self, texts: tuple[str, ...]) -> Fields:
        """`texts` are what the fields matched."""
        split = label = group = None
        for field, text in zip(self._fields, map(canonical, texts), strict=True):
            if field == "{split}":
                split = text
            elif field == "{group}":
                group = text
            else:
                label = f"{label}/{text}" if label else text
        return Fields(split, label, group)


class Pattern:
    """Where split, label and group stand in a path, as in `{split}/{label}/**`.

    A pattern that starts with `!` and has no fields leaves out what it matches.
    """

    def __init__(self, text: str) -> None:
        segments = text.removeprefix("./").strip("/").split("/")
        if segments[-1] in _FIELDS:
            segments.append("**")
        self.text = "/".join(segments)
        fields = _fields_in(segments)
        repeated = fields.count("{split}") > 1 or fields.count("{group}") > 1
        if self.text in ("", "!") or repeated or not set(fields) <= set(_FIELDS):
            raise ValueError("expected a path with {label}, and {split} and {group} at most once")
        self.excludes = self.text.startswith("!") and not fields
        self.segments = self.text[1:].split("/") if self.excludes else segments
        self.has_split = "{split}" in fields
        self.has_label = any(field in _LABELS for field in fields)
        self.form = _Form(self.segments, self.excludes)

    def unlabelled_forms(self) -> list[_Form]:
        """The paths of a split that lacks its class folders."""
        segments = self.segments
        labels = [at for at, segment in enumerate(segments) if segment in _LABELS]
        if "{split}" not in segments or not labels or labels[0] < segments.index("{split}"):
            return []
        ends = range(segments.index("{split}") + 1, labels[0] + 1)
        forms = [[*segments[:end], "*"] for end in ends]
        below = segments[labels[-1] + 1 : -1]
        if below and not _fields_in(below) and not any(map(has_wildcard, below)):
            forms.append([segment for segment in segments if segment not in _LABELS])
        return [_Form(form) for form in forms]

    def parent_folders(self) -> list[re.Pattern[str]]:
        """The folders on the way down to the images, in which an image lies too shallow."""
        parents = []
        folders = [segment for segment in self.segments[:-1] if segment != "**"]
        for end, segment in enumerate(folders):
            above = folders[:end]
            # Above its first field or wildcard, a pattern only selects a folder to convert.
            if _fields_in([*above, segment]) or segment == "*":
                parents.append(compile_glob("/".join([*above, "*"]), fields=True))
        return parents if _fields_in(self.segments) else []


class Patterns:
    """Several patterns, of which the first that matches counts."""

    def __init__(self, texts: Iterable[str]) -> None:
        patterns = [Pattern(text) for text in texts]
        self._forms = [pattern.form for pattern in patterns]
        self._forms += [form for pattern in patterns for form in pattern.unlabelled_forms()]
        self._parents = [parent for pattern in patterns for parent in pattern.parent_folders()]
        file_names = [pattern.segments[-1] for pattern in patterns]
        self.ignores_file_names = all(name in ("*", "**") for name in file_names)
        """Whether all the files of one folder are read alike."""
        self.labels_by_file_name = any(field in _LABELS for field in _fields_in(file_names))

    def match(self, path: str) -> Fields | None:
        """What stands in `path`, or None if it does not fit or is left out."""
        for form in self._forms:
            if match := form.regex.fullmatch(path):
                return None if form.excludes else form.read(match.groups())
        return None

    def is_misplaced(self, path: str) -> bool:
        """Whether a path that did not match lies too shallow, rather than left out on purpose."""
        if any(form.excludes and form.regex.fullmatch(path) for form in self._forms):
            return False
        return any(parent.fullmatch(path) for parent in self._parents)
