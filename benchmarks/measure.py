"""Times a command from start to exit, and watches the memory of all its processes."""

import contextlib
import os
import subprocess
import sys
import tempfile
import time
from typing import NamedTuple

import psutil

SHARDBEAM = [sys.executable, "-m", "shardbeam"]
NO_METADATA_LOOKUPS = {"NO_GCE_CHECK": "true", "AWS_EC2_METADATA_DISABLED": "true"}


class Measured(NamedTuple):
    seconds: float
    largest_mb: float
    total_mb: float
    output: str


def measure(*command, env=None):
    if hasattr(os, "sync"):  # The last command's writes must not slow this one.
        os.sync()
    largest = total = 0
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as log:
        start = time.perf_counter()
        env = {**os.environ, **NO_METADATA_LOOKUPS, **(env or {})}
        process = psutil.Popen(list(map(str, command)), stdout=output, stderr=log, env=env)
        look = start
        while process.poll() is None:
            time.sleep(0.01)
            if time.perf_counter() > look:
                look += 0.5
                with contextlib.suppress(psutil.Error):
                    sizes = [p.memory_info().rss for p in [process, *process.children(True)]]
                    largest, total = max(largest, *sizes), max(total, sum(sizes))
        seconds = time.perf_counter() - start
        output.seek(0)
        log.seek(0)
        if process.returncode:
            print(log.read()[-3000:], file=sys.stderr)
            raise subprocess.CalledProcessError(process.returncode, command)
        return Measured(seconds, largest / 1e6, total / 1e6, output.read())
