"""The failures that users are meant to read."""

import contextlib
import re
from collections.abc import Iterable, Iterator

MEMORY_SHORTAGE = re.compile(
    r"(insufficient|out of|not enough|cannot allocate) memory|memory allocation|bad_alloc"
    r"|can't start new thread",
    re.I,
)
"""How libraries say that memory is short."""


class ShardbeamError(Exception):
    """A failure whose message names the cause in plain words."""


class UsageError(ShardbeamError, ValueError):
    """An option that is malformed, unknown or at odds with another."""


class BadImageError(ShardbeamError, ValueError):
    """A file that cannot be converted. The message is the reason in `rejected.jsonl`."""


def quote_names(names: Iterable[str], most: int = 3) -> str:
    """The first few of `names`, quoted, for a message."""
    ordered = sorted(names)
    shown = ", ".join(repr(name) for name in ordered[:most])
    return shown if len(ordered) <= most else f"{shown} and {len(ordered) - most:,} more"


def explain_os_error(error: OSError) -> ShardbeamError:
    where = f"Cannot use {error.filename}: " if error.filename else ""
    return ShardbeamError(f"{where}{(error.strerror or str(error)).rstrip('.')}.")


@contextlib.contextmanager
def plain_os_errors() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise explain_os_error(error) from error
