"""Writes a dataset of small images as a sprite, for a browser to train on."""

import io
import json
from typing import Any

import numpy as np

from shardbeam.catalog.sprites import LAYOUT
from shardbeam.dataset.index import class_ids
from shardbeam.errors import ShardbeamError, quote_names
from shardbeam.io.store import Store
from shardbeam.pixels.arrays import stored_as_image
from shardbeam.reading.dataset import Dataset

IMAGES, LABELS, DESCRIPTION = "images.png", "labels.uint8", "sprite.json"
_MAX_SIDE, _MAX_PIXELS, _MAX_LABEL_BYTES = 65_535, 2**28, 2**30


def _refuse_too_large(count: int, shape: tuple[int, ...], classes: int) -> None:
    width = shape[0] * shape[1]
    if max(count, width) > _MAX_SIDE or count * width > _MAX_PIXELS:
        raise ShardbeamError(
            f"The sprite would be {width:,} x {count:,} pixels, and browsers load at most"
            f" {_MAX_SIDE:,} a side and {_MAX_PIXELS:,} in all; use fewer or smaller images."
        )
    if count * classes > _MAX_LABEL_BYTES:
        raise ShardbeamError(
            f"{count:,} one-hot rows of {classes:,} classes are over the limit of 1 GiB."
        )


def export_sprite(dataset: Dataset, output: Store) -> dict[str, Any]:
    """Returns the description. Train comes first, and an imported sprite keeps its order."""
    names = [name for name in dataset.training_first() if dataset.splits[name]["records"]]
    count, classes = sum(dataset.splits[name]["records"] for name in names), dataset.classes
    shape = next(dataset.records(names[0])).image.shape
    _refuse_too_large(count, shape, len(classes))
    if not output.stat(DESCRIPTION) and (found := [n for n in (IMAGES, LABELS) if output.stat(n)]):
        raise ShardbeamError(
            f"{output.url} holds {quote_names(found)}, from no export; choose another OUTPUT."
        )

    records = [(split, record) for split in names for record in dataset.records(split)]
    if dataset.manifest["layout"] == LAYOUT:
        records.sort(key=lambda pair: pair[1].path.split("/")[1])
    labels = np.zeros((count, len(classes)), np.uint8)
    splits: dict[str, dict[str, int]] = {}
    for number, (split, record) in enumerate(records):
        if record.image.shape != shape:
            raise ShardbeamError(
                f"A sprite needs one size, but {record.path} is {record.image.shape[:2]},"
                f" not {shape[:2]}."
            )
        splits.setdefault(split, {"start": number, "count": 0})["count"] += 1
        labels[number, [label for label in class_ids(record.label) if label >= 0]] = 1
    rows = np.stack([record.image for _, record in records]).reshape(count, -1, shape[2])
    stored_as_image(rows).save(png := io.BytesIO(), "PNG")

    description = {
        "images": IMAGES,
        "labels": LABELS,
        "count": count,
        "shape": shape,
        "classes": classes,
        "splits": splits,
    }
    output.write(DESCRIPTION, json.dumps(description, indent=2).encode() + b"\n")
    output.write(IMAGES, png.getvalue())
    output.write(LABELS, labels.tobytes())
    return description
