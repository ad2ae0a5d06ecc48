"""The GPU back end: nvJPEG decodes a batch, and two matrix products crop and resize it.

Only ordinary JPEGs come here. Every other file, and any that is in doubt, goes through the
CPU back end, which alone rejects.
"""

import functools
import re
import warnings
from collections.abc import Iterator, Sequence

import torch
from PIL import JpegImagePlugin
from torchcodec.decoders import decode_jpeg

from shardbeam.errors import ShardbeamError
from shardbeam.pixels import color, cpu, decode
from shardbeam.pixels.arrays import Pixels
from shardbeam.pixels.cpu import Lock, Opened, Picture
from shardbeam.pixels.geometry import Axis
from shardbeam.pixels.jpeg import JpegImage
from shardbeam.settings import Settings

DEVICE = "cuda"
BATCH_PIXELS = 2**25
"""With padding. A batch takes about 20 bytes a pixel on the device."""
_DEVICE_FAULT = re.compile("out of memory|CUDA error|initialize nvjpeg|not compiled with", re.I)
_EXIF, _UNUSED_MARKER = re.compile(rb"\xff\xe1(?=..Exif\0\0)", re.DOTALL), b"\xff\xef"


@functools.cache
def _check_usable() -> None:
    if DEVICE == "cuda" and not torch.cuda.is_available():
        raise ShardbeamError("--device gpu found no usable NVIDIA GPU; use --device cpu.")


def _suits(opened: Opened, settings: Settings) -> bool:
    source = opened.source
    if not isinstance(source, JpegImage):
        return False
    image, profile = source.image, decode.profile_of(source, settings)
    if not isinstance(image, JpegImagePlugin.JpegImageFile):
        return False
    plain = (
        image.mode == "RGB"
        and "progressive" not in image.info
        and image.info.get("adobe_transform", 1) == 1
        and [layer[0] for layer in image.layer] == [1, 2, 3]
        and JpegImagePlugin.get_sampling(image) >= 0
        and image.width * image.height <= BATCH_PIXELS
        and not (profile and color.is_far_from_srgb(profile))
    )
    resizes = settings.filter != "nearest" and settings.mode != "keep"
    # nvJPEG gives a full-size picture for a file that is cut short or has a hole.
    return plain and resizes and source.looks_whole()


def plan_batches(sizes: dict[int, tuple[int, int]], limit: int) -> list[list[int]]:
    """Groups like sizes, so that no group exceeds `limit` pixels once padded to one size."""
    batches: list[list[int]] = []
    height = width = 0
    for number in sorted(sizes, key=sizes.__getitem__):
        height, width = max(height, sizes[number][0]), max(width, sizes[number][1])
        if not batches or (len(batches[-1]) + 1) * height * width > limit:
            batches.append([])
            height, width = sizes[number]
        batches[-1].append(number)
    return batches


def _kernel(distance: torch.Tensor, name: str) -> torch.Tensor:
    if name == "bilinear":
        return (1 - distance).clamp(min=0)
    if name == "lanczos":
        return distance.sinc() * (distance / 3).sinc() * (distance < 3)
    near = (1.5 * distance - 2.5) * distance.square() + 1
    far = ((-0.5 * distance + 2.5) * distance - 4) * distance + 2
    return torch.where(distance < 1, near, far) * (distance < 2)


def _weights(axes: list[Axis], sides: list[int], kernel: str) -> torch.Tensor:
    """For each image, the share of each source pixel in each output pixel: N x out x in."""
    table = torch.tensor([(*axis, side) for axis, side in zip(axes, sides, strict=True)])
    start, stop, length, side = table.float().to(DEVICE)[:, :, None, None].unbind(1)
    step = (stop - start) / length
    outputs = torch.arange(max(axis.length for axis in axes), device=DEVICE)[:, None] + 0.5
    inputs = torch.arange(max(sides), device=DEVICE) + 0.5
    distance = (inputs - (start + outputs * step)).abs() / step.clamp(min=1)
    weights = _kernel(distance, kernel) * (inputs < side)
    return weights / weights.sum(2, keepdim=True).clamp(min=1e-6)


def _resample(batch: list[Opened], kernel: str) -> list[Pixels | None]:
    """Raises RuntimeError if the decoder refuses a file. None marks a picture in doubt."""
    with warnings.catch_warnings(action="ignore"):  # Of the read-only buffers.
        # The decoder would turn the pictures by their EXIF, which the geometry sees to.
        files = [_EXIF.sub(_UNUSED_MARKER, opened.source.data) for opened in batch]
        images = decode_jpeg(files, device=DEVICE)
    heights, widths = ([opened.source.size[axis] for opened in batch] for axis in (0, 1))
    rows, columns = ([opened.geometry[axis] for opened in batch] for axis in (0, 1))
    stack = torch.zeros((len(batch), 3, max(heights), max(widths)), device=DEVICE)
    for slot, image, height, width in zip(stack, images, heights, widths, strict=True):
        slot[:, :height, :width] = image
    # Where the data ends early, a decoder fills the rest with one colour.
    flat = torch.stack([(image[:, -1] == image[:, -1, :1]).all() for image in images])

    narrow = stack.flatten(1, 2) @ _weights(columns, widths, kernel).mT  # type: ignore[arg-type]
    narrow = narrow.round_().clamp_(0, 255).unflatten(1, (3, -1))  # As Pillow does between passes.
    small = (_weights(rows, heights, kernel)[:, None] @ narrow).round_().clamp_(0, 255)  # type: ignore[arg-type]
    host = (
        torch.nn.functional.pad(small.byte().permute(0, 2, 3, 1), (0, 1)).contiguous().cpu().numpy()
    )
    return [
        None if doubt else pixels[: o.geometry.rows.length, : o.geometry.columns.length]
        for o, pixels, doubt in zip(batch, host, flat.tolist(), strict=True)
    ]


def _resample_what_decodes(batch: list[Opened], kernel: str) -> list[Pixels | None]:
    try:
        return _resample(batch, kernel)
    except RuntimeError as error:
        # Falling back on a fault of the device would make the pixels depend on chance.
        if _DEVICE_FAULT.search(str(error)):
            cause = str(error).splitlines()[0].partition(". ")[0]
            raise ShardbeamError(
                f"The GPU failed ({cause}); if it is full, lower --workers."
            ) from None
    if len(batch) == 1:
        return [None]
    return [pixels for opened in batch for pixels in _resample_what_decodes([opened], kernel)]


def render_all(files: Sequence[bytes], settings: Settings, lock: Lock) -> Iterator[Picture | str]:
    """A picture for each file, or the reason why there is none."""
    _check_usable()
    headers = {
        n: cpu.or_reason(cpu.open_file, f, settings)
        for n, f in enumerate(files)
        if f[:1] == b"\xff"
    }
    suited = {n: o for n, o in headers.items() if not isinstance(o, str) and _suits(o, settings)}
    # An image takes room at its own size or at the output's, whichever is larger.
    sizes = {
        n: (
            max(o.source.size[0], o.geometry.rows.length),
            max(o.source.size[1], o.geometry.columns.length),
        )
        for n, o in suited.items()
    }
    done: dict[int, Pixels | None] = {}
    for numbers in plan_batches(sizes, BATCH_PIXELS):
        results = _resample_what_decodes([suited[n] for n in numbers], settings.filter)
        done.update(zip(numbers, results, strict=True))
    for number, data in enumerate(files):
        if (pixels := done.get(number)) is not None:
            opened = suited[number]
            yield cpu.finish(pixels, opened, decode.profile_of(opened.source, settings), settings)
        else:
            yield from cpu.render_all([data], settings, lock)
