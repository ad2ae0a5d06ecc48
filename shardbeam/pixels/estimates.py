"""Guesses at sizes, from the listing alone."""

import math

from shardbeam.pixels.encodings import ENCODINGS
from shardbeam.settings import Settings


def estimate_record_bytes(source_bytes: float, settings: Settings) -> int:
    """For a photo whose file has this size."""
    kept = ENCODINGS[settings.encoding].share_of_raw(settings)
    values = source_bytes * 8 if settings.mode == "keep" else math.prod(settings.size) * 3
    return int(values * kept * settings.channels / 3) + 200
