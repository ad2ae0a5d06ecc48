"""What a source tree or a dataset holds."""

import posixpath
from collections import Counter
from typing import Any

from shardbeam.catalog.classes import build_vocabulary
from shardbeam.catalog.layout import FolderSample, detect_layout
from shardbeam.catalog.listing import Source, open_source
from shardbeam.conversion.labels import Census, label_images
from shardbeam.conversion.shards import plan_splits
from shardbeam.dataset.manifest import MANIFEST, read_manifest, split_size
from shardbeam.io.storage import Location, Options
from shardbeam.io.store import File, PassedOver, Store
from shardbeam.settings import Settings
from shardbeam.settings.schemas import INTEGER_FACTS, feature_names


def _dataset(store: Store) -> dict[str, Any]:
    manifest = read_manifest(store)
    features = feature_names(manifest["settings"]["schema"], manifest["settings"]["image_key"])
    return {
        "kind": "dataset",
        "path": store.url,
        **manifest,
        "features": {
            name: "int64" if fact in INTEGER_FACTS else "bytes" for fact, name in features.items()
        },
        "splits": {
            name: {**split, **split_size(split)} for name, split in manifest["splits"].items()
        },
    }


def _source(source: Source, settings: Settings) -> dict[str, Any]:
    files: list[File] = []
    passed_over: Counter[str] = Counter()
    for found in source.scan(source.partition()):
        if isinstance(found, PassedOver):
            passed_over[found.kind] += 1
        else:
            files.append(found)
    layout = (settings.pattern and settings.pattern[0]) or detect_layout(
        FolderSample(file.path for file in files).folders
    )
    splits = plan_splits(Census.of(label_images(files, layout, settings)), source, settings)
    return {
        "kind": "source",
        "path": source.url,
        "layout": layout,
        "classes": build_vocabulary(
            {name: set(s.class_counts) for name, s in splits.items()}, [], None
        ),
        "splits": {
            name: {
                "images": split.images,
                "bytes": split.source_bytes,
                "class_counts": split.class_counts,
            }
            for name, split in splits.items()
        },
        "misplaced": len(files) - sum(split.images for split in splits.values()),
        "extensions": dict(
            Counter(posixpath.splitext(f.path)[1].lower() for f in files).most_common()
        ),
        "passed_over": dict(sorted(passed_over.items())),
    }


def inspect(path: Location, settings: Settings, options: Options) -> dict[str, Any]:
    source = open_source(path, options=options)
    manifest = None if source.glob else source.store.read_if_present(MANIFEST)
    if manifest and b'"format_version"' in manifest and isinstance(source.store, Store):
        return _dataset(source.store)
    return _source(source, settings)
