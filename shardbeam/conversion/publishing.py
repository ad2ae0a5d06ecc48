"""Sums up the finished shards, checks what was lost, and publishes them with a manifest."""

import json
from collections import defaultdict
from collections.abc import Iterator

from shardbeam.conversion import limits
from shardbeam.conversion.job import Job
from shardbeam.conversion.limits import Approved
from shardbeam.conversion.reuse import Built
from shardbeam.conversion.shards import Plan
from shardbeam.dataset import manifest as names
from shardbeam.dataset.commit import commit, stage_text
from shardbeam.dataset.companions import companion_texts
from shardbeam.dataset.index import Totals
from shardbeam.dataset.manifest import Manifest, ShardInfo
from shardbeam.errors import ShardbeamError
from shardbeam.io.names import as_text
from shardbeam.io.store import Store
from shardbeam.pixels import ALGORITHM_VERSION
from shardbeam.pixels.backends import backend_name
from shardbeam.settings.options import Scope


class Tally:
    """The finished shards. Their counts by class are kept only summed by split."""

    def __init__(self, built: Built | None = None) -> None:
        self.shards: list[Built] = []
        self.totals: dict[str, Totals] = defaultdict(Totals)
        if built:
            totals = self.totals[built.key[0]] = built.header.totals
            brief = Totals(totals.records, totals.rejected)
            self.shards.append(built._replace(header=built.header._replace(totals=brief)))

    def update(self, other: "Tally") -> None:
        self.shards += other.shards
        for split, totals in other.totals.items():
            self.totals[split].update(totals)


def make_manifest(tally: Tally, job: Job, plan: Plan) -> Manifest:
    splits = {
        name: names.describe_split(totals, plan.classes, [])
        for name, totals in sorted(tally.totals.items())
    }
    for (split, _), header, shard, *_ in sorted(tally.shards, key=lambda built: built.key):
        splits[split]["shards"].append(
            ShardInfo(
                path=shard.name,
                records=header.totals.records,
                bytes=header.bytes,
                sha256=shard.sha256,
            )
        )
    return Manifest(
        format_version=names.FORMAT_VERSION,
        source=job.source.url,
        settings=job.settings.within(Scope.RECORDS),
        layout=plan.layout,
        backend=backend_name(job.settings.device),
        pixel_algorithm=ALGORITHM_VERSION,
        classes=plan.classes,
        rejected=sum(totals.rejected for totals in tally.totals.values()),
        splits=splits,
    )


def _rejects(tally: Tally, store: Store) -> Iterator[tuple[str, str]]:
    for built in tally.shards:
        if built.header.totals.rejected:
            rows = built.read_index(store).rows()
            yield from ((as_text(row.path), row.reason) for row in rows if row.reason)


def publish(tally: Tally, job: Job, approved: Approved) -> Manifest:
    store, plan = job.output, approved.plan
    manifest = make_manifest(tally, job, plan)
    rejects = sorted(_rejects(tally, store))
    records = sum(totals.records for totals in tally.totals.values())
    if vanished := plan.found - records - len(rejects):
        limits.check_removed(job, plan, approved.removed + vanished, manifest)

    lines = (json.dumps({"path": p, "reason": r}, ensure_ascii=False) + "\n" for p, r in rejects)
    rejected = stage_text(store, names.REJECTED, "".join(lines))
    contents = limits.planned_contents(plan), limits.published_contents(manifest)
    excess = limits.rejected_limit(job).excess(len(rejects), plan.found, *contents)
    if rejects and (excess or not records):
        advice = "; a higher --max-rejected leaves them out" if records else ""
        raise ShardbeamError(
            f"{len(rejects):,} of {plan.found:,} images were rejected, {excess or 'all there are'},"
            f" so nothing was published. The first is {rejects[0][0]} ({rejects[0][1]}), and"
            f" {store.locate(rejected.staged or rejected.name)} lists all{advice}."
        )
    if not records:
        raise ShardbeamError(f"All images vanished from {job.source.url} while the job ran.")

    files = [stage_text(store, *companion) for companion in companion_texts(manifest).items()]
    files += [f for built in tally.shards for f in (built.shard, built.listing, built.offsets) if f]
    commit(store, plan.baseline.run, plan.baseline.state.manifest, manifest, [*files, rejected])
    return manifest
