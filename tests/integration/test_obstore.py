"""S3 reads go through obstore. boto3 takes over if that fails, which no other test would see."""

import pytest

from shardbeam.io.objects import ObjectStore
from shardbeam.io.storage import open_store


def test_a_whole_object_is_read_without_boto3(s3_bucket, monkeypatch):
    store = open_store(s3_bucket.url)
    store.write("a b.jpg", b"picture")
    monkeypatch.setattr(ObjectStore, "read", lambda *_: pytest.fail("boto3 took over"))
    assert store.read("a b.jpg") == b"picture"
