"""Step 5: check what was lost, and publish the shards with their manifest."""

import dataclasses
import hashlib
import json
from collections import defaultdict
from collections.abc import Iterator

import apache_beam as beam
from apache_beam.pvalue import AsSingleton

from shardbeam.errors import ShardbeamError
from shardbeam.io import manifest as names
from shardbeam.io.commit import Artifact, commit, overtaken
from shardbeam.io.index import Totals, read_index
from shardbeam.io.manifest import Manifest, ShardInfo
from shardbeam.io.store import Store
from shardbeam.pixels import ALGORITHM_VERSION
from shardbeam.plan import limits
from shardbeam.plan.job import Job
from shardbeam.plan.reuse import Built
from shardbeam.plan.shards import Plan
from shardbeam.source.names import as_text
from shardbeam.transforms.common import count, map_, merge
from shardbeam.transforms.planning import Approved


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
    for (split, _), header, shard, _ in sorted(tally.shards, key=lambda built: built.key):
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
        settings=job.settings.recipe,
        layout=plan.layout,
        backend=job.settings.device,
        pixel_algorithm=ALGORITHM_VERSION,
        classes=plan.classes,
        rejected=sum(totals.rejected for totals in tally.totals.values()),
        splits=splits,
    )


def _rejects(tally: Tally, store: Store) -> Iterator[tuple[str, str]]:
    for built in tally.shards:
        if built.header.totals.rejected:
            staged = built.listing.staged and read_index(store, built.listing.staged)
            index = staged or read_index(store, built.listing.name)
            if not index or index.header.fingerprint != built.header.fingerprint:
                raise overtaken(store)
            yield from ((as_text(row.path), row.reason) for row in index.rows() if row.reason)


def _stage(store: Store, name: str, text: str) -> Artifact:
    data = text.encode(errors="backslashreplace")
    artifact = Artifact(name, hashlib.sha256(data).hexdigest())
    if store.sha256(name) != artifact.sha256:
        artifact = artifact._replace(staged=f"{names.new_attempt()}.{name.rpartition('.')[2]}")
        store.write(str(artifact.staged), data)
    return artifact


def publish(tally: Tally, job: Job, approved: Approved) -> Manifest:
    store, plan = job.output, approved.plan
    manifest = make_manifest(tally, job, plan)
    rejects = sorted(_rejects(tally, store))
    records = sum(totals.records for totals in tally.totals.values())
    count({"images_rejected": len(rejects)})
    if vanished := plan.found - records - len(rejects):
        limits.check_removed(job, plan, approved.removed + vanished, manifest)

    lines = (json.dumps({"path": p, "reason": r}, ensure_ascii=False) + "\n" for p, r in rejects)
    rejected = _stage(store, names.REJECTED, "".join(lines))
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

    labels = _stage(store, names.LABELS, names.labels_text(plan.classes))
    files = [artifact for built in tally.shards for artifact in (built.shard, built.listing)]
    commit(
        store, plan.baseline.run, plan.baseline.state.manifest, manifest, [*files, labels, rejected]
    )
    return manifest


@dataclasses.dataclass(eq=False)
class PublishDataset(beam.PTransform):
    """From all the `Built` shards to the one published manifest."""

    job: Job
    approved: beam.PCollection

    def expand(self, shards: beam.PCollection) -> beam.PCollection:
        return (
            shards
            | "Tally" >> map_(Tally)
            | "MergeTallies" >> merge(Tally)
            | "Publish" >> map_(publish, self.job, AsSingleton(self.approved))
        )
