"""Transparency, and what lies under it."""

import struct
import zlib

import numpy as np
import pytest
from helpers import encoded, picture, render
from PIL import Image
from test_formats import chunk
from test_ranges import deep_png

from shardbeam.errors import BadImageError
from shardbeam.pixels.decode import decode_flat

RGB = np.asarray(picture())
SHAPE = np.zeros(RGB.shape[:2], np.uint8)
SHAPE[11:13, 5:40] = 255
WRITERS = {
    "PNG": lambda rgba: encoded(Image.fromarray(rgba), "PNG"),
    "16-bit PNG": lambda rgba: deep_png(rgba.astype("u2") * 257),
    "TIFF": lambda rgba: encoded(Image.fromarray(rgba), "TIFF"),
    "WEBP": lambda rgba: encoded(Image.fromarray(rgba), "WEBP", lossless=True, exact=True),
    "JPEG2000": lambda rgba: encoded(Image.fromarray(rgba), "JPEG2000"),
}
each_format = pytest.mark.parametrize("write", WRITERS.values(), ids=WRITERS)


def glyph(level):
    return np.dstack([np.full_like(RGB, level), SHAPE])


def shown(data, background="white"):
    return render(data, mode="keep", background=background)


@each_format
def test_each_background(write):
    data, visible = write(np.dstack([RGB, SHAPE])), SHAPE[..., None] > 0
    assert np.array_equal(shown(data), np.where(visible, RGB, 255))
    assert np.array_equal(shown(data, "black"), np.where(visible, RGB, 0))
    assert np.array_equal(shown(data, "ignore"), RGB)


@each_format
@pytest.mark.parametrize("background", ["white", "black"])
def test_an_alpha_of_zeros_is_ignored(write, background):
    assert np.array_equal(shown(write(np.dstack([RGB, 0 * SHAPE])), background), RGB)


@each_format
@pytest.mark.parametrize(
    ("rgba", "background", "better"),
    [
        (glyph(255), "white", "black"),
        (glyph(250), "white", "black"),
        (glyph(0), "black", "white"),
        (glyph(0), "ignore", "white"),
        (np.dstack([RGB, SHAPE // 255]), "white", "ignore"),
    ],
)
def test_a_picture_made_blank_is_rejected(write, rgba, background, better):
    with pytest.raises(BadImageError, match=f"blank with --background {background}.* {better}"):
        shown(write(rgba), background)
    assert np.ptp(shown(write(rgba), better)) > 200


@pytest.mark.parametrize(("mode", "kind"), [("LA", "PNG"), ("P", "PNG"), ("RGBA", "GIF")])
def test_grey_and_palette_pictures_too(mode, kind):
    with pytest.raises(BadImageError, match="--background black"):
        shown(encoded(Image.fromarray(glyph(255)).convert(mode), kind))


@pytest.mark.parametrize("alpha", [0, 128, 255])
def test_a_picture_that_is_blank_anyway_converts(alpha):
    assert shown(encoded(Image.new("RGBA", (9, 9), (255, 255, 255, alpha)), "PNG")).min() == 255


def test_an_alpha_of_8_bits_in_16_is_opaque():
    data = deep_png(np.dstack([RGB, SHAPE]).astype("u2"))
    expected = np.where(SHAPE[..., None], RGB, 255)
    assert np.array_equal(render(data, mode="keep", range="0,255"), expected)


def test_apples_png():
    alpha = np.asarray(picture(2))[..., :1]
    bgra = np.dstack([RGB[..., ::-1] * (alpha / 255), alpha]).round().astype("u1")
    rows = np.pad(bgra.reshape(len(RGB), -1), ((0, 0), (1, 0)))
    data = b"".join(
        [
            b"\x89PNG\r\n\x1a\n" + chunk(b"CgBI", bytes(4)),
            chunk(b"IHDR", struct.pack(">II5B", *RGB.shape[1::-1], 8, 6, 0, 0, 0)),
            chunk(b"IDAT", zlib.compress(rows.tobytes(), wbits=-15)) + chunk(b"IEND", b""),
        ]
    )
    assert np.abs(shown(data) - (RGB * (alpha / 255) + (255 - alpha))).max() < 2


@pytest.mark.parametrize("mode", ["L", "RGB", "RGBA"])
def test_a_flat_picture_has_one_channel_or_three(mode):
    image = picture().convert(mode)
    assert np.array_equal(decode_flat(encoded(image, "PNG")), np.atleast_3d(image)[..., :3])
