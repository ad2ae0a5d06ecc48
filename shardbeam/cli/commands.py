"""The commands. Each imports what it needs, so that `--help` answers at once."""

import functools
import json
import sys
from argparse import Namespace
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from shardbeam.beam_jobs.options import by_name
from shardbeam.cli import text
from shardbeam.cli.parser import given_settings, parsed
from shardbeam.errors import ShardbeamError
from shardbeam.settings import Settings
from shardbeam.settings.values import parse_size, parse_splits, whole_number
from shardbeam.units import plural

if TYPE_CHECKING:
    from shardbeam.io.storage import Location
    from shardbeam.io.store import Tree


def _show(result: dict[str, Any], describe: Callable[[Any], str], arguments: Namespace) -> None:
    print(json.dumps(result, indent=2) if arguments.json else describe(result))


def _run(
    source: "Location | Tree", settings: Settings, arguments: Namespace, beams: list[str]
) -> None:
    from shardbeam.beam_jobs.convert import run_conversion
    from shardbeam.cli.progress import show_progress
    from shardbeam.cli.startup import load_beam

    with show_progress(arguments.dry_run) as monitor:
        _, summary = run_conversion(
            source, arguments.output, settings, beams, monitor, arguments.dry_run, load_beam
        )
    _show(summary, text.describe_summary, arguments)


def convert(arguments: Namespace, beams: list[str]) -> None:
    _run(arguments.source, Settings(**given_settings(arguments)), arguments, beams)


def inspect(arguments: Namespace, beams: list[str]) -> None:
    settings = Settings(**given_settings(arguments))
    from shardbeam.report.inspect import inspect

    _show(inspect(arguments.path, settings, by_name(beams)), text.describe_contents, arguments)


def verify(arguments: Namespace, beams: list[str]) -> None:
    from shardbeam.dataset.manifest import count_records
    from shardbeam.dataset.verify import verify
    from shardbeam.io.storage import open_store

    store = open_store(arguments.dataset, by_name(beams))
    manifest, problems = verify(store)
    for problem in problems:
        print(problem, file=sys.stderr)
    if problems:
        raise ShardbeamError(
            f"{store.url} has {plural(len(problems), 'problem')}; repeating the conversion"
            " repairs missing and damaged files."
        )
    print(f"{store.url} is whole: {plural(count_records(manifest), 'record')} checked.")


def report(arguments: Namespace, beams: list[str]) -> None:
    from shardbeam.io.storage import open_parent
    from shardbeam.reading.dataset import open_dataset
    from shardbeam.report.report import render_report

    options = by_name(beams)
    store, name = open_parent(arguments.output, options)
    store.write(name, render_report(open_dataset(arguments.dataset, **options), options).encode())
    print(f"Wrote {store.locate(name)}")


def sprite_import(arguments: Namespace, beams: list[str]) -> None:
    counts = functools.partial(parse_splits, amount=whole_number(0, sys.maxsize))
    shape = parsed("shape", arguments.shape, parse_size)
    splits = parsed("split", arguments.counts, counts) if arguments.counts else None
    from shardbeam.beam_jobs.placement import refuse_local_paths
    from shardbeam.catalog.sprites import LAYOUT, open_sprite

    refuse_local_paths(by_name(beams), arguments.image, arguments.labels)
    sprite = open_sprite(arguments.image, arguments.labels, shape, splits, by_name(beams))
    classes = range(sprite.read_labels().shape[1])
    own = {"size": shape, "channels": sprite.rows.shape[2], "encoding": "png", "classes": classes}
    _run(sprite, Settings(**{**own, **given_settings(arguments)}, pattern=LAYOUT), arguments, beams)


def sprite_export(arguments: Namespace, beams: list[str]) -> None:
    from shardbeam.io.storage import open_store
    from shardbeam.reading.dataset import open_dataset
    from shardbeam.reading.sprite_export import export_sprite

    options = by_name(beams)
    output = open_store(arguments.output, options)
    description = export_sprite(open_dataset(arguments.dataset, **options), output)
    print(f"Wrote a sprite of {plural(description['count'], 'image')} to {output.url}")


def transform(arguments: Namespace, beams: list[str]) -> None:
    from shardbeam.beam_jobs.transform import run_transform
    from shardbeam.cli.startup import quieten_tensorflow

    quieten_tensorflow()
    paths = arguments.dataset, arguments.output, arguments.module_file
    print(text.describe_transform(run_transform(*paths, beams, arguments.overwrite)))
