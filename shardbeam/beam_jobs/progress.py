"""Shows a running conversion: as a bar, or as a plain line now and then."""

import contextlib
import enum
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from pathlib import Path

from shardbeam.conversion.progress import Progress, ProgressReader

_LINE_EVERY_S = 5
_PLAIN = "{n:,} of {total:,} images, {rate_noinv_fmt}, {remaining} left"


class Style(enum.Enum):
    NONE = enum.auto()
    LINES = enum.auto()
    BAR = enum.auto()


def _wait_for_total(reader: ProgressReader, done: threading.Event) -> bool:
    while not reader.total:
        finished = done.wait(0.05)
        reader.refresh()
        if finished:
            break
    return bool(reader.total)


def _show_bar(reader: ProgressReader, done: threading.Event) -> None:
    from tqdm import tqdm  # The text bar, which a notebook shows with no widget or script.

    tqdm.set_lock(threading.RLock())  # Its own would start a process to track a semaphore.
    on_terminal = sys.stderr.isatty()
    with tqdm(
        total=reader.total, unit=" images", leave=not on_terminal, dynamic_ncols=on_terminal
    ) as bar:
        finished = False
        while not finished:
            finished = done.wait(0.1)
            reader.refresh()
            bar.update(reader.written - bar.n)


def _show_lines(reader: ProgressReader, done: threading.Event) -> None:
    start = time.monotonic()
    print(f"Writing {reader.total:,} images", file=sys.stderr, flush=True)
    while not done.wait(_LINE_EVERY_S):
        from tqdm import tqdm

        reader.refresh()
        elapsed = time.monotonic() - start
        line = tqdm.format_meter(
            reader.written, reader.total, elapsed, unit=" images", bar_format=_PLAIN
        )
        print(line, file=sys.stderr, flush=True)


def _follow(reader: ProgressReader, style: Style, done: threading.Event) -> None:
    if style is not Style.NONE and _wait_for_total(reader, done):
        (_show_bar if style is Style.BAR else _show_lines)(reader, done)


@contextlib.contextmanager
def show_progress(style: Style) -> Iterator[Progress]:
    """Leaving the block stops any of the job's threads that still run, as after Ctrl-C."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        path, done = Path(folder, "progress"), threading.Event()
        path.touch()
        thread = threading.Thread(target=_follow, args=(ProgressReader(path), style, done))
        thread.start()
        try:
            yield Progress(path)
        finally:
            done.set()
            thread.join()
