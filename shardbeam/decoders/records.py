"""From a picture, or a previous record, to a packed record and its row in the index."""

from collections.abc import Sequence
from typing import Any

from shardbeam.dataset.examples import Values, parse_example, serialize_example
from shardbeam.dataset.index import UNLABELLED, Row, content_hash, record_hash
from shardbeam.dataset.tfrecord import Packed, pack_record, unpack_record
from shardbeam.decoders.messages import Converted, Entry, Rewrite, StoredEntry
from shardbeam.names import as_text
from shardbeam.pixels.cpu import Picture, or_reason
from shardbeam.pixels.encode import channel_sums, encode_pixels
from shardbeam.pixels.encodings import ENCODINGS
from shardbeam.pixels.ranges import measure
from shardbeam.settings import Settings
from shardbeam.settings.schemas import feature_names

_MOSTLY = 0.95


def _pack(entry: Entry, image: bytes, height: int, width: int, settings: Settings) -> Packed:
    label, name = UNLABELLED if entry.label is None else entry.label, entry.label_name
    facts: dict[str, bytes | int | Values] = {
        "image": image,
        "label": Values("int64", label) if isinstance(label, list) else label,
        "label_name": (
            Values("bytes", [n.encode() for n in name]) if isinstance(name, list) else name.encode()
        ),
        "height": height,
        "width": width,
        "depth": settings.channels,
        "path": as_text(entry.path).encode(),
        "format": settings.encoding.upper().encode(),
        "colorspace": b"RGB" if settings.channels == 3 else b"GRAY",
    }
    names = feature_names(settings.schema, settings.image_key)
    example = serialize_example({name: facts[fact] for fact, name in names.items()}, entry.features)
    dense = ENCODINGS[settings.encoding].is_dense and len(image) > _MOSTLY * len(example)
    return pack_record(example, settings.compression, dense)


def _record_columns(entry: Entry, record: Packed) -> dict[str, Any]:
    """The part of a row that is not about the pixels."""
    return {
        "path": entry.path,
        "size": entry.size,
        "version": entry.version,
        "label": entry.label,
        "group": entry.group,
        "features_hash": entry.features_hash,
        "record_hash": record_hash(record.data),
        "length": len(record.data),
        "plain_length": record.plain_length,
        "plain_crc32": record.plain_crc32,
    }


def _record(
    entry: Entry, data: bytes, picture: Picture, image: bytes, settings: Settings
) -> Converted:
    height, width, _ = picture.pixels.shape
    record = _pack(entry, image, height, width, settings)
    sums, squares = channel_sums(picture.pixels, settings.channels)
    row = Row(
        **_record_columns(entry, record),
        content_hash=content_hash(data),
        format=picture.format,
        source_height=picture.source_size[0],
        source_width=picture.source_size[1],
        pixels=height * width,
        sums=sums,
        squares=squares,
        samples=list(picture.samples) if picture.samples else None,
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
            results.append(entry.reject(str(image), content_hash(data)))
        else:
            results.append(_record(entry, data, picture, image, settings))
    return results


def measure_file(entry: Entry, data: bytes | None) -> Converted | None:
    """A row with the samples of a picture of more than 8 bits, and no record."""
    if data is None or not (samples := measure(data)):
        return None
    return Converted(Row(entry.path, entry.size, "", entry.label, samples=list(samples)), b"")


def rewrite_record(stored: StoredEntry, data: bytes | None, work: Rewrite) -> Converted | None:
    """The previous record's image, with all else from the entry. None if `data` is damaged."""
    entry, _, row = stored
    if data is None or record_hash(data) != row.record_hash:
        return None
    names = feature_names(work.previous.schema, work.previous.image_key)
    example = parse_example(unpack_record(data, work.previous.compression))
    image, height, width = (example[names[fact]][0] for fact in ("image", "height", "width"))
    record = _pack(entry, image, height, width, work.settings)
    return Converted(row._replace(**_record_columns(entry, record)), record.data)
