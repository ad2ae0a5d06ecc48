"""A list that travels quickly between processes."""

import functools
from typing import Any, TypeVar

_T = TypeVar("_T")


def _rebuild(kind: type, rows: list[tuple[Any, ...]]) -> "Batch[Any]":
    return Batch(map(functools.partial(tuple.__new__, kind), rows))


class Batch(list[_T]):
    """Named tuples of one kind, pickled as plain tuples, which is several times faster.

    Beam pickles it whole, too, where it would encode a list item by item and fail on a file
    name that is not UTF-8.
    """

    def __reduce__(self) -> tuple[Any, ...]:
        return _rebuild, (type(self[0]) if self else tuple, list(map(tuple, self)))  # type: ignore[arg-type]
