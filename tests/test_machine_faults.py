"""A fault of the machine fails the job, and is never the file's reason."""

import subprocess
import sys

import numpy as np
import pytest
from helpers import encoded, picture, put
from test_formats import ADOBE, heic
from test_jpeg2000 import codestream
from test_tiff import write

RENDER = """
import pathlib, sys
import shardbeam
from shardbeam.pixels import cpu, encode

def outcome(data):
    settings = shardbeam.Settings(encoding="png")
    try:
        encode.encode_pixels(cpu.render(cpu.open_file(data, settings), settings).pixels, settings)
    except (shardbeam.ShardbeamError, MemoryError) as error:
        return f"{'MemoryError' if isinstance(error, MemoryError) else repr(error)}"
    return "converted"

files = [pathlib.Path(path).read_bytes() for path in sys.argv[1:]]
"""
UNDER_LIMITS = """
import os, resource
assert outcome(files[0]) == "converted"  # A small one, which loads the libraries.
ballast = [bytearray(32_000) for _ in range(3000)]  # Fills the gaps in the heap.
for spare_mb in (1, 2, 4, 6, 8, 11, 14, 18, 22, 27, 33, 40, 50, 65, 1000):
    if not os.fork():
        used = int(pathlib.Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (used + (spare_mb << 20),) * 2)
        print(outcome(files[1]), flush=True)
        os._exit(0)
    if os.WIFSIGNALED(status := os.wait()[1]):  # The file would be blamed for a crash.
        print(f"died of signal {os.WTERMSIG(status)} at {spare_mb} MB", flush=True)
"""
WRITERS = {
    "JPEG": encoded,
    "progressive JPEG": lambda image: encoded(image, progressive=True),
    "CMYK JPEG": lambda image: encoded(image.convert("CMYK"), progressive=True),
    "PNG": lambda image: encoded(image, "PNG", compress_level=1),
    "16-bit PNG": lambda image: encoded(image.convert("L").convert("I;16"), "PNG"),
    "WebP": lambda image: encoded(image, "WEBP", method=0),
    "lossless WebP": lambda image: encoded(image, "WEBP", lossless=True, method=0, quality=0),
    "AVIF": lambda image: encoded(image, "AVIF", speed=10),
    "HEIC": heic,
    "GIF": lambda image: encoded(image.convert("L"), "GIF"),
    "TIFF": lambda image: write(np.asarray(image), compression="lzw", rowsperstrip=9999),
    "deep TIFF": lambda image: write(np.asarray(image) * np.uint16(257), compression="zlib"),
    "JPEG in TIFF": lambda image: write(np.asarray(image), compression="jpeg", rowsperstrip=9999),
    "JPEG 2000": lambda image: codestream(np.asarray(image)),
}


def outcomes(script, folder, *files):
    paths = [put(folder, str(number), data) for number, data in enumerate(files)]
    command = [sys.executable, "-c", script, *paths]
    return subprocess.check_output(command, text=True, timeout=120).splitlines()


@pytest.mark.skipif(sys.platform != "linux", reason="it limits the address space")
@pytest.mark.parametrize("kind", WRITERS)
def test_short_memory(kind, tmp_path, monkeypatch):
    monkeypatch.setenv("OPENBLAS_NUM_THREADS", "1")
    monkeypatch.setenv("MALLOC_MMAP_THRESHOLD_", "65536")  # No freed memory is kept.
    monkeypatch.setenv("MALLOC_ARENA_MAX", "1")
    files = [WRITERS[kind](picture(1, size, 2)) for size in [(64, 48), (1600, 1200)]]
    assert set(outcomes(RENDER + UNDER_LIMITS, tmp_path, *files)) == {"MemoryError", "converted"}


@pytest.mark.parametrize(
    ("module", "data"),
    [
        ("PIL._webp", encoded(picture(), "WEBP")),
        ("PIL._avif", encoded(picture(), "AVIF")),
        ("PIL._imagingcms", encoded(picture(), icc_profile=ADOBE)),
        ("tifffile", encoded(picture(), "TIFF")),
        ("imagecodecs", encoded(picture().convert("RGBA"), "TIFF", compression="tiff_lzw")),
        ("imagecodecs._imcd", encoded(picture().convert("RGBA"), "TIFF", compression="tiff_lzw")),
        ("imagecodecs._jpeg2k", encoded(picture(), "JPEG2000")),
        ("imagecodecs._png", encoded(picture().convert("L").convert("I;16"), "PNG")),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_missing_codec(module, data, tmp_path):
    script = f"import sys; sys.modules[{module!r}] = None{RENDER}print(outcome(files[0]))"
    (result,) = outcomes(script, tmp_path, data)
    assert result.startswith("ShardbeamError(") and "reinstall" in result
