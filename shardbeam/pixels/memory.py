"""Tells a machine that is short of memory from a bad file."""

import numpy as np


def require(byte_count: int) -> None:
    """Raises MemoryError unless this much can be had. No page is touched, so it costs little.

    Call it before Rust code, which aborts the process when an allocation fails, and after the
    failure of a decoder that gives no cause.
    """
    np.empty(byte_count, np.uint8)
