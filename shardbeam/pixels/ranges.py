"""Judges whether a dataset's deep pictures, of more than 8 bits, need `--range`.

Light to import.
"""

import dataclasses
import math
from typing import NamedTuple

from shardbeam.errors import BadImageError, ShardbeamError

_DARK = 1 / 4  # Of white: what 14 bits in 16 reach.
_FLAT = 1 / 8
_SHARE_OF_DEEP = 1 / 3
_SHARE_OF_ALL = 0.01


class SampleRange(NamedTuple):
    """The values that a deep picture uses, and the value that its type or header calls white."""

    low: float
    high: float
    white: float

    @property
    def is_narrow(self) -> bool:
        """With no `--range`, the picture would be dark or flat, or be rejected."""
        if self.low < 0 or self.high > self.white:
            return True
        is_dark = 0 < self.high <= self.white * _DARK
        return is_dark or 0 < self.high - self.low <= self.white * _FLAT


def measure(data: bytes) -> SampleRange | None:
    """None for a file that cannot be read, and for one of 8 bits, which is not decoded."""
    from shardbeam.pixels import decode, formats
    from shardbeam.pixels.samples import Samples, used_range

    kind = formats.identify(data)
    if kind is None or not formats.FORMATS[kind].may_be_deep:
        return None
    try:
        source = decode.open_image(data)
        if not source.is_deep:
            return None
        with decode.blaming_the_file(kind, source.bytes_needed(1)):
            samples = source.decode(1)
    except BadImageError:
        return None
    assert isinstance(samples, Samples)
    return SampleRange(*used_range(samples), samples.white)


def _join(first: list[float], second: list[float]) -> list[float]:
    """The range that holds both. An empty list is no range."""
    both = [*first, *second]
    return [min(both), max(both)] if both else []


def _as_text(value: float) -> str:
    return str(int(value)) if value % 1 == 0 and abs(value) < 1e20 else f"{value:.8g}"


@dataclasses.dataclass
class RangeTotals:
    pictures: int = 0
    narrow: int = 0
    used: list[float] = dataclasses.field(default_factory=list)
    """The lowest and highest value of all the pictures."""
    used_by_narrow: list[float] = dataclasses.field(default_factory=list)
    white: float = 0

    def add(self, picture: SampleRange) -> None:
        used, narrow = [picture.low, picture.high], picture.is_narrow
        self.update(RangeTotals(1, int(narrow), used, used if narrow else [], picture.white))

    def update(self, other: "RangeTotals") -> None:
        self.pictures += other.pictures
        self.narrow += other.narrow
        self.used = _join(self.used, other.used)
        self.used_by_narrow = _join(self.used_by_narrow, other.used_by_narrow)
        self.white = max(self.white, other.white)

    def auto(self) -> tuple[float, float] | None:
        """The range for `--range auto`. Where most pictures are narrow, the rest are clipped."""
        if not self.pictures:
            return None
        low, high = self.used_by_narrow if self.narrow > self.pictures / 2 else self.used
        if low == high:
            low, high = min(low, 0), max(high, self.white)
        return float(low), float(high)

    def check(self, images: int) -> None:
        """Stops a job that has no `--range` and needs one. `images` counts those of any depth."""
        enough = max(2, self.pictures * _SHARE_OF_DEEP, images * _SHARE_OF_ALL)
        if not self.narrow or self.narrow < min(enough, images):
            return
        found = " to ".join(map(_as_text, self.used_by_narrow))
        whole = f"0 to {_as_text(self.white)}"
        low, high = self.used_by_narrow
        if low < 0 or high > self.white:
            trouble = f"outside {whole}, so black and white are undefined"
        else:
            trouble = f"a narrow part of {whole}, so they would come out black or flat"
        raise ShardbeamError(
            f"Pictures of more than 8 bits ({self.narrow:,} of the {self.pictures:,} seen) have"
            f" values from {found}, {trouble}. Give the values of black and white, such as"
            f" {self._suggestion()}, or use --range auto."
        )

    def _suggestion(self) -> str:
        low, high = self.used_by_narrow
        if low == high:
            low, high = min(low, 0), max(high, 0)
        full_scale = 2 ** math.ceil(high).bit_length() - 1
        if low >= 0 and high - low >= 0.75 * full_scale:  # As 12 bits in 16 do.
            low, high = 0, full_scale
        separator = "=" if low < 0 else " "  # Else the minus sign would start another option.
        return f"--range{separator}{_as_text(low)},{_as_text(high)}"
