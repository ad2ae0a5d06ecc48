"""Runs a pipeline to its end, and turns a failure back into its one sentence."""

import contextlib
import logging
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import apache_beam as beam
from apache_beam.metrics import MetricsFilter
from apache_beam.options.pipeline_options import PipelineOptions, StandardOptions
from apache_beam.runners.portability.fn_api_runner import FnApiRunner

from shardbeam.errors import ShardbeamError, UsageError, explain_os_error
from shardbeam.transforms.common import METRICS_NAMESPACE

_REMOTE_CAUSE = re.compile(r"(?:ShardbeamError: |Error: (?=\[Errno))(.+?) \[while running")


def _cause(error: BaseException) -> BaseException | None:
    """Our error, from under the ones that Beam wraps it in or out of a runner's message."""
    link: BaseException | None = error
    while link:
        if isinstance(link, KeyboardInterrupt):
            return link
        if isinstance(link, ShardbeamError) and "[while running" not in str(link):
            return link
        if isinstance(link, OSError) and "[while running" not in str(link):
            return explain_os_error(link)
        link = link.__cause__ or link.__context__
    remote = _REMOTE_CAUSE.search(str(error))
    return ShardbeamError(remote[1]) if remote else None


@contextlib.contextmanager
def _plain_failures() -> Iterator[None]:
    def is_news(record: logging.LogRecord) -> bool:  # Beam also logs what it raises.
        return not (record.exc_info and record.exc_info[1] and _cause(record.exc_info[1]))

    logger = logging.getLogger("apache_beam.runners.common")
    logger.addFilter(is_news)
    try:
        yield
    except Exception as error:
        if cause := _cause(error):
            raise cause from None
        raise
    finally:
        logger.removeFilter(is_news)


class _Options(PipelineOptions):
    """Beam builds an argument parser for each view, and asks for hundreds of views."""

    def view_as(self, kind: type) -> Any:
        views = self.__dict__.setdefault("_views", {})
        if kind not in views:
            views[kind] = super().view_as(kind)
        return views[kind]


def make_pipeline(arguments: Sequence[str]) -> beam.Pipeline:
    """With no `--runner`, this is Beam's embedded engine, which downloads nothing."""
    try:
        if PipelineOptions(list(arguments)).view_as(StandardOptions).runner:
            return beam.Pipeline(options=PipelineOptions(list(arguments)))
        return beam.Pipeline(FnApiRunner(), _Options([*arguments, "--no_pipeline_type_check"]))
    except ValueError as error:
        raise UsageError(" ".join(str(error).split())) from None


def run_pipeline(pipeline: beam.Pipeline, build: Callable[[Any], object]) -> Counter[str]:
    """Returns shardbeam's counters."""
    with _plain_failures():
        build(pipeline)
        result = pipeline.run()
        result.wait_until_finish()
    counters: Counter[str] = Counter()
    for counter in result.metrics().query(MetricsFilter().with_namespace(METRICS_NAMESPACE))[
        "counters"
    ]:
        counters[counter.key.metric.name] += counter.result
    return counters
