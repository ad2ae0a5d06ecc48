"""A rerun does only what changed, equals a fresh run, and refuses to lose data."""

import os
import shutil
import tempfile

import pytest
from helpers import contents, encoded, labels, make_tree, picture, posix, put, rejected, summary_of

import shardbeam
from shardbeam import ShardbeamError
from shardbeam.io.local import LocalStore
from shardbeam.io.store import enter_all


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


def test_unchanged_files_are_not_read_and_other_shards_not_written(source, out, monkeypatch):
    shardbeam.convert(source, out, num_shards=4)
    put(source, "train/cat/new.jpg", encoded(picture(size=(9, 9))))
    read, names = LocalStore.read, []
    monkeypatch.setattr(LocalStore, "read", lambda s, n, *a: names.append(n) or read(s, n, *a))
    before = stamps(out)
    plan = summary_of(source, out, dry_run=True, num_shards=4)
    assert (changes(plan), plan["shards_to_write"], stamps(out)) == ((1, 0, 0, 32), 1, before)
    summary = summary_of(source, out, num_shards=4)
    assert (summary["records"], summary["decoded"]) == (33, 1)
    assert names and not [name for name in names if name.endswith(".jpg")]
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


def test_settings_that_are_not_given_come_from_the_dataset(tmp_path, out):
    source = make_tree(tmp_path / "s", {"a": 20, "b": 20})
    options = {"size": 8, "resize": 10, "split": "train=0.8,val=0.2", "num_shards": 3, "seed": 5}
    shardbeam.convert(source, out, **options)
    whole = contents(out)
    assert summary_of(source, out)["shards_written"] == 0
    assert summary_of(source, tmp_path / "next", previous=out)["decoded"] == 0
    assert contents(out) == contents(tmp_path / "next") == whole

    larger = shardbeam.convert(source, tmp_path / "larger", previous=out, size=16, shard_size="1MB")
    assert (larger["settings"]["resize"], larger["settings"]["seed"]) == ([16, 16], 5)
    shardbeam.convert(source, out, overwrite=True)
    shardbeam.convert(source, tmp_path / "defaults")
    assert contents(out) == contents(tmp_path / "defaults")


def test_output_is_guarded_when_previous_is_given_too(source, out, tmp_path):
    shardbeam.convert(source, first := tmp_path / "first", size=8)
    put(source, "train/fox/0.jpg")
    shardbeam.convert(source, out, previous=first)
    shutil.rmtree(source / "train/fox")
    with pytest.raises(ShardbeamError, match="all of the class 'fox'"):
        shardbeam.convert(source, out, previous=first)

    shardbeam.convert(source, other := tmp_path / "other", size=8, classes=["dog", "cat"])
    with pytest.raises(ShardbeamError, match=r"'cat', 'dog' other ids.*--overwrite"):
        shardbeam.convert(source, out, previous=other)
    renumbered = shardbeam.convert(source, out, previous=other, size=8, overwrite=True)
    assert renumbered["classes"] == ["dog", "cat"]


@pytest.mark.parametrize("split", ["train", "val"])
def test_a_class_that_is_gone_from_one_split_is_refused(source, out, split):
    shardbeam.convert(make_tree(source, {"train/fox": 2, "val/fox": 2}), out, size=8)
    shutil.rmtree(source / split / "fox")
    with pytest.raises(ShardbeamError, match=f"all of the class 'fox' in '{split}'"):
        shardbeam.convert(source, out)


def test_rejects_that_the_listing_shows_stop_the_job_before_it_decodes(source, out):
    for number in range(6):
        put(source, f"train/cat/empty{number}.jpg", b"")
        put(source, f"train/loose{number}.jpg")
    with pytest.raises(ShardbeamError, match="12 of 44 images were rejected"):
        shardbeam.convert(source, out, dry_run=True)
    assert not out.exists()
    with pytest.raises(ShardbeamError, match=r"empty0.jpg \(empty file\).*lists all"):
        shardbeam.convert(source, out)
    assert [data.count(b"\n") for data in contents(out).values()] == [12]


def test_a_worker_that_lacks_the_source_says_so(source):
    store = LocalStore(str(source))
    part = store.partition(enter_all)[-1]
    shutil.rmtree(source)
    with pytest.raises(OSError, match="does not mount it"):
        list(store.scan(part, enter_all))


@posix
def test_a_split_folder_that_is_not_writable_leaves_the_dataset_whole(source, out, monkeypatch):
    shardbeam.convert(source, out, size=8)
    before = contents(out)
    put(source, "train/cat/new.jpg")
    monkeypatch.setattr(os, "access", lambda path, _: path != out / "train")  # Root may write all.
    with pytest.raises(ShardbeamError, match="train: It is not writable"):
        shardbeam.convert(source, out)
    assert contents(out) == before


@pytest.mark.skipif(not os.path.isdir("/dev/shm"), reason="it needs a second file system")
def test_a_split_folder_on_another_disk(source, out):
    shardbeam.convert(source, out, size=8)
    with tempfile.TemporaryDirectory(dir="/dev/shm") as disk:
        assert os.stat(disk).st_dev != out.stat().st_dev
        (out / "train").symlink_to(moved := shutil.move(out / "train", disk))
        put(source, "train/cat/new.jpg")
        shardbeam.convert(source, out)
        assert (shardbeam.verify(out), len(os.listdir(moved))) == (33, 1)


@pytest.mark.parametrize("left", [None, 0, 100], ids=["deleted", "empty", "cut"])
@pytest.mark.parametrize("schema", ["default", "tfds"])
def test_a_lost_manifest_is_repaired(source, out, left, schema):
    shardbeam.convert(source, out, size=8, schema=schema, classes=["dog", "cat"])
    whole = contents(out)
    (out / "manifest.json").unlink()
    if left is not None:
        put(out, "manifest.json", whole["manifest.json"][:left])
    with pytest.raises(ShardbeamError, match="repeating its conversion repairs it"):
        shardbeam.verify(out)
    assert summary_of(source, out)["decoded"] == 0
    assert contents(out) == whole


def test_imagenet_ids_start_at_1_and_its_shards_are_plain(source, out, tmp_path):
    manifest = shardbeam.convert(source, out, size=8, schema="imagenet")
    assert manifest["classes"] == ["__background__", "cat", "dog"]
    assert {found[1:] for found in labels(out).values()} == {(1, "cat"), (2, "dog")}
    assert manifest["splits"]["val"]["shards"][0]["path"].endswith(".tfrecord")
    for name, pinned in ("a", ["cat", "dog"]), ("b", out / "labels.txt"):
        again = shardbeam.convert(source, tmp_path / name, schema="imagenet", classes=pinned)
        assert again["classes"] == manifest["classes"]


@pytest.mark.parametrize(
    ("added", "cause"),
    [
        ("cat/train cat/val dog/train dog/val", "splits inside classes"),
        ("annotations", "masks or annotations"),
        ("val/cat val/dog", "'val' holds 'cat', 'dog'"),
    ],
)
def test_a_layout_that_was_certain_must_stay_so(tmp_path, out, added, cause):
    source = make_tree(tmp_path / "s", {"cat": 2, "dog": 2})
    shardbeam.convert(source, out, size=8)
    assert summary_of(make_tree(source, {"cat/old": 1, "fox": 1}), out)["added"] == 2
    make_tree(source, dict.fromkeys(added.split(), 2))
    with pytest.raises(ShardbeamError, match=f"no longer fits.*{cause}"):
        shardbeam.convert(source, out)
    shardbeam.convert(source, out, pattern="{label}/**")
    assert summary_of(source, out)["shards_written"] == 0


def test_a_move_into_splits_takes_overwrite_and_decodes_nothing(tmp_path, out):
    source = make_tree(tmp_path / "s", {"cat": 10, "dog": 10})
    shardbeam.convert(source, out)
    for path in list(source.glob("*/*")):
        os.renames(
            path, source / ("val" if path.stem < "2" else "train") / path.relative_to(source)
        )
    with pytest.raises(ShardbeamError, match="--overwrite detects the layout afresh"):
        shardbeam.convert(source, out, max_removed=1)
    summary = summary_of(source, out, overwrite=True)
    assert (summary["classes"], list(summary["splits"])) == (["cat", "dog"], ["train", "val"])
    assert (summary["decoded"], summary["removed"]) == (0, 0)


def test_deleting_the_rejected_files_is_no_loss(source, out):
    bad = [put(source, f"train/cat/bad{number}.jpg", b"bad") for number in range(20)]
    shardbeam.convert(source, out, size=8, max_rejected=0.5)
    for path in bad:
        path.unlink()
    assert summary_of(source, out)["removed"] == 20
