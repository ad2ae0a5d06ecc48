"""The rules that read splits and classes from paths."""

import fnmatch
import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from shardbeam import ShardbeamError
from shardbeam.catalog.classes import build_vocabulary, read_classes
from shardbeam.catalog.layout import FolderSample, detect_layout, is_split_like
from shardbeam.conversion.splits import draw_split
from shardbeam.dataset.order import order_key, shard_of
from shardbeam.settings.patterns import Pattern, compile_glob, escape


def layout(folders):
    return detect_layout(
        FolderSample(f"{f}/x.jpg".removeprefix("./") for f in folders.split()).folders
    )


@pytest.mark.parametrize(
    "name", "train VAL Testing dev eval training_set seg_test train2017 trainSet testset".split()
)
def test_split_like(name):
    assert is_split_like(name)


@pytest.mark.parametrize("name", "trains contest valley devil trainer medieval set".split())
def test_not_split_like(name):
    assert not is_split_like(name)


@pytest.mark.parametrize(
    ("folders", "pattern"),
    [
        (".", "*"),
        ("cat", "{label}/**"),
        ("bus car train", "{label}/**"),
        ("cat/2019 cat/2020/x dog .", "{label}/**"),
        ("vehicle/train vehicle/bus animal/cat", "{label}/**"),
        ("train/a train/b", "{split}/{label}/**"),
        ("train/a validation/a test", "{split}/{label}/**"),
        ("train/train train/bus test/train test/bus", "{split}/{label}/**"),
        ("training_set/a test_set/a single_prediction", "{split}/{label}/**"),
        ("data/train/a data/val/a", "data/{split}/{label}/**"),
        ("data/data/train/a data/data/train/b .", "data/data/{split}/{label}/**"),
        ("train_test/train/a train_test/test/a", "train_test/{split}/{label}/**"),
        ("[v1]/train/a [v1]/val/a", "[[]v1]/{split}/{label}/**"),
        ("seg_train/seg_train/a seg_test/seg_test/a seg_pred/seg_pred", "{split}/*/{label}/**"),
        ("seg_train/seg_train/a seg_train/seg_train/b", "{split}/*/{label}/**"),
    ],
)
def test_detected(folders, pattern):
    assert layout(folders) == pattern


@pytest.mark.parametrize(
    ("folders", "suggested"),
    [
        ("bus car train/steam", "{label}/**"),
        ("cat/train cat/val dog/train dog/val", "{label}/{split}/**"),
        ("cat/train cat/val", "{label}/{split}/**"),
        ("photos/cat photos/dog", "photos/{label}/**"),
        ("a/a/cat a/a/dog", "a/a/{label}/**"),
        ("train/images/a train/images/b val/images/a", "{split}/*/{label}/**"),
        ("train test", "{split}/**"),
        ("data/train/a data/val/a docs", "data/{split}/{label}/**"),
    ],
)
def test_unclear_layouts_name_the_pattern(folders, suggested):
    with pytest.raises(ShardbeamError, match="unclear") as caught:
        layout(folders)
    assert f"--pattern '{suggested}'" in str(caught.value)


def outcome(folders):
    try:
        return detect_layout(folders)
    except ShardbeamError:
        return None


parts = st.sampled_from(["train", "val", "a", "b", "c", "data"])


@given(
    st.lists(st.lists(parts, max_size=4).map(tuple), min_size=1, max_size=12), st.integers(0, 12)
)
def test_a_sample_decides_as_all_folders_would(folders, cut):
    paths = ["/".join([*folder, "x.jpg"]) for folder in folders]
    sample = FolderSample(paths[:cut])
    sample.update(FolderSample(paths[cut:]))
    assert outcome(sample.folders) == outcome(set(folders))


def test_a_sample_stays_small():
    assert len(FolderSample(f"train/cat/{n}/x.jpg" for n in range(1000)).folders) == 2


@pytest.mark.parametrize(
    ("pattern", "path", "found"),
    [
        ("{label}/{split}/**", "cat/val/deep/1.jpg", ("val", "cat")),
        ("{split}/{label}", "val/cat/1.jpg", ("val", "cat")),
        ("{split}/{label}/**", "test/1.jpg", ("test", None)),
        ("{split}/{label}/**", "1.jpg", None),
        ("{split}/{label}.*", "train/cat.12.jpg", ("train", "cat")),
        ("**/{label}/*", "a/b/c/1.jpg", (None, "c")),
        ("images/{label}/**", "masks/cat/1.jpg", None),
    ],
)
def test_patterns(pattern, path, found):
    assert Pattern(pattern).match(path) == found


names = st.text(st.characters(exclude_characters="/"), min_size=1)


@given(names, names, names, st.lists(names, min_size=1, max_size=3))
def test_any_name_is_read_back(wrapper, split, label, rest):
    pattern = Pattern(escape("w" + wrapper) + "/{split}/{label}/**")
    assert pattern.match("/".join(["w" + wrapper, split, label, *rest])) == (split, label)


@given(
    st.lists(st.sampled_from(["a", "b", "*", "?", "[ab]", "[!a]", "[a-c]", "."]), min_size=1),
    st.text("abc.", min_size=1),
)
def test_globs_agree_with_the_shell(tokens, name):
    glob = "".join(tokens)
    assert bool(compile_glob(glob).fullmatch(name)) == fnmatch.fnmatchcase(name, glob)


@given(names, st.integers(0, 99), st.integers(0, 15))
def test_hashes(path, seed, doublings):
    key, shares = order_key(path, seed), {"a": 0.5, "b": 0.5, "never": 0}
    assert shard_of(key, 2 << doublings) // 2 == shard_of(key, 1 << doublings) < 1 << doublings
    decomposed = unicodedata.normalize("NFD", path)
    assert draw_split(path, shares, seed) == draw_split(decomposed, shares, seed) != "never"


def test_vocabulary():
    assert build_vocabulary({"train": {"10", "9", "0"}}, [], None) == ["0", "9", "10"]
    assert build_vocabulary({"train": {"10", "9", "b", "B"}}, [], None) == ["10", "9", "B", "b"]
    assert build_vocabulary({"train": {"a", "z"}}, ["z", "m"], None) == ["z", "m", "a"]
    assert build_vocabulary({"train": {"Cat"}, "val": {"cat"}}, [], ["cat", "Cat"]) == [
        "cat",
        "Cat",
    ]


@pytest.mark.parametrize(
    "text", ["dog\ncafé\n", "\ufeffdog\r\ncafé\r\n", "\n dog \t\n\ncafe\u0301\u00a0", "dog\rcafé"]
)
def test_classes_files_as_saved(text, tmp_path):
    (tmp_path / "c.txt").write_bytes(text.encode())
    assert read_classes(str(tmp_path / "c.txt")) == ["dog", "café"]


@pytest.mark.parametrize(
    ("data", "message"),
    [(b"a\nb\na \n", "'a' more than once"), (b"\n", "no class"), ("a".encode("utf-16"), "UTF-8")],
)
def test_bad_classes_files(data, message, tmp_path):
    (tmp_path / "c.txt").write_bytes(data)
    with pytest.raises(ShardbeamError, match=message):
        read_classes(str(tmp_path / "c.txt"))
