"""Small Beam parts that the steps share.

The steps' functions have annotations for people and for mypy. These wrappers hide them from
Beam, which would take our named tuples for schema rows.
"""

import pickle
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, TypeVar

import apache_beam as beam
from apache_beam.pvalue import TaggedOutput

from shardbeam.io.storage import Options
from shardbeam.metrics import NAMESPACE
from shardbeam.settings.runners import Placement

_T = TypeVar("_T")
_SHUFFLED = tuple[bytes, bytes]
"""Every runner knows this coder, and Flink and Spark need one coder on all sides of a Flatten."""


def count(amounts: Mapping[str, int], prefix: str = "") -> None:
    for name, amount in amounts.items():
        beam.metrics.Metrics.counter(NAMESPACE, prefix + name).inc(amount)


def options_of(pipeline: beam.Pipeline) -> Options:
    given = pipeline.options.get_all_options(drop_default=True)
    return {**given, "runner": type(pipeline.runner).__name__}


def spread(things: beam.PCollection, label: str, placement: Placement) -> beam.PCollection:
    """Lets a cluster share `things` out, instead of fusing their work into the step before."""
    return things if placement.one_process else things | label >> beam.Reshuffle()


class _CallFn(beam.DoFn):
    def __dir__(self) -> list[str]:
        """Beam inspects each listed method for state, many times over."""
        return ["process"]

    def __init__(self, function: Callable[..., Iterable[Any]]) -> None:
        self._function = function

    def process(self, element: Any, *arguments: Any) -> Iterable[Any]:
        yield from self._function(element, *arguments)


def flat_map(function: Callable[..., Iterable[Any]], *arguments: Any) -> beam.ParDo:
    return beam.ParDo(_CallFn(function), *arguments)


def map_(function: Callable[..., Any], *arguments: Any) -> beam.ParDo:
    return flat_map(lambda *given: [function(*given)], *arguments)


def to_groups(function: Callable[..., Mapping[Any, Any]], *arguments: Any) -> beam.ParDo:
    """Readies each value that `function` returns for `shuffle`, under its key."""
    return flat_map(lambda *given: _pack_groups(function(*given)), *arguments).with_output_types(
        _SHUFFLED
    )


def _pack_groups(parts: Mapping[Any, Any]) -> Iterator[tuple[bytes, bytes]]:
    for key, part in parts.items():
        yield ascii(key).encode(), pickle.dumps((key, part))


def shuffle(label: str, *inputs: beam.PCollection) -> beam.PCollection:
    """Brings together what `to_groups` gave under one key. `by_group` reads the result."""
    together = inputs[0]
    if len(inputs) > 1:
        together = inputs | f"{label}Inputs" >> beam.Flatten().with_output_types(_SHUFFLED)
    return together | label >> beam.GroupByKey()


def by_group(function: Callable[..., _T]) -> Callable[..., _T]:
    """Makes a step for `shuffle`'s output of a function that takes a key and its parts."""

    def call(shuffled: tuple[bytes, Iterable[bytes]], *arguments: Any) -> _T:
        pairs = [pickle.loads(data) for data in shuffled[1]]
        return function(pairs[0][0], [part for _, part in pairs], *arguments)

    return call


def aside(value: Any) -> TaggedOutput:
    """Goes to the second output of a step that has two."""
    return TaggedOutput("aside", value)


def two_outputs(
    things: beam.PCollection, label: str, step: beam.ParDo
) -> tuple[beam.PCollection, beam.PCollection]:
    outputs = things | label >> step.with_outputs("aside", main="main")
    return outputs.main, outputs.aside


class _MergeFn(beam.CombineFn):
    def __init__(self, empty: Callable[[], Any]) -> None:
        self._empty = empty

    def create_accumulator(self) -> Any:
        return self._empty()

    def add_input(self, total: Any, part: Any) -> Any:
        total.update(part)
        return total

    def merge_accumulators(self, parts: Iterable[Any]) -> Any:
        total = self._empty()
        for part in parts:
            total.update(part)
        return total

    def extract_output(self, total: Any) -> Any:
        return total


def merge(empty: Callable[[], Any]) -> beam.PTransform:
    """Merges one or more values that have an `update` method into one."""
    return beam.CombineGlobally(_MergeFn(empty)).without_defaults()
