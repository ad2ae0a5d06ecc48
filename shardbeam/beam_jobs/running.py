"""Runs a pipeline to its end, and turns a failure back into its one sentence."""

import contextlib
import logging
import re
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import apache_beam as beam
from apache_beam.metrics import MetricsFilter
from apache_beam.options.pipeline_options import PipelineOptions
from apache_beam.runners.portability.fn_api_runner import FnApiRunner

from shardbeam.beam_jobs.options import by_name
from shardbeam.beam_jobs.shipping import build_wheel
from shardbeam.errors import ShardbeamError, UsageError, explain_os_error
from shardbeam.metrics import NAMESPACE
from shardbeam.settings.runners import find_placement

_FAILURE_LOGGERS = (
    "root",
    "apache_beam.runners.common",
    "apache_beam.runners.portability.portable_runner",
    "apache_beam.runners.worker.sdk_worker",
)
_REMOTE_CAUSE = re.compile(
    r"(?:ShardbeamError: |Error: (?=\[Errno))(.+?) \[while running", re.DOTALL
)
_STILL_RUNNING = "the job itself goes on, until it ends or you cancel it on its runner"

Explain = Callable[[BaseException], ShardbeamError | None]


def _cause(error: BaseException, explain: Explain) -> BaseException | None:
    """Our error, from under the ones that Beam wraps it in or out of a runner's message."""
    link: BaseException | None = error
    explained = None
    while link:
        if isinstance(link, KeyboardInterrupt):
            return link
        if isinstance(link, ShardbeamError) and "[while running" not in str(link):
            return link
        if isinstance(link, OSError) and "[while running" not in str(link):
            return explain_os_error(link)
        explained = explain(link) or explained
        link = link.__cause__ or link.__context__
    remote = _REMOTE_CAUSE.search(str(error))
    return ShardbeamError(remote[1]) if remote else explained


@contextlib.contextmanager
def _plain_failures(embedded: bool, explain: Explain) -> Iterator[None]:
    def is_unreported(record: logging.LogRecord) -> bool:  # Beam also logs what it raises.
        raised = record.exc_info and record.exc_info[1]
        return not _cause(raised or RuntimeError(record.getMessage()), explain)

    loggers = [logging.getLogger(name) for name in _FAILURE_LOGGERS]
    for logger in loggers:
        logger.addFilter(is_unreported)
    try:
        yield
    except Exception as error:
        if cause := _cause(error, explain):
            raise cause from None
        if embedded:
            raise
        said = [line for line in str(error).splitlines() if line.strip()] or [repr(error)]
        raise ShardbeamError(f"The runner failed: {said[-1].strip()}") from error
    finally:
        for logger in loggers:
            logger.removeFilter(is_unreported)


class _Options(PipelineOptions):
    """Beam builds an argument parser for each view, and asks for hundreds of views."""

    def view_as(self, kind: type) -> Any:
        views = self.__dict__.setdefault("_views", {})
        if kind not in views:
            views[kind] = super().view_as(kind)
        return views[kind]


def _make_pipeline(arguments: Sequence[str], extras: Sequence[str], scratch: Path) -> beam.Pipeline:
    """With no `--runner`, this is Beam's embedded engine, which downloads nothing."""
    given = by_name(arguments)
    placement = find_placement(given)
    if placement.embedded:
        return beam.Pipeline(FnApiRunner(), _Options([*arguments, "--no_pipeline_type_check"]))
    if placement.remote and "setup_file" not in given:
        own_image = {"sdk_container_image", "environment_config"} & given.keys()
        arguments = [*arguments, f"--extra_package={build_wheel(scratch, extras, not own_image)}"]
    try:
        return beam.Pipeline(options=PipelineOptions(list(arguments)))
    except ValueError as error:
        raise UsageError(" ".join(str(error).split())) from None


def run_pipeline(
    arguments: Sequence[str],
    build: Callable[[Any], object],
    extras: Sequence[str] = (),
    explain: Explain = lambda _: None,
) -> Counter[str] | None:
    """Returns shardbeam's counters; or None if the job was only submitted, or made a template.

    Remote workers are to install `extras`. `explain` may put other errors into words.
    """
    placement = find_placement(by_name(arguments))
    with (
        tempfile.TemporaryDirectory() as scratch,
        _plain_failures(placement.embedded, explain),
    ):
        pipeline = _make_pipeline(arguments, extras, Path(scratch))
        build(pipeline)
        result = pipeline.run()
        if {"no_wait_until_finish", "template_location"} & by_name(arguments).keys():
            return None
        try:
            state = result.wait_until_finish()
        except KeyboardInterrupt:
            if placement.remote:
                raise KeyboardInterrupt(_STILL_RUNNING) from None
            raise
        if state not in ("DONE", None):
            raise ShardbeamError(f"The job ended in the state {state}.")
        ours = result.metrics().query(MetricsFilter().with_namespace(NAMESPACE))
    counters: Counter[str] = Counter()
    for counter in ours["counters"]:
        counters[counter.key.metric.name] += counter.result or 0
    return counters
