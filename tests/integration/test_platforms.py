"""The package installs with no compiler on other platforms than this one."""

import subprocess

import pytest
from helpers import ROOT
from servers import tool

# Beam pins a release of this that has no wheel. It is pure Python, so it needs no compiler.
PURE_PYTHON = "google-apitools"


@pytest.mark.parametrize("python", ["3.11", "3.12", "3.13"])
@pytest.mark.parametrize(
    ("platform", "has_resizer"),
    [
        ("aarch64-manylinux_2_28", False),
        ("x86_64-manylinux_2_28", True),
        ("aarch64-apple-darwin", True),
        ("x86_64-pc-windows-msvc", True),
    ],
)
def test_every_dependency_has_a_wheel(platform, has_resizer, python):
    command = [
        *(tool("uv"), "pip", "compile", "pyproject.toml", "--extra=heic", "--no-annotate"),
        *(f"--python-platform={platform}", f"--python-version={python}"),
        *("--only-binary=:all:", f"--no-binary={PURE_PYTHON}"),
    ]
    result = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert ("cykooz-resizer==" in result.stdout) == has_resizer
