"""A conversion's inputs: what the user gave, and what earlier runs left."""

import dataclasses
import json
import uuid
from collections import defaultdict
from typing import NamedTuple

import xxhash

from shardbeam.catalog.classes import read_classes
from shardbeam.catalog.listing import Source, open_source
from shardbeam.dataset import manifest as names
from shardbeam.dataset.commit import settled_state
from shardbeam.dataset.manifest import Manifest, State
from shardbeam.errors import ShardbeamError
from shardbeam.io.storage import Location, Options, open_store
from shardbeam.io.store import Store, Tree
from shardbeam.pixels import ALGORITHM_VERSION
from shardbeam.pixels.backends import backend_name
from shardbeam.settings import Settings, flag
from shardbeam.settings.options import Scope


@dataclasses.dataclass(frozen=True)
class Job:
    source: Source
    output: Store
    previous: Store
    settings: Settings
    pinned_classes: list[str] | None

    def recipe_hash(self, layout: str) -> str:
        """Records are reused only between runs for which this is equal."""
        recipe = [
            self.settings.within(Scope.RECORDS),
            layout,
            backend_name(self.settings.device),
            ALGORITHM_VERSION,
        ]
        return xxhash.xxh3_128_hexdigest(json.dumps(recipe, sort_keys=True).encode())


def open_job(
    source: Location | Tree, output: Location, settings: Settings, options: Options | None = None
) -> Job:
    """Resolves the paths, and reads the `--classes` file."""
    target = open_store(output, options)
    previous = open_store(settings.previous, options) if settings.previous else target
    pinned = None if settings.classes is None else read_classes(settings.classes, options)
    tree = (
        Source(source)
        if isinstance(source, Tree)
        else open_source(source, (target, previous), options)
    )
    return Job(tree, target, previous, settings, pinned)


class Baseline(NamedTuple):
    run: str
    state: State
    """Of OUTPUT."""
    previous: Manifest | None
    """The dataset that this run updates."""
    known_classes: list[str]
    layout: str | None
    staged: dict[str, list[str]]
    """The indexes of shards that were finished but not published, by fingerprint."""


def _differences(manifest: Manifest, settings: Settings) -> list[str]:
    was = {**manifest["settings"], "pattern": manifest["layout"]}
    now = {
        **settings.within(Scope.RECORDS),
        "pattern": (settings.pattern and settings.pattern[0]) or manifest["layout"],
    }
    if was["resize"] == was["size"] and now["resize"] == now["size"]:
        del now["resize"]

    def show(value: object) -> str:
        if isinstance(value, dict):
            return ",".join(f"{name}={share:g}" for name, share in value.items())
        return "x".join(map(str, value)) if isinstance(value, list) else str(value)

    def describe(name: str) -> str:
        if was[name] is None:
            return f"no {flag(name)}"
        instead = "" if now[name] is None else f", not {show(now[name])}"
        return f"{flag(name)} {show(was[name])}{instead}"

    return [describe(name) for name in now if was[name] != now[name]]


def read_baseline(job: Job) -> Baseline:
    """Reads OUTPUT and `--previous`, and stops if the job must not go on."""
    state = settled_state(job.output)
    current = previous = state.manifest
    known = current["classes"] if current else []
    if current and (differences := _differences(current, job.settings)):
        if not job.settings.overwrite:
            raise ShardbeamError(
                f"{job.output.url} was made with other settings ({'; '.join(differences)});"
                " repeat them, or pass --overwrite to replace it."
            )
        previous = None
    if job.previous.url != job.output.url:
        previous = names.read_manifest(job.previous)
        if known[: len(previous["classes"])] != previous["classes"]:
            known = previous["classes"]
    layout = (job.settings.pattern and job.settings.pattern[0]) or (
        previous["layout"] if previous else None
    )
    staged = defaultdict(list)
    for name in job.output.files(names.STAGING):
        if names.is_staged(name) and not name.endswith(".shard"):
            staged[name.rpartition(".")[2]].append(name)
    return Baseline(uuid.uuid4().hex, state, previous, known, layout, dict(staged))
