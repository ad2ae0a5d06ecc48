"""What a source tree or a dataset holds."""

import posixpath
from collections import Counter
from typing import Any

from shardbeam.catalog.classes import build_vocabulary
from shardbeam.catalog.folders import Hints, Survey, choose_layout, read_items
from shardbeam.catalog.listing import Source, open_source
from shardbeam.conversion.census import Census
from shardbeam.conversion.splits import assign_splits
from shardbeam.dataset.files import MANIFEST
from shardbeam.dataset.manifest import read_manifest, record_features, settings_of, split_size
from shardbeam.errors import plain_os_errors
from shardbeam.io.storage import Location
from shardbeam.io.store import Store
from shardbeam.settings.keywords import (
    STORAGE_KEYWORDS,
    refuse_unknown,
    setting_keywords,
    with_keywords,
)
from shardbeam.settings.options import Scope, Settings, parse_settings

_KEYWORDS = [*setting_keywords(["pattern"]), *STORAGE_KEYWORDS]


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


def _source(source: Source, settings: Settings) -> dict[str, Any]:
    listings, hints = list(source.list_parts(source.partition())), Hints(settings.pattern)
    survey = Survey()
    for listing in listings:
        survey.update(Survey.of(listing, hints))
    layout = choose_layout(survey, source.url, hints, None)

    census = Census()
    extensions: Counter[str] = Counter()
    passed_over: Counter[str] = Counter()
    for listing in listings:
        batch = read_items(listing, layout)
        census.update(Census.of(assign_splits(batch, settings)))
        extensions.update(posixpath.splitext(item.path)[1].lower() for item in batch.items)
        passed_over.update(batch.passed_over)
    splits = dict(sorted(census.splits.items()))
    return {
        "kind": "source",
        "path": source.url,
        "layout": layout.as_json(),
        "classes": build_vocabulary({n: set(s.class_counts) for n, s in splits.items()}, [], None),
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
        "extensions": dict(extensions.most_common()),
        "passed_over": dict(sorted(passed_over.items())),
    }


@with_keywords(_KEYWORDS)
def inspect(path: Location, **options: Any) -> dict[str, Any]:
    """The splits, classes and counts of a source tree or a dataset. Nothing is decoded.

    Raises ShardbeamError for a tree whose layout is in doubt, as `convert` would.
    """
    refuse_unknown(options, _KEYWORDS)
    with plain_os_errors():
        source = open_source(path, options=options)
        manifest = None if source.glob else source.store.read_if_present(MANIFEST)
        if manifest and b'"format_version"' in manifest and isinstance(source.store, Store):
            return _dataset(source.store)
        return _source(source, Settings(**parse_settings(options)))
