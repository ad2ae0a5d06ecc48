"""The back ends, which turn files' bytes into pictures. Nothing heavy is imported until asked."""

from collections.abc import Callable
from typing import Any, NamedTuple

from shardbeam.errors import ShardbeamError
from shardbeam.pixels.platforms import has_simd_resizer


def _load_cpu() -> Callable[..., Any]:
    from shardbeam.pixels import cpu

    return cpu.render_all


def _load_gpu() -> Callable[..., Any]:
    try:
        from shardbeam.pixels import gpu
    except (ImportError, OSError) as error:
        raise ShardbeamError(
            f"--device gpu needs shardbeam installed with [gpu] ({error}); or use --device cpu."
        ) from None
    return gpu.render_all


class Backend(NamedTuple):
    name: str
    load: Callable[[], Callable[..., Any]]
    """Gives a function like `cpu.render_all`."""
    batch_bytes: int
    """How much to hand to that function at once."""
    max_processes: int
    extras: tuple[str, ...] = ()
    """Of shardbeam, which must be installed."""


_CPU = Backend("cpu", _load_cpu, 4 << 20, 1024)
BACKENDS = {
    "cpu": _CPU,
    # Each process holds a CUDA context and a batch, and this many fit a 16 GB card.
    "gpu": Backend("gpu", _load_gpu, 16 << 20, 8, ("gpu",)),
    "auto": _CPU,  # The GPU back end has yet to be measured on a GPU.
}
"""By `--device`."""


def backend_name(device: str) -> str:
    """What this machine would make pixels with. Two names mean two sets of pixels."""
    name = BACKENDS[device].name  # The GPU back end also resizes some files on the CPU.
    return name if has_simd_resizer() else f"{name}-pillow"
