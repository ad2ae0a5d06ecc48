"""The CPU back end: image files' bytes to the pixels that are stored."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any, NamedTuple, ParamSpec, TypeVar

from PIL import Image

from shardbeam.errors import BadImageError
from shardbeam.pixels import color, decode
from shardbeam.pixels.arrays import Pixels, to_image, to_pixels
from shardbeam.pixels.geometry import Geometry, plan_geometry
from shardbeam.pixels.jpeg import decode_jpeg
from shardbeam.pixels.resample import orient_and_pad, resample
from shardbeam.settings import Settings
from shardbeam.settings.values import Size

# A JPEG is decoded at reduced size only while this much is left for the filter to shrink.
# With less, the decoder's own scaling shows as aliasing.
_FILTER_MARGIN = 1.5
_LARGE_PIXELS = 2**26

_P = ParamSpec("_P")
_T = TypeVar("_T")
Turn = Callable[[], AbstractContextManager[Any]]


class Picture(NamedTuple):
    pixels: Pixels
    """Grey stays grey here, even where three channels are to be stored."""
    format: str
    source_size: Size
    """As a viewer shows it."""


class Facts(NamedTuple):
    """What a file's header says, and what the settings make of that."""

    format: str
    stored_size: Size
    geometry: Geometry
    profile: bytes | None


class Opened(NamedTuple):
    data: bytes
    image: Image.Image
    facts: Facts


def _facts(image: Image.Image, kind: str, settings: Settings) -> Facts:
    size, orientation = (image.height, image.width), decode.orientation_of(image)
    geometry = plan_geometry(size, orientation, settings.mode, settings.size, settings.resize)
    profile = image.info.get("icc_profile") if settings.color_profile == "srgb" else None
    return Facts(kind, size, geometry, profile if isinstance(profile, bytes) else None)


def open_file(data: bytes, settings: Settings) -> Opened:
    data, image, kind = decode.open_image(data)
    return Opened(data, image, _facts(image, kind, settings))


def _reduction(facts: Facts, settings: Settings) -> int:
    if facts.format != "JPEG" or settings.filter == "nearest":
        return 1
    # libjpeg also scales by 3/8, 5/8 and so on, but more slowly than it decodes whole.
    room = facts.geometry.shrink / _FILTER_MARGIN
    return 8 if room >= 8 else 4 if room >= 4 else 2 if room >= 2 else 1


def finish(pixels: Pixels, facts: Facts, settings: Settings) -> Picture:
    """The steps after resampling, where there are fewest pixels to work on."""
    grey = pixels.shape[2] == 1
    if transform := facts.profile and color.to_srgb(facts.profile, "L" if grey else "RGB"):
        pixels = to_pixels(transform.apply(to_image(pixels)))
    if pixels.shape[2] > 1 and (grey or settings.channels == 1):
        pixels = to_pixels(to_image(pixels, "L"))
    size = facts.stored_size[::-1] if facts.geometry.transpose else facts.stored_size
    return Picture(orient_and_pad(pixels, facts.geometry), facts.format, size)


def _decode(
    opened: Opened, reduction: int, settings: Settings
) -> tuple[Pixels | Image.Image, Facts]:
    data, image, facts = opened
    with decode.blaming_the_file(facts.format):
        if facts.format != "JPEG":
            image = decode.decode_whole(data, image)
            if facts.format != "PNG":  # Decoding may turn the picture, or find more metadata.
                facts = _facts(image, facts.format, settings)
        elif (pixels := decode_jpeg(data, image, reduction)) is not None:
            if not (facts.profile and color.is_far_from_srgb(facts.profile)):
                return pixels, facts
            image = to_image(pixels)
        image, profile = color.flatten(image, facts.profile)
        return image, facts if profile is facts.profile else facts._replace(profile=profile)


def render(opened: Opened, settings: Settings, take_turn: Turn = nullcontext) -> Picture:
    """Raises BadImageError for a bad file. A very large picture is decoded in `take_turn()`."""
    image, reduction = opened.image, _reduction(opened.facts, settings)
    # A progressive JPEG is held whole, whatever size it is decoded at.
    held = image.width * image.height // (1 if "progressive" in image.info else reduction**2)
    with take_turn() if held > _LARGE_PIXELS else nullcontext():
        try:
            decoded, facts = _decode(opened, reduction, settings)
            pixels = resample(decoded, facts.geometry, reduction, settings.filter)
            del decoded
            return finish(pixels, facts, settings)
        finally:
            image.close()


def or_reason(step: Callable[_P, _T], *args: _P.args, **kwargs: _P.kwargs) -> _T | str:
    """The step's result, or the reason why the image is rejected."""
    try:
        return step(*args, **kwargs)
    except BadImageError as error:
        return str(error)


def render_all(
    files: Sequence[bytes], settings: Settings, take_turn: Turn
) -> Iterator[Picture | str]:
    """A picture for each file, or the reason why there is none."""
    # Doing one step for several images keeps its code in the processor's caches. Other
    # formats than these two may claim memory for their pixels as soon as they are opened.
    early = [or_reason(open_file, f, settings) if f[:1] in b"\xff\x89" else None for f in files]
    for data, header in zip(files, early, strict=True):
        opened = header or or_reason(open_file, data, settings)
        yield opened if isinstance(opened, str) else or_reason(render, opened, settings, take_turn)
