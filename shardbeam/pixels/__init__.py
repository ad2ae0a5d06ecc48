"""From the bytes of an image file to stored pixels. Nothing here imports Beam."""

ALGORITHM_VERSION = 3
"""Raise this with any change to the records computed: reruns then rebuild every record."""
