"""The order of records: a seeded hash of the path, of which each shard holds a range."""

import xxhash

from shardbeam.names import canonical


def order_key(path: str, seed: int) -> int:
    """The image's 64-bit place in its split."""
    return xxhash.xxh3_64_intdigest(canonical(path).encode(), seed)


def shard_of(key: int, count: int) -> int:
    return key * count >> 64
