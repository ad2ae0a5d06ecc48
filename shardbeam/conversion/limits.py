"""`--max-rejected` and `--max-removed`: how much may go missing before the job stops."""

from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple

from shardbeam.conversion.job import Job
from shardbeam.conversion.shards import Plan
from shardbeam.dataset.manifest import Manifest, count_records
from shardbeam.errors import ShardbeamError, quote_names

_ALWAYS_ALLOWED = 10

Contents = Mapping[str, Mapping[str, int]]
"""For each split that has images, the count of each class that has some."""


class Limit(NamedTuple):
    option: str
    given: float | None
    default: float

    def excess(self, lost: int, total: int, before: Contents, after: Contents) -> str | None:
        """In what way too much is lost, if it is."""
        share = self.default if self.given is None else self.given
        if lost > max(share * total + 1e-9, _ALWAYS_ALLOWED if self.given is None else 0):
            return f"more than {self.option} {share:g} allows"
        if self.given is None and lost:
            classes = [set().union(*contents.values()) for contents in (before, after)]
            if splits := before.keys() - after.keys():
                return f"all of the split {quote_names(splits)} among them"
            if names := classes[0] - classes[1]:
                return f"all of the class {quote_names(names)} among them"
        return None


def rejected_limit(job: Job) -> Limit:
    return Limit("--max-rejected", job.settings.max_rejected, 0.01)


def planned_contents(plan: Plan) -> Contents:
    return {name: split.class_counts for name, split in plan.splits.items()}


def published_contents(manifest: Manifest) -> Contents:
    splits = manifest["splits"].items()
    return {name: split["class_counts"] for name, split in splits if split["records"]}


def _images(manifest: Manifest) -> int:
    return manifest["rejected"] + count_records(manifest)


def _count_removed(plan: Plan, changes: Counter[str]) -> int:
    """Adds to the rows that the shards missed those that no shard could look at."""
    if not (previous := plan.baseline.previous):
        return 0
    gone = [split for name, split in previous["splits"].items() if name not in plan.splits]
    seen = changes["removed"] + sum(split["records"] for split in gone)
    return max(seen, _images(previous) - plan.found)


def check_removed(job: Job, plan: Plan, removed: int, result: Manifest | None = None) -> None:
    """Called on the plan, and again on the `result` if files vanished while the job ran."""
    previous, planned = plan.baseline.previous, planned_contents(plan)
    total = _images(previous) if previous else 0
    before, after = published_contents(previous) if previous else {}, planned
    if result:
        total, before, after = max(total, plan.found), planned, published_contents(result)
    limit = Limit("--max-removed", job.settings.max_removed, 0.1)
    if excess := limit.excess(removed, total, before, after):
        raise ShardbeamError(
            f"{removed:,} of {total:,} images are gone from {job.source.url}, {excess}, so nothing"
            " was published; if the source is complete, pass a higher --max-removed."
        )


class Approved(NamedTuple):
    """A plan that has passed `--max-removed`."""

    plan: Plan
    removed: int


def approve(job: Job, plan: Plan, changes: Counter[str]) -> Approved:
    removed = _count_removed(plan, changes)
    check_removed(job, plan, removed)
    return Approved(plan, removed)
