import json
import os
import subprocess
import sys

import pytest
from helpers import COMMAND, cli, failure, make_tree, posix, put

from shardbeam.cli.main import main
from shardbeam.cli.parser import given_settings, parse


def test_summary(source, out):
    put(source, "train/cat/bad.jpg", b"?")
    put(source, "LICENSE.txt", b"free")
    result = cli("convert", source, out)
    lines = [" ".join(line.split()) for line in result.stdout.splitlines()]
    assert lines[0].startswith(f"{out} holds 32 images (")
    assert lines[1].startswith("train 24 images, 1 shard, ")
    assert {"classes 2 (cat, dog)", "passed over .txt files: 1"} <= set(lines)
    assert f"rejected 1 (see {out}/rejected.jsonl)" in lines
    assert lines[-1].endswith("images/s")
    assert result.stderr in ("", "Writing 33 images\n")


def test_json_and_dry_run(source, out):
    plan = json.loads(cli("convert", source, out, "--dry_run", "--json").stdout)
    assert (plan["splits"]["val"]["images"], plan["added"], plan["shards_to_write"]) == (8, 32, 2)
    result = cli("convert", source, out, "--dry-run")
    assert "to write" in result.stdout and not result.stderr
    assert not out.exists()
    assert json.loads(cli("convert", "--json", source, out).stdout)["records"] == 32


@posix
def test_a_terminal_gets_a_bar(tmp_path, out):
    import pty
    import termios

    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (24, 100))
    source = make_tree(tmp_path / "s", {"a": 200})
    with subprocess.Popen([*COMMAND, "convert", source, out, "--size=1000"], stderr=theirs):
        os.close(theirs)
        shown = b""
        while b" images/s]" not in shown:
            shown += os.read(ours, 1000)
    os.close(ours)
    assert b"/200 [00:" in shown


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--size 0", "--size cannot be '0'"),
        ("--size 1x2x3", "N or HxW"),
        ("--mode zoom", "one of crop, fit"),
        ("--quality 101", "from 1 to 100"),
        ("--resize 100", "smaller than --size"),
        ("--mode keep --resize 300", "goes with"),
        ("--split train=0.8,val=0.3", "add up to 1.1"),
        ("--split a=0.5,A=0.5", "named twice"),
        ("--split ../x=1", "NAME=AMOUNT"),
        ("--pattern {class}/**", "{label}"),
        ("--shard-size 100", "with its unit"),
        ("--num-shards 2 --shard-size 1MB", "not both"),
        ("--max-rejected 5", "from 0 to 1"),
        ("--image-key label", "another feature"),
        ("--sizee 3", "Did you mean --size?"),
        ("--over", "Neither shardbeam nor Beam"),
        ("--runner", "expected one argument"),
        ("--labels labels.csv", "--table"),
        ("--label cat", "KEY=VALUE"),
        ("--labels train=lists/train.txt --runner DataflowRunner", "KEY=VALUE"),
        ("--update", "repeating a conversion updates"),
        ("--streaming", "this is a batch job"),
        ("--range 9,1", "LOW below HIGH"),
        ("extra", "'extra' (quote a glob"),
    ],
)
def test_usage_errors(options, message, capsys):
    assert main(["convert", "a", "b", *options.split()]) == 2
    assert message in capsys.readouterr().err


@pytest.mark.parametrize("arguments", [["--help"], ["convert", "-h"], ["convert", "a", "b", "--x"]])
def test_help_and_usage_errors_import_nothing_heavy(arguments):
    command = [sys.executable, "-X", "importtime", *COMMAND[1:], *arguments]
    imports = subprocess.run(command, capture_output=True, text=True).stderr
    assert "shardbeam.settings" in imports
    assert not any(name in imports for name in ("apache_beam", "numpy", "PIL"))


def test_beams_options_are_passed_on():
    tag = "--labels=airflow-version=v3-4-0"
    words = f"convert --save_main_session a --temp-location gs://t b {tag} --num_shards 2"
    ours, beams = parse(words.split())
    assert (ours.source, ours.output, ours.num_shards) == ("a", "b", "2")
    assert beams == ["--save_main_session", "--temp_location=gs://t", tag]


def test_a_job_servers_own_options_are_passed_on():
    words = "convert a b --max-bundle-size 5 --runner FlinkRunner".split()
    assert parse(words)[1] == ["--max_bundle_size=5", "--runner=FlinkRunner"]
    assert main(words[:-2]) == main([*words, "--sizee=3"]) == 2


def test_names_that_the_console_cannot_show(tmp_path, out):
    source = make_tree(tmp_path / "s", {"猫": 1, "café": 1})
    result = cli("convert", source, out, env={**os.environ, "PYTHONIOENCODING": "ascii"})
    assert r"caf\xe9, \u732b" in result.stdout
    assert (out / "labels.txt").read_bytes() == "café\n猫\n".encode()


def test_failures_are_one_sentence(source, tmp_path, out):
    assert "nowhere does not exist" in failure(cli("convert", tmp_path / "nowhere", out))
    (tmp_path / "empty").mkdir()
    result = cli("convert", tmp_path / "empty", out)
    assert (result.returncode, result.stderr) == (
        1,
        f"shardbeam: No images were found in {tmp_path / 'empty'}.\n",
    )
    assert f"Cannot use {tmp_path / 'file'}" in failure(
        cli("convert", source, put(tmp_path, "file", b""))
    )
    assert "Nope" in failure(cli("convert", source, out, "--runner", "Nope"), 2)


def test_the_summary_names_unlabelled_splits_and_spells_out_escapes(tmp_path, out):
    source = make_tree(tmp_path / "s", {"train/cat": 1, "val": 1})
    if os.name == "posix":
        put(source, "train/\x1b[2Jdog/0.jpg")
    for arguments in ["convert", source, out], ["inspect", source], ["inspect", out]:
        text = cli(*arguments).stdout
        assert [line.split()[0] for line in text.splitlines() if "unlabelled" in line] == ["val"]
        assert "\x1b" not in text and (r"\x1b[2Jdog" in text or os.name != "posix")


def test_patterns_can_be_repeated():
    words = "convert a b --pattern train/{label}/* --pattern=*".split()
    assert given_settings(parse(words)[0])["pattern"] == ("train/{label}/*", "*")
