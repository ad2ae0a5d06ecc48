"""A rerun does only what changed, equals a fresh run, and refuses to lose data."""

import os
import shutil

import pytest
from helpers import contents, encoded, labels, make_tree, picture, put, rejected, summary_of

import shardbeam
from shardbeam import ShardbeamError


def changes(summary):
    return tuple(summary[kind] for kind in ("added", "changed", "removed", "reused"))


def stamps(folder):
    return {p: (p.stat().st_ino, p.stat().st_mtime_ns) for p in folder.rglob("*") if p.is_file()}


def edit(source):
    put(source, "train/cat/new.jpg")
    put(source, "train/dog/1.jpg", encoded(picture(99)))
    (source / "val/cat/0.jpg").unlink()


def test_no_change_touches_nothing(source, out):
    put(source, "train/cat/bad.jpg", b"bad")
    shardbeam.convert(source, out, num_shards=3)
    before = stamps(out)
    summary = summary_of(source, out, num_shards=3)
    assert (changes(summary), summary["decoded"]) == ((0, 0, 0, 33), 0)
    assert stamps(out) == before


@pytest.mark.parametrize(("was", "now"), [(1, 1), (4, 4), (2, 8), (8, 2), (3, 5)])
@pytest.mark.parametrize("compression", ["gzip", "none"])
def test_a_rerun_equals_a_fresh_run(source, out, tmp_path, was, now, compression):
    put(source, "train/cat/bad.jpg", b"bad")
    shardbeam.convert(source, out, num_shards=was, compression=compression)
    edit(source)
    summary = summary_of(source, out, num_shards=now, compression=compression)
    assert (changes(summary), summary["decoded"]) == ((1, 1, 1, 31), 2)
    shardbeam.convert(source, tmp_path / "fresh", num_shards=now, compression=compression)
    assert contents(out) == contents(tmp_path / "fresh")


def test_unchanged_files_are_not_read_and_other_shards_not_written(source, out):
    shardbeam.convert(source, out, num_shards=4)
    for path in source.rglob("*.jpg"):
        status = path.stat()
        path.write_bytes(bytes(status.st_size))
        os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    put(source, "train/cat/new.jpg")
    before = stamps(out)
    plan = summary_of(source, out, dry_run=True, num_shards=4)
    assert (changes(plan), plan["shards_to_write"], stamps(out)) == ((1, 0, 0, 32), 1, before)
    assert summary_of(source, out, num_shards=4)["records"] == 33
    (written,) = (
        p for p, stamp in stamps(out).items() if stamp != before[p] and "tfrecord" in p.name
    )
    assert plan["bytes_to_write"] == pytest.approx(written.stat().st_size, rel=0.5)


def test_previous_is_reused_and_left_alone(source, out, tmp_path):
    shardbeam.convert(source, out)
    before = stamps(out)
    edit(source)
    put(source, "train/ant/0.jpg")
    summary = summary_of(source, tmp_path / "next", previous=out)
    assert (changes(summary), summary["decoded"]) == ((2, 1, 1, 30), 3)
    assert stamps(out) == before
    shardbeam.convert(source, tmp_path / "fresh", classes=["cat", "dog", "ant"])
    assert contents(tmp_path / "next") == contents(tmp_path / "fresh")
    assert summary_of(source, tmp_path / "next", previous=out)["decoded"] == 0
    other = summary_of(source, tmp_path / "small", previous=out, size=8)
    assert (other["decoded"], other["classes"]) == (33, ["cat", "dog", "ant"])
    with pytest.raises(ShardbeamError, match="typo is not a dataset"):
        shardbeam.convert(source, tmp_path / "x", previous=tmp_path / "typo")


def test_ids_are_stable_until_classes_renumbers(tmp_path, out):
    source = make_tree(tmp_path / "s", {"m": 2, "z": 2})
    shardbeam.convert(source, out)
    shutil.move(source / "m", source / "a")
    assert shardbeam.convert(source, out, max_removed=1)["classes"] == ["m", "z", "a"]
    assert shardbeam.convert(source, out, size=8, overwrite=True)["classes"] == ["m", "z", "a"]
    assert {found[1:] for found in labels(out).values()} == {(1, "z"), (2, "a")}
    shardbeam.convert(source, out, size=8, classes=["z", "a"])
    assert {found[1:] for found in labels(out).values()} == {(0, "z"), (1, "a")}


def test_the_layout_is_kept(tmp_path, out):
    source = make_tree(tmp_path / "s", {"bus": 1, "train": 1})
    shardbeam.convert(source, out)
    put(source, "train/steam/0.jpg")
    assert shardbeam.convert(source, out)["splits"]["train"]["class_counts"] == {
        "bus": 1,
        "train": 2,
    }


def test_a_new_pixel_algorithm_rebuilds(source, out, monkeypatch):
    shardbeam.convert(source, out)
    for module in "plan", "sharding":
        monkeypatch.setattr(f"shardbeam.conversion.{module}.ALGORITHM_VERSION", 99)
    assert summary_of(source, out)["decoded"] == 32


def test_other_settings_need_overwrite(source, out, tmp_path):
    shardbeam.convert(source, out, num_shards=2)
    with pytest.raises(ShardbeamError, match=r"\(--size 224x224, not 32x32\).*--overwrite"):
        shardbeam.convert(source, out, size=32)
    shardbeam.convert(source, out, size=32, compression="none", overwrite=True)
    shardbeam.convert(source, tmp_path / "fresh", size=32, compression="none")
    assert contents(out) == contents(tmp_path / "fresh")


@pytest.mark.parametrize(
    ("gone", "options", "message"),
    [
        ("*/*/*.jpg", {"max_removed": 1}, "No images were found"),
        ("train/*/[0-5].jpg", {}, "12 of 32 images are gone.*--max-removed 0.1"),
        ("val/*/*.jpg", {}, "all of the split 'val'"),
        ("train/cat/0.jpg", {"max_removed": 0}, "1 of 32"),
    ],
)
def test_a_source_that_is_half_there_is_refused(source, out, gone, options, message):
    shardbeam.convert(source, out)
    before = contents(out)
    for path in source.glob(gone):
        path.unlink()
    with pytest.raises(ShardbeamError, match=message):
        shardbeam.convert(source, out, **options)
    assert contents(out) == before


def test_a_split_that_is_gone_leaves_no_shards(source, out):
    shardbeam.convert(source, out)
    shutil.rmtree(source / "val")
    assert summary_of(source, out, max_removed=0.5)["removed"] == 8
    assert not list(out.rglob("val*"))


@pytest.mark.parametrize(
    ("bad", "options", "message"),
    [
        ({"train/cat": 11}, {}, "11 of 43 images were rejected, more than --max-rejected 0.01"),
        ({"train/fox": 1}, {}, "all of the class 'fox'"),
        ({"test": 1}, {}, "all of the split 'test'"),
        ({"train/cat": 1}, {"max_rejected": 0}, "train/cat/bad0.jpg .not an image"),
    ],
)
def test_too_many_rejects_publish_nothing(source, out, bad, options, message):
    shardbeam.convert(source, out)
    before = contents(out)
    ((folder, count),) = bad.items()
    for number in range(count):
        put(source, f"{folder}/bad{number}.jpg", b"bad")
    with pytest.raises(ShardbeamError, match=message):
        shardbeam.convert(source, out, **options)
    assert before.items() <= contents(out).items()
    assert summary_of(source, out, max_rejected=0.5)["decoded"] == 0
    assert len(rejected(out)) == count and not (out / "_staging").exists()


def test_other_peoples_files_are_never_deleted(source, out):
    mine = [
        put(out, name, b"mine")
        for name in ("notes.txt", "train/.DS_Store", "_index/x", "_staging/x")
    ]
    shardbeam.convert(source, out, num_shards=2)
    shardbeam.convert(source, out, size=8, overwrite=True)
    assert [path.read_bytes() for path in mine] == [b"mine"] * 4


@pytest.mark.parametrize(
    "name", ["labels.txt", "manifest.json", "train/train-00000-of-00009.tfrecord.gz"]
)
def test_a_file_in_the_way_stops_the_job(source, out, name):
    put(out, name, b"{}")
    with pytest.raises(ShardbeamError, match=name):
        shardbeam.convert(source, out, overwrite=True)
    assert contents(out) == {name: b"{}"}
