"""What this machine has of the libraries that not every platform has. Light to import."""

import functools
import importlib.util


@functools.cache
def has_simd_resizer() -> bool:
    """cykooz.resizer has no wheel for Linux on Arm, where Pillow resizes in its place."""
    try:
        return importlib.util.find_spec("cykooz_resizer") is not None
    except ImportError:
        return False
