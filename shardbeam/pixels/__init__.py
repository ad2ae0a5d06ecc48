"""From the bytes of an image file to stored pixels. Nothing here imports Beam."""

ALGORITHM_VERSION = 1
"""Raise this with any change to the pixels computed: reruns then rebuild every record."""
