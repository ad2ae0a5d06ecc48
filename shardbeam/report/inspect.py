"""What a source tree or a dataset holds."""

import os
import posixpath
from collections import Counter
from typing import TYPE_CHECKING, Any

from shardbeam.catalog.classes import build_vocabulary, read_classes
from shardbeam.catalog.folders.reader import Hints, Survey, choose_layout, read_items
from shardbeam.catalog.listing import Source, open_source
from shardbeam.conversion.census import Census
from shardbeam.conversion.splits import assign_splits
from shardbeam.dataset.files import MANIFEST
from shardbeam.dataset.manifest import read_manifest, record_features, settings_of, split_size
from shardbeam.errors import plain_os_errors
from shardbeam.io.storage import Location, Options
from shardbeam.io.store import Store
from shardbeam.settings.keywords import (
    STORAGE_KEYWORDS,
    refuse_unknown,
    setting_keywords,
    with_keywords,
)
from shardbeam.settings.options import Scope, Settings, parse_settings

if TYPE_CHECKING:
    from shardbeam.reading.dataset import Dataset

_KEYWORDS = [*setting_keywords(["pattern", "classes"]), *STORAGE_KEYWORDS]


def _dataset(store: Store) -> dict[str, Any]:
    manifest = read_manifest(store)
    return {
        "kind": "dataset",
        "path": store.url,
        **manifest,
        "settings": {**settings_of(manifest).within(Scope.RECORDS), **manifest["settings"]},
        "features": {
            name: f"list of {feature['type']}" if feature["list"] else feature["type"]
            for name, feature in record_features(manifest).items()
        },
        "splits": {
            name: {**split, **split_size(split), "labelled": bool(split["class_counts"])}
            for name, split in manifest["splits"].items()
        },
    }


def _source(source: Source, settings: Settings, options: Options) -> dict[str, Any]:
    pinned = None if settings.classes is None else read_classes(settings.classes, options)
    listings, hints = list(source.list_parts(source.partition())), Hints(settings.pattern, pinned)
    survey = Survey()
    for listing in listings:
        survey.update(Survey.of(listing, hints))
    layout = choose_layout(survey, source.url, hints, None)

    census, unsupported = Census(), 0
    extensions: Counter[str] = Counter()
    passed_over: Counter[str] = Counter()
    for listing in listings:
        batch = read_items(listing, layout)
        census.update(Census.of(assign_splits(batch, settings)))
        others = {other.file.path for other in listing.unsupported}
        unsupported += sum(item.path in others for item in batch.items)
        extensions.update(posixpath.splitext(item.path)[1].lower() for item in batch.items)
        passed_over.update(batch.passed_over)
    splits = dict(sorted(census.splits.items()))
    return {
        "kind": "source",
        "path": source.url,
        "layout": layout.as_json(),
        "classes": build_vocabulary(
            {n: set(s.class_counts) for n, s in splits.items()}, [], pinned
        ),
        "splits": {
            name: {
                "images": split.images,
                "bytes": split.source_bytes,
                "labelled": bool(split.labelled),
                "class_counts": dict(sorted(split.class_counts.items())),
            }
            for name, split in splits.items()
        },
        "misplaced": census.found - sum(split.images for split in splits.values()),
        "unsupported": unsupported,
        "extensions": dict(extensions.most_common()),
        "passed_over": dict(sorted(passed_over.items())),
    }


@with_keywords(_KEYWORDS)
def inspect(path: "Dataset | Location", **options: Any) -> dict[str, Any]:
    """The splits, classes and counts of a source tree or a dataset. Nothing is decoded.

    Raises ShardbeamError for a tree whose layout is in doubt, as `convert` would.
    """
    refuse_unknown(options, _KEYWORDS)
    with plain_os_errors():
        if not isinstance(path, str | os.PathLike):
            return _dataset(path.store)
        source = open_source(path, options=options)
        manifest = None if source.glob else source.store.read_if_present(MANIFEST)
        if manifest and b'"format_version"' in manifest and isinstance(source.store, Store):
            return _dataset(source.store)
        return _source(source, Settings(**parse_settings(options)), options)
