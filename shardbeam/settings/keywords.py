"""Gives a public function's `**options` their real names, for `help()` and for the type stub."""

import difflib
import inspect
import textwrap
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple, TypeVar

from shardbeam.errors import UsageError
from shardbeam.settings.options import OPTIONS

_Function = TypeVar("_Function", bound=Callable[..., Any])
_LIKENESS = 0.75


class Keyword(NamedTuple):
    name: str
    accepts: str
    default: Any
    help: str


def setting_keywords(names: Iterable[str] = OPTIONS) -> list[Keyword]:
    return [Keyword(n, OPTIONS[n].accepts, OPTIONS[n].default, OPTIONS[n].help) for n in names]


STORAGE_KEYWORDS = [
    Keyword("s3_endpoint_url", "str", None, "of a server that speaks S3's protocol"),
    Keyword("s3_region_name", "str", None, "the bucket's region"),
    Keyword("s3_access_key_id", "str", None, "instead of boto3's usual credentials"),
    Keyword("s3_secret_access_key", "str", None, "goes with the key id"),
    Keyword("s3_session_token", "str", None, "goes with temporary keys"),
    Keyword("s3_verify", "bool | str", None, "whether to check certificates, or a CA bundle"),
    Keyword("s3_disable_ssl", "bool", False, "use plain HTTP"),
    Keyword("no_auth", "bool", False, "read a public bucket without credentials"),
]
"""Beam's names. Each `s3_` one may also be spelt with `aws_`."""


def is_storage_option(name: str) -> bool:
    return name.startswith(("s3_", "aws_")) or name == "no_auth"


def closest(name: str, known: Iterable[str]) -> str | None:
    """What `name` may be a typo for."""
    return next(iter(difflib.get_close_matches(name, list(known), 1, _LIKENESS)), None)


def refuse_unknown(given: Iterable[str], keywords: list[Keyword]) -> None:
    known = [keyword.name for keyword in keywords]
    takes_storage = STORAGE_KEYWORDS[0] in keywords
    for name in given:
        if name not in known and not (takes_storage and is_storage_option(name)):
            hint = f" Did you mean {meant}?" if (meant := closest(name, known)) else ""
            raise UsageError(f"There is no option {name}.{hint}")


def with_keywords(keywords: list[Keyword], rest: str = "") -> Callable[[_Function], _Function]:
    """Shows `keywords` in place of the function's last parameter, and then `**rest` if named."""

    def decorate(function: _Function) -> _Function:
        signature = inspect.signature(function)
        *parameters, options = signature.parameters.values()
        lines = []
        for name, accepts, default, text in keywords:
            annotation = f"{accepts} | None" if default is None else accepts
            parameters.append(
                inspect.Parameter(
                    name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=annotation
                )
            )
            lines += textwrap.wrap(f"{name}: {text}", 88, subsequent_indent="    ")
        if rest:
            parameters.append(options.replace(name=rest))
        function.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
        described = textwrap.indent("\n".join(lines), "    ")
        function.__doc__ = f"{inspect.cleandoc(function.__doc__ or '')}\n\nKeywords:\n{described}"
        return function

    return decorate
