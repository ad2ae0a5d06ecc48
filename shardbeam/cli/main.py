"""The program: runs a command, and turns its failure into a sentence and an exit status."""

import sys
from collections.abc import Sequence
from typing import NoReturn

from shardbeam.cli import commands
from shardbeam.cli.parser import parse
from shardbeam.cli.text import printable
from shardbeam.errors import MEMORY_SHORTAGE, ShardbeamError, UsageError, explain_os_error


def main(argv: Sequence[str]) -> int:
    """Runs a command, and returns its exit status."""
    try:
        arguments, beam_arguments = parse(argv)
        getattr(commands, arguments.command.replace(" ", "_"))(arguments, beam_arguments)
    except (ShardbeamError, OSError) as error:
        message = explain_os_error(error) if isinstance(error, OSError) else error
        print(printable(f"shardbeam: {message}"), file=sys.stderr)
        return 2 if isinstance(error, UsageError) else 1
    except (MemoryError, RuntimeError) as error:
        if isinstance(error, RuntimeError) and not MEMORY_SHORTAGE.search(str(error)):
            raise
        print("shardbeam: This machine is short of memory; free some.", file=sys.stderr)
        return 1
    except KeyboardInterrupt as stop:
        advice = str(stop) or "run the same command to carry on"
        print(f"shardbeam: Interrupted; {advice}.", file=sys.stderr)
        return 130
    return 0


def run() -> NoReturn:
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    sys.exit(main(sys.argv[1:]))
