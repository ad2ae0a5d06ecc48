"""What can be checked of clusters and buckets without any."""

import bisect
import json
import random
from pathlib import Path
from unittest.mock import Mock

import pytest
from google.auth.exceptions import RefreshError, TransportError
from urllib3.exceptions import SSLError

from shardbeam.beam_jobs.options import by_name
from shardbeam.cli.main import main
from shardbeam.cli.template import template_metadata
from shardbeam.io.key_ranges import Page, split_keys
from shardbeam.io.storage import open_store
from shardbeam.io.store import File
from shardbeam.settings.runners import find_placement


@pytest.mark.parametrize(
    ("options", "remote"),
    [
        ("", False),
        ("--runner=DirectRunner", False),
        ("--runner=FlinkRunner", False),
        ("--runner=FlinkRunner --flink_master=flink:8081 --environment_type=LOOPBACK", False),
        ("--runner=PortableRunner --job_endpoint=localhost:1 --environment_type=EXTERNAL", False),
        ("--runner=PortableRunner --job_endpoint=localhost:1", True),
        ("--runner=FlinkRunner --flink_master=http://flink:8081 --environment_type=EXTERNAL", True),
        ("--runner=DataflowRunner", True),
    ],
)
def test_where_workers_are(options, remote):
    assert find_placement(by_name(options.split())).remote == remote


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("photos gs://b/out --runner DataflowRunner", "photos is a local path"),
        ("ftp://host/x out", "ftp:// is not supported"),
        ("s3:/b/x out", "lost a slash"),
        ("s3://key:secret@b/x out", "no credentials in it"),
    ],
)
def test_paths_that_cannot_work(arguments, message, capsys):
    assert main(["convert", *arguments.split()]) == 2
    assert message in capsys.readouterr().err


@pytest.mark.parametrize("name", ["{c}/IMG_2026_{n:08d}.jpg", "{c}/{h:016x}.jpg", "c{m}/{n}.jpg"])
def test_key_ranges_are_many_and_even(name):
    rng = random.Random(0)
    keys = sorted(
        name.format(c="ab"[n % 2], n=n, h=rng.getrandbits(64), m=n % 500) for n in range(40_000)
    )

    def page(prefix, after, limit=20):
        start = max(bisect.bisect_left(keys, prefix), bisect.bisect_right(keys, after))
        found = [key for key in keys[start : start + limit + 1] if key.startswith(prefix)]
        return Page([File(key, 0, "") for key in found[:limit]], "more" if found[limit:] else None)

    ends = [0, *(bisect.bisect_right(keys, cut) for cut in split_keys(page, keys[0], 2)), len(keys)]
    assert max(map(int.__sub__, ends[1:], ends)) < len(keys) / 20


def test_the_flex_template_metadata_is_current():
    saved = Path(__file__).parents[1] / "docker/flex-template.json"
    assert json.loads(saved.read_text()) == template_metadata()


def test_passing_faults_that_no_local_server_makes_are_retried():
    lost_token = RefreshError("no token")
    lost_token.__cause__ = TransportError("the metadata service is busy")
    s3, gcs = open_store("s3://bucket"), open_store("gs://bucket")
    for store, fault in (s3, SSLError("bad record")), (gcs, ConnectionError()), (gcs, lost_token):
        assert store._request("key", Mock(side_effect=[fault, b"data"])) == b"data"
    with pytest.raises(PermissionError):
        gcs._request("key", Mock(side_effect=[RefreshError("revoked"), b"data"]))


def test_ctrl_c_says_that_a_clusters_job_goes_on(source, out, monkeypatch, capsys):
    job = Mock(**{"wait_until_finish.side_effect": KeyboardInterrupt})
    monkeypatch.setattr("apache_beam.Pipeline.run", lambda _: job)
    monkeypatch.setattr("shardbeam.beam_jobs.convert.load_beam", lambda _: None)
    options = ["--runner=PortableRunner", "--job_endpoint=localhost:9"]
    assert main(["convert", source.as_uri(), out.as_uri(), *options]) == 130
    assert "the job itself goes on" in capsys.readouterr().err
