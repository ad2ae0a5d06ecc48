"""Finds the store for a path or URL."""

import os
import re

from shardbeam.errors import UsageError
from shardbeam.io.local import LocalStore
from shardbeam.io.store import Store

Location = str | os.PathLike[str]


def open_store(location: Location) -> Store:
    text = os.fspath(location)
    if not text:
        raise UsageError("A path is empty.")
    if scheme := re.match(r"(\w\w+)://", text):
        raise UsageError(f"Cannot use {text}: {scheme[0]} is not supported.")
    return LocalStore(text)


def open_parent(location: Location) -> tuple[Store, str]:
    """The store that holds one file, and the file's name in it."""
    folder, name = os.path.split(os.fspath(location))
    return open_store(folder or "."), name
