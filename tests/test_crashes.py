"""Faults, injected into the real processes."""

import itertools
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from helpers import (
    COMMAND,
    cli,
    contents,
    encoded,
    failure,
    labels,
    make_tree,
    picture,
    put,
    rejected,
    summary_of,
    wait_for,
)

import shardbeam
from shardbeam import ShardbeamError

FAULTY = [sys.executable, Path(__file__).with_name("faulty.py")]


@pytest.mark.parametrize("rerun", [False, True], ids=["first run", "rerun"])
def test_kill_at_every_step(tmp_path, out, rerun):
    source, old, new = (
        make_tree(tmp_path / "s", {"m": 6, "z": 6}),
        tmp_path / "old",
        tmp_path / "new",
    )
    old.mkdir()
    allowed = []
    if rerun:
        shardbeam.convert(source, old)
        allowed.append(labels(old))
        put(source, "a/0.jpg")
    shardbeam.convert(source, new, num_shards=2, previous=old if rerun else None)
    allowed.append(labels(new))
    resumed, refusals = set(), 0
    for step in itertools.count(1):
        shutil.rmtree(out, ignore_errors=True)
        shutil.copytree(old, out)
        command = [*FAULTY, "SIGKILL", str(step), "convert", source, out, "--num-shards=2"]
        if (status := subprocess.run(command, capture_output=True).returncode) == 0:
            break
        assert status == -signal.SIGKILL
        try:
            assert labels(out) in allowed
        except ShardbeamError as error:
            assert ("cut short" in str(error)) or (not rerun and "not a dataset" in str(error))
            refusals += 1
        resumed.add(summary_of(source, out, num_shards=2)["shards_resumed"])
        assert contents(out) == contents(new), step
        assert not (out / "_staging").exists()
    assert step > 15 and refusals > 3 and resumed == {0, 1, 2}


@pytest.fixture
def in_decoders(tmp_path, monkeypatch):
    """Runs a line of code in each decoder process, whenever it is about to read `path`."""

    def install(line):
        code = f"""
import ctypes, errno, os, pathlib, signal, sys, time
def once():
    flag = pathlib.Path({str(tmp_path / "once")!r})
    return not flag.exists() and not flag.touch()
def fail():
    raise OSError(errno.EIO, "Input/output error")
def watch(event, details):
    if event == "open" and (path := str(details[0])).endswith(".jpg"):
        {line}
if "shardbeam.decoders.decoder" in sys.orig_argv:
    sys.addaudithook(watch)
"""
        put(tmp_path, "hook/sitecustomize.py", code.encode())
        monkeypatch.syspath_prepend(tmp_path / "hook")
        monkeypatch.setenv("PYTHONPATH", str(tmp_path / "hook"))

    return install


@pytest.mark.parametrize("fault", ["os.kill(os.getpid(), 9)", "ctypes.string_at(0)", "fail()"])
def test_a_passing_fault_is_retried(source, out, tmp_path, in_decoders, fault):
    shardbeam.convert(source, tmp_path / "calm")
    in_decoders(f"'train/cat/3' in path and once() and {fault}")
    shardbeam.convert(source, out)
    assert (tmp_path / "once").exists()
    assert contents(out) == contents(tmp_path / "calm")


def test_a_file_that_keeps_crashing_is_rejected_by_name(source, out, in_decoders):
    in_decoders("'train/cat/3' in path and ctypes.string_at(0)")
    assert summary_of(source, out, workers=1)["records"] == 31
    assert rejected(out) == {"train/cat/3.jpg": "it crashes the decoder (SIGSEGV)"}


@pytest.mark.parametrize(
    ("fault", "message"), [("os.kill(os.getpid(), 9)", "SIGKILL"), ("fail()", "Input/output error")]
)
def test_a_lasting_fault_fails_the_job(source, out, in_decoders, fault, message):
    in_decoders(f"'train/cat/3' in path and {fault}")
    sentence = failure(cli("convert", source, out))
    assert message in sentence and "train/cat/3.jpg" in sentence
    assert not (out / "manifest.json").exists()


def test_an_abort_for_want_of_memory_is_not_the_files_fault(source, out, in_decoders):
    abort = "os.write(2, b'memory allocation of 9 bytes failed') and os.abort()"
    in_decoders(f"'train/cat/3' in path and {abort}")
    with pytest.raises(ShardbeamError, match=r"train/cat/3.jpg; if memory is short"):
        shardbeam.convert(source, out)


def test_files_that_change_while_the_job_runs(source, out, tmp_path, in_decoders):
    other = put(tmp_path, "other", encoded(picture(7)))
    in_decoders(
        "'train/cat/3' in path and os.remove(path);"
        f"'train/dog/3' in path and once() and os.replace({str(other)!r}, path)"
    )
    summary = summary_of(source, out)
    assert (summary["records"], summary["rejected"], summary["removed"]) == (31, 0, 1)
    assert summary_of(source, out)["changed"] == 1
    shardbeam.convert(source, tmp_path / "fresh")
    assert contents(out) == contents(tmp_path / "fresh")


def test_a_source_that_vanishes_while_the_job_runs(source, out, in_decoders):
    in_decoders("'/train/' in path and os.remove(path)")
    with pytest.raises(ShardbeamError, match="24 of 32 images are gone"):
        shardbeam.convert(source, out)
    assert not (out / "manifest.json").exists()


def test_a_tenth_of_a_first_runs_files_may_not_vanish(tmp_path, out, in_decoders):
    source = make_tree(tmp_path / "s", {"a": 60, "b": 60})
    in_decoders("path.endswith('7.jpg') and os.remove(path)")
    with pytest.raises(ShardbeamError, match="12 of 120 images are gone"):
        shardbeam.convert(source, out, size=8)


def test_a_write_error_leaves_the_dataset_whole(source, out):
    shardbeam.convert(source, out)
    before = contents(out)
    put(source, "train/cat/new.jpg")
    full = ["bash", "-c", 'ulimit -f 20 && exec "$@"', "-", *COMMAND, "convert", source, out]
    assert "_staging" in failure(subprocess.run(full, capture_output=True, text=True))
    assert contents(out) == before


def running(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", pid], capture_output=True, text=True).stdout
    return state.strip()[:1] not in ("", "Z")


@pytest.mark.parametrize(("sign", "status"), [("SIGINT", 130), ("SIGTERM", -15), ("SIGKILL", -9)])
def test_a_stopped_job_leaves_no_orphans(source, out, tmp_path, in_decoders, sign, status):
    (tmp_path / "pids").mkdir()
    in_decoders(
        f"pathlib.Path({str(tmp_path)!r}, 'pids', str(os.getpid())).touch(); time.sleep(600)"
    )
    with subprocess.Popen(
        [*COMMAND, "convert", source, out, "--workers=2"],
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as job:
        wait_for(lambda: len(list((tmp_path / "pids").iterdir())) == 2)
        job.send_signal(signal.Signals[sign])
        assert job.wait(30) == status
        assert b"Traceback" not in job.stderr.read()
    wait_for(lambda: not any(running(path.name) for path in (tmp_path / "pids").iterdir()), 30)
    assert not (out / "manifest.json").exists()
