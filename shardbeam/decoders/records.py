"""From a picture to its packed record and its row in the index."""

from collections.abc import Sequence

import xxhash

from shardbeam.dataset.examples import serialize_example
from shardbeam.dataset.index import Row
from shardbeam.dataset.tfrecord import pack_record
from shardbeam.decoders.messages import Converted, Entry
from shardbeam.io.names import as_text
from shardbeam.pixels.cpu import Picture, or_reason
from shardbeam.pixels.encode import channel_sums, encode_pixels
from shardbeam.settings import Settings
from shardbeam.settings.schemas import feature_names


def _record(
    entry: Entry, data: bytes, picture: Picture, image: bytes, settings: Settings
) -> Converted:
    height, width, _ = picture.pixels.shape
    facts: dict[str, bytes | int] = {
        "image": image,
        "label": -1 if entry.label is None else entry.label,
        "label_name": entry.label_name.encode(),
        "height": height,
        "width": width,
        "depth": settings.channels,
        "path": as_text(entry.path).encode(),
        "format": settings.encoding.upper().encode(),
        "colorspace": b"RGB" if settings.channels == 3 else b"GRAY",
    }
    names = feature_names(settings.schema, settings.image_key)
    example = serialize_example({name: facts[fact] for fact, name in names.items()})
    record = pack_record(example, settings.compression)
    sums, squares = channel_sums(picture.pixels, settings.channels)
    row = Row(
        path=entry.path,
        size=len(data),
        version=entry.version,
        label=entry.label,
        content_hash=xxhash.xxh3_128_hexdigest(data),
        format=picture.format,
        source_height=picture.source_size[0],
        source_width=picture.source_size[1],
        pixels=height * width,
        sums=sums,
        squares=squares,
        record_hash=xxhash.xxh3_64_hexdigest(record.data),
        length=len(record.data),
        plain_length=record.plain_length,
        plain_crc32=record.plain_crc32,
    )
    return Converted(row, record.data)


def make_records(
    entries: Sequence[Entry],
    files: Sequence[bytes | None],
    pictures: Sequence[Picture | str],
    settings: Settings,
) -> list[Converted | None]:
    """A result for each picture, or reason to reject; None where the file was gone."""
    images = [
        p if isinstance(p, str) else or_reason(encode_pixels, p.pixels, settings) for p in pictures
    ]
    results: list[Converted | None] = []
    for entry, data, picture, image in zip(entries, files, pictures, images, strict=False):
        if data is None:
            results.append(None)
        elif isinstance(picture, str) or isinstance(image, str):
            results.append(entry.rejected(str(image)))
        else:
            results.append(_record(entry, data, picture, image, settings))
    return results
