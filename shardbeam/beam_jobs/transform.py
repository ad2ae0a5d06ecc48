"""The transform job: one pipeline analyzes the train split, and a second applies the result."""

import contextlib
import importlib.util
import os
import tempfile
import uuid
from collections.abc import Iterator, Sequence
from typing import Any

from shardbeam.beam_jobs.options import by_name
from shardbeam.beam_jobs.placement import refuse_local_paths, workers_are_remote
from shardbeam.dataset.manifest import STAGING, all_shards
from shardbeam.errors import ShardbeamError, UsageError, quote_names
from shardbeam.io.storage import Location, Options, open_store
from shardbeam.io.store import Store
from shardbeam.reading.dataset import Dataset, open_dataset
from shardbeam.tft import output as outputs
from shardbeam.tft.user_module import UserModule, read_module


def _train_split(dataset: Dataset) -> str:
    named = [name for name in dataset.splits if "train" in name.lower()]
    if "train" not in named and len(named) != 1:
        raise ShardbeamError(
            f"{dataset.store.url} has no one train split to analyze, but {quote_names(dataset.splits)}."
        )
    return "train" if "train" in named else named[0]


@contextlib.contextmanager
def _work_folder(options: Options) -> Iterator[str]:
    """For TensorFlow's own files, which every worker must reach, and which cannot be on S3."""
    if not workers_are_remote(options):
        with tempfile.TemporaryDirectory() as folder:
            yield folder
    elif str(options.get("temp_location")).startswith(("gs://", "file://")):
        yield f"{options['temp_location'].removeprefix('file://').rstrip('/')}/{uuid.uuid4().hex}"
    else:
        raise UsageError("On a cluster, transform needs --temp_location on gs:// or file://.")


def _run(
    dataset: Dataset,
    module: UserModule,
    output: Store,
    staging: str,
    arguments: Sequence[str],
    statistics: bool,
) -> list[str]:
    """Stages all of the output, and returns the names of its files."""
    import tensorflow as tf

    from shardbeam.beam_jobs.running import run_pipeline
    from shardbeam.tft import steps
    from shardbeam.transforms.common import flat_map

    train = _train_split(dataset)
    extras = ["transform", "statistics"] if statistics else ["transform"]
    with _work_folder(by_name(arguments)) as work:
        result = f"{work}/result"

        def apply(root: Any) -> None:
            shards = root | steps.ListShards(dataset, list(dataset.splits))
            batches = shards | "Transform" >> flat_map(
                steps.transform_shard, dataset, result, output, staging
            )
            if statistics:
                from shardbeam.tft.statistics import write_statistics

                after = batches | "Train" >> flat_map(lambda pair: [pair[1]] * (pair[0] == train))
                before = root | steps.ReadBatches(dataset, train)
                write_statistics(before, after, result, dataset.features["image"], module)

        for build in lambda root: steps.analyze(root, dataset, train, module, work), apply:
            run_pipeline(arguments, build, extras, module.explain)
        names = list(map(steps.transformed_name, all_shards(dataset.manifest)))
        for folder, _, files in tf.io.gfile.walk(result):
            for path in (f"{folder.rstrip('/')}/{file}" for file in files):
                names.append(path[len(result) + 1 :].replace(os.sep, "/"))
                output.write(f"{staging}/{names[-1]}", tf.io.gfile.GFile(path, "rb").read())
    return names


def run_transform(
    dataset_path: Location,
    output_path: Location,
    module_file: Location,
    arguments: Sequence[str],
    overwrite: bool = False,
) -> dict[str, Any]:
    options = by_name(arguments)
    if {"no_wait_until_finish", "template_location"} & options.keys():
        raise UsageError("transform runs two pipelines in turn, and so must wait for them.")
    refuse_local_paths(options, dataset_path, output_path)
    dataset, module = open_dataset(dataset_path, **options), read_module(module_file, options)
    output, staging = open_store(output_path, options), f"{STAGING}/transform-{uuid.uuid4().hex}"
    output.check_writable(f"{staging}/probe")
    outputs.check_output(output, overwrite)
    if not importlib.util.find_spec("tensorflow_transform"):
        raise ShardbeamError("transform needs shardbeam installed with [transform].")
    module.load()
    statistics = bool(importlib.util.find_spec("tensorflow_data_validation"))
    details: dict[str, Any] = {
        "dataset": dataset.store.url,
        "analyzed": _train_split(dataset),
        "records": {name: split["records"] for name, split in dataset.splits.items()},
        "statistics": statistics,
    }
    try:
        names = _run(dataset, module, output, staging, arguments, statistics)
    except BaseException:
        outputs.clear_staging(output, staging)
        raise
    outputs.publish(output, staging, names, details)
    return {"output": output.url, **details}
