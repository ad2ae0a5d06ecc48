"""Runs the real command, which signals itself just before its Nth change to OUTPUT.

Usage: faulty.py SIGNAL N convert SOURCE OUTPUT ...
"""

import itertools
import os
import signal
import sys

from shardbeam.cli.main import run
from shardbeam.dataset import commit

_, name, fatal, *arguments = sys.argv
steps = itertools.count(1)


def watch(event, details):
    writes = event == "open" and details[1] == "w"
    if writes or event in ("os.rename", "os.remove", "os.rmdir"):
        path = str(details[0])
        if (
            path.startswith(arguments[2])
            and not path.endswith(".lock")
            and next(steps) == int(fatal)
        ):
            os.kill(os.getpid(), signal.Signals[name])


commit.LEASE_S = 0.2
sys.addaudithook(watch)
sys.argv[1:] = arguments
run()
