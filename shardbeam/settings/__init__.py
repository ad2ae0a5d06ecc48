"""Every option, and its parser. Nothing heavy is imported, so usage errors answer at once."""

from shardbeam.settings.options import Settings, flag

__all__ = ["Settings", "flag"]
