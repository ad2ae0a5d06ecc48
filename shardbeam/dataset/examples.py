"""`tf.train.Example` messages, without TensorFlow."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from google.protobuf.message import DecodeError

from shardbeam.errors import ShardbeamError


def _example_class() -> Any:
    """Declares the message in a private pool, where it cannot clash with TensorFlow's.

    The feature map is declared as the list of entries that it is on the wire, so features
    are written in the order given.
    """
    kind = descriptor_pb2.FieldDescriptorProto
    one, many = kind.LABEL_OPTIONAL, kind.LABEL_REPEATED
    messages: dict[str, list[tuple[str, int, Any, Any]]] = {
        "BytesList": [("value", 1, many, kind.TYPE_BYTES)],
        "Int64List": [("value", 1, many, kind.TYPE_INT64)],
        "FloatList": [("value", 1, many, kind.TYPE_FLOAT)],
        "Feature": [
            ("bytes_list", 1, one, "BytesList"),
            ("float_list", 2, one, "FloatList"),
            ("int64_list", 3, one, "Int64List"),
        ],
        "Entry": [("key", 1, one, kind.TYPE_STRING), ("value", 2, one, "Feature")],
        "Features": [("feature", 1, many, "Entry")],
        "Example": [("features", 1, one, "Features")],
    }
    file = descriptor_pb2.FileDescriptorProto(name="example.proto", syntax="proto3")
    for message_name, fields in messages.items():
        message = file.message_type.add(name=message_name)
        for name, number, label, of in fields:
            typed: Any = {"type_name": f".{of}"} if isinstance(of, str) else {"type": of}
            message.field.add(name=name, number=number, label=label, **typed)
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("Example"))


_Example = _example_class()


class Values(NamedTuple):
    """A feature of any length, even none, which is why it states its type."""

    type: str
    """int64, float or bytes."""
    values: Sequence[Any]


def serialize_example(features: Mapping[str, bytes | int | Values], more: bytes = b"") -> bytes:
    """`more` is another Example, whose features are added."""
    example = _Example()
    add = example.features.feature.add
    for key, value in features.items():
        feature = add(key=key).value
        if isinstance(value, bytes):
            feature.bytes_list.value.append(value)
        elif isinstance(value, int):
            feature.int64_list.value.append(value)
        else:
            typed = getattr(feature, f"{value.type}_list")
            typed.SetInParent()
            typed.value.extend(value.values)
    if more:
        example.MergeFromString(more)
    serialized: bytes = example.SerializeToString()
    return serialized


def parse_example(data: bytes) -> dict[str, Sequence[Any]]:
    """Each feature's values."""
    try:
        entries = _Example.FromString(data).features.feature
    except DecodeError as error:
        raise ShardbeamError("a record is not a tf.train.Example") from error
    features = {}
    for entry in entries:
        lists = entry.value
        features[entry.key] = (
            lists.bytes_list.value or lists.int64_list.value or lists.float_list.value
        )
    return features
