"""Prints `shardbeam/__init__.pyi`, which shows editors the keywords that `help()` shows."""

import inspect
import re
import subprocess
import sys
import textwrap

import shardbeam

HEADER = """# Written by tools/write_stub.py: run `make generated` instead of editing it.
import os
from collections.abc import Mapping, Sequence
from typing import Any, Literal
from apache_beam import PTransform
from shardbeam.io.storage import Location
from shardbeam.report.page import Page
"""


class Source(str):
    """An annotation that is printed as it is."""

    def __repr__(self):
        return re.sub(r"\b(shardbeam(\.[a-z_]+)+|typing)\.", "", self)


def as_source(annotation):
    is_text = isinstance(annotation, str)
    return Source(annotation if is_text else inspect.formatannotation(annotation))


def declare(function):
    signature = inspect.signature(function)
    parameters = [
        p if p.annotation is p.empty else p.replace(annotation=as_source(p.annotation))
        for p in signature.parameters.values()
    ]
    returns = as_source(signature.return_annotation)
    signature = signature.replace(parameters=parameters, return_annotation=returns)
    return f"def {function.__name__}{signature}:\n{docstring(function)}"


def docstring(thing):
    return textwrap.indent(f'"""{inspect.getdoc(thing)}\n"""\n', "    ")


def stub():
    imports, declarations = [], []
    for name in shardbeam.__all__:
        thing = getattr(shardbeam, name)
        if inspect.isfunction(thing) and hasattr(thing, "__signature__"):
            declarations.append(declare(thing))
        elif inspect.isclass(thing) and hasattr(thing.__init__, "__signature__"):
            constructor = textwrap.indent(declare(thing.__init__), "    ")
            declarations.append(f"class {name}(PTransform):\n{docstring(thing)}\n{constructor}")
        else:
            imports.append(f"from {thing.__module__} import {name} as {name}\n")
    text = "\n".join([HEADER + "".join(imports), "__version__: str\n", *declarations])
    for step in ["check", "--quiet", "--fix-only", "--select=I"], ["format"]:
        command = [sys.executable, "-m", "ruff", *step, "--stdin-filename=shardbeam/__init__.pyi"]
        text = subprocess.check_output(command, input=text, text=True)
    return text


if __name__ == "__main__":
    print(stub(), end="")
