"""Finds the images in a source folder or glob, and says what the other files are."""

import dataclasses
import functools
import os
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import chain
from typing import Any, NamedTuple

from shardbeam.batch import Batch
from shardbeam.errors import ShardbeamError, UsageError
from shardbeam.io.storage import Location, Options, open_store
from shardbeam.io.store import DANGLING, File, FolderFilter, PassedOver, Store, Tree
from shardbeam.pixels import formats
from shardbeam.settings.patterns import compile_glob, has_wildcard

_SYSTEM_FOLDERS = {
    "__macosx", "__pycache__", "@eadir", "#recycle", "#snapshot", "$recycle.bin", "lost+found",
    "system volume information",
}  # fmt: skip
_OTHER_EXTENSIONS = set(
    "7z aae avi bz2 cfg csv db doc docx gz h5 htm html idx ini ipynb json jsonl log m4v mat md mkv"
    " mov mp3 mp4 npy npz parquet pdf pickle pkl pt pth py rar rst sh tar tfrecord tgz thm toml tsv"
    " txt wav webm xls xlsx xml xmp xz yaml yml zip".split()
)
_SNIFF_BATCH = 256
_LISTING_THREADS = 8
_BATCH_FILES = 10_000


class Listing(NamedTuple):
    """A batch of the images in a tree."""

    files: Batch[File]
    passed_over: Counter[str]
    """How many other things of each kind were met."""


@dataclasses.dataclass(frozen=True)
class Source:
    """A tree of images."""

    store: Tree
    glob: str | None = None
    """What paths must match, if SOURCE had wildcards."""
    excluded: tuple[str, ...] = ()
    """The URLs of datasets, which may lie inside the tree."""

    @property
    def url(self) -> str:
        return self.store.locate(self.glob or "")

    @functools.cached_property
    def _globs(self) -> list[re.Pattern[str]]:
        """A glob selects the files that it matches, and all in the folders that it matches."""
        text = unicodedata.normalize("NFC", self.glob or "")
        return [compile_glob(text), compile_glob(text + "/**")] if text else []

    def partition(self) -> list[Any]:
        return self.store.partition(self._skip)

    def list_parts(self, parts: list[Any]) -> Iterator[Listing]:
        """The last batch may be empty, so that there always is one."""
        listing = Listing(Batch(), Counter())
        for found in self.scan(parts):
            if isinstance(found, PassedOver):
                listing.passed_over[found.kind] += 1
                continue
            listing.files.append(found)
            if len(listing.files) == _BATCH_FILES:
                yield listing
                listing = Listing(Batch(), Counter())
        yield listing

    def scan(self, parts: list[Any]) -> Iterator[File | PassedOver]:
        """The images in some parts of the tree, and the kinds of all else."""
        scan = functools.partial(self._scan_part, skip=functools.lru_cache(64)(self._skip))
        if self.store.parallel_reads == 1 or len(parts) == 1:
            yield from chain.from_iterable(map(scan, parts))
            return
        with ThreadPoolExecutor(_LISTING_THREADS) as threads:
            yield from chain.from_iterable(threads.map(list, map(scan, parts)))

    def _scan_part(self, part: Any, skip: FolderFilter) -> Iterator[File | PassedOver]:
        unsure: list[File] = []
        for found in self.store.scan(part, skip):
            if isinstance(found, PassedOver):
                yield found
            elif self._globs and not self._selects(found.path):
                yield PassedOver("files outside the glob")
            elif verdict := skip(found.path.rpartition("/")[0]) or _judge_by_name(found):
                yield verdict
            else:
                unsure.append(found)
                if len(unsure) == _SNIFF_BATCH:
                    yield from self._judge_by_content(unsure)
                    unsure = []
        yield from self._judge_by_content(unsure)

    def _selects(self, path: str) -> bool:
        return any(glob.fullmatch(unicodedata.normalize("NFC", path)) for glob in self._globs)

    def _skip(self, folder: str) -> PassedOver | None:
        if any(name[:1] == "." or name.lower() in _SYSTEM_FOLDERS for name in folder.split("/")):
            return PassedOver("hidden and system folders")
        location = self.store.locate(folder).replace(os.sep, "/") + "/"
        if any(location.startswith(url.replace(os.sep, "/") + "/") for url in self.excluded):
            return PassedOver("dataset folders")
        return None

    def _judge_by_content(self, files: list[File]) -> Iterator[File | PassedOver]:
        def judge(file: File) -> File | PassedOver:
            try:
                head = self.store.read(file.path, formats.SIGNATURE_BYTES) if file.size else b""
            except FileNotFoundError:
                head = b""
            return file if formats.identify(head) else PassedOver("other files")

        if self.store.parallel_reads == 1:
            yield from map(judge, files)
        elif files:
            with ThreadPoolExecutor(self.store.parallel_reads) as threads:
                yield from threads.map(judge, files)


def _judge_by_name(file: File) -> File | PassedOver | None:
    name = file.path.rpartition("/")[2]
    if name.startswith("."):
        return PassedOver("hidden files")
    extension = name.rpartition(".")[2].lower() if "." in name else ""
    if extension in formats.EXTENSIONS:
        return file
    if extension in formats.UNSUPPORTED_EXTENSIONS:
        return PassedOver(f".{extension} images (unsupported)")
    if extension in _OTHER_EXTENSIONS:
        return PassedOver(f".{extension} files")
    return file if file.version == DANGLING else None


def open_source(
    location: Location, datasets: tuple[Store, ...] = (), options: Options | None = None
) -> Source:
    """The tree at a folder or glob. An existing folder of that literal name wins."""
    text = os.fspath(location).replace(os.sep, "/")
    store, glob = open_store(text, options), None
    segments = text.rstrip("/").split("/")
    wild = [at for at, segment in enumerate(segments) if has_wildcard(segment)]
    for at in wild if wild and not store.is_folder() else []:
        store = open_store("/".join([*segments[:at], ""]) or ".", options)
        glob = "/".join(segments[at:])
        if not open_store("/".join(segments[: at + 1]), options).is_folder():
            break
    if not store.is_folder():
        raise ShardbeamError(f"The source {store.url} does not exist, or is not a folder.")
    if any(dataset.url == store.url for dataset in datasets):
        raise UsageError("A dataset cannot go into SOURCE itself; name a folder in or beside it.")
    try:
        compile_glob(glob or "")
    except ValueError as error:
        raise UsageError(f"The glob {text} is malformed: {error}.") from None
    inside = (d.url for d in datasets if d.url.startswith(store.url))
    return Source(store, glob, tuple(inside))
