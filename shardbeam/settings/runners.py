"""The runners, and where each puts a job's workers, as far as the options tell."""

from collections.abc import Mapping
from typing import Any, NamedTuple
from urllib.parse import urlsplit


class Runner(NamedTuple):
    embedded: bool = False
    """Beam's own engine, inside the launching process."""
    threads: bool = False
    """Its workers are threads of the launching process, unless the options say otherwise."""
    job_server: bool = False
    """It has a server that declares options of its own."""
    remote: bool | None = None
    """Whether workers have a disk and a Python of their own. None: the options decide."""


_EMBEDDED = Runner(embedded=True, threads=True, remote=False)
_DIRECT = Runner(threads=True, remote=False)
_JOB_SERVER = Runner(job_server=True)
_SERVICE = Runner(remote=True)
RUNNERS = {
    "": _EMBEDDED,
    "fnapi": _EMBEDDED,
    "direct": _DIRECT,
    "switchingdirect": _DIRECT,
    "bundlebaseddirect": _DIRECT,
    "testdirect": _DIRECT,
    "prism": Runner(threads=True),
    "flink": _JOB_SERVER,
    "spark": _JOB_SERVER,
    "portable": _JOB_SERVER,
    "dataflow": _SERVICE,
    "testdataflow": _SERVICE,
}
"""By class name in lower case, without `Runner`."""
_THIS_MACHINE = ("localhost", "127.0.0.1", "::1")
_MASTERS = ("flink_master", "spark_master_url", "job_endpoint")


class Placement(NamedTuple):
    embedded: bool
    job_server: bool
    remote: bool
    one_process: bool
    """All workers are threads of the launching process."""


def _is_here(address: str) -> bool:
    if address.startswith(("local[", "[auto]", "[local]")):
        return True
    return urlsplit(address if "://" in address else f"//{address}").hostname in _THIS_MACHINE


def _has_remote_workers(options: Mapping[str, Any]) -> bool:
    environment = options.get("environment_type")
    masters = [str(options[name]) for name in _MASTERS if options.get(name)]
    if environment == "LOOPBACK":
        return False
    if environment == "DOCKER" or not all(map(_is_here, masters)):
        return True
    # The default is Docker, unless Beam starts the runner itself.
    return bool(masters) and not environment


def find_placement(options: Mapping[str, Any]) -> Placement:
    """From Beam's options by name."""
    name = str(options.get("runner") or "").rpartition(".")[2].lower().removesuffix("runner")
    runner = RUNNERS.get(name, Runner())
    remote = _has_remote_workers(options) if runner.remote is None else runner.remote
    in_threads = runner.threads and options.get("direct_running_mode") != "multi_processing"
    return Placement(runner.embedded, runner.job_server, remote, in_threads and not remote)
