"""Every variant of TIFF gives its picture, or a reason that names it."""

import io
import itertools
import random

import imagecodecs
import numpy as np
import pytest
import tifffile
from helpers import encoded, picture, psnr, render

from shardbeam.errors import BadImageError

PHOTO = picture(1, (37, 21))
RGB = np.asarray(PHOTO)
GREY, ALPHA = RGB[..., :1], np.asarray(picture(2, PHOTO.size))[..., :1] / 255


def write(values, **options):
    values = values[..., 0] if values.shape[2] == 1 else values
    if values.ndim == 3 and options.setdefault("planarconfig", "contig") == "separate":
        values = np.moveaxis(values, 2, 0)
    elif values.ndim == 2:
        options.pop("planarconfig", None)
    tifffile.imwrite(file := io.BytesIO(), values, **options)
    return file.getvalue()


def shown(data, **options):
    return render(data, mode="keep", **options)


def as_rgb(values):
    return np.broadcast_to(values, RGB.shape)


def on_white(values):
    return values * ALPHA + 255 * (1 - ALPHA)


# The bands from 0 to 255, how the file describes them, and the picture.
BANDS = {
    "grey": ([GREY], "minisblack", [], GREY),
    "inverted": ([255 - GREY], "miniswhite", [], GREY),
    "grey, alpha": ([GREY, 255 * ALPHA], "minisblack", [2], on_white(GREY)),
    "RGB": ([RGB], "rgb", [], RGB),
    "RGB marked grey": ([RGB], "minisblack", [0, 0], RGB),
    "RGB, alpha": ([RGB, 255 * ALPHA], "rgb", [2], on_white(RGB)),
    "RGB, premultiplied": ([RGB * ALPHA, 255 * ALPHA], "rgb", [1], on_white(RGB)),
    "RGB, infrared": ([RGB, GREY], "rgb", [0], RGB),
    "RGB, infrared, alpha": ([RGB, GREY, 255 * ALPHA], "rgb", [0, 2], on_white(RGB)),
    "CMYK": ([255 - RGB, 0 * GREY], "separated", [], RGB),
    "CMYK, alpha": ([255 - RGB, 0 * GREY, 255 * ALPHA], "separated", [2], on_white(RGB)),
}
WHITES = {
    "u1": 255,
    "u2": 65535,
    "u4": 2**32 - 1,
    "i2": 32767,
    "i4": 65535,
    "f2": 1,
    "f4": 1,
    "f8": 1,
}
LAYOUTS = [
    dict(zip(["byteorder", "planarconfig", "compression", "bigtiff"], values, strict=True)) | pieces
    for *values, pieces in itertools.product(
        "<>",
        ["contig", "separate"],
        [None, "zlib", "lzw", "packbits", "zstd"],
        [False, True],
        [{}, {"rowsperstrip": 4}, {"tile": (16, 16)}],
    )
]


@pytest.mark.parametrize("dtype", WHITES)
@pytest.mark.parametrize("case", BANDS)
def test_every_layout_of_every_sample_type(case, dtype):
    bands, photometric, extras, expected = BANDS[case]
    # Just short of the whole range, so that the two bytes of a 16-bit sample differ.
    values = np.dstack(bands).astype(float) / 255.2 * WHITES[dtype]
    values = (values if dtype[0] == "f" else values.round()).astype(dtype)
    choose = random.Random(case + dtype)
    for layout in choose.sample(LAYOUTS, 8):
        predictor = layout["compression"] in ("zlib", "lzw") and choose.random() < 0.5
        data = write(
            values, photometric=photometric, extrasamples=extras, predictor=predictor, **layout
        )
        assert np.abs(shown(data) - as_rgb(expected).astype(float)).max() < 2, layout


@pytest.mark.parametrize("bits", [1, 2, 4, 10, 12, 14])
def test_packed_samples_are_scaled_by_their_own_depth(bits):
    white = 2**bits - 1
    values = (GREY / 255 * white).round().astype("u2" if bits > 8 else "u1" if bits > 1 else bool)
    data = write(values, bitspersample=bits, photometric="minisblack")
    assert np.abs(shown(data) - values / white * 255).max() <= 0.5


@pytest.mark.parametrize("mode", ["1", "L", "LA", "P", "RGB", "RGBA", "CMYK", "YCbCr", "LAB"])
@pytest.mark.parametrize("compression", [None, "tiff_lzw", "tiff_adobe_deflate"])
def test_what_pillow_and_libtiff_write(mode, compression):
    image = PHOTO.convert(mode)
    assert psnr(shown(encoded(image, "TIFF", compression=compression)), image.convert("RGB")) > 45


@pytest.mark.parametrize(
    ("mode", "compression"),
    [("1", "group3"), ("1", "group4"), *itertools.product(["L", "RGB", "YCbCr", "CMYK"], ["jpeg"])],
)
@pytest.mark.parametrize("orientation", [1, 6])
def test_fax_and_jpeg_inside(mode, compression, orientation):
    image = picture(1, (96, 64), 3).convert(mode)
    data = encoded(image, "TIFF", compression=compression, tiffinfo={274: orientation})
    upright = image.rotate(-90 * (orientation == 6), expand=True)
    assert psnr(shown(data), upright.convert("RGB")) > 35


@pytest.mark.parametrize("compression", ["jpeg", "jpeg2000", "webp", "png", "lzma"])
def test_tiles_in_other_codecs(compression):
    image = np.asarray(picture(1, (96, 64), 3))
    assert psnr(shown(write(image, compression=compression, tile=(32, 32))), image) > 33


def test_planes_of_jpeg_with_no_jfif_segment():
    image = np.asarray(picture(1, (96, 64), 3))
    data = write(image, photometric="rgb", planarconfig="separate", compression="jpeg")
    assert psnr(shown(data.replace(b"\xff\xe0\0\x10JFIF", b"\xff\xfe\0\x10note")), image) > 35


def test_deep_colour_that_libtiff_writes():
    data = imagecodecs.tiff_encode(
        RGB.astype("u2") * 257 ^ 15, photometric="rgb", compression="lzw"
    )
    assert np.array_equal(shown(data), RGB)


def test_signed_bytes_use_their_whole_range():
    assert np.array_equal(shown(write((GREY.astype(int) - 128).astype("i1"))), as_rgb(GREY))


def test_negative_samples_need_a_range():
    data = write((GREY.astype(int) * 10 - 1000).astype("i2"), byteorder=">")
    assert np.array_equal(shown(data, range=(-1000, 1550)), as_rgb(GREY))
    with pytest.raises(BadImageError, match=r"signed samples run from -\d+ .*--range"):
        shown(data)


@pytest.mark.parametrize("missing", [np.nan, -9999])
def test_missing_values_are_black(missing):
    values = np.where(GREY < 100, missing, GREY / 255).astype("f4")
    data = write(values, extratags=[(42113, "s", 0, str(missing))])
    assert np.array_equal(shown(data), as_rgb(np.where(GREY < 100, 0, GREY)))


@pytest.mark.parametrize("as_subifd", [False, True])
@pytest.mark.parametrize("compression", [None, "jpeg"])
@pytest.mark.parametrize("bigtiff", [False, True])
def test_a_thumbnail_is_passed_over(as_subifd, compression, bigtiff):
    image = np.asarray(picture(1, (96, 64), 3))
    with tifffile.TiffWriter(file := io.BytesIO(), bigtiff=bigtiff) as writer:
        writer.write(image[::8, ::8], subfiletype=1, subifds=int(as_subifd), metadata=None)
        writer.write(image, compression=compression, metadata=None)
    assert psnr(shown(file.getvalue()), image) > 35


@pytest.mark.parametrize("planarconfig", ["contig", "separate"])
@pytest.mark.parametrize("compression", [None, "zlib"])
@pytest.mark.parametrize("count", [2, 4, 13])
def test_many_bands_are_named(count, compression, planarconfig):
    options = {"compression": compression, "planarconfig": planarconfig}
    data = write(np.dstack([GREY] * count).astype("u2"), photometric="minisblack", **options)
    with pytest.raises(BadImageError, match=f"^unsupported TIFF variant: {count} bands of 16-bit"):
        shown(data)


def with_tag(data, name, value):
    with tifffile.TiffFile(file := io.BytesIO(data)) as tiff:
        tiff.pages[0].tags[name].overwrite(value)
    return file.getvalue()


def volume():
    tifffile.imwrite(file := io.BytesIO(), np.ones((5, 16, 16), "u1"), volumetric=True)
    return file.getvalue()


@pytest.mark.parametrize(
    ("data", "trait"),
    [
        (write(GREY.astype("c8")), "complex"),
        (with_tag(write(GREY), "PhotometricInterpretation", 32803), "CFA"),
        (with_tag(write(GREY), "Compression", 34661), "JBIG"),
        (with_tag(write(GREY), "Compression", 777), "777"),
        (with_tag(write(GREY.astype("u8")), "BitsPerSample", 48), "48-bit"),
        (write(RGB.astype("u2"), photometric="cielab"), "16-bit.*CIELAB"),
        (
            with_tag(write(GREY.astype("u2"), byteorder=">"), "Compression", 34887),
            "LERC, big-endian",
        ),
        (volume(), "volume"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_other_variants_are_named(data, trait):
    with pytest.raises(BadImageError, match=f"^unsupported TIFF variant: .*{trait}"):
        shown(data)


@pytest.mark.parametrize("options", [{}, {"compression": "lzw"}, {"tile": (16, 16)}])
def test_a_cut_file_is_rejected(options):
    with pytest.raises(BadImageError, match="truncated TIFF"):
        shown(write(RGB, **options)[:-300])


def test_strips_that_were_never_written_are_not_taken_for_black():
    data = write(RGB, compression="zlib", rowsperstrip=16)
    counts = tifffile.TiffFile(io.BytesIO(data)).pages[0].databytecounts
    with pytest.raises(BadImageError, match="truncated TIFF"):
        shown(with_tag(data, "StripByteCounts", (counts[0], 0)))


def test_a_claim_of_giant_tiles_is_refused_from_the_header():
    data = write(RGB, tile=(16, 16), compression="zlib")
    with pytest.raises(BadImageError, match="more pixels than the limit"):
        shown(with_tag(data, "TileWidth", 2**31))


def test_a_palette_of_8_bits_is_not_taken_for_black():
    image = PHOTO.convert("P")
    palette = np.zeros((3, 256), "u2")
    colours = np.reshape(image.getpalette(), (-1, 3)).T
    palette[:, : colours.shape[1]] = colours
    data = write(np.atleast_3d(image), photometric="palette", colormap=palette)
    assert np.array_equal(shown(data), image.convert("RGB"))
