"""Drawn images, and ways to run shardbeam and to look at what it wrote."""

import io
import json
import os
import re
import subprocess
import sys
import time
import zlib
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageCms, ImageOps

import shardbeam
from shardbeam.beam_jobs.convert import Conversion, run_conversion
from shardbeam.conversion.progress import Progress
from shardbeam.pixels import cpu
from shardbeam.pixels.arrays import to_stored
from shardbeam.settings.options import parse_settings

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
COMMAND = [sys.executable, "-m", "shardbeam"]
posix = pytest.mark.skipif(os.name != "posix", reason="its set-up needs links, signals or a shell")


def picture(seed=0, size=(64, 48), detail=6):
    """A smooth picture with no symmetry. `size` is width, height."""
    cells = np.random.default_rng(seed).integers(0, 256, (detail, detail, 3), dtype=np.uint8)
    return Image.fromarray(cells).resize(size, Image.Resampling.BICUBIC)


def encoded(image, kind="JPEG", **options):
    file = io.BytesIO()
    image.save(file, kind, **options)
    return file.getvalue()


def put(root, name, data=None):
    """Writes a file; by default a JPEG that no other name has."""
    path = Path(root, name)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(encoded(picture(zlib.crc32(ascii(name).encode()))) if data is None else data)
    return path


def make_tree(root, counts):
    for folder, count in counts.items():
        for number in range(count):
            put(root, f"{folder}/{number}.jpg")
    return root


def summary_of(source, output, dry_run=False, **settings):
    conversion = Conversion(source, output, parse_settings(settings), dry_run=dry_run)
    return run_conversion(conversion, Progress(), owns_process=False).summary


def convert_items(items, source, output, **settings):
    """Runs a pipeline of these Items, and returns its counters."""
    import apache_beam as beam

    from shardbeam.beam_jobs.running import run_pipeline

    convert = shardbeam.ImagesToTFRecords(source, output, **settings)
    return run_pipeline([], lambda root: root | beam.Create(items) | convert)


def cli(*arguments, **options):
    command = [*COMMAND, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=300, **options)


def failure(result, status=1):
    """The sentence that a failed command ends with."""
    assert result.returncode == status, result.stderr
    assert "Traceback" not in result.stderr
    return result.stderr.splitlines()[-1]


def contents(folder):
    files = (path for path in Path(folder).rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


def labels(output):
    """Each record's split, label and class name, by path."""
    dataset = shardbeam.open_dataset(output)
    return {r.path: (s, r.label, r.name) for s in dataset.splits for r in dataset.records(s)}


def rejected(output):
    lines = Path(output, "rejected.jsonl").read_bytes().splitlines()
    return {row["path"]: row["reason"] for row in map(json.loads, lines)}


def render(data, **options):
    settings = shardbeam.Settings(**options)
    return to_stored(cpu.render(cpu.open_file(data, settings), settings).pixels, settings.channels)


def as_shown(data):
    """Pillow's reading of a file: whole, upright, in sRGB and on white."""
    image = Image.open(io.BytesIO(data))
    image = ImageOps.exif_transpose(image)
    profile = image.info.get("icc_profile")
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    image = image if image.mode in ("L", "CMYK") else image.convert("RGB")
    if profile and profile[16:20] == {"L": b"GRAY", "CMYK": b"CMYK", "RGB": b"RGB "}[image.mode]:
        srgb = ImageCms.createProfile("sRGB")
        image = ImageCms.profileToProfile(image, io.BytesIO(profile), srgb, outputMode="RGB")
    return image.convert("RGB")


def reference(data, size=(224, 224)):
    return ImageOps.fit(as_shown(data), size, Image.Resampling.BICUBIC)


def psnr(ours, theirs):
    ours, theirs = np.atleast_3d(np.asarray(ours, float)), np.atleast_3d(np.asarray(theirs, float))
    assert ours.shape == theirs.shape
    return 10 * np.log10(255**2 / max(np.mean((ours - theirs) ** 2), 1e-5))


def blocks_in(page, language):
    return "\n".join(re.findall(rf"```{language}\n(.*?)```", page.read_text("utf-8"), re.DOTALL))


def wait_for(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.02)
    return result


def portable_part(files):
    """A dataset's files, less what tells where its source was."""
    kept = {name: data for name, data in files.items() if not name.startswith("_index/")}
    return {**kept, "manifest.json": {**json.loads(files["manifest.json"]), "source": None}}
