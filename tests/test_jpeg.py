"""A JPEG that has all its blocks converts, and one that lacks any is rejected."""

import re

import imagecodecs
import numpy as np
import pytest
from helpers import encoded, picture, render
from PIL import Image

from shardbeam.errors import BadImageError

PHOTO = picture(1, (320, 240), 120)
NOISE = np.random.default_rng(0).bytes(20_000)
END = b"\xff\xd9"
KINDS = {
    "baseline": encoded(PHOTO, quality=95),
    "optimised": encoded(PHOTO, quality=95, optimize=True),
    "progressive": encoded(PHOTO, quality=95, progressive=True),
    "restarts": encoded(PHOTO, quality=95, restart_marker_rows=1),
    "grey": encoded(PHOTO.convert("L"), quality=98),
    "CMYK": encoded(PHOTO.convert("CMYK"), quality=90),
}
each_kind = pytest.mark.parametrize("data", KINDS.values(), ids=KINDS)


def shown(data):
    return render(data, mode="keep")


@each_kind
@pytest.mark.parametrize(
    "ending",
    [
        *(b"", b"\xff", bytes(5000), b"\xff" * 500, NOISE, b"\0\0\1\x0aPanorama" + NOISE[999:]),
        *(b"a note" * 500, encoded(picture()), END + NOISE, END + bytes(5000), NOISE[:20] + END),
        *(bytes(5000) + END, b"\x55" * 5000 + END, b"\xff" * 500 + END, b"\xff\xfe\0\4hi" + END),
    ],
    ids=lambda ending: f"{ending[:3].hex()}-{len(ending)}",
)
def test_a_whole_picture_converts_however_its_file_ends(data, ending):
    assert np.array_equal(shown(data[:-2] + ending), shown(data))


@each_kind
@pytest.mark.parametrize("lost", [200, 700, 15_000])
@pytest.mark.parametrize(
    "ending",
    [b"", END, bytes(60_000), bytes(60_000) + END, b"<p>Gateway time-out</p>\n" * 9000],
    ids=["bare", "end marker", "zeros", "zeros and end marker", "text"],
)
def test_a_cut_picture_is_rejected_however_its_file_ends(data, lost, ending):
    with pytest.raises(BadImageError, match=r"(truncated|damaged) JPEG"):
        shown(data[:-lost] + ending)


def test_a_progressive_file_cut_between_scans_is_rejected():
    data = KINDS["progressive"]
    starts = [found.start() for found in re.finditer(rb"\xff[\xc4\xda]", data)]
    assert len(starts) > 10
    for start in starts:
        with pytest.raises(BadImageError):
            shown(data[:start])


@each_kind
@pytest.mark.parametrize("length", [512, 4096, 16_384])
@pytest.mark.parametrize("filling", [b"\0", b"\xff", NOISE], ids=["zeros", "ones", "other data"])
def test_a_hole_is_rejected(data, length, filling):
    for at in range(2000, len(data) - length - 500, 2500):
        hole = (filling * length if len(filling) == 1 else filling)[:length]
        with pytest.raises(BadImageError):
            shown(data[:at] + hole + data[at + length :])


def test_what_a_hole_leaves_over_is_not_taken_for_a_trailer():
    data = KINDS["baseline"]
    with pytest.raises(BadImageError, match="hole"):
        shown(data[:9000] + bytes(4096) + data[9000:-2])


@pytest.mark.parametrize("options", [{"optimize": True}, {"progressive": True}, {}], ids=str)
@pytest.mark.parametrize("ending", [END, b"", b"stray bytes here" + END, bytes(900) + END], ids=len)
def test_the_zeros_of_a_flat_background_are_no_hole(options, ending):
    image = Image.new("RGB", (1200, 1200), "white")
    image.paste(picture(), (600, 1140))
    data = encoded(image, **options)
    assert (bytes(256) in data) == bool(options)
    assert np.array_equal(shown(data[:-2] + ending), shown(data))


def test_twelve_bits_are_named():
    data = imagecodecs.jpeg8_encode(np.asarray(PHOTO).astype("u2") * 16, bitspersample=12)
    with pytest.raises(BadImageError, match="unsupported JPEG variant: 12-bit"):
        shown(data)
