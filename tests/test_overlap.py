"""Runs that overlap, stall or repeat a step must not publish a mixture."""

import itertools
import os
import shutil
import subprocess
import threading
import time

import pytest
from helpers import COMMAND, contents, encoded, labels, make_tree, picture, put, wait_for

import shardbeam
from shardbeam import ShardbeamError
from shardbeam.dataset import commit, manifest
from shardbeam.io.local import LocalStore
from shardbeam.transforms import building, publishing


def published(folder):
    return {name: data for name, data in contents(folder).items() if "_staging" not in name}


def test_duplicate_attempts_and_a_retried_publish(source, out, tmp_path, monkeypatch):
    put(source, "train/cat/bad.jpg", b"bad")
    shardbeam.convert(source, tmp_path / "calm")
    stage, move, publish = building.stage_shard, LocalStore.move, publishing.publish
    moves = itertools.count(1)

    def stage_twice(results, *rest):
        results = list(results)
        stage(results, *rest)
        return stage(results, *rest)

    def flaky_move(store, *names):
        move(store, *names)
        if next(moves) == 3:
            raise TimeoutError

    def publish_thrice(*arguments):
        with pytest.raises(TimeoutError):
            publish(*arguments)
        result = publish(*arguments)
        assert publish(*arguments) == result
        return result

    monkeypatch.setattr(building, "stage_shard", stage_twice)
    monkeypatch.setattr(LocalStore, "move", flaky_move)
    monkeypatch.setattr(publishing, "publish", publish_thrice)
    shardbeam.convert(source, out)
    assert next(moves) > 3
    assert contents(out) == contents(tmp_path / "calm")


def test_a_stalled_run_that_wakes_cannot_spoil_a_newer_one(tmp_path, out, monkeypatch):
    """The old run stalls before each of its storage operations in turn."""
    source, newer = make_tree(tmp_path / "s", {"a": 6}), tmp_path / "newer"
    shardbeam.convert(source, tmp_path / "base", size=8)
    shutil.copytree(source, newer)
    put(source, "a/0.jpg", encoded(picture(1)))
    put(newer, "a/0.jpg", encoded(picture(2)))
    monkeypatch.setattr(commit, "LEASE_S", 0.05)
    countdown, expected, frozen = 0, None, threading.Lock()

    def stalling(operation):
        def stall_then_act(*arguments):
            nonlocal countdown, expected
            with frozen:  # All its threads stall, as in a suspended process.
                countdown -= 1
                if countdown == 0:
                    subprocess.run([*COMMAND, "convert", newer, out, "--size=8"], check=True)
                    expected = published(out)
            return operation(*arguments)

        return stall_then_act

    for name in "swap", "move", "delete":
        monkeypatch.setattr(LocalStore, name, stalling(getattr(LocalStore, name)))
    for step in itertools.count(1):
        shutil.rmtree(out, ignore_errors=True)
        shutil.copytree(tmp_path / "base", out)
        countdown = step
        try:
            shardbeam.convert(source, out, size=8, num_shards=2)
        except ShardbeamError as error:
            assert "Another run" in str(error)
            assert published(out) == expected, step
            assert len(labels(out)) == 6
        else:
            assert countdown > 0
            break
    assert step > 8


def test_runs_at_once_leave_one_whole_dataset(tmp_path, out):
    sources = [make_tree(tmp_path / str(n), {"a": 30 + n}) for n in range(3)]
    jobs = [
        subprocess.Popen(
            [*COMMAND, "convert", source, out, f"--num-shards={n + 2}"], stderr=subprocess.PIPE
        )
        for n, source in enumerate(sources)
    ]
    results = [(job.communicate()[1], job.returncode) for job in jobs]
    assert all(status == 0 or b"Another run" in said for said, status in results), results
    shards = len(list((out / "train").iterdir()))
    assert len(labels(out)) == 28 + shards


def test_a_live_lease_is_waited_for(source, out):
    done, store = shardbeam.convert(source, out), LocalStore(str(out))
    lease = commit.Lease(run="other", expires=time.time() + 1e6, files=[], next=done)
    put(out, "manifest.json", held := manifest.MANIFEST_FILE.serialize_lease(lease))
    threading.Timer(
        0.5, store.swap, ["manifest.json", held, commit.serialize_manifest(done)]
    ).start()
    assert manifest.MANIFEST_FILE.read_settled(store).lease is None


def test_the_lease_is_kept_through_a_slow_move(source, out, monkeypatch):
    monkeypatch.setattr(commit, "LEASE_S", 0.2)
    move, renewals = LocalStore.move, []

    def move_slowly(store, name, to):
        if not renewals:
            held = store.read("manifest.json")
            renewals.append(wait_for(lambda: store.read("manifest.json") != held, 10))
        move(store, name, to)

    monkeypatch.setattr(LocalStore, "move", move_slowly)
    shardbeam.convert(source, out)
    assert renewals and len(labels(out)) == 32


def test_a_dead_runs_lease_ends_even_if_its_clock_was_wrong(source, out, monkeypatch):
    done = shardbeam.convert(source, out)
    files = sorted(manifest.dataset_files(done))
    lease = commit.Lease(run="other", expires=time.time() + 1e6, files=files, next=done)
    put(out, "manifest.json", manifest.MANIFEST_FILE.serialize_lease(lease))
    monkeypatch.setattr(commit, "LEASE_S", 0.2)
    assert shardbeam.convert(source, out) == done


def test_a_reader_in_mid_epoch_gets_old_records_and_then_an_error(source, out):
    shardbeam.convert(source, out, num_shards=3, size=8)
    records = shardbeam.open_dataset(out).records("train")
    seen = [next(records)]
    if os.name == "nt":  # There the run stops instead, and the reader carries on.
        with pytest.raises(ShardbeamError, match="has it open"):
            shardbeam.convert(source, out, num_shards=3, size=16, overwrite=True)
        assert len([*seen, *records]) == 24
        return
    shardbeam.convert(source, out, num_shards=3, size=16, overwrite=True)
    with pytest.raises(ShardbeamError, match="was updated while it was read"):
        seen.extend(records)
    assert {record.image.shape for record in seen} == {(8, 8, 3)}
