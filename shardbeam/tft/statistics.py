"""Statistics before and after the transform, by TensorFlow Data Validation."""

import json
from typing import Any

import apache_beam as beam
import tensorflow as tf
import tensorflow_data_validation as tfdv
import tensorflow_transform as tft
from tensorflow_metadata.proto.v0 import schema_pb2

from shardbeam.tft.user_module import StatsType, UserModule


def _options(kind: StatsType, result: str, image_key: str, module: UserModule) -> Any:
    output = tft.TFTransformOutput(result)
    before = kind is StatsType.PRE_TRANSFORM
    schema = schema_pb2.Schema()
    schema.CopyFrom((output.raw_metadata if before else output.transformed_metadata).schema)
    for feature in schema.feature:
        if feature.name == image_key and feature.type == schema_pb2.BYTES:
            feature.image_domain.SetInParent()  # This keeps its bytes out of the top values.
    assets = f"{result}/{output.TRANSFORMED_METADATA_DIR}/{output.ASSET_MAP}"
    names = json.loads(tf.io.gfile.GFile(assets).read()) if tf.io.gfile.exists(assets) else {}
    vocabularies = {name: output.vocabulary_file_by_name(name) for name in names}
    return module.update_stats_options(
        kind, tfdv.StatsOptions(schema=schema, vocab_paths=vocabularies)
    )


def _write(statistics: Any, path: str) -> None:
    tf.io.gfile.makedirs(path.rpartition("/")[0])
    with tf.io.gfile.GFile(path, "wb") as file:
        file.write(statistics.SerializeToString())


def write_statistics(
    before: beam.PCollection,
    after: beam.PCollection,
    result: str,
    image_key: str,
    module: UserModule,
) -> None:
    """Writes them where `TFTransformOutput` looks."""
    output = tft.TFTransformOutput(result)
    paths = output.pre_transform_statistics_path, output.post_transform_statistics_path
    for kind, batches, path in zip(StatsType, (before, after), paths, strict=True):
        generate = tfdv.GenerateStatistics(_options(kind, result, image_key, module))
        _ = (
            batches
            | f"Measure{kind.name}" >> generate
            | f"Write{kind.name}" >> beam.Map(_write, path)
        )
