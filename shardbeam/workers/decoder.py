"""A decoder process: reads requests on standard input, and answers them in order."""

import functools
import os
import pickle
import queue
import sys
import tempfile
import threading
import time
import traceback
import warnings
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from typing import Any

from PIL import Image

from shardbeam.errors import ShardbeamError
from shardbeam.pixels import cpu, formats
from shardbeam.pixels.backends import load_backend
from shardbeam.source.names import as_text
from shardbeam.workers.messages import Reply, Request
from shardbeam.workers.records import make_records

_REPLY_BYTES = 16 << 20
_Fetch = Callable[[], bytes]


def _take_turn() -> AbstractContextManager[Any]:
    """A lock on the machine's decoders, so that they hold one very large image at a time."""
    import filelock

    user = os.getuid() if hasattr(os, "getuid") else 0
    return filelock.FileLock(os.path.join(tempfile.gettempdir(), f"shardbeam-{user}.lock"))


def _fetch(fetch: _Fetch) -> bytes | None:
    try:
        return fetch()
    except FileNotFoundError:
        return None


def _answer(request: Request, fetches: list[_Fetch]) -> Reply:
    """Goes stage by stage, and answers for only the first entries if their pixels are many."""
    store, settings, entries = request
    render_all = load_backend(settings.backend)
    start = time.perf_counter()
    files = list(map(_fetch, fetches))
    fetched = time.perf_counter()

    rendered = render_all([data or b"" for data in files], settings, _take_turn)
    pictures: list[cpu.Picture | str] = []
    size = 0
    try:
        for picture in rendered:
            pictures.append(picture)
            size += 0 if isinstance(picture, str) else picture.pixels.nbytes
            if size > _REPLY_BYTES:
                break
    except (ShardbeamError, MemoryError) as error:
        cause = str(error) if isinstance(error, ShardbeamError) else "Out of memory."
        where = as_text(store.locate(entries[len(pictures)].path))
        raise ShardbeamError(f"Cannot convert {where}. {cause}") from None
    decoded = time.perf_counter()

    results = make_records(entries, files, pictures, settings)
    seconds = fetched - start, decoded - fetched, time.perf_counter() - decoded
    return Reply(results, dict(zip(("fetch", "decode", "encode"), seconds, strict=True)))


def _listen(inbox: "queue.SimpleQueue[tuple[Request, list[_Fetch]]]") -> None:
    """Starts on each request's downloads as it arrives, and ends the process with the pool."""
    downloads = functools.cache(ThreadPoolExecutor)
    try:
        while True:
            request: Request = pickle.load(sys.stdin.buffer)
            store = request.store
            fetches: list[_Fetch] = [functools.partial(store.read, e.path) for e in request.entries]
            if store.parallel_reads > 1:
                fetches = [downloads(store.parallel_reads).submit(f).result for f in fetches]
            inbox.put((request, fetches))
    except (EOFError, pickle.UnpicklingError):
        os._exit(0)
    except BaseException:
        traceback.print_exc()
        os._exit(1)


def main() -> None:
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # What a codec prints must not land among the replies.
    warnings.simplefilter("ignore")
    Image.MAX_IMAGE_PIXELS = formats.MAX_PIXELS // 2  # Pillow refuses at twice this.
    inbox: queue.SimpleQueue[tuple[Request, list[_Fetch]]] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=(inbox,), daemon=True).start()
    reply: Reply | Exception | None = None  # None says that the process is ready.
    while True:
        try:
            replies.write(pickle.dumps(reply))
            replies.flush()
        except OSError:
            os._exit(0)
        try:
            reply = _answer(*inbox.get())
        except (ShardbeamError, OSError) as error:
            reply = error
        except Exception:
            reply = RuntimeError(traceback.format_exc())


if __name__ == "__main__":
    main()
