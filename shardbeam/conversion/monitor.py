"""Lets whoever launched a job follow it, and stop it, while it runs in the same process."""

import uuid
import weakref
from collections import Counter
from typing import Any

from shardbeam.conversion.shards import Plan
from shardbeam.errors import ShardbeamError

_monitors: "weakref.WeakValueDictionary[str, Monitor]" = weakref.WeakValueDictionary()


def _find(name: str) -> "Monitor":
    return _monitors.get(name) or Monitor()


class Monitor:
    """Unpickled in its own process it is the same object; elsewhere, one that nobody reads."""

    def __init__(self) -> None:
        self.plan: Plan | None = None
        self.changes: Counter[str] = Counter()
        self.written = 0
        self.cancelled = False
        self._name = uuid.uuid4().hex
        _monitors[self._name] = self

    def __reduce__(self) -> tuple[Any, ...]:
        return _find, (self._name,)

    def count_image(self) -> None:
        if self.cancelled:
            raise ShardbeamError("The conversion was interrupted.")
        self.written += 1
