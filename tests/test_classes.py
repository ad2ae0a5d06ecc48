"""Class names and their ids."""

import pytest

from shardbeam import ShardbeamError
from shardbeam.catalog.classes import build_vocabulary, read_classes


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


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("Cat", "cat"),
        ("cat ", "cat"),
        ("01", "1"),
        ("000", "0"),
        ("class_01", "Class1"),
        ("sea lion", "sea_lion"),
        ("sea-lion", "SeaLion"),
        ("1_2", "1-2"),
    ],
)
def test_a_class_spelt_two_ways(one, other):
    found = {"train": {one, "dog"}, "val": {other, "dog"}}
    with pytest.raises(ShardbeamError, match=r"differ only in .* list both in --classes"):
        build_vocabulary(found, [], None)
    both = [one, other, "dog"]
    assert build_vocabulary(found, both, None) == both
    assert set(build_vocabulary({**found, "train": set(both)}, [], None)) == set(both)


@pytest.mark.parametrize(
    ("one", "other"), [("-1", "1"), ("1.5", "15"), ("1.05", "1.5"), ("10", "1"), ("c++", "c")]
)
def test_classes_that_only_look_alike(one, other):
    assert len(build_vocabulary({"train": {one}, "val": {other}}, [], None)) == 2


def test_classes_renamed_in_every_split_are_appended():
    found = {"train": {"sea_lion"}, "val": {"sea_lion"}}
    assert build_vocabulary(found, ["sea lion"], None) == ["sea lion", "sea_lion"]
