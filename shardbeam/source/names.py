"""File names as text, and the seeded hashes of them that decide order and split."""

import unicodedata

import xxhash


def as_text(name: str) -> str:
    r"""`name` as valid Unicode: a byte that is not UTF-8 becomes `\xNN`."""
    return name.encode(errors="surrogateescape").decode(errors="backslashreplace")


def canonical(name: str) -> str:
    """The same text for the spellings that macOS and other systems give one name."""
    return name if name.isascii() else unicodedata.normalize("NFC", as_text(name))


def order_key(path: str, seed: int) -> int:
    """The image's 64-bit place in its split."""
    return xxhash.xxh3_64_intdigest(canonical(path).encode(), seed)


def shard_of(key: int, count: int) -> int:
    return key * count >> 64


def draw_split(path: str, shares: dict[str, float], seed: int) -> str:
    """The split that `path` falls in, whatever other files there are."""
    point = order_key("split:" + path, seed) / 2**64
    for name, share in shares.items():
        point -= share
        if point < 0:
            return name
    return max(shares, key=shares.__getitem__)  # Shares may add up to a hair under 1.
