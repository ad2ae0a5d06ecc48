"""The command line's grammar."""

import argparse
import dataclasses
from collections.abc import Sequence
from typing import Any, NoReturn

from shardbeam import __version__
from shardbeam.beam_jobs.options import beam_flag, beam_flags
from shardbeam.errors import UsageError
from shardbeam.settings import Settings, flag, switch

_BEAM_NOTE = "Beam's pipeline options, such as --runner, are passed on. Options take - or _."


_STORAGE = ("s3", "aws", "no_auth", "no-auth")


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message[0].upper()}{message[1:]}; see `{self.prog} --help`.")


def _add_settings(command: argparse.ArgumentParser) -> None:
    for field in dataclasses.fields(Settings):
        text = field.metadata["help"]
        if field.metadata["parse"] is switch:
            command.add_argument(flag(field.name), action="store_true", help=text)
        else:
            text += "" if field.default is None else f" (default: {field.default})"
            command.add_argument(flag(field.name), metavar=field.metadata["metavar"], help=text)


def _build() -> tuple[argparse.ArgumentParser, dict[str, argparse.ArgumentParser]]:
    parser = _Parser(prog="shardbeam", description="Folders of images in, TFRecords out.")
    parser.add_argument("--version", action="version", version=f"shardbeam {__version__}")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)

    def add(name: str, text: str, beam: bool = False, **paths: str) -> argparse.ArgumentParser:
        epilog = _BEAM_NOTE if beam else None
        command = commands.add_parser(
            name, help=text, description=text, epilog=epilog, allow_abbrev=False
        )
        for path, meaning in paths.items():
            command.add_argument(path, metavar=path.upper(), help=meaning)
        return command

    convert = add(
        "convert",
        "Convert images into a dataset, or bring the dataset up to date.",
        beam=True,
        source="a folder, or a quoted glob",
        output="the dataset's folder",
    )
    _add_settings(convert)
    convert.add_argument("--dry-run", action="store_true", help="plan only; write nothing")
    convert.add_argument("--json", action="store_true", help="print the summary as JSON")

    add("verify", "Check every file of a dataset against its manifest.", dataset="its folder")
    return parser, dict(commands.choices)


def _is_true(name: str, value: str) -> bool:
    try:
        return switch(value)
    except ValueError as error:
        raise UsageError(f"{flag(name)} cannot be {value!r}: {error}.") from None


def parse(argv: Sequence[str]) -> tuple[argparse.Namespace, list[str]]:
    """Returns our arguments, and Beam's in Beam's spelling."""
    parser, commands = _build()
    if not argv or argv[0] not in commands:
        return parser.parse_args(argv), []
    command = commands[argv[0]]
    known = command._option_string_actions
    ours: list[str] = []
    beams: list[str] = []
    words = iter(argv[1:])
    for word in words:
        name, equals, value = word[2:].partition("=")
        if word == "--":
            ours += [word, *words]
        elif not word.startswith("--"):
            ours.append(word)
        elif flag(name) in known and known[flag(name)].nargs == 0 and equals:
            ours += [flag(name)] if _is_true(name, value) else []  # As templates write switches.
        elif flag(name) in known or not (command.epilog == _BEAM_NOTE or name.startswith(_STORAGE)):
            ours.append(flag(name) + equals + value)
        else:
            option = beam_flag(name, known)
            if beam_flags()[option] and not equals:
                equals, value = "=", next(words, "--")
                if value.startswith("--"):
                    command.error(f"argument {option}: expected one argument")
            beams.append(option + equals + value)
    return command.parse_args(ours, argparse.Namespace(command=argv[0])), beams


def settings_of(arguments: argparse.Namespace) -> Settings:
    given: dict[str, Any] = vars(arguments)
    return Settings(
        **{f.name: given[f.name] for f in dataclasses.fields(Settings) if f.name in given}
    )
