"""Judges, over the whole dataset, whether pictures of more than 8 bits need `--range`."""

import dataclasses
from collections import defaultdict

from shardbeam.conversion.baseline import Baseline
from shardbeam.conversion.census import Census
from shardbeam.conversion.job import Job
from shardbeam.dataset.index import UNLABELLED, Totals
from shardbeam.decoders.messages import Entry, Measure
from shardbeam.decoders.pool import open_pool
from shardbeam.errors import ShardbeamError
from shardbeam.pixels.ranges import RangeTotals
from shardbeam.settings import Settings

_JUDGED_FILES = 64


def _measure(census: Census, job: Job, most: int | None = None) -> tuple[RangeTotals, int]:
    """The sample's totals, and the number of images of all formats that it stands for."""
    entries = [
        Entry(key, path, size, "", UNLABELLED, "", None, b"", None)
        for key, path, size in census.maybe_deep[:most]
    ]
    totals = Totals()
    if entries:
        with open_pool(job.settings, job.placement.one_process) as pool:
            work = Measure(job.source.store, job.settings)
            for result in filter(None, pool.run(work, entries, defaultdict(float))):
                totals.add(result.row)
    return totals.deep, len(entries) * census.found // max(1, census.maybe_deep_count)


def _is_new(baseline: Baseline, settings: Settings) -> bool:
    return settings.overwrite or not baseline.datasets


def settle_range(census: Census, baseline: Baseline, job: Job) -> Settings:
    """The job's settings, with `--range auto` measured. A new dataset is judged by a sample."""
    settings = job.settings
    if settings.range == "auto":
        return dataclasses.replace(settings, range=_measure(census, job)[0].auto() or "auto")
    if settings.range is None and _is_new(baseline, settings):
        totals, images = _measure(census, job, _JUDGED_FILES)
        totals.check(images)
    return settings


def check_range(totals: Totals, baseline: Baseline, settings: Settings) -> bool:
    """Judges all the pictures, and returns whether they pass.

    A dataset that has not passed before, as one of a release that did not ask, need not now.
    """
    if isinstance(settings.range, tuple):
        return True
    try:
        totals.deep.check(totals.records)
    except ShardbeamError as error:
        if _is_new(baseline, settings):
            raise
        if baseline.datasets[0].manifest.get("range_checked"):
            raise ShardbeamError(f"{error} For an existing dataset, add --overwrite.") from None
        return False
    return True
