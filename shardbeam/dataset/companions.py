"""The small files that stand beside the shards, for people and for other programs' readers."""

import json
from collections.abc import Iterable
from typing import Any

from shardbeam.dataset.index import Row
from shardbeam.dataset.manifest import LABELS, TFDS_FILES, Manifest

_TFDS_CLASSES = "tensorflow_datasets.core.features"


def offsets_text(rows: Iterable[Row]) -> str:
    """An uncompressed shard's index as DALI and the `tfrecord` package read it."""
    return "".join(f"{row.offset} {row.length}\n" for row in rows if not row.reason)


def _tfds_features(manifest: Manifest) -> dict[str, Any]:
    def feature(kind: str, **content: Any) -> dict[str, Any]:
        return {"pythonClassName": f"{_TFDS_CLASSES}.{kind}", **content}

    settings = manifest["settings"]
    size = (-1, -1) if settings["mode"] == "keep" else settings["size"]
    pixels = {"dtype": "uint8", "shape": {"dimensions": [*size, settings["channels"]]}}
    if settings["encoding"] == "raw":
        image = feature("tensor_feature.Tensor", tensor={**pixels, "encoding": "bytes"})
    else:
        image = feature(
            "image_feature.Image", image={**pixels, "encodingFormat": settings["encoding"]}
        )
    features = {
        settings["image_key"]: image,
        "label": feature(
            "class_label_feature.ClassLabel", classLabel={"numClasses": len(manifest["classes"])}
        ),
        "path": feature("text_feature.Text", text={}),
    }
    return feature("features_dict.FeaturesDict", featuresDict={"features": features})


def _tfds_info(manifest: Manifest) -> dict[str, Any]:
    splits = [
        {
            "name": name,
            "shardLengths": [shard["records"] for shard in split["shards"]],
            "numBytes": sum(shard["bytes"] for shard in split["shards"]),
            "filepathTemplate": "{SPLIT}/{SPLIT}-{SHARD_X_OF_Y}.{FILEFORMAT}",
        }
        for name, split in manifest["splits"].items()
    ]
    keys = [{"featureKey": key} for key in (manifest["settings"]["image_key"], "label")]
    return {
        "name": "shardbeam",
        "version": "1.0.0",
        "fileFormat": "tfrecord",
        "supervisedKeys": {"tuple": {"items": keys}},
        "splits": splits,
    }


def companion_texts(manifest: Manifest) -> dict[str, str]:
    """The files that follow from the manifest, by name."""
    labels = "".join(name + "\n" for name in manifest["classes"])
    if manifest["settings"]["schema"] != "tfds":
        return {LABELS: labels}
    documents = (
        json.dumps(make(manifest), indent=2) + "\n" for make in (_tfds_info, _tfds_features)
    )
    return {LABELS: labels, **dict(zip(TFDS_FILES, [*documents, labels], strict=True))}
