"""The transform job: one pipeline analyzes the train split, and a second applies the result."""

import contextlib
import importlib.util
import os
import tempfile
import uuid
from collections.abc import Iterator, Sequence
from typing import Any

from shardbeam.beam_jobs.options import by_name
from shardbeam.conversion.job import refuse_local_paths
from shardbeam.dataset.commit import Artifact, commit, stage_file
from shardbeam.dataset.files import new_attempt
from shardbeam.dataset.manifest import all_shards, training_split
from shardbeam.errors import ShardbeamError, UsageError, quote_names
from shardbeam.io.storage import Location, Options, open_store
from shardbeam.io.store import Store
from shardbeam.reading.dataset import Dataset
from shardbeam.settings.runners import find_placement
from shardbeam.tft.output import RECEIPT_FILE, check_output, staged_name
from shardbeam.tft.user_module import UserModule, read_module


def _train_split(dataset: Dataset) -> str:
    if not (split := training_split(dataset.splits)):
        raise ShardbeamError(
            f"{dataset.store.url} has no one train split to analyze, but"
            f" {quote_names(dataset.splits)}."
        )
    return split


@contextlib.contextmanager
def _work_folder(options: Options) -> Iterator[str]:
    """For TensorFlow's own files, which every worker must reach, and which cannot be on S3."""
    if not find_placement(options).remote:
        with tempfile.TemporaryDirectory() as folder:
            yield folder
    elif str(options.get("temp_location")).startswith(("gs://", "file://")):
        yield f"{options['temp_location'].removeprefix('file://').rstrip('/')}/{uuid.uuid4().hex}"
    else:
        raise UsageError("On a cluster, transform needs --temp_location on gs:// or file://.")


def _stage(
    dataset: Dataset,
    module: UserModule,
    output: Store,
    run: str,
    arguments: Sequence[str],
    statistics: bool,
) -> list[Artifact]:
    """Runs both pipelines, and stages all of the output."""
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
                steps.transform_shard, dataset, result, output, run
            )
            if statistics:
                from shardbeam.tft.statistics import write_statistics

                after = batches | "Train" >> flat_map(steps.batches_of, train)
                before = root | steps.ReadBatches(dataset, train)
                write_statistics(before, after, result, dataset.features["image"], module)

        for build in lambda root: steps.analyze(root, dataset, train, module, work), apply:
            run_pipeline(arguments, build, extras, module.explain)
        names = map(steps.transformed_name, all_shards(dataset.manifest))
        artifacts = [Artifact(name, None, staged_name(run, name)) for name in names]
        for folder, _, files in tf.io.gfile.walk(result):
            for path in (f"{folder.rstrip('/')}/{file}" for file in files):
                name = path[len(result) + 1 :].replace(os.sep, "/")
                artifacts.append(stage_file(output, name, tf.io.gfile.GFile(path, "rb").read()))
    return artifacts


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
    dataset, module = Dataset(open_store(dataset_path, options)), read_module(module_file, options)
    output, run = open_store(output_path, options), uuid.uuid4().hex
    output.check_writable(new_attempt() + ".probe")
    base = check_output(output, overwrite)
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
    artifacts = _stage(dataset, module, output, run, arguments, statistics)
    receipt = {**details, "files": sorted(file.name for file in artifacts), "complete": True}
    commit(output, RECEIPT_FILE, run, base, receipt, artifacts, dataset.splits)
    return {"output": output.url, **details}
