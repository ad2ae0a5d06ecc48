"""Kinds of image file, drawn here, each with its right pixels or its reason."""

import io
import struct
import subprocess
import sys
import zlib

import numpy as np
import png
import pytest
from helpers import (
    COMMAND,
    cli,
    encoded,
    failure,
    labels,
    picture,
    posix,
    psnr,
    put,
    rejected,
    render,
)
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageCms

import shardbeam
from shardbeam.errors import BadImageError
from shardbeam.pixels.formats import MAX_FILE_BYTES

PHOTO = picture(1, (160, 120))
JPEG = encoded(PHOTO, quality=95)
SCAN = JPEG.index(b"\xff\xda")
ODD_JPEGS = {
    "stray bytes": JPEG.replace(b"\xff\xdb", b"\0\0\0\xff\xdb", 1),
    "a new JFIF version": JPEG.replace(b"JFIF\0\1", b"JFIF\0\2"),
    "zeros for scan parameters": JPEG[: SCAN + 11] + b"\0\0\0" + JPEG[SCAN + 14 :],
    "an unknown transform": JPEG[:2] + b"\xff\xee\0\x0eAdobe\0d\0\0\0\0\7" + JPEG[20:],
}


def heic(image):
    import pillow_heif

    file = io.BytesIO()
    pillow_heif.from_pillow(image).save(file, quality=95)
    return file.getvalue()


def write_png(rows, **options):
    file = io.BytesIO()
    png.Writer(2, 1, **options).write(file, rows)
    return file.getvalue()


def test_every_format_converts_whatever_its_name(tmp_path, out):
    def second():
        return {"save_all": True, "append_images": [picture(2, PHOTO.size)]}

    files = {
        "plain.JPG": JPEG,
        "web.jfif": JPEG,
        "no extension": JPEG,
        "odd.jpg_large": JPEG,
        "progressive.jpeg": encoded(PHOTO, progressive=True, quality=95),
        "cmyk.jpg": encoded(PHOTO.convert("CMYK"), quality=95),
        "stereo.mpo": encoded(PHOTO, "MPO", quality=95, **second()),
        "really-png.jpg": encoded(PHOTO, "PNG"),
        "really-bmp.jpg": encoded(PHOTO, "BMP"),
        "moving.png": encoded(PHOTO, "PNG", **second()),
        "moving.webp": encoded(PHOTO, "WEBP", lossless=True, **second()),
        "moving.Gif": encoded(PHOTO, "GIF", **second()),
        "pages.tif": encoded(PHOTO, "TIFF", **second()),
        "a.ppm": encoded(PHOTO, "PPM"),
        "a.jp2": encoded(PHOTO, "JPEG2000"),
        "a.avif": encoded(PHOTO, "AVIF", quality=95),
        "phone.HEIC": heic(PHOTO),
        "trailer.jpg": JPEG + b"video" * 100,
        **{f"{oddity}.jpg": data for oddity, data in ODD_JPEGS.items()},
        "stray-at-end.jpg": JPEG[:-2] + b"\1" * 40 + JPEG[-2:],
    }
    for name, data in files.items():
        put(tmp_path / "s", name, data)
    shardbeam.convert(tmp_path / "s", out, mode="keep", encoding="raw")
    scores = {r.path: psnr(r.image, PHOTO) for r in shardbeam.open_dataset(out).records()}
    assert scores.keys() == files.keys()
    assert scores.pop("moving.Gif") > 25  # Dithered.
    assert min(scores.values()) > 35, scores


def test_heic_without_its_extra_stops_the_job(source, out, tmp_path, monkeypatch):
    put(source, "train/cat/phone.jpg", heic(PHOTO))
    put(tmp_path, "hide/pillow_heif.py", b"raise ImportError")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "hide"))
    message = failure(cli("convert", source, out))
    assert "phone.jpg" in message and "pip install pillow-heif" in message
    assert not (out / "manifest.json").exists()


def flipped(data, at):
    return data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :]


BAD = {
    "half a JPEG": (JPEG[:2000], "truncated JPEG"),
    "half a JPEG, with an end marker": (JPEG[:2000] + b"\xff\xd9", "truncated JPEG"),
    "half a JPEG with stray bytes": (
        JPEG.replace(b"\xff\xdb", b"\0\xff\xdb", 1)[:2000],
        "truncated",
    ),
    **{
        f"half a JPEG with an end marker and {oddity}": (data[:2000] + b"\xff\xd9", "truncated")
        for oddity, data in ODD_JPEGS.items()
    },
    "half a progressive JPEG": (encoded(PHOTO, progressive=True)[:1500], "truncated JPEG"),
    "half a CMYK JPEG": (encoded(PHOTO.convert("CMYK"))[:2000] + b"\xff\xd9", "truncated JPEG"),
    "a JPEG's first bytes": (JPEG[:30], "JPEG"),
    **{
        f"half a {kind}": (encoded(PHOTO, kind)[: len(encoded(PHOTO, kind)) // 2], kind)
        for kind in ("PNG", "GIF", "BMP", "TIFF", "WEBP", "PPM", "AVIF", "JPEG2000")
    },
    "a PNG with a wrong CRC": (flipped(encoded(PHOTO, "PNG"), -14), "fails its CRC"),
    "HTML": (b"\xef\xbb\xbf\n<html>Not found</html>", "HTML"),
    "LFS": (b"version https://git-lfs.github.com/spec/v1\noid sha256:0\n", "git lfs pull"),
    "PostScript": (encoded(PHOTO, "EPS"), "not an image in a supported format"),
    "floats past 1": (encoded(Image.new("F", (2, 2), 300), "TIFF"), "from 300 to 300.*--range"),
}


@pytest.mark.parametrize("case", BAD)
def test_bad_files_get_a_reason(case):
    with pytest.raises(BadImageError, match=BAD[case][1]):
        render(BAD[case][0])


SEEDS = [
    encoded(picture(1, (24, 16)), kind)
    for kind in ("JPEG", "PNG", "GIF", "BMP", "TIFF", "WEBP", "PPM", "JPEG2000")
]


@pytest.mark.filterwarnings("ignore")
@given(st.sampled_from(SEEDS), st.integers(0, 250), st.binary(min_size=1, max_size=2))
def test_a_mangled_file_converts_or_is_rejected(data, at, junk):
    try:
        assert render(data[:at] + junk + data[at + len(junk) :], size=8).shape == (8, 8, 3)
    except BadImageError as reason:
        assert str(reason)


def exif_with(kind, count, value):
    return b"Exif\0\0II*\0" + struct.pack("<IHHHI4sI", 8, 1, 274, kind, count, value, 0)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP"])
@pytest.mark.parametrize(
    "metadata",
    [
        {"exif": exif_with(3, 1, b"\0\0\0\0")},
        {"exif": exif_with(3, 1, b"\x63\0\0\0")},
        {"exif": exif_with(2, 4, b"six\0")},
        {"exif": exif_with(3, 9999, b"\xff\xff\xff\x7f")},
        {"exif": b"Exif\0\0nonsense"},
        {"exif": b"Exif\0\0II*\0\xff\xff\xff\xff"},
        {"icc_profile": b"nonsense"},
        {"icc_profile": ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()[:200]},
        {"icc_profile": ImageCms.ImageCmsProfile(ImageCms.createProfile("LAB")).tobytes()},
    ],
)
def test_broken_metadata_does_not_spoil_a_picture(kind, metadata):
    assert np.array_equal(render(encoded(PHOTO, kind, **metadata)), render(encoded(PHOTO, kind)))


def chunk(kind, data, crc_error=0):
    return len(data).to_bytes(4) + kind + data + (zlib.crc32(kind + data) ^ crc_error).to_bytes(4)


@pytest.mark.parametrize("at", [33, -12], ids=["before the pixels", "after them"])
@pytest.mark.parametrize(
    ("extra", "turned"),
    [
        (chunk(b"zTXt", b"History\0\0" + zlib.compress(b"x" * 2**21)), False),
        (chunk(b"tEXt", b"Comment\0hello", crc_error=1), False),
        (chunk(b"iCCP", b"name\0\7nonsense"), False),
        (chunk(b"iCCP", b"name\0\0" + zlib.compress(b"x" * 2**21)), False),
        (chunk(b"eXIf", exif_with(3, 1, b"\3")[6:], crc_error=1), False),
        (chunk(b"eXIf", exif_with(3, 1, b"\3")[6:]), True),
    ],
    ids=["long text", "bad text", "bad profile", "long profile", "bad EXIF", "EXIF"],
)
def test_a_pngs_other_chunks_do_not_spoil_it(extra, turned, at):
    data = encoded(PHOTO, "PNG")
    assert np.array_equal(
        render(data[:at] + extra + data[at:], mode="keep"), PHOTO.rotate(180 * turned)
    )


@pytest.mark.parametrize("mode", ["L", "RGB", "RGBA"])
@pytest.mark.parametrize("interlace", [False, True])
def test_the_quick_png_decoder_agrees_with_pillow(mode, interlace, monkeypatch):
    values = np.random.default_rng(0).integers(0, 256, (13, 17 * len(mode)), dtype=np.uint8)
    writer = png.Writer(17, 13, greyscale=mode == "L", alpha=mode == "RGBA", interlace=interlace)
    writer.write(file := io.BytesIO(), values.tolist())
    with monkeypatch.context() as patch:
        patch.setattr("PIL.PngImagePlugin.PngImageFile.load", pytest.fail)
        quick = render(file.getvalue(), mode="keep")
    monkeypatch.setattr("shardbeam.pixels.png._QUICK_PIXELS", 0)
    assert np.array_equal(quick, render(file.getvalue(), mode="keep"))


def icc(space, tags):
    table, body = b"", b""
    for name, data in tags.items():
        table += struct.pack(">4sII", name, 132 + 12 * len(tags) + len(body), len(data))
        body += data
    size = 132 + len(table) + len(body)
    header = struct.pack(">I4xI4s4s4s12x4s", size, 0x2100000, b"mntr", space, b"XYZ ", b"acsp")
    return (
        header.ljust(68, b"\0")
        + xyz(0.9642, 1, 0.8249)[8:].ljust(60, b"\0")
        + struct.pack(">I", len(tags))
        + table
        + body
    )


def xyz(*values):
    return struct.pack(">4s4x3i", b"XYZ ", *(round(value * 65536) for value in values))


def gamma(value):
    return struct.pack(">4s4xIH2x", b"curv", 1, round(value * 256))


def rgb_profile(*primaries):
    tags = {c + b"XYZ": xyz(*p) for c, p in zip((b"r", b"g", b"b"), primaries, strict=True)}
    return icc(b"RGB ", {**tags, **{c + b"TRC": gamma(2.2) for c in (b"r", b"g", b"b")}})


ADOBE = rgb_profile((0.6097, 0.3111, 0.0195), (0.2053, 0.6257, 0.0609), (0.1492, 0.0632, 0.7446))
P3 = rgb_profile((0.5151, 0.2412, -0.0011), (0.2920, 0.6922, 0.0419), (0.1571, 0.0666, 0.7841))


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "TIFF"])
@pytest.mark.parametrize(
    ("profile", "stored", "shown"),
    [
        (ADOBE, (100, 150, 100), (66, 151, 97)),
        (P3, (200, 100, 100), (216, 92, 97)),
        (icc(b"GRAY", {b"kTRC": gamma(1)}), 128, (188, 188, 188)),
    ],
    ids=["Adobe RGB", "P3", "linear grey"],
)
def test_profiles_are_converted_or_ignored(kind, profile, stored, shown):
    data = encoded(
        Image.new("L" if stored == 128 else "RGB", (9, 9), stored), kind, icc_profile=profile
    )
    assert np.abs(render(data)[0, 0] - np.array(shown)).max() <= 2
    assert np.abs(render(data, color_profile="ignore")[0, 0] - np.array(stored)).max() <= 1


@pytest.mark.parametrize(
    ("rows", "options", "shown"),
    [
        ([[0, 0, 0, 0, 0, 0, 0, 128]], {"greyscale": False, "alpha": True}, [255, 127]),
        ([[9, 0, 9, 255]], {"greyscale": True, "alpha": True}, [255, 9]),
        ([[0, 1]], {"palette": [(5, 5, 5, 0), (7, 7, 7, 255)]}, [255, 7]),
        ([[5, 5, 5, 7, 7, 7]], {"greyscale": False, "transparent": (5, 5, 5)}, [255, 7]),
        ([[5, 7]], {"greyscale": True, "transparent": 5}, [255, 7]),
        ([[1, 2]], {"greyscale": True, "bitdepth": 2, "transparent": 1}, [255, 170]),
        ([[0, 1]], {"greyscale": True, "bitdepth": 1, "transparent": 1}, [0, 255]),
        ([[300, 32896]], {"greyscale": True, "bitdepth": 16}, [1, 128]),
        ([[300, 32896]], {"greyscale": True, "bitdepth": 16, "transparent": 300}, [255, 128]),
        ([[0, 0, 32896, 65535]], {"greyscale": True, "bitdepth": 16, "alpha": True}, [255, 128]),
        (
            [[600] * 3 + [32896] * 3],
            {"greyscale": False, "bitdepth": 16, "transparent": (600,) * 3},
            [255, 128],
        ),
    ],
)
def test_transparency_is_white_and_depth_is_scaled(rows, options, shown):
    assert render(write_png(rows, **options), mode="keep")[0].tolist() == [[v] * 3 for v in shown]


@pytest.mark.parametrize(
    "data",
    [
        encoded(Image.new("I;16", (2, 2), 32896), "TIFF"),
        encoded(Image.new("F", (2, 2), 0.502), "TIFF"),
        b"P5 1 1 1023\n" + struct.pack(">H", 513),
    ],
)
def test_other_deep_greys_are_scaled(data):
    assert np.unique(render(data)).tolist() == [128]


def test_no_metadata_is_carried_over(tmp_path, out):
    put(
        tmp_path,
        "s/a.jpg",
        encoded(PHOTO, icc_profile=ADOBE, exif=exif_with(3, 1, b"\6"), comment="secret"),
    )
    for encoding in "jpeg", "png":
        shardbeam.convert(
            tmp_path / "s", out, encoding=encoding, compression="none", overwrite=True
        )
        (data,) = (path.read_bytes() for path in (out / "train").iterdir())
        assert not any(mark in data for mark in (b"Exif", b"eXIf", b"ICC_", b"iCCP", b"secret"))


@posix
def test_giants_are_refused_from_the_header_under_a_memory_cap(source, out):
    header = b"IHDR" + struct.pack(">II5B", 100_000, 100_000, 8, 2, 0, 0, 0)
    small = encoded(PHOTO, "PNG")
    put(
        source,
        "train/cat/a.png",
        small[:12] + header + struct.pack(">I", zlib.crc32(header)) + small[33:],
    )
    size_at = JPEG.index(b"\xff\xc0") + 5
    put(source, "train/cat/b.jpg", JPEG[:size_at] + b"\xf0\0\xf0\0" + JPEG[size_at + 4 :])
    gif = encoded(PHOTO, "GIF", disposal=2)
    put(source, "train/cat/c.gif", gif.replace(struct.pack("<HH", *PHOTO.size), b"\xff" * 4))
    with put(source, "train/cat/d.jpg").open("r+b") as file:
        file.truncate(MAX_FILE_BYTES + 1)
    capped = ["bash", "-c", 'ulimit -d 1500000 && exec "$@"', "-", *COMMAND]
    subprocess.run([*capped, "convert", source, out, "--workers=2"], check=True)
    assert list(rejected(out).values()) == [
        *["more pixels than the limit of 268,435,456"] * 3,
        "larger than the limit of 1,073,741,824 bytes",
    ]


def test_very_large_images_convert_one_at_a_time(tmp_path, out, monkeypatch):
    put(tmp_path, "s/phone.jpg", encoded(Image.new("L", (16_320, 12_240), 90)))
    scan = encoded(Image.new("L", (9000, 8000), 90), "PNG", compress_level=1)
    for number in range(4):
        put(tmp_path, f"s/{number}.png", scan)
    hook = f"""
import os, time
from PIL import PngImagePlugin
load = PngImagePlugin.PngImageFile.load_prepare
def load_alone(image):
    os.mkdir({str(tmp_path / "busy")!r})
    time.sleep(0.3)
    os.rmdir({str(tmp_path / "busy")!r})
    load(image)
PngImagePlugin.PngImageFile.load_prepare = load_alone
"""
    put(tmp_path, "hook/sitecustomize.py", hook.encode())
    monkeypatch.setattr(sys, "path", [str(tmp_path / "hook"), *sys.path])
    shardbeam.convert(tmp_path / "s", out, workers=4)
    assert len(labels(out)) == 5
