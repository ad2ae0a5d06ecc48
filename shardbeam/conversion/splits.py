"""Gives a split to each image that has none."""

from shardbeam.dataset.order import order_key


def draw_split(name: str, shares: dict[str, float], seed: int) -> str:
    """The split that a path or a group falls in, whatever other files there are."""
    point = order_key("split:" + name, seed) / 2**64
    for split, share in shares.items():
        point -= share
        if point < 0:
            return split
    return max(shares, key=shares.__getitem__)  # Shares may add up to a hair under 1.
