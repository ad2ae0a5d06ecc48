"""Runs a job in a process of its own, out of IPython's sight.

Where Beam sees IPython, it loads its interactive package. That fails without pandas and with
pandas 3, and with pandas 2 it makes the notebook fetch scripts from the web.
"""

import os
import pickle
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import IO, Any, TypeVar, cast

from shardbeam.errors import ShardbeamError

_T = TypeVar("_T")


def is_in_ipython() -> bool:
    ipython = sys.modules.get("IPython")
    return bool(ipython and ipython.get_ipython())


def call_in_new_process(function: Callable[..., _T], *arguments: Any) -> _T:
    """What the process prints is passed on. An interrupt ends it."""
    with tempfile.TemporaryDirectory() as folder:
        call, result = Path(folder, "call"), Path(folder, "result")
        call.write_bytes(pickle.dumps((function, arguments)))
        with subprocess.Popen(
            [sys.executable, "-P", "-m", __name__, call, result],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            env={**os.environ, "PYTHONPATH": os.pathsep.join(map(str, sys.path))},
            errors="replace",
        ) as process:
            try:
                for line in cast(IO[str], process.stdout):
                    print(line, end="", file=sys.stderr)
            except BaseException:
                process.kill()
                raise
        if not result.exists():
            raise ShardbeamError(f"The job's process ended with status {process.returncode}.")
        outcome = pickle.loads(result.read_bytes())
    if isinstance(outcome, ShardbeamError):
        raise outcome
    return cast(_T, outcome)


def _answer(call: Path, result: Path) -> None:
    function, arguments = pickle.loads(call.read_bytes())
    try:
        outcome = function(*arguments)
    except ShardbeamError as error:
        outcome = error
    except KeyboardInterrupt:  # The caller has it too.
        return
    result.write_bytes(pickle.dumps(outcome))


if __name__ == "__main__":
    _answer(*map(Path, sys.argv[1:]))
