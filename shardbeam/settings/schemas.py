"""The schemas: the conventions of each family of readers."""

from typing import NamedTuple


class Schema(NamedTuple):
    features: dict[str, str]
    """For each fact about an image, the name of the feature that holds it."""
    compressions: tuple[str, ...]
    """Those that its readers take. The first is the default."""
    reserved_classes: tuple[str, ...] = ()
    """Names for the ids below the first class's."""
    companions: tuple[str, ...] = ()
    """The files that its readers need beside the shards."""
    raw_needs_one_size: bool = False


_PLAIN = {
    "image": "image_raw",
    "label": "label",
    "label_name": "label_name",
    "height": "height",
    "width": "width",
    "depth": "depth",
    "path": "path",
}
SCHEMAS = {
    "default": Schema(_PLAIN, ("gzip", "none")),
    "imagenet": Schema(
        {
            "image": "image/encoded",
            "label": "image/class/label",
            "label_name": "image/class/text",
            "height": "image/height",
            "width": "image/width",
            "depth": "image/channels",
            "path": "image/filename",
            "format": "image/format",
            "colorspace": "image/colorspace",
        },
        ("none", "gzip"),
        reserved_classes=("__background__",),
    ),
    "tfds": Schema(
        {**_PLAIN, "image": "image"},
        ("none",),
        companions=("dataset_info.json", "features.json", "label.labels.txt"),
        raw_needs_one_size=True,
    ),
}
INTEGER_FACTS = ("label", "height", "width", "depth")
"""The others are bytes."""


def feature_names(schema: str, image_key: str) -> dict[str, str]:
    return {**SCHEMAS[schema].features, "image": image_key}
