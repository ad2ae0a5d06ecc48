"""Globs and `--pattern`: the two small languages that describe paths."""

import re

_TOKEN = re.compile(r"\{\w*\}|\*+|\?|\[!?+\]?+[^\]]*\]|.", re.DOTALL)
_FIELDS = ("{split}", "{label}")


def has_wildcard(text: str) -> bool:
    return bool(re.search(r"[*?]|\[.+\]", text))


def escape(name: str) -> str:
    """A pattern that matches `name` alone."""
    return re.sub(r"([*?[{])", r"[\1]", name)


def _token_regex(token: str, fields: bool) -> str:
    if fields and token in _FIELDS:
        return f"(?P<{token[1:-1]}>[^/]+?)"
    if token[0] == "*":
        return "[^/]*"
    if token == "?":
        return "[^/]"
    if len(token) > 2 and token[0] == "[":
        members = re.escape(token[1:-1].removeprefix("!")).replace(r"\-", "-")
        return f"(?!/)[{'^' if token[1] == '!' else ''}{members}]"
    return re.escape(token)


def compile_glob(text: str, fields: bool = False) -> re.Pattern[str]:
    """A regular expression for whole paths. `**` stands for any number of folders."""
    segments = text.split("/")
    if segments[-1] == "**":
        segments.append("*")
    regex = "".join(
        "(?:[^/]+/)*"
        if segment == "**"
        else "".join(_token_regex(token, fields) for token in _TOKEN.findall(segment)) + "/"
        for segment in segments
    )
    try:
        return re.compile(regex.removesuffix("/"))
    except re.error as error:
        raise ValueError(error.msg) from None


class Pattern:
    """Where split and label stand in a path, as in `{split}/{label}/**`."""

    def __init__(self, text: str) -> None:
        segments = text.removeprefix("./").strip("/").split("/")
        if segments[-1] in _FIELDS:
            segments.append("**")
        self.text = "/".join(segments)
        fields = [token for token in _TOKEN.findall(self.text) if re.fullmatch(r"\{\w*\}", token)]
        if not self.text or not set(fields) <= set(_FIELDS) or len(set(fields)) < len(fields):
            raise ValueError("expected a path with {split} and {label} at most once each")
        self.has_split, self.has_label = (field in fields for field in _FIELDS)
        self._forms = [compile_glob(self.text, fields=True)]
        if set(_FIELDS) <= set(segments):  # A split may lack its class folders.
            split_at, label_at = map(segments.index, _FIELDS)
            self._forms += [
                compile_glob("/".join([*segments[:end], "*"]), fields=True)
                for end in range(split_at + 1, label_at + 1)
            ]

    def match(self, path: str) -> tuple[str | None, str | None] | None:
        """The split and the label in `path`, or None if it does not fit."""
        for form in self._forms:
            if match := form.fullmatch(path):
                found = match.groupdict()
                return found.get("split"), found.get("label")
        return None
