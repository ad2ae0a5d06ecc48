"""Tables, annotations and masks that lie in a source, and what a stop says about them."""

import dataclasses
import re
from collections.abc import Iterable, Iterator

from shardbeam.errors import quote_names

_CONTENTS = {"--table": "labels", "--annotations": "annotations", "--masks": "masks"}
_TABLES = {"csv", "jsonl", "lst", "parquet", "tsv"}
EXTENSIONS = _TABLES | {"json", "txt", "xml", "yaml", "yml"}
_ANNOTATION_WORDS = re.compile("annot|coco|instances|label", re.IGNORECASE)
_LIST_WORDS = re.compile("annot|label|train|val|test", re.IGNORECASE)
_SHOWN = 3


def _advice(option: str, names: Iterable[str]) -> str:
    """The one sentence about the options that read labels from files."""
    return (
        f"There may be {_CONTENTS[option]} in {quote_names(names)}. This release does not have"
        f" {option} yet; meanwhile, shardbeam.Item can carry the labels."
    )


@dataclasses.dataclass
class LabelFiles:
    """For each option, the few uppermost files or folders that it would read."""

    found: dict[str, list[str]] = dataclasses.field(default_factory=dict)

    def notice(self, path: str, extension: str) -> None:
        folder, _, name = path.rpartition("/")
        if extension in _TABLES:
            self._add("--table", path)
        elif extension == "xml" or (extension == "txt" and "/labels/" in "/" + path):
            self._add("--annotations", folder or path)  # There is a file for each image.
        elif extension == "txt":
            if _LIST_WORDS.search(name):
                self._add("--table", path)
        elif extension != "json" or _ANNOTATION_WORDS.search(path):
            self._add("--annotations", path)

    def _add(self, option: str, path: str) -> None:
        paths = self.found.setdefault(option, [])
        if path not in paths:
            paths.append(path)
            paths.sort(key=lambda path: (path.count("/"), path))
            del paths[_SHOWN:]

    def update(self, other: "LabelFiles") -> None:
        for option, paths in other.found.items():
            for path in paths:
                self._add(option, path)

    def advice(self, masks: Iterable[str] = ()) -> Iterator[str]:
        found = {**self.found, "--masks": list(masks)}
        return (_advice(option, found[option]) for option in _CONTENTS if found.get(option))
