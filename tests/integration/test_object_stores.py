import itertools
import json
import os
import subprocess
import threading

from helpers import (
    COMMAND,
    cli,
    contents,
    encoded,
    failure,
    labels,
    picture,
    portable_part,
    put,
    summary_of,
    wait_for,
)

import shardbeam
from shardbeam.io import objects
from shardbeam.io.storage import open_store


def test_the_same_bytes_from_and_to_anywhere(s3_bucket, gs_bucket, source, out, tmp_path):
    for name in ["q?#%20 é", "x[1]*", "a+b&c=d", "猫", "line\nbreak", "{}^`<>|~"]:
        put(source, f"train/cat/{name}.jpg")
    put(source, "train/dog/no extension")
    put(source, "train/dog/bad.jpg", b"bad")
    put(source, "train/.hidden/0.jpg")
    shardbeam.convert(source, out, num_shards=2)
    expected = portable_part(contents(out))
    for origin, target in (s3_bucket, gs_bucket), (gs_bucket, s3_bucket):
        url = origin.put("data", {**contents(source), "train/fox/": b"", "val_$folder$": b""})
        origin.put("data2", {"train/cow/0.jpg": encoded(picture())})
        origin.put("lists", {"classes.txt": b"cat\ndog\n"})
        summary = summary_of(
            url + "/", f"{target.url}/out", num_shards=2, classes=f"{origin.url}/lists/classes.txt"
        )
        assert summary["passed_over"]["folder markers"] == 1
        assert portable_part(target.contents("out")) == expected
        assert "39 records" in cli("verify", f"{target.url}/out").stdout
        assert labels(f"{target.url}/out") == labels(out)
        assert summary_of(url + "/*/dog/*.jpg", tmp_path / target.name)["found"] == 17


def test_many_keys_one_get_each_on_pooled_connections(bucket, out, monkeypatch):
    monkeypatch.setattr(objects, "_SERIAL_PAGES", 1)  # So that key ranges are listed too.
    image = encoded(picture())
    names = [f"{label}/{n:04d}.jpg" for label in "ab" for n in range(1100)]
    url = bucket.put("data", dict.fromkeys(names, image))
    assert len(open_store(url).partition(lambda _: None)) > 2
    shardbeam.convert(url, out, size=8, workers=2)
    assert sorted(labels(out)) == names
    reads = [r for r in bucket.proxy.requests if r[1].partition("?")[0].endswith(".jpg")]
    assert [method for method, _, _ in reads] == ["GET"] * len(names)
    assert len({connection for _, _, connection in reads}) < len(names) / 5


def test_reruns(bucket, source, tmp_path):
    url, output = bucket.put("data", contents(source)), f"{bucket.url}/data/records"
    shardbeam.convert(url, output, num_shards=2)
    assert summary_of(url, output, num_shards=2)["shards_written"] == 0
    bucket.put(
        "data", {"train/cat/0.jpg": encoded(picture(1)), "val/dog/new.jpg": encoded(picture(2))}
    )
    bucket.proxy.requests.clear()
    summary = summary_of(url, output, num_shards=3)
    assert (summary["added"], summary["changed"], summary["reused"]) == (1, 1, 31)
    assert sum(".jpg" in path for _, path, _ in bucket.proxy.requests) == 2
    assert summary_of(url, tmp_path / "copy", previous=output, num_shards=3)["decoded"] == 0
    shardbeam.convert(url, tmp_path / "fresh", num_shards=3)
    assert (
        bucket.contents("data/records")
        == contents(tmp_path / "fresh")
        == contents(tmp_path / "copy")
    )


def test_throttling_errors_and_cut_connections_are_retried(bucket, source, out):
    url = bucket.put("data", contents(source))
    shardbeam.convert(url, out)
    faults, turn, met = itertools.cycle([503, "cut", 500, "drop", 429]), itertools.count(), []

    def fault(method, path):
        if next(turn) % 4 == 3:
            met.append(next(faults))
            return met[-1]
        return None

    bucket.proxy.fault = fault
    shardbeam.convert(url, f"{bucket.url}/out")
    assert len(met) > 15
    assert bucket.contents("out") == contents(out)


def test_a_lost_reply_at_the_end_of_an_upload(bucket):
    faults = ["drop"]

    def fault(method, path):
        ends = "upload_id" in path or (method == "POST" and "uploadId" in path)
        return faults.pop() if ends and faults else None

    bucket.proxy.fault = fault
    with open_store(f"{bucket.url}/out").create("shard") as file:
        file.write(b"records")
    assert (faults, bucket.contents("out")) == ([], {"shard": b"records"})


def test_a_killed_run_resumes_and_leaves_no_uploads(bucket, source, out):
    url = bucket.put("data", contents(source))
    options, reached, release = (
        ["--size=500", "--encoding=raw", "--compression=none"],
        threading.Event(),
        threading.Event(),
    )
    assert cli("convert", url, out, *options).returncode == 0
    splits = []

    def stall_in_the_second_shard(method, path):
        if ".jpg" in path:
            splits.append("val" in path)
            if splits[-1] != splits[0]:
                reached.set()
                release.wait(60)

    bucket.proxy.fault = stall_in_the_second_shard
    with subprocess.Popen([*COMMAND, "convert", url, f"{bucket.url}/out", *options]) as job:
        wait_for(reached.is_set)
        job.kill()
    release.set()
    summary = json.loads(cli("convert", url, f"{bucket.url}/out", "--json", *options).stdout)
    assert summary["shards_resumed"] == 1
    assert bucket.contents("out") == contents(out)
    if bucket.scheme == "s3":  # MinIO lists uploads only by their whole key.
        begun = {
            p.partition("?")[0].split("/", 2)[2]
            for _, p, _ in bucket.proxy.requests
            if p.endswith("?uploads")
        }
        left = [
            bucket.client.list_multipart_uploads(Bucket=bucket.name, Prefix=key).get("Uploads")
            for key in begun
        ]
        assert len(begun) == 3 and not any(left)


def test_a_conditional_write_loses_to_a_rival(bucket):
    store = open_store(f"{bucket.url}/out")
    assert store.swap("m", None, b"1") and not store.swap("m", None, b"2")
    for name, expected in ("m", b"1"), ("new", None):
        bucket.proxy.fault = lambda method, _, name=name: (
            method != "GET" and bucket.put("out", {name: b"rival"}) and None
        )
        assert store.swap(name, expected, b"ours") is False
    assert bucket.contents("out") == {"m": b"rival", "new": b"rival"}


def test_no_bucket_or_no_access_fails_before_any_decoding(bucket, source, out):
    url, missing = bucket.put("data", contents(source)), f"{bucket.scheme}://no-such-bucket/x"
    for paths in (missing, out), (url, missing):
        assert f"{missing}: The bucket does not exist" in failure(cli("convert", *paths))
    assert "does not exist" in failure(cli("convert", f"{bucket.url}/dat", out))
    bucket.proxy.fault = lambda method, _: None if method in ("GET", "HEAD") else 403
    assert f"Cannot use {bucket.url}/out" in failure(cli("convert", url, f"{bucket.url}/out"))
    assert not any(".jpg" in path for _, path, _ in bucket.proxy.requests)
    bucket.proxy.fault = lambda _, path: 403 if "3.jpg" in path else None
    assert "3.jpg" in failure(cli("convert", url, out))


def test_beams_s3_options_reach_the_decoders_and_stay_secret(s3_bucket, source):
    url, output = s3_bucket.put("data", contents(source)), f"{s3_bucket.url}/out"
    env = {**os.environ, "AWS_ENDPOINT_URL": "http://127.0.0.1:9", "AWS_SECRET_ACCESS_KEY": "wrong"}
    endpoint = ["--s3_endpoint_url", s3_bucket.proxy.url]
    keys = ["--s3-access-key-id=test-key", "--aws_secret_access_key=test-secret-key"]
    assert "Could not connect" in failure(cli("convert", url, output, env=env))
    assert "SignatureDoesNotMatch" in failure(cli("convert", url, output, *endpoint, env=env))
    result = cli("convert", url, output, "--json", *endpoint, *keys, env=env)
    assert json.loads(result.stdout)["records"] == 32
    assert cli("verify", output, *endpoint, *keys, env=env).returncode == 0
    assert "test-secret" not in result.stdout + result.stderr + str(s3_bucket.contents("out"))


def test_damage_in_a_bucket_is_found(bucket, source):
    shardbeam.convert(source, output := f"{bucket.url}/out")
    bucket.put("out", {"val/val-00000-of-00001.tfrecord.gz": b"x", "old/x.tfrecord": b""})
    assert "2 problems" in failure(cli("verify", output))
    shardbeam.convert(source, output)
    assert len(labels(output)) == 32


def test_the_other_commands_work_on_buckets(bucket, source, tf):
    url, output = bucket.put("data", contents(source)), f"{bucket.url}/out"
    shardbeam.convert(url, output, size=8, schema="tfds")
    for path in url, output:
        assert json.loads(cli("inspect", path, "--json").stdout)["splits"]["val"]["images"] == 8
    assert cli("report", output, "-o", f"{bucket.url}/pages/report.html").returncode == 0
    assert bucket.contents("pages")["report.html"].count(b'alt="source"') == 8
    sprite = f"{bucket.url}/sprite"
    assert cli("sprite", "export", output, sprite).returncode == 0
    files = f"{sprite}/images.png", f"{sprite}/labels.uint8"
    assert cli("sprite", "import", *files, f"{bucket.url}/back", "--shape=8").returncode == 0
    batches = shardbeam.open_dataset(f"{bucket.url}/back").tf_dataset("train")
    assert [images.shape for images, _ in batches] == [(32, 8, 8, 3)]
