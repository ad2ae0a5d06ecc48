"""Starts a decoder process and talks to it.

These are plain subprocesses. `multiprocessing` would import the caller's main script
again, and refuses to start children from a daemonic process such as Airflow's.
"""

import contextlib
import os
import pickle
import signal
import subprocess
import sys
import tempfile
from typing import IO, Any, cast

from shardbeam.errors import MEMORY_SHORTAGE, ShardbeamError

_ENVIRONMENT = {
    # One core a process.
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "RAYON_NUM_THREADS": "1",
    "TOKIO_WORKER_THREADS": "1",
    # glibc would hand each picture's memory back to the system, and fault it in again. It
    # still does with the 16 MB blocks in which Pillow holds a very large picture.
    "MALLOC_MMAP_THRESHOLD_": str(8 << 20),
    "MALLOC_TRIM_THRESHOLD_": str(64 << 20),
}
_FAULTS = {"SIGSEGV", "SIGBUS", "SIGILL", "SIGFPE", "SIGABRT", "SIGTRAP"}
_WINDOWS_FAULTS = 0xC0000000


class DiedError(Exception):
    """The process ended. The message says how."""

    def __init__(self, status: int) -> None:
        names = {-number: number.name for number in signal.Signals}
        super().__init__(names.get(status, f"exit status {status}"))
        self.crashed = str(self) in _FAULTS or status >= _WINDOWS_FAULTS


class DecoderProcess:
    def __init__(self) -> None:
        self._ready = False
        self._log = tempfile.TemporaryFile()  # noqa: SIM115 (closed in `close`)
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", "shardbeam.decoders.decoder"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._log,
            env={**os.environ, **_ENVIRONMENT, "PYTHONPATH": os.pathsep.join(map(str, sys.path))},
            # Ctrl-C is for the pool to handle.
            start_new_session=True,
            creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
        )
        self._requests = cast(IO[bytes], self._process.stdin)
        self._replies = cast(IO[bytes], self._process.stdout)
        if sys.platform == "linux":  # With room for a whole reply, the decoder never waits.
            import fcntl

            with contextlib.suppress(OSError):
                fcntl.fcntl(self._replies, fcntl.F_SETPIPE_SZ, 1 << 20)

    def send(self, request: Any) -> None:
        with contextlib.suppress(OSError):  # `receive` reports a death.
            self._requests.write(pickle.dumps(request))
            self._requests.flush()

    def receive(self) -> Any:
        try:
            if not self._ready:
                pickle.load(self._replies)
                self._ready = True
            return pickle.load(self._replies)
        except (EOFError, pickle.UnpicklingError):
            status = self._process.wait()
        self._log.seek(0)
        last_words = self._log.read().decode(errors="replace").strip().splitlines()[-3:]
        if status > 0 and not self._ready:
            raise ShardbeamError(f"A decoder process could not start: {''.join(last_words[-1:])}")
        death = DiedError(status)
        # Native code aborts when memory is short, which is no fault of the file.
        death.crashed &= self._ready and not any(map(MEMORY_SHORTAGE.search, last_words))
        raise death

    def kill(self) -> None:
        self._process.kill()

    def close(self) -> None:
        self.kill()
        self._process.wait()
        for file in self._requests, self._replies, self._log:
            with contextlib.suppress(OSError):
                file.close()
