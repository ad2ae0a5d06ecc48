"""Packs the running copy of shardbeam as a wheel, for workers that have their own Python."""

import base64
import hashlib
import importlib.metadata
import re
import zipfile
from collections.abc import Sequence
from pathlib import Path

import shardbeam

# The libraries whose versions decide a shard's bytes.
_CODECS = "cykooz.resizer imagecodecs isal kornia-rs pillow pillow-heif simplejpeg tifffile".split()


def _is_marked(requirement: str, name: str) -> bool:
    return requirement.startswith(name) and ";" in requirement


def _requirements(extras: Sequence[str], pin_codecs: bool) -> list[str]:
    declared = (
        need.partition("; extra == ") for need in importlib.metadata.requires("shardbeam") or []
    )
    needs = [need for need, _, extra in declared if not extra or extra.strip('"') in extras]
    for name in _CODECS if pin_codecs else ():
        # A pin must not ask for a library on a platform that does without it.
        marker = next((need[need.find(";") :] for need in needs if _is_marked(need, name)), "")
        for found in importlib.metadata.distributions(name=re.sub(r"\W", "_", name)):
            needs.append(f"{name}=={found.version}{marker}")
    return needs


def build_wheel(folder: Path, extras: Sequence[str], pin_codecs: bool) -> Path:
    """Works alike from a checkout and an installed package, with no build tool or network."""
    package, stem = Path(shardbeam.__file__).parent, f"shardbeam-{shardbeam.__version__}"
    sources = (p for p in sorted(package.rglob("*")) if p.is_file() and p.suffix != ".pyc")
    files = {path.relative_to(package.parent).as_posix(): path.read_bytes() for path in sources}
    texts = {
        "METADATA": [
            *("Metadata-Version: 2.1", "Name: shardbeam", f"Version: {shardbeam.__version__}"),
            *(f"Requires-Dist: {need}" for need in _requirements(extras, pin_codecs)),
        ],
        "WHEEL": ["Wheel-Version: 1.0", "Root-Is-Purelib: true", "Tag: py3-none-any"],
    }
    files.update({f"{stem}.dist-info/{k}": "\n".join([*v, ""]).encode() for k, v in texts.items()})
    wheel, record = folder / f"{stem}-py3-none-any.whl", f"{stem}.dist-info/RECORD"
    with zipfile.ZipFile(wheel, "w", zipfile.ZIP_DEFLATED) as archive:
        lines = []
        for name, data in files.items():
            digest = base64.urlsafe_b64encode(hashlib.sha256(data).digest()).rstrip(b"=").decode()
            archive.writestr(name, data)
            lines.append(f"{name},sha256={digest},{len(data)}\n")
        archive.writestr(record, "".join([*lines, f"{record},,\n"]))
    return wheel
