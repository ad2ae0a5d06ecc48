"""How far a job is, in a file that its workers append to and its launcher follows."""

import os
import time
from pathlib import Path

from shardbeam.errors import ShardbeamError

_REPORT_EVERY_S = 0.05


class Progress:
    """With no path, as for workers on other machines, nothing is reported.

    The launcher deletes the file when it ends, which stops any worker that is still going.
    """

    def __init__(self, path: Path | None = None) -> None:
        self._path = path
        self._unreported = 0
        self._next_report = 0.0

    def _append(self, total: int, written: int) -> None:
        if not self._path:
            return
        try:
            descriptor = os.open(self._path, os.O_WRONLY | os.O_APPEND)
        except FileNotFoundError:
            raise ShardbeamError("The conversion was interrupted.") from None
        with open(descriptor, "wb") as file:
            file.write(b"%d %d\n" % (total, written))

    def start(self, images_to_write: int) -> None:
        self._append(images_to_write, 0)

    def count_image(self) -> None:
        self._unreported += 1
        if time.monotonic() > self._next_report:
            self.flush()

    def flush(self) -> None:
        self._append(0, self._unreported)
        self._unreported, self._next_report = 0, time.monotonic() + _REPORT_EVERY_S


class ProgressReader:
    def __init__(self, path: Path) -> None:
        self.total = self.written = 0
        self._path, self._offset = path, 0

    def refresh(self) -> None:
        with self._path.open("rb") as file:
            file.seek(self._offset)
            whole_lines = file.read().rpartition(b"\n")[0]
        self._offset += len(whole_lines)
        numbers = list(map(int, whole_lines.split()))
        self.total = max([self.total, *numbers[0::2]])
        self.written = min(self.total, self.written + sum(numbers[1::2]))
