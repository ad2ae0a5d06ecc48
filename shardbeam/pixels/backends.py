"""Finds the back end for a job. Each is a function with the signature of `cpu.render_all`."""

from collections.abc import Callable, Iterator, Sequence

from shardbeam.errors import ShardbeamError
from shardbeam.pixels import cpu
from shardbeam.settings import Settings

Backend = Callable[[Sequence[bytes], Settings, cpu.Turn], Iterator[cpu.Picture | str]]


def load_backend(name: str) -> Backend:
    if name == "cpu":
        return cpu.render_all
    try:
        from shardbeam.pixels import gpu
    except ImportError as error:
        raise ShardbeamError(
            f"--device gpu needs shardbeam installed with [gpu] ({error}); or use --device cpu."
        ) from None
    gpu.check_usable()
    return gpu.render_all
