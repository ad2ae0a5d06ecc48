"""Every variant of JPEG 2000 gives its picture, or a reason that names it."""

import struct

import imagecodecs
import numpy as np
import pytest
from helpers import encoded, psnr
from test_formats import ADOBE
from test_tiff import ALPHA, GREY, PHOTO, RGB, as_rgb, on_white, shown

from shardbeam.errors import BadImageError


def codestream(values, **options):
    values = np.ascontiguousarray(values[..., 0] if values.shape[2] == 1 else values)
    options = {"codecformat": "j2k", "reversible": True, "planar": False, **options}
    return imagecodecs.jpeg2k_encode(values, **options)


def box(kind, body):
    return (8 + len(body)).to_bytes(4) + kind + body


def in_boxes(values, colour, *others):
    """`colour` is the number of a colour space, or a profile."""
    colour = b"\1\0\0" + colour.to_bytes(4) if isinstance(colour, int) else b"\2\0\0" + colour
    header = box(b"ihdr", struct.pack(">IIH4B", *values.shape, 7, 7, 0, 0)) + box(b"colr", colour)
    start = box(b"jP  ", b"\r\n\x87\n") + box(b"ftyp", b"jp2 \0\0\0\0jp2 ")
    stream = codestream(values.round().astype("u1"))
    return start + box(b"jp2h", b"".join([header, *others])) + box(b"jp2c", stream)


def channels(*kinds_and_places):
    rows = [struct.pack(">3H", n, *pair) for n, pair in enumerate(kinds_and_places)]
    return box(b"cdef", len(rows).to_bytes(2) + b"".join(rows))


BANDS = {
    "grey": ([GREY], GREY),
    "grey, alpha": ([GREY, 255 * ALPHA], on_white(GREY)),
    "RGB": ([RGB], RGB),
    "RGB, alpha": ([RGB, 255 * ALPHA], on_white(RGB)),
}


@pytest.mark.parametrize("container", ["j2k", "jp2"])
@pytest.mark.parametrize("bits", [4, 8, 9, 10, 12, 16, 20])
@pytest.mark.parametrize("case", BANDS)
def test_every_depth(case, bits, container):
    bands, expected = BANDS[case]
    white = 2**bits - 1
    values = (np.dstack(bands) / 255 * white).round().astype(np.min_scalar_type(white))
    space = imagecodecs.JPEG2K.CLRSPC.SRGB if case.startswith("RGB") else None
    data = codestream(values, bitspersample=bits, codecformat=container, colorspace=space)
    assert np.abs(shown(data) - as_rgb(expected).astype(float)).max() < 2 + 255 / white


def test_the_brightest_sample_is_white():
    assert shown(codestream(np.full((8, 8, 3), 65535, "u2"))).min() == 255


@pytest.mark.parametrize("values", [GREY, RGB], ids=["grey", "RGB"])
def test_signed_samples(values):
    centred = values.astype(int) - 128
    assert np.array_equal(shown(codestream(centred.astype("i1"))), as_rgb(values))
    deep = codestream((centred * 10).astype("i2"))
    assert np.array_equal(shown(deep, range=(-1280, 1270)), as_rgb(values))
    with pytest.raises(BadImageError, match=r"signed samples .*--range"):
        shown(deep)


@pytest.mark.parametrize("mode", ["L", "LA", "RGB", "RGBA", "YCbCr", "CMYK"])
def test_what_pillow_writes_in_tiles_and_at_an_offset(mode):
    image = PHOTO.convert(mode)
    data = encoded(image, "JPEG2000", tile_size=(16, 16), offset=(3, 5), num_resolutions=2)
    assert psnr(shown(data), image.convert("RGB")) > 45


COLOURS = [(0, 1), (0, 2), (0, 3)]
PALETTE = np.random.default_rng(0).integers(0, 4, (256, 3), np.uint8) * 80  # With repeats.
BOXED = {
    "BGR": (in_boxes(RGB[..., ::-1], 16, channels(*COLOURS[::-1])), RGB),
    "alpha first": (
        in_boxes(np.dstack([255 * ALPHA, RGB]), 16, channels((1, 0), *COLOURS)),
        on_white(RGB),
    ),
    "premultiplied": (
        in_boxes(np.dstack([RGB * ALPHA, 255 * ALPHA]), 16, channels(*COLOURS, (2, 0))),
        on_white(RGB),
    ),
    "infrared": (in_boxes(np.dstack([RGB, GREY]), 16, channels(*COLOURS, (65535, 65535))), RGB),
    "palette": (
        in_boxes(GREY, 16, box(b"pclr", b"\1\0\3\7\7\7" + PALETTE.tobytes())),
        PALETTE[GREY[..., 0]],
    ),
    "profile": (in_boxes(RGB, ADOBE), shown(encoded(PHOTO, "PNG", icc_profile=ADOBE))),
}


@pytest.mark.parametrize("case", BOXED)
def test_the_boxes_say_what_the_bands_mean(case):
    data, expected = BOXED[case]
    assert np.abs(shown(data) - expected.astype(float)).max() < 2


def with_byte(data, at, value):
    return data[:at] + bytes([value]) + data[at + 1 :]


@pytest.mark.parametrize(
    ("data", "trait"),
    [
        (codestream(np.dstack([GREY] * 13)), "13 bands of 8-bit"),
        (in_boxes(np.dstack([GREY] * 5), 17), "5 bands"),
        (in_boxes(RGB, 14), "Lab"),
        (with_byte(codestream(RGB), 45, 11), "8- and 12-bit"),
        (with_byte(codestream(RGB), 46, 4), "subsampled"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_other_variants_are_named(data, trait):
    with pytest.raises(BadImageError, match=f"^unsupported JPEG 2000 variant: .*{trait}"):
        shown(data)


@pytest.mark.parametrize("container", ["j2k", "jp2"])
@pytest.mark.parametrize("share", [0.02, 0.5, 0.95])
def test_a_cut_file_is_rejected(container, share):
    data = codestream(RGB, codecformat=container)
    with pytest.raises(BadImageError):
        shown(data[: int(len(data) * share)])


def test_a_file_cut_between_tiles_is_rejected():
    data = encoded(PHOTO, "JPEG2000", tile_size=(16, 16), num_resolutions=2)
    with pytest.raises(BadImageError):
        shown(data[: data.rindex(b"\xff\x90\0\x0a")])
