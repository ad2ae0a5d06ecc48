"""The commands. Each imports what it needs, so that `--help` answers at once."""

import argparse
import atexit
import contextlib
import json
import os
import sys
from collections.abc import Sequence
from typing import NoReturn

from shardbeam.beam_jobs.options import by_name
from shardbeam.cli import text
from shardbeam.cli.parser import parse, settings_of
from shardbeam.errors import ShardbeamError, UsageError, explain_os_error
from shardbeam.units import plural


def _convert(arguments: argparse.Namespace, beam_arguments: list[str]) -> None:
    settings = settings_of(arguments)
    from shardbeam.beam_jobs.convert import run_conversion
    from shardbeam.cli.progress import show_progress
    from shardbeam.cli.startup import load_beam

    with show_progress() as monitor:
        _, summary = run_conversion(
            arguments.source,
            arguments.output,
            settings,
            beam_arguments,
            monitor,
            arguments.dry_run,
            load_beam,
        )
    print(json.dumps(summary, indent=2) if arguments.json else text.describe_summary(summary))


def _verify(arguments: argparse.Namespace, beam_arguments: list[str]) -> None:
    from shardbeam.io.storage import open_store
    from shardbeam.io.verify import verify

    store = open_store(arguments.dataset, by_name(beam_arguments))
    manifest, problems = verify(store)
    for problem in problems:
        print(problem, file=sys.stderr)
    if problems:
        raise ShardbeamError(
            f"{store.url} has {plural(len(problems), 'problem')}; repeating the conversion"
            " repairs missing and damaged files."
        )
    records = sum(split["records"] for split in manifest["splits"].values())
    print(f"{store.url} is whole: {plural(records, 'record')} checked.")


_COMMANDS = {"convert": _convert, "verify": _verify}


def main(argv: Sequence[str]) -> int:
    """Runs a command, and returns its exit status."""
    try:
        arguments, beam_arguments = parse(argv)
        _COMMANDS[arguments.command](arguments, beam_arguments)
    except (ShardbeamError, OSError) as error:
        message = explain_os_error(error) if isinstance(error, OSError) else error
        print(f"shardbeam: {message}", file=sys.stderr)
        return 2 if isinstance(error, UsageError) else 1
    except KeyboardInterrupt:
        print("shardbeam: Interrupted; run the same command to carry on.", file=sys.stderr)
        return 130
    return 0


def run() -> NoReturn:
    """The program. It ends without waiting for Beam's threads, or unloading its modules."""
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    status = main(sys.argv[1:])
    atexit._run_exitfuncs()
    with contextlib.suppress(OSError):
        sys.stdout.flush()
    os._exit(status)
