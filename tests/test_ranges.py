"""Pictures of more than 8 bits: their scaling, and the judgement of a dataset's range."""

import dataclasses
import io
import json
import re

import numpy as np
import png
import pytest
from helpers import encoded, picture, render
from hypothesis import given
from hypothesis import strategies as st
from test_jpeg2000 import codestream
from test_tiff import GREY, RGB, as_rgb, write

import shardbeam
from shardbeam.errors import BadImageError, ShardbeamError
from shardbeam.pixels import cpu
from shardbeam.pixels.ranges import RangeTotals, SampleRange, measure


def deep_png(values):
    height, width, bands = values.shape
    writer = png.Writer(width, height, greyscale=bands < 3, alpha=bands % 2 == 0, bitdepth=16)
    writer.write(file := io.BytesIO(), values.reshape(height, -1).tolist())
    return file.getvalue()


def netpbm(values, white=65535, text=False):
    height, width, bands = values.shape
    kind = (2 if text else 5) + (bands == 3)
    header = f"P{kind}\n# 1 2\n{width} {height}\n{white}\n".encode()
    body = " ".join(map(str, values.flat)).encode() if text else values.astype(">u2").tobytes()
    return header + body


WRITERS = {
    "PNG": deep_png,
    "TIFF": write,
    "JPEG 2000": codestream,
    "PPM": netpbm,
    "PPM as text": lambda values: netpbm(values, text=True),
}


def samples_of(data, **options):
    settings = shardbeam.Settings(**options)
    return cpu.render(cpu.open_file(data, settings), settings).samples


@pytest.mark.parametrize("values", [GREY, RGB], ids=["grey", "RGB"])
@pytest.mark.parametrize("kind", WRITERS)
def test_a_range_gives_black_and_white(kind, values):
    thermal = values.astype("u2") * 8 + 29_000
    data = WRITERS[kind](thermal)
    assert np.array_equal(render(data, mode="keep", range="29000,31040"), as_rgb(values))
    clipped = np.clip((values.astype(int) - 100) * 5, 0, 255)
    assert np.array_equal(render(data, mode="keep", range=(29_800, 30_208)), as_rgb(clipped))
    for unset in None, "auto":
        assert np.abs(render(data, mode="keep", range=unset) - thermal / 257).max() <= 0.5
    assert measure(data) == samples_of(data) == (thermal.min(), thermal.max(), 65535)
    with pytest.raises(BadImageError):
        render(data[: len(data) // 2])
    assert measure(data[: len(data) // 2]) is None


def test_a_header_may_declare_white():
    values = RGB.astype("u2") * 4
    for data in netpbm(values, 1023), codestream(values, bitspersample=10):
        assert measure(data) == (values.min(), values.max(), 1023)
        assert not measure(data).is_narrow


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "TIFF", "PPM", "JPEG2000", "WEBP"])
def test_8_bits_are_left_alone(kind, monkeypatch):
    data = encoded(picture(), kind)
    assert np.array_equal(render(data, range="10,20"), render(data))
    assert samples_of(data) is None
    monkeypatch.setattr(type(cpu.open_file(data, shardbeam.Settings()).source), "decode", None)
    assert measure(data) is None


def test_a_hot_pixel_is_left_out():
    values = np.asarray(picture(1, (300, 200))).astype("u2") * 8 + 29_000
    expected = values.min(), values.max(), 65535
    values[0, 0], values[7, 7] = 65535, 0
    assert measure(write(values)) == expected


def test_a_small_object_on_an_even_ground_is_not():
    values = np.zeros((200, 300, 1), "u2")
    values[5, 5] = 65535
    assert measure(write(values)) == (0, 65535, 65535)


FULL, NIGHT = SampleRange(100, 65000, 65535), SampleRange(0, 900, 65535)


def totals_of(pictures):
    totals = RangeTotals()
    for each in pictures:
        totals.add(each)
    return totals


@pytest.mark.parametrize(
    ("used", "option"),
    [
        (SampleRange(3, 4064, 65535), "--range 0,4095"),
        (SampleRange(0, 1020, 65535), "--range 0,1023"),
        (SampleRange(0, 255, 65535), "--range 0,255"),
        (SampleRange(0, 16000, 65535), "--range 0,16383"),
        (SampleRange(29000, 31000, 65535), "--range 29000,31000"),
        (SampleRange(-1024, 3071, 32767), "--range=-1024,3071"),
        (SampleRange(0.5, 254.5, 1), "--range 0,255"),
        (SampleRange(0.001, 0.02, 1), "--range 0.001,0.02"),
        (SampleRange(300, 300, 1), "--range 0,300"),
    ],
)
@pytest.mark.parametrize("count", [1, 50])
def test_a_narrow_dataset_stops_with_a_range_to_paste(used, option, count):
    with pytest.raises(ShardbeamError) as stop:
        totals_of([used] * count).check(count)
    message = str(stop.value)
    assert f"from {used.low:g} to {used.high:g}," in message
    assert f"{option}, or use --range auto" in message
    given = shardbeam.Settings(range=re.split("[ =]", option)[1]).range
    assert given[0] <= used.low and used.high <= given[1]


@pytest.mark.parametrize(
    ("pictures", "images", "stops"),
    [
        ([], 0, False),
        ([], 5, False),
        ([NIGHT, FULL], 2, False),
        ([NIGHT], 2, False),
        ([NIGHT] * 3 + [FULL] * 20, 23, False),
        ([NIGHT] * 3, 1000, False),
        ([SampleRange(65535, 65535, 65535)], 1, False),
        ([SampleRange(0, 0, 65535)], 1, False),
        ([NIGHT] * 20 + [FULL], 21, True),
        ([NIGHT] * 10 + [FULL] * 10, 20, True),
        ([NIGHT] * 100, 1000, True),
    ],
)
def test_pictures_are_judged_together(pictures, images, stops):
    try:
        totals_of(pictures).check(images)
    except ShardbeamError:
        assert stops
    else:
        assert not stops


def test_auto():
    assert RangeTotals().auto() is None
    assert totals_of([NIGHT, SampleRange(50, 4000, 65535), FULL]).auto() == (0, 4000)
    assert totals_of([NIGHT, FULL, FULL]).auto() == (0, 65000)
    assert totals_of([SampleRange(7, 7, 65535)]).auto() == (0, 65535)


bounds = st.lists(st.integers(-9, 70_000), min_size=2, max_size=2).map(sorted)


@given(st.lists(bounds.map(lambda pair: SampleRange(*pair, 65535))), st.integers(0, 5))
def test_totals_merge_in_any_order_and_through_json(pictures, cut):
    merged = totals_of(pictures[cut:])
    sent = json.dumps(dataclasses.asdict(totals_of(pictures[:cut])), allow_nan=False)
    merged.update(RangeTotals(**json.loads(sent)))
    assert merged == totals_of(pictures)
