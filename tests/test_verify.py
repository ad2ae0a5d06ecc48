"""Damage is found, named and repaired; the readers survive any bytes."""

import io
import json
import shutil
from pathlib import Path

import pytest
from helpers import cli, contents, failure, put, summary_of
from hypothesis import given
from hypothesis import strategies as st

import shardbeam
from shardbeam import ShardbeamError
from shardbeam.dataset.examples import parse_example, serialize_example
from shardbeam.dataset.manifest import parse_state
from shardbeam.dataset.tfrecord import ShardWriter, pack_record, read_records
from shardbeam.dataset.verify import checked_records, find_problems
from shardbeam.io.storage import open_store

FORMAT_1 = Path(__file__).parent / "data/format-1"
SHARD = "train/train-00000-of-00001.tfrecord.gz"


def flip(path, at):
    data = bytearray(path.read_bytes())
    data[at] ^= 4
    path.write_bytes(data)


@pytest.mark.parametrize(
    ("damage", "said", "decoded"),
    [
        (lambda out: flip(out / SHARD, 5000), f"{SHARD} is damaged", 1),
        (lambda out: flip(out / SHARD, 4), "checksum", 0),
        (lambda out: (out / SHARD).unlink(), f"{SHARD} is missing", 24),
        (lambda out: put(out, SHARD, (out / SHARD).read_bytes()[:-900]), "damaged", 24),
        (lambda out: shutil.copy(next(out.glob("val/*")), out / SHARD), "8 records, not 24", 24),
        (lambda out: flip(next(out.glob("_index/val*")), 99), "_index/val", 8),
        (lambda out: shutil.rmtree(out / "_index"), "_index/train", 32),
        (lambda out: put(out, "labels.txt", b"dog\ncat\n"), "labels.txt", 0),
        (lambda out: (out / "rejected.jsonl").unlink(), "rejected.jsonl", 0),
        (
            lambda out: put(
                out,
                "manifest.json",
                (out / "manifest.json").read_bytes().replace(b'"cat": 4', b'"cat": 5'),
            ),
            "figures for val",
            0,
        ),
    ],
)
def test_damage_is_named_and_a_rerun_repairs_it(source, out, damage, said, decoded):
    shardbeam.convert(source, out)
    whole = contents(out)
    assert find_problems(open_store(out))[1] == []
    damage(out)
    assert said in find_problems(open_store(out))[1][0]
    assert summary_of(source, out)["decoded"] == decoded
    assert contents(out) == whole


def test_the_command(source, out):
    shardbeam.convert(source, out)
    assert cli("verify", out).stdout == f"{out} is whole: 32 records checked.\n"
    for stray in "train/x", "old/old-00000-of-00001.tfrecord.gz":
        put(out, stray, b"")
    result = cli("verify", out)
    assert "2 problems" in failure(result)
    assert "train/x is not in the manifest" in result.stderr
    assert "not a dataset" in failure(cli("verify", source))


def test_a_newer_format_is_refused(source, out):
    put(out, "manifest.json", b'{"format_version": 2}')
    for command in ["verify", out], ["convert", source, out, "--overwrite"]:
        assert "format version 2" in failure(cli(*command))


def shard_of(payloads, compression):
    writer = ShardWriter(file := io.BytesIO(), compression)
    for payload in payloads:
        writer.add(pack_record(payload, compression))
    info = {"sha256": writer.finish(), "records": len(payloads)}
    return file.getvalue(), info


compressions = st.sampled_from(["gzip", "none"])
payloads = st.lists(st.binary(max_size=60).map(lambda data: data * 5), max_size=5)


@given(payloads, compressions)
def test_records_round_trip(payloads, compression):
    assert (
        list(read_records(io.BytesIO(shard_of(payloads, compression)[0]), compression)) == payloads
    )


@pytest.mark.parametrize("compression", ["gzip", "none"])
def test_every_flipped_bit_and_every_cut_is_caught(compression):
    payloads = [b"abc" * 20, b"", b"xyz"]
    data, info = shard_of(payloads, compression)
    flips = [(int.from_bytes(data) ^ 1 << bit).to_bytes(len(data)) for bit in range(8 * len(data))]
    for damaged in [*flips, *(data[:end] for end in range(len(data))), data + b"\0"]:
        seen = []
        with pytest.raises(ShardbeamError):
            seen.extend(checked_records(io.BytesIO(damaged), info, compression))
        assert seen == payloads[: len(seen)]


@given(st.binary(min_size=1), compressions)
def test_noise_is_not_a_shard(data, compression):
    with pytest.raises(ShardbeamError):
        list(checked_records(io.BytesIO(data), {"records": 1, "sha256": ""}, compression))


@given(st.dictionaries(st.text(), st.binary() | st.integers(-(2**63), 2**63 - 1)))
def test_examples_round_trip(features):
    assert parse_example(serialize_example(features)) == {k: [v] for k, v in features.items()}


def test_compressed_bytes_do_not_depend_on_memory_addresses():
    from isal import isal_zlib

    ballast, results = [], set()
    for number in range(3000):
        ballast.append((isal_zlib.compressobj(1), bytearray(number * 13)))
        results.add(pack_record(b"\x10\x20\0\0\0\0\0\0abcd" * 30, "gzip"))
    assert len(results) == 1


json_values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3),
    max_leaves=4,
)


@given(st.data(), json_values)
def test_a_mangled_manifest_opens_or_is_refused_plainly(data, value):
    node = document = json.loads((FORMAT_1 / "manifest.json").read_bytes())
    while True:
        key = data.draw(st.sampled_from(list(node) if isinstance(node, dict) else range(len(node))))
        if not (node[key] and isinstance(node[key], dict | list) and data.draw(st.integers(0, 3))):
            break
        node = node[key]
    node[key] = value
    try:
        assert (
            parse_state(json.dumps(document).encode(), "m").manifest == document or value != value
        )
    except ShardbeamError as error:
        assert str(error).startswith(("m is damaged", "m has format version"))


@given(st.binary())
def test_noise_is_not_a_manifest(data):
    with pytest.raises(ShardbeamError, match="damaged"):
        parse_state(data, "m")
