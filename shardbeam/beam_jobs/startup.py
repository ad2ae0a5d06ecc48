"""Shortens and quietens the start: liberties that only a process's owner may take."""

import contextlib
import gc
import logging
import os
import sys

# Beam imports these for connectors that the job does not use, and does without any that
# are not installed.
OPTIONAL_MODULES = (
    "absl apitools boto3 dill google.api_core google.auth google.cloud pandas pyarrow pymongo"
).split()


def load_beam(embedded: bool) -> None:
    """Imports Beam; for the embedded engine, as if it had been installed without its extras."""
    # Beam would import it, where it is installed, only to learn that this is no notebook.
    sys.modules.setdefault("IPython", None)  # type: ignore[arg-type]
    hidden = [name for name in OPTIONAL_MODULES if embedded and name not in sys.modules]
    sys.modules.update(dict.fromkeys(hidden))  # type: ignore[arg-type]
    logging.disable(logging.WARNING)
    gc.disable()
    try:
        with contextlib.suppress(ImportError):  # The job imports it again, with nothing hidden.
            import shardbeam.beam_jobs.running
            import shardbeam.transforms.convert  # noqa: F401
    finally:
        for name in hidden:
            del sys.modules[name]
        logging.disable(logging.NOTSET)
        gc.freeze()
        gc.set_threshold(100_000)
        gc.enable()


def quieten_tensorflow() -> None:
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    logging.disable(logging.WARNING)
