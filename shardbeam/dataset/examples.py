"""`tf.train.Example` messages, without TensorFlow."""

from collections.abc import Mapping
from typing import Any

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
        "Feature": [("bytes_list", 1, one, "BytesList"), ("int64_list", 3, one, "Int64List")],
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


def serialize_example(features: Mapping[str, bytes | int]) -> bytes:
    example = _Example()
    add = example.features.feature.add
    for key, value in features.items():
        feature = add(key=key).value
        (feature.bytes_list if isinstance(value, bytes) else feature.int64_list).value.append(value)
    serialized: bytes = example.SerializeToString()
    return serialized


def parse_example(data: bytes) -> dict[str, Any]:
    try:
        return {
            entry.key: (entry.value.bytes_list.value or entry.value.int64_list.value)[0]
            for entry in _Example.FromString(data).features.feature
        }
    except (DecodeError, IndexError) as error:
        raise ShardbeamError("a record is not a tf.train.Example of single values") from error
