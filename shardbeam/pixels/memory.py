"""Tells a machine that is short of memory from a bad file."""

import re

import numpy as np

SHORTAGE = re.compile(
    r"(insufficient|out of|not enough|cannot allocate) memory|memory allocation|bad_alloc", re.I
)
"""How the decoders that say so put it."""


def require(byte_count: int) -> None:
    """Raises MemoryError unless this much can be had. No page is touched, so it costs little.

    Call it before Rust code, which aborts the process when an allocation fails, and after the
    failure of a decoder that gives no cause.
    """
    np.empty(byte_count, np.uint8)
