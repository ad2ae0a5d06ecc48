"""Which part of a source becomes which part of the output. Every back end asks here."""

import functools
from typing import NamedTuple

import numpy as np

from shardbeam.settings.values import Size

# By EXIF orientation: to show a stored picture, swap its axes, then flip rows and columns.
_ORIENTATIONS = {
    1: (False, False, False),
    2: (False, False, True),
    3: (False, True, True),
    4: (False, True, False),
    5: (True, False, False),
    6: (True, False, True),
    7: (True, True, True),
    8: (True, True, False),
}


class Axis(NamedTuple):
    """Along one axis, source pixels `start` to `stop` become `length` output pixels."""

    start: float
    stop: float
    length: int

    @property
    def is_whole(self) -> bool:
        """True if whole pixels are copied, with no resampling."""
        return self.stop - self.start == self.length and self.start % 1 == 0


class Geometry(NamedTuple):
    """Resample the stored picture by `rows` and `columns`, turn it upright, then pad."""

    rows: Axis
    columns: Axis
    transpose: bool
    flip_rows: bool
    flip_columns: bool
    padding: tuple[Size, Size]
    """Black rows above and below; black columns left and right."""

    @property
    def shrink(self) -> float:
        """Source pixels to an output pixel, along the axis that has fewer."""
        return min((axis.stop - axis.start) / axis.length for axis in (self.rows, self.columns))


def _scaled(shown: Size, mode: str, resize: Size) -> list[Axis]:
    """The scaling step, before the final crop or padding."""
    if mode == "crop":
        scale = max(resize[0] / shown[0], resize[1] / shown[1])
        margins = [max(0, (side - to / scale) / 2) for side, to in zip(shown, resize, strict=True)]
        return [Axis(m, side - m, to) for m, side, to in zip(margins, shown, resize, strict=True)]
    if mode == "fit":  # In float32, to round as `tf.image.resize` does.
        sides = np.array(shown, np.float32)
        fitted = np.round(sides * (np.array(resize, np.float32) / sides).min())
        resize = max(1, int(fitted[0])), max(1, int(fitted[1]))
    return [Axis(0, side, to) for side, to in zip(shown, resize, strict=True)]


def _crop_or_pad(axis: Axis, side: int, length: int, flip: bool) -> tuple[Axis, Size]:
    start, stop, spare = axis.start, axis.stop, axis.length - length
    if spare > 0:
        step = (stop - start) / axis.length
        start, stop = start + spare // 2 * step, stop - (spare - spare // 2) * step
    if flip:
        start, stop = side - stop, side - start
    missing = max(0, -spare)
    return Axis(start, stop, length - missing), (missing // 2, missing - missing // 2)


@functools.lru_cache(1024)
def plan_geometry(stored: Size, orientation: int, mode: str, size: Size, resize: Size) -> Geometry:
    transpose, *flips = _ORIENTATIONS[orientation]
    shown = stored[::-1] if transpose else stored
    if mode == "keep":
        size = resize = shown
    (rows, above), (columns, beside) = map(
        _crop_or_pad, _scaled(shown, mode, resize), shown, size, flips
    )
    if transpose:
        rows, columns = columns, rows
    return Geometry(rows, columns, transpose, flips[0], flips[1], (above, beside))
