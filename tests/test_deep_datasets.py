"""Pictures of more than 8 bits, judged over a whole dataset."""

import json
import re
import shlex

import numpy as np
import pytest
from helpers import cli, contents, encoded, failure, make_tree, put, summary_of
from PIL import Image

import shardbeam
from shardbeam import ShardbeamError

RAMP = np.linspace(0, 1, 64 * 48).reshape(48, 64)


def deep(root, names, low, high):
    for number, name in enumerate(names):
        samples = np.roll(low + RAMP * (high - low), number, axis=1).astype(np.uint16)
        put(root, f"{name}.png", encoded(Image.fromarray(samples), "PNG"))
    return root


def extremes(out):
    images = [record.image for record in shardbeam.open_dataset(out).records()]
    return {(int(image.min()), int(image.max())) for image in images}


@pytest.mark.parametrize(("low", "high"), [(0, 4095), (29_000, 31_000)])
def test_narrow_pictures_stop_the_job_early_and_its_advice_works(tmp_path, out, low, high):
    source = deep(tmp_path / "s", [f"{c}/{n}" for c in "ab" for n in range(50)], low, high)
    options = ["--mode=keep", "--encoding=png"]
    message = failure(cli("convert", source, out, *options))
    assert "(64 of the 64 seen)" in message and not out.exists()
    advice = shlex.split(re.search(r"--range[ =][\d,]*\d", message)[0])
    assert cli("convert", source, out, *options, *advice).returncode == 0
    assert extremes(out) == {(0, 255)}
    record = next(shardbeam.open_dataset(out).records())
    assert (shardbeam.preprocess((source / record.path).read_bytes(), out) == record.image).all()


def test_auto_is_measured_once(tmp_path, out):
    source = deep(tmp_path / "s", ["a/0", "a/1"], 1000, 3000)
    manifest = shardbeam.convert(source, out, mode="keep", encoding="png", range="auto")
    assert manifest["settings"]["range"] == pytest.approx([1000, 3000], abs=5)
    for number, options in enumerate([{"range": "auto"}, {}]):
        deep(source, [f"a/brighter{number}"], 1000, 6000 + number)
        assert summary_of(source, out, **options)["decoded"] == 1
        assert shardbeam.open_dataset(out).manifest["settings"] == manifest["settings"]
    assert extremes(out) == {(0, 255)}


def test_auto_with_no_deep_picture(source, out):
    put(source, "train/cat/plain.png", encoded(Image.new("L", (9, 9), 7), "PNG"))
    assert [summary_of(source, out, range="auto")["decoded"] for _ in range(2)] == [33, 0]


def test_one_night_shot_stops_nothing_but_a_batch_of_them_does(tmp_path, out):
    source = deep(make_tree(tmp_path / "s", {"a": 5}), ["a/night"], 0, 900)
    shardbeam.convert(source, out, size=8)
    before = contents(out)
    deep(source, [f"a/xray{n}" for n in range(5)], 0, 4095)
    with pytest.raises(ShardbeamError, match=r"--range 0,4095.*add --overwrite"):
        shardbeam.convert(source, out)
    assert before.items() <= contents(out).items()


def test_a_dataset_from_before_the_checks_goes_on_as_it_is(tmp_path, out):
    source = deep(tmp_path / "s", ["a/0", "a/1"], 0, 65_535)
    shardbeam.convert(source, out, size=8)
    manifest = json.loads((out / "manifest.json").read_bytes())
    for key in "range_checked", "rejects_unsupported", "layout_certain":
        del manifest[key]
    (out / "manifest.json").write_text(json.dumps(manifest))
    deep(source, [f"a/xray{n}" for n in range(5)], 0, 4095)
    for number in range(20):
        put(source, f"a/{number}.dcm", b"scan")
    for _ in range(2):
        summary = summary_of(source, out)
        assert (summary["records"], summary["rejected"]) == (7, 0)
    with pytest.raises(ShardbeamError, match="--range"):
        shardbeam.convert(source, out, overwrite=True)
