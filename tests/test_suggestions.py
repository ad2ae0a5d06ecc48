"""Every suggestion in a stop, pasted into the command, gives the dataset that it describes."""

import shutil

import pytest
from helpers import cli, labels, put, rejected, summary_of
from trees import DOGS_VS_CATS, IN_DOUBT, PETS, TINY_IMAGENET, assert_describes, expand, suggestions

import shardbeam
from shardbeam import ShardbeamError
from shardbeam.cli.main import main


def build(root, tree):
    for path in expand(tree):
        put(root, path)
    return root


@pytest.fixture
def convert(capsys):
    """The command, in this process. Gives its exit status and its errors."""

    def run(*arguments):
        status = main(["convert", *map(str, arguments), "--size", "8", "--workers", "1"])
        return status, capsys.readouterr().err

    return run


def assert_gives(suggestion, output):
    records = labels(output).values()
    present = [name for _, name in sorted({(n, name) for _, n, name in records if n >= 0})]
    splits = {split: number >= 0 for split, number, _ in records}
    assert_describes(suggestion.description, present, splits)
    assert bool(rejected(output)) == ("rejected" in suggestion.description)


# One tree for each kind of stop. test_layout.py follows the suggestions for all, without files.
KINDS = [
    "Places365", "Places365, sorted val", "Omniglot", "PACS", "folds of splits", "COCO", "VOC",
    "masks in classes", "BUSI", "one MVTec category", "Roboflow YOLO", "numbered parts",
    "Tiny ImageNet", "Dogs vs. Cats", "Oxford Pets", "chest_xray", "split beside classes",
    "GTSRB on Kaggle", "loose images and a folder",
]  # fmt: skip


@pytest.mark.parametrize(
    ("tree", "options"),
    [
        *(pytest.param(IN_DOUBT[name][0], [], id=name) for name in KINDS),
        (DOGS_VS_CATS, ["--pattern", "{split}/{label}.*"]),
        (PETS, ["--pattern", "{label}_*.jpg"]),
        (TINY_IMAGENET, ["--pattern", "{split}/{label}/**"]),
        ("-it's[1]$x/cat,dog", []),
        ("photos/cat,dog photos/" + ",".join(f"{n}.jpg" for n in range(12)), []),
    ],
)
def test_suggestions(tmp_path, convert, tree, options):
    source = build(tmp_path / "source", tree)
    status, message = convert(source, tmp_path / "out", *options)
    assert status == 1
    assert not (tmp_path / "out").exists()
    assert suggestions(message)
    for number, suggestion in enumerate(suggestions(message)):
        status, errors = convert(source, tmp_path / str(number), *suggestion.options)
        assert status == 0, errors
        assert_gives(suggestion, tmp_path / str(number))


def test_images_left_out_are_counted_and_fail_nothing(tmp_path, out):
    source = build(tmp_path / "source", "ill,well/images,masks")
    summary = summary_of(source, out, pattern="{label}/images/*", max_rejected=0)
    assert (summary["records"], summary["passed_over"]) == (4, {"images left out by --pattern": 4})


def test_inspect_stops_as_convert_does(tmp_path):
    result = cli("inspect", build(tmp_path, TINY_IMAGENET))
    assert result.returncode == 1
    assert [s.patterns for s in suggestions(result.stderr)] == [["{split}/{label}/images/*"]]


@pytest.mark.parametrize("moves", [{"0.jpg": "val"}, {"0.jpg": "val", "1.jpg": "train"}])
def test_images_moved_into_splits_before_a_rerun(tmp_path, out, convert, moves):
    source = build(tmp_path / "source", "cat,dog")
    assert convert(source, out)[0] == 0
    before = labels(out)
    for name, split in moves.items():
        for label in ("cat", "dog"):
            (source / split / label).mkdir(parents=True)
            (source / label / name).rename(source / split / label / name)
    status, message = convert(source, out)
    assert (status, labels(out)) == (1, before)
    assert "--overwrite detects the layout afresh" in message
    assert suggestions(message)[0].description == "2 classes ('cat', 'dog'); splits 'train', 'val'"
    for number, suggestion in enumerate(suggestions(message)):
        copy = shutil.copytree(out, tmp_path / str(number))
        status, errors = convert(source, copy, *suggestion.options)
        assert status == 0, errors
        assert_gives(suggestion, copy)
        assert convert(source, copy)[0] == 0


def test_mostly_unsupported_images_stop_the_job(tmp_path, out):
    source = build(tmp_path / "source", "ill,well")
    for number in range(12):
        put(source, f"ill/{number}.dcm", bytes(128) + b"DICM")
    with pytest.raises(ShardbeamError, match="--max-rejected"):
        shardbeam.convert(source, out)
    shardbeam.convert(source, out, max_rejected=1)
    assert set(rejected(out)) == {f"ill/{number}.dcm" for number in range(12)}


@pytest.mark.parametrize(
    ("tree", "classes"),
    [("train,val/a,b", ["a", "b"]), ("a,b", ["a", "b"]), (".", [])],
)
def test_artwork_stops_nothing_and_is_no_class(tmp_path, out, tree, classes):
    source = build(tmp_path / "source", tree)
    for name in ["favicon.ico", "logo.svg", "assets/arrow.svg", "drafts/a/1.psd"]:
        put(source, name, b"<svg/>")
    summary = summary_of(source, out)
    assert (summary["classes"], summary["records"]) == (classes, len(expand(tree)))
    assert set(summary["splits"]) <= {"train", "val"}
