"""Shows a running conversion: a bar on a terminal, and a plain line now and then elsewhere."""

import contextlib
import sys
import threading
import time
from collections.abc import Iterator

from shardbeam.conversion.monitor import Monitor

_LINE_EVERY_S = 5
_PLAIN = "{n:,} of {total:,} images, {rate_noinv_fmt}, {remaining} left"


def _follow(monitor: Monitor, done: threading.Event) -> None:
    while not (total := monitor.changes["images_to_write"]):
        if done.wait(0.05):
            return
    from tqdm import tqdm

    if sys.stderr.isatty():
        tqdm.set_lock(threading.RLock())  # Its own would start a process to track a semaphore.
        with tqdm(total=total, unit=" images", leave=False, dynamic_ncols=True) as bar:
            while not done.wait(0.1):
                bar.update(min(monitor.written, total) - bar.n)
        return
    start = time.monotonic()
    print(f"Writing {total:,} images", file=sys.stderr, flush=True)
    while not done.wait(_LINE_EVERY_S):
        count, elapsed = min(monitor.written, total), time.monotonic() - start
        line = tqdm.format_meter(count, total, elapsed, unit=" images", bar_format=_PLAIN)
        print(line, file=sys.stderr, flush=True)


@contextlib.contextmanager
def show_progress(dry_run: bool) -> Iterator[Monitor]:
    monitor, done = Monitor(), threading.Event()
    if dry_run:
        yield monitor
        return
    thread = threading.Thread(target=_follow, args=(monitor, done), daemon=True)
    thread.start()
    try:
        yield monitor
    finally:
        done.set()
        thread.join()
