"""Folders of images in, training-ready TFRecords out.

Names are imported on first use, so that reading a dataset does not load Beam.
"""

import importlib
from typing import TYPE_CHECKING, Any

__version__ = "0.2.0"

_HOMES = {
    "convert": "beam_jobs.convert",
    "Settings": "settings",
    "ShardbeamError": "errors",
    "BadImageError": "errors",
    "StatsType": "tft.user_module",
    "UsageError": "errors",
    "open_dataset": "reading.dataset",
    "preprocess": "reading.serving",
    "ImagesToTFRecords": "transforms.convert",
    # Its steps, and what they take.
    "open_job": "conversion.job",
    "ReadBaseline": "transforms.convert",
    "ListImages": "transforms.listing",
    "LabelImages": "transforms.labels",
    "PlanShards": "transforms.planning",
    "BuildShards": "transforms.building",
    "ReviewShards": "transforms.reviewing",
    "PublishDataset": "transforms.publishing",
}
__all__ = list(_HOMES)

if TYPE_CHECKING:
    from shardbeam.beam_jobs.convert import convert as convert
    from shardbeam.reading.dataset import open_dataset as open_dataset
    from shardbeam.reading.serving import preprocess as preprocess


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'shardbeam' has no attribute {name!r}")
    return getattr(importlib.import_module(f"shardbeam.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
