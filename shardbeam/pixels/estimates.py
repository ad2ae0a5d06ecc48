"""Guesses at sizes, from the listing alone."""

import math

from shardbeam.settings import Settings


def estimate_record_bytes(source_bytes: float, settings: Settings) -> int:
    """For a photo whose file has this size."""
    jpeg_share = 0.03 + 0.2 * (settings.quality / 100) ** 8  # Of the raw size.
    kept = {"raw": 1.0, "png": 0.6, "jpeg": jpeg_share}[settings.encoding]
    values = source_bytes * 8 if settings.mode == "keep" else math.prod(settings.size) * 3
    return int(values * kept * settings.channels / 3) + 200
