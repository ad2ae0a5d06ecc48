"""Pixels belong to content: a file is decoded once, and never taken for another."""

import os
import shutil

import pytest
from helpers import (
    contents,
    encoded,
    labels,
    make_tree,
    picture,
    put,
    rejected,
    summary_of,
)
from hypothesis import given, settings
from hypothesis import strategies as st

import shardbeam
from shardbeam import ShardbeamError


def assert_as_fresh(source, out, **options):
    fresh = out.with_name("fresh")
    shutil.rmtree(fresh, ignore_errors=True)
    shardbeam.convert(source, fresh, classes=shardbeam.open_dataset(out).classes, **options)
    assert contents(out) == contents(fresh)


def test_a_copied_source(source, out, tmp_path):
    put(source, "train/cat/bad.jpg", b"bad")
    shardbeam.convert(source, out, num_shards=3)
    copy = shutil.copytree(source, tmp_path / "copy", copy_function=shutil.copyfile)
    summary = summary_of(copy, out)
    assert (summary["decoded"], summary["reused"], summary["rejected"]) == (0, 33, 1)
    assert_as_fresh(copy, out, num_shards=3)
    assert summary_of(copy, out)["shards_written"] == 0


@pytest.mark.parametrize("options", [{}, {"schema": "imagenet", "encoding": "raw", "size": 8}])
def test_renaming_every_class_loses_and_decodes_nothing(source, out, options):
    put(source, "train/cat/bad.jpg", b"bad")
    shardbeam.convert(source, out, num_shards=3, **options)
    for folder in list(source.glob("*/*")):
        folder.rename(folder.with_name(f"{folder.name}s"))
    (source / "train/dogs/0.jpg").unlink()
    summary = summary_of(source, out)
    assert [summary[n] for n in ("decoded", "reused", "added", "removed")] == [0, 32, 0, 1]
    assert list(rejected(out)) == ["train/cats/bad.jpg"]
    counts = shardbeam.open_dataset(out).splits["val"]["class_counts"]
    assert [counts[name] for name in summary["classes"]][-4:] == [0, 0, 4, 4]
    assert_as_fresh(source, out, num_shards=3, **options)


def test_a_renamed_split_and_moves_between_splits(source, out):
    shardbeam.convert(source, out, size=8)
    (source / "val").rename(source / "validation")
    (source / "train/cat/11.jpg").rename(source / "validation/dog/11.jpg")
    summary = summary_of(source, out)
    assert (summary["decoded"], summary["removed"]) == (0, 0)
    assert_as_fresh(source, out, size=8)


@pytest.mark.parametrize(
    "options",
    [
        {"split": "train=0.5,val=0.5"},
        {"split": "a=0.5,b=0.5", "seed": 3},
        {"seed": 1, "num_shards": 3},
        {"schema": "tfds"},
        {"schema": "imagenet"},
        {"image_key": "pixels", "compression": "none"},
        {"pattern": "**"},
    ],
)
def test_other_settings_that_leave_the_pixels_alone(tmp_path, out, options):
    source = make_tree(tmp_path / "s", {"a": 10, "b": 10})
    shardbeam.convert(source, out, size=8, split="train=0.8,val=0.2", num_shards=2)
    assert summary_of(source, out, size=8, overwrite=True, **options)["decoded"] == 0
    shardbeam.convert(source, tmp_path / "fresh", size=8, **options)
    assert contents(out) == contents(tmp_path / "fresh")


def test_other_ids_decode_nothing(source, out):
    shardbeam.convert(source, out, size=8)
    assert summary_of(source, out, classes=["dog", "cat"])["decoded"] == 0
    assert_as_fresh(source, out, size=8)


def unpack(root, seeds):
    """As from an archive: files of one size, with one modification time."""
    for name, seed in zip(["a/0.bmp", "b/0.bmp"], seeds, strict=True):
        os.utime(put(root, name, encoded(picture(seed), "BMP")), (0, 0))
    return root


@pytest.mark.parametrize("how", ["elsewhere", "in its place", "over it", "swapped folders"])
def test_files_of_the_same_names_sizes_and_times_are_told_apart(tmp_path, out, how):
    source = unpack(tmp_path / "s", [1, 2])
    shardbeam.convert(source, out, size=8)
    if how == "swapped folders":
        for old, new in "ax", "ba", "xb":
            (source / old).rename(source / new)
    else:
        if how == "in its place":
            shutil.rmtree(source)
        source = unpack(tmp_path / "other" if how == "elsewhere" else source, [3, 1])
    assert summary_of(source, out)["decoded"] == (how != "swapped folders")
    assert_as_fresh(source, out, size=8)


def test_deleting_one_of_two_copies_counts(tmp_path, out):
    source = make_tree(tmp_path / "s", {"a": 2})
    for name in "xyz":
        shutil.copy(source / "a/0.jpg", source / f"a/{name}.jpg")
    shardbeam.convert(source, out, size=8)
    (source / "a/x.jpg").unlink()
    (source / "a/y.jpg").rename(source / "a/moved.jpg")
    summary = summary_of(source, out)
    assert (summary["removed"], summary["reused"], summary["decoded"]) == (1, 4, 0)


def test_a_damaged_record_is_decoded_instead_of_rewritten(source, out):
    shardbeam.convert(source, out)
    shard = next(out.glob("train/*"))
    data = bytearray(shard.read_bytes())
    data[5000] ^= 1
    shard.write_bytes(data)
    (source / "train").rename(source / "training")
    assert summary_of(source, out)["decoded"] == 1
    assert_as_fresh(source, out)


def test_rebuild_decodes_everything_and_keeps_ids_and_splits(tmp_path, out):
    source = make_tree(tmp_path / "s", {"m": 10})
    shardbeam.convert(source, out, size=8, split="train=0.5,val=0.5")
    put(source, "m/bad.jpg", b"bad")
    shardbeam.convert(make_tree(source, {"a": 5}), out)
    before = contents(out)
    summary = summary_of(source, out, rebuild=True)
    assert (summary["decoded"], summary["reused"], summary["classes"]) == (16, 0, ["m", "a"])
    assert contents(out) == before


def test_another_back_end_decodes_everything(source, out, monkeypatch):
    shardbeam.convert(source, out, size=8)
    monkeypatch.setattr("shardbeam.conversion.baseline.backend_name", lambda _: "other")
    assert summary_of(source, out, dry_run=True)["changed"] == 32
    with pytest.raises(ShardbeamError, match="back end other and another cpu"):
        shardbeam.convert(source, out)


def test_records_come_from_both_output_and_previous(source, out, tmp_path):
    shardbeam.convert(source, out, size=8)
    put(source, "train/fox/0.jpg")
    shardbeam.convert(source, tmp_path / "newer", previous=out)
    assert summary_of(source, out, previous=tmp_path / "newer")["decoded"] == 0
    assert contents(out) == contents(tmp_path / "newer")


paths = st.builds("{}/{}/{}.jpg".format, *map(st.sampled_from, (["train", "val"], "ab", "012")))
trees = st.dictionaries(paths, st.integers(0, 5), min_size=1)


@settings(max_examples=8)
@given(trees, trees, st.integers(1, 3), st.integers(1, 3))
def test_any_change_decodes_only_new_content(tmp_path_factory, first, second, was, now):
    root = tmp_path_factory.mktemp("any")
    source, out = root / "s", root / "out"
    options = {"size": 8, "pattern": "{split}/{label}/**", "max_removed": 1}
    for path, seed in first.items():
        put(source, path, encoded(picture(seed)))
    shardbeam.convert(source, out, num_shards=was, **options)
    for path, _ in first.items() - second.items():
        (source / path).unlink()
    for path, seed in second.items() - first.items():
        put(source, path, encoded(picture(seed)))
    summary = summary_of(source, out, num_shards=now, **options)
    assert summary["decoded"] == sum(seed not in first.values() for seed in second.values())
    assert summary["added"] + summary["changed"] + summary["reused"] == len(labels(out))
    assert_as_fresh(source, out, num_shards=now, **options)
