"""Times `shardbeam transform` beside a plain tft pipeline: transform.py DATASET MODULE_FILE"""

import runpy
import sys
import tempfile

from measure import SHARDBEAM, measure


def plain(dataset, module_file, output):
    import apache_beam as beam
    import tensorflow_transform.beam as tft_beam
    from apache_beam.runners.portability.fn_api_runner import FnApiRunner
    from tfx_bsl.public import tfxio

    import shardbeam
    from shardbeam.tft.steps import raw_metadata

    schema = raw_metadata(shardbeam.open_dataset(dataset)).schema
    records = tfxio.TFExampleRecord(
        f"{dataset}/train/*", schema=schema, telemetry_descriptors=["peer"]
    )
    preprocessing_fn = runpy.run_path(module_file)["preprocessing_fn"]
    with beam.Pipeline(FnApiRunner()) as root, tft_beam.Context(f"{output}/temp"):
        raw = root | records.BeamSource(), records.TensorAdapterConfig()
        both = tft_beam.AnalyzeAndTransformDataset(preprocessing_fn, output_record_batches=True)
        transformed, transform = raw | both
        _ = transform | tft_beam.WriteTransformFn(output)
        _ = (
            transformed
            | tft_beam.EncodeTransformedDataset()
            | beam.io.WriteToTFRecord(f"{output}/train", file_name_suffix=".gz")
        )


def main(dataset, module_file):
    for name in "shardbeam", "plain tft":
        with tempfile.TemporaryDirectory() as output:
            ours = [*SHARDBEAM, "transform", dataset, output, "--module-file", module_file]
            run = measure(*(ours if name == "shardbeam" else [sys.executable, *sys.argv, output]))
        print(f"{name:10} {run.seconds:6.1f} s {run.largest_mb:6.0f} MB")


if __name__ == "__main__":
    (main if len(sys.argv) == 3 else plain)(*sys.argv[1:])
