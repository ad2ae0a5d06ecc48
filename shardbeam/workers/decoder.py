"""A decoder process: reads requests on standard input, and answers them in order."""

import functools
import os
import pickle
import queue
import sys
import threading
import time
import traceback
import warnings
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from typing import Any

from PIL import Image

from shardbeam.errors import BadImageError, ShardbeamError
from shardbeam.pixels import cpu, formats
from shardbeam.source.names import as_text
from shardbeam.workers.messages import Reply, Request
from shardbeam.workers.records import make_record

_REPLY_BYTES = 16 << 20
_Fetch = Callable[[], bytes]


def _take_turn() -> AbstractContextManager[Any]:
    """A lock that the pool's processes share, so that one very large image is held at a time."""
    import filelock

    return filelock.FileLock(sys.argv[1])


def _answer(request: Request, fetches: list[_Fetch]) -> Reply:
    reply = Reply([], defaultdict(float))
    clock, size = time.perf_counter(), 0

    def lap(stage: str) -> None:
        nonlocal clock
        start, clock = clock, time.perf_counter()
        reply.seconds[stage] += clock - start

    for entry, fetch in zip(request.entries, fetches, strict=True):
        try:
            data = fetch()
        except FileNotFoundError:
            reply.results.append(None)
            continue
        lap("fetch")
        try:
            picture = cpu.render(data, request.settings, _take_turn)
            lap("decode")
            result = make_record(entry, data, picture, request.settings)
            lap("encode")
        except BadImageError as error:
            result = entry.rejected(str(error))
        except (ShardbeamError, MemoryError) as error:
            cause = str(error) if isinstance(error, ShardbeamError) else "Out of memory."
            where = as_text(request.store.locate(entry.path))
            raise ShardbeamError(f"Cannot convert {where}. {cause}") from None
        reply.results.append(result)
        size += len(result.record)
        if size > _REPLY_BYTES:
            break
    return reply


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
