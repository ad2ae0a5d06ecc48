"""Looks for the files that their paths did not match, by content."""

import dataclasses
from collections.abc import Iterator
from typing import Any

import apache_beam as beam
from apache_beam.pvalue import AsSingleton

from shardbeam.conversion.job import Job
from shardbeam.conversion.matching import (
    Sizes,
    find_candidates,
    make_claims,
    match_contents,
    wanted_sizes,
)
from shardbeam.conversion.plan import Plan
from shardbeam.conversion.sharding import PreviousShard, previous_shards, read_previous
from shardbeam.transforms.common import (
    aside,
    by_group,
    flat_map,
    map_,
    merge,
    shuffle,
    spread,
    to_groups,
    two_outputs,
)


def _shards_to_search(plan: Plan, wanted: Sizes) -> Iterator[PreviousShard]:
    for dataset in range(len(plan.baseline.datasets)) if wanted else ():
        yield from previous_shards(plan, dataset)


def _search(shard: PreviousShard, plan: Plan, wanted: Sizes) -> Iterator[Any]:
    """Gives the candidate rows by group, and aside their `Sizes`."""
    if previous := read_previous(shard, plan):
        candidates, sizes = find_candidates(previous, wanted, plan)
        yield candidates
        yield aside(sizes)


@dataclasses.dataclass(eq=False)
class MatchContents(beam.PTransform):
    """From `Comparison`s to `ContentMatches`, ready to be shuffled by shard."""

    job: Job
    plans: beam.PCollection

    def expand(self, comparisons: beam.PCollection) -> beam.PCollection:
        plan = AsSingleton(self.plans)
        unmatched = comparisons | "Unmatched" >> map_(lambda compared: compared.unmatched)
        wanted = AsSingleton(unmatched | "Sizes" >> map_(wanted_sizes) | "Wanted" >> merge(set))
        shards = self.plans | "ListPrevious" >> flat_map(_shards_to_search, wanted)
        candidates, sizes = two_outputs(
            spread(shards, "Spread", self.job.placement),
            "Search",
            flat_map(_search, plan, wanted),
        )
        held = AsSingleton(sizes | "Held" >> merge(set), default_value=frozenset())
        return shuffle(
            "ByContent",
            candidates | "Key" >> to_groups(dict),
            unmatched | "Hash" >> to_groups(make_claims, held, self.job.source.store, plan),
        ) | "Match" >> to_groups(by_group(match_contents))
