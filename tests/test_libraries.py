"""Each native library does what its plain alternative would, and the tables are whole."""

import importlib.metadata
import io
import re
import subprocess
import sys
import tomllib
import typing
import zlib

import google_crc32c
import msgspec
import numpy as np
import pytest
import xxhash
from helpers import ROOT, encoded, picture, psnr, put, render
from isal import isal_zlib
from PIL import Image

import shardbeam
from shardbeam.beam_jobs import shipping
from shardbeam.pixels import formats, resample
from shardbeam.pixels.arrays import to_pixels, to_stored
from shardbeam.pixels.encode import channel_sums, decode_stored, encode_pixels
from shardbeam.pixels.encodings import ENCODINGS
from shardbeam.pixels.platforms import has_simd_resizer
from shardbeam.settings.options import OPTIONS

DEPENDENCIES = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
NATIVE = (
    "cykooz.resizer google-crc32c imagecodecs isal kornia-rs msgspec obstore simplejpeg xxhash"
).split()
needs_resizer = pytest.mark.skipif(not has_simd_resizer(), reason="cykooz.resizer is absent")


def python(script):
    return subprocess.check_output([sys.executable, "-c", script], text=True).strip()


@pytest.mark.parametrize("name", NATIVE)
def test_a_native_library_has_an_upper_bound(name):
    (requirement,) = (need for need in DEPENDENCIES if re.match(rf"{name}\W", need))
    assert ",<" in requirement


def test_every_choice_of_encoding_is_in_the_table():
    assert list(ENCODINGS) == OPTIONS["encoding"].metavar.split("|")


def test_the_tables_are_light_to_import():
    modules = "backends, encodings, estimates, formats, ranges"
    heavy = {"numpy", "PIL", "cykooz_resizer", "kornia_rs", "simplejpeg"}
    script = f"import sys; from shardbeam.pixels import {modules}; backends.backend_name('cpu')"
    assert python(f"{script}; print({heavy} & set(sys.modules))") == "set()"


def test_deep_pictures_are_looked_for_by_extension():
    names = ["a/b.TIF", "a.png", "a.pgm", "a.jp2", "a.jpg/scan", "a.png/b.JPG", "a.webp"]
    assert [name for name in names if not formats.may_be_deep(name)] == ["a.png/b.JPG", "a.webp"]


@pytest.mark.parametrize("name", ENCODINGS)
@pytest.mark.parametrize("mode", ["L", "RGB"])
@pytest.mark.parametrize("channels", [1, 3])
@pytest.mark.parametrize("size", [(200, 150), (101, 75)])
def test_an_encoding_reads_back_here_and_in_pillow(name, mode, channels, size):
    settings = shardbeam.Settings(encoding=name, channels=channels, quality=98)
    pixels = to_pixels(picture(1, size, 3).convert("L" if channels == 1 else mode))
    data = encode_pixels(pixels, settings)
    stored = decode_stored(data, size[::-1], settings)
    assert psnr(stored, to_stored(pixels, channels)) > (40 if name == "jpeg" else 90)
    assert ENCODINGS[name].has_header == bool(formats.identify(data))
    if ENCODINGS[name].has_header:
        assert psnr(stored, Image.open(io.BytesIO(data))) > 50


@pytest.mark.parametrize("shape", [(1, 1, 1), (257, 3, 4), (600, 5, 1)])
def test_channel_sums_are_exact(shape):
    pixels = np.random.default_rng(0).integers(250, 256, shape, np.uint8)
    wide = np.broadcast_to(pixels[..., :3], (*shape[:2], 3)).astype(int)
    assert channel_sums(pixels, 3) == (wide.sum((0, 1)).tolist(), (wide**2).sum((0, 1)).tolist())


@needs_resizer
@pytest.mark.parametrize("kind", ["PNG", "JPEG", "BMP"])
@pytest.mark.parametrize("mode", ["L", "RGB"])
@pytest.mark.parametrize("size", [(50, 31), (500, 333), (1801, 1200)], ids=str)
def test_the_resizer_agrees_with_pillow(kind, mode, size, monkeypatch):
    data = encoded(picture(1, size, 30).convert(mode), kind)
    ours = render(data, size="200x170")
    monkeypatch.setattr(resample, "_resizer", lambda: resample.resize_with_pillow)
    assert psnr(ours, render(data, size="200x170")) > 45


@needs_resizer
def test_pixels_made_without_the_resizer_have_another_name(tmp_path):
    path = put(tmp_path, "a.jpg")
    script = f"""
import pathlib, shardbeam
from shardbeam.pixels import backends, cpu
settings = shardbeam.Settings(size=20)
opened = cpu.open_file(pathlib.Path({str(path)!r}).read_bytes(), settings)
print(*map(backends.backend_name, ["cpu", "gpu"]), cpu.render(opened, settings).pixels.shape)
"""
    hide = "import sys; sys.modules['cykooz_resizer'] = None"
    assert python(script) == "cpu gpu (20, 20, 4)"
    assert python(hide + script) == "cpu-pillow gpu-pillow (20, 20, 4)"


@needs_resizer
def test_workers_are_not_asked_for_the_resizer_on_arm(monkeypatch):
    monkeypatch.setattr(importlib.metadata, "requires", lambda name: DEPENDENCIES)
    needs = [need for need in shipping._requirements([], True) if need.startswith("cykooz")]
    assert len(needs) == 2 and all("platform_machine" in need for need in needs)


def test_hashes_and_checksums_have_their_published_values():
    assert google_crc32c.implementation == "c"  # It falls back on Python, with only a warning.
    assert google_crc32c.value(b"123456789") == 0xE3069283
    assert xxhash.xxh3_64_hexdigest(b"") == "2d06800538d394c2"
    assert xxhash.xxh3_128_hexdigest(b"") == "99aa06d3014798d86001c324468d497f"


def test_zlib_reads_what_isal_writes():
    head, body = b"history", encoded(picture(), "BMP")
    deflate = isal_zlib.compressobj(1, wbits=-15, zdict=head)
    packed = deflate.compress(body) + deflate.flush(isal_zlib.Z_SYNC_FLUSH)
    assert zlib.decompressobj(-15, head).decompress(packed) == body
    joined = isal_zlib.crc32_combine(isal_zlib.crc32(head), isal_zlib.crc32(body), len(body))
    assert joined == zlib.crc32(head + body)


def test_msgspec_names_a_wrong_field_and_allows_a_new_one():
    class Split(typing.TypedDict):
        counts: list[int]

    assert msgspec.convert({"counts": [1], "new": 0}, Split) == {"counts": [1]}
    with pytest.raises(msgspec.ValidationError, match=r"counts\[0\]"):
        msgspec.convert({"counts": ["1"]}, Split)
