"""Datasets of earlier releases open, verify and rerun; and the format can grow."""

import gzip
import json
import shutil
from pathlib import Path

import pytest
from helpers import contents, encoded, labels, put, summary_of
from PIL import Image

import shardbeam
from shardbeam import ShardbeamError

DATA = Path(__file__).parent / "data"


def draw_source(root, classes):
    """The images of the dataset `format-1-drawn`, which had `ant` added on a rerun."""
    for name in classes:
        for number in range(6):
            colour = (ord(name[0]), 40 * number, 0)
            put(root, f"{name}/{number}.png", encoded(Image.new("RGB", (12, 8), colour), "PNG"))
    put(root, "cat/bad.png", b"bad")
    return root


def test_format_1_still_opens():
    dataset = shardbeam.open_dataset(DATA / "format-1")
    assert shardbeam.verify(dataset) == 8
    found = {
        r.path: (split, r.label, r.name, r.image.shape, r.image[0, 0].tolist())
        for split in dataset.splits
        for r in dataset.records(split)
    }
    assert found == {
        f"{split}/{name}/{n}.png": (
            split,
            label,
            name,
            (4, 6, 3),
            [200 * label, n, 200 - 200 * label],
        )
        for split, count in (("train", 3), ("val", 1))
        for label, name in enumerate(["blue", "red"])
        for n in range(count)
    }


@pytest.mark.parametrize(
    "options", [{}, {"size": 4, "schema": "imagenet", "split": "train=0.7,val=0.3"}]
)
def test_format_1_reruns_with_its_ids_and_splits(tmp_path, out, options):
    shutil.copytree(DATA / "format-1-drawn", out)
    before = labels(out)
    assert shardbeam.verify(out) == len(before) == 18
    assert {found[1:] for found in before.values()} == {(0, "cat"), (1, "dog"), (2, "ant")}
    assert {found[0] for found in before.values()} == {"train", "val"}
    assert "ant/0.png" in shardbeam.report(out)

    source = draw_source(tmp_path / "s", ["ant", "bee", "cat", "dog"])
    summary = summary_of(source, out, **options)
    assert (summary["added"], summary["removed"], summary["rejected"]) == (6, 0, 1)
    assert summary["classes"] == ["cat", "dog", "ant", "bee"]
    assert before.items() < labels(out).items()
    assert shardbeam.verify(out) == 24
    assert shardbeam.open_dataset(out).settings.compression == "gzip"


def test_a_lost_manifest_of_format_1_keeps_its_ids(tmp_path, out):
    shutil.copytree(DATA / "format-1-drawn", out)
    before = labels(out)
    (out / "manifest.json").unlink()
    source = draw_source(tmp_path / "s", ["ant", "cat", "dog"])
    shardbeam.convert(source, out, size=4, schema="imagenet", split="train=0.7,val=0.3")
    assert labels(out) == before


def edit_manifest(out, change):
    manifest = json.loads((out / "manifest.json").read_bytes())
    change(manifest)
    (out / "manifest.json").write_text(json.dumps(manifest))


def test_a_setting_that_is_absent_has_its_default(source, out):
    shardbeam.convert(source, out, size=8)
    whole, records = contents(out), labels(out)

    def keep_only_the_size(manifest):
        manifest["settings"] = {"size": [8, 8]}
        for key in "options", "features", "multi_label":
            del manifest[key]

    edit_manifest(out, keep_only_the_size)
    assert (labels(out), shardbeam.verify(out)) == (records, 32)
    assert shardbeam.inspect(out)["settings"]["mode"] == "crop"
    assert "8 \N{MULTIPLICATION SIGN} 8, crop" in shardbeam.report(out)
    assert summary_of(source, out)["shards_written"] == 0
    assert contents(out) == whole


def test_a_newer_setting_can_be_read_but_not_made_again(source, out):
    shardbeam.convert(source, out, size=8)
    edit_manifest(out, lambda manifest: manifest["settings"].update(sharpen=2))
    edit_manifest(out, lambda manifest: manifest.update(news=[1]))
    assert shardbeam.verify(out) == len(labels(out)) == 32
    with pytest.raises(ShardbeamError, match=r"'sharpen'.*upgrade shardbeam"):
        shardbeam.convert(source, out)
    with pytest.raises(ShardbeamError, match="'sharpen'"):
        shardbeam.preprocess((source / "val/cat/0.jpg").read_bytes(), out)


def test_index_columns_are_read_by_name(source, out):
    shardbeam.convert(source, out, compression="none")
    for path in out.glob("_index/*"):
        header, *rows = map(json.loads, gzip.decompress(path.read_bytes()).splitlines())
        kept = [n for n, name in enumerate(header["columns"]) if name != "group"][::-1]
        header["columns"] = ["sharpness", *(header["columns"][n] for n in kept)]
        header["totals"]["sharpness"] = 1
        lines = [header, *([0.5, *(row[n] for n in kept)] for row in rows)]
        path.write_bytes(gzip.compress("".join(json.dumps(x) + "\n" for x in lines).encode()))
    assert shardbeam.verify(out) == 32
    put(source, "train/cat/new.jpg")
    assert summary_of(source, out)["decoded"] == 1
    assert shardbeam.verify(out) == 33
