"""The conversion job, which the command and `shardbeam.convert` both run."""

import contextlib
import dataclasses
import time
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from shardbeam.beam_jobs.options import beam_arguments, by_name
from shardbeam.beam_jobs.placement import is_embedded, refuse_local_paths
from shardbeam.conversion.duplicates import Duplicates
from shardbeam.conversion.job import Job, open_job, read_baseline
from shardbeam.conversion.monitor import Monitor
from shardbeam.conversion.shards import Plan
from shardbeam.dataset.commit import settled_state
from shardbeam.dataset.manifest import (
    Manifest,
    count_records,
    new_attempt,
    read_manifest,
    split_size,
)
from shardbeam.decoders.pool import shared_pool
from shardbeam.errors import explain_os_error
from shardbeam.io.storage import Location
from shardbeam.io.store import PASSED_OVER, Tree
from shardbeam.pixels.backends import BACKENDS
from shardbeam.settings import Settings, flag

_CHANGES = ("added", "changed", "removed", "reused")


class Outcome(NamedTuple):
    manifest: Manifest | None
    """None after a dry run, or if the job was only submitted."""
    summary: dict[str, Any]


def _planned(plan: Plan, counters: Counter[str]) -> dict[str, Any]:
    splits = {
        name: {
            "images": split.images,
            "class_counts": split.class_counts,
            "source_bytes": split.source_bytes,
            "shards": split.shards,
            "bytes": split.images * split.record_bytes,
        }
        for name, split in plan.splits.items()
    }
    work = {name: counters[name] for name in ("shards_to_write", "bytes_to_write")}
    return {"layout": plan.layout, "classes": plan.classes, "splits": splits, **work}


def _published(manifest: Manifest, counters: Counter[str]) -> dict[str, Any]:
    return {
        "layout": manifest["layout"],
        "classes": manifest["classes"],
        "splits": {name: split_size(split) for name, split in manifest["splits"].items()},
        "records": count_records(manifest),
        "rejected": manifest["rejected"],
        "duplicates": {kind: counters[f"duplicates_{kind}"] for kind in Duplicates._fields},
        "device": manifest["backend"],
        "decoded": counters["images_read"],
        "shards_written": counters["shards_to_write"],
        "shards_resumed": counters["resumed_shards"],
        "stage_seconds": {k[:-5]: v / 1000 for k, v in counters.items() if k.endswith("_msec")},
    }


def _summarize(
    job: Job, counters: Counter[str], dry_run: bool, details: dict[str, Any]
) -> dict[str, Any]:
    kinds = (name.partition(PASSED_OVER) for name in sorted(counters))
    return {
        "source": job.source.url,
        "output": job.output.url,
        "dry_run": dry_run,
        "found": counters["images_found"],
        **details,
        **{name: counters[name] for name in _CHANGES},
        "passed_over": {kind: counters[prefix + kind] for _, prefix, kind in kinds if kind},
    }


def run_conversion(
    source: Location | Tree,
    output: Location,
    settings: Settings,
    arguments: Sequence[str],
    monitor: Monitor,
    dry_run: bool = False,
    load_beam: Callable[[bool], object] = lambda embedded: None,
) -> Outcome:
    """Runs the job with Beam's command-line `arguments`. A dry run always plans locally."""
    start = time.monotonic()
    options = by_name(arguments)
    refuse_local_paths(
        options, None if isinstance(source, Tree) else source, output, settings.previous
    )
    try:
        job = open_job(source, output, settings, options)
        if not dry_run:  # These fail now, rather than once a cluster has started.
            job.output.check_writable(new_attempt() + ".probe")
        read_baseline(job)
        with contextlib.ExitStack() as held:
            if is_embedded(options) and not dry_run:  # The decoders start while Beam is imported.
                held.enter_context(shared_pool(settings))
            load_beam(dry_run or is_embedded(options))
            from shardbeam.beam_jobs.running import run_pipeline
            from shardbeam.transforms.convert import convert_images

            counters = run_pipeline(
                [] if dry_run else arguments,
                lambda root: convert_images(root, job, monitor, dry_run),
                extras=BACKENDS[settings.device].extras,
            )
        if counters is None:
            return Outcome(
                None, {"source": job.source.url, "output": job.output.url, "submitted": True}
            )
        if dry_run and monitor.plan:
            manifest, details = None, _planned(monitor.plan, counters)
        else:
            # The next run may be publishing already.
            manifest = settled_state(job.output).manifest or read_manifest(job.output)
            details = _published(manifest, counters)
    except OSError as error:
        raise explain_os_error(error) from error
    finally:
        monitor.cancelled = True  # After Ctrl-C, this stops Beam's threads.
    summary = _summarize(job, counters, dry_run, details)
    return Outcome(manifest, {**summary, "seconds": round(time.monotonic() - start, 3)})


def convert(source: Location, output: Location, *, dry_run: bool = False, **options: Any) -> Any:
    """Converts the images in `source` into a dataset at `output`, and returns its manifest.

    `options` are the fields of `Settings`, and Beam's pipeline options such as `runner`.
    With `dry_run`, nothing is written, and the summary of the plan is returned instead.
    Raises ShardbeamError if the job fails.
    """
    ours = [field.name for field in dataclasses.fields(Settings)]
    settings = Settings(**{name: options.pop(name) for name in ours if name in options})
    arguments = beam_arguments(options, list(map(flag, ours)))
    outcome = run_conversion(source, output, settings, arguments, Monitor(), dry_run)
    return outcome.manifest or outcome.summary
