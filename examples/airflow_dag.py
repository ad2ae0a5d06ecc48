"""Converts a growing folder every night into a dated dataset, then verifies it.

Set the Airflow variable `shardbeam` to JSON such as
{"source": "gs://b/photos", "datasets": "gs://b/records", "options": {"size": 256}}
and the environment variable SHARDBEAM_RUNNER to a Beam runner. `options` may hold Beam's too.
"""

import importlib.util
import os
import subprocess
import sys
from datetime import UTC, date, datetime

from airflow.providers.apache.beam.operators.beam import BeamRunPythonPipelineOperator
from airflow.sdk import Variable, dag, task


def latest_before(day, datasets, options):
    """The newest published dataset before `day`, however many nights were missed."""
    from shardbeam.io.storage import open_store

    store = open_store(datasets, options)
    for name in sorted(store.files(""), reverse=True):
        try:
            earlier = date.fromisoformat(name) < day
        except ValueError:
            continue
        if earlier and store.stat(f"{name}/manifest.json"):
            return f"{datasets}/{name}"
    return None


@dag(schedule="@daily", start_date=datetime(2026, 1, 1, tzinfo=UTC), max_active_runs=1)
def shardbeam_nightly():
    @task(multiple_outputs=False)
    def plan(dag_run):
        config = Variable.get("shardbeam", deserialize_json=True)
        day, datasets = (dag_run.logical_date or dag_run.run_after).date(), config["datasets"]
        options = {**config.get("options", {}), "source": config["source"]}
        options["output"] = f"{datasets}/{day}"
        if previous := latest_before(day, datasets, options):
            options["previous"] = previous
        return options

    @task
    def verify(options):
        storage = [f"--{k}={v}" for k, v in options.items() if k.startswith(("s3_", "aws_"))]
        command = [sys.executable, "-m", "shardbeam", "verify", options["output"], *storage]
        subprocess.run(command, check=True)

    options = plan()
    convert = BeamRunPythonPipelineOperator(
        task_id="convert",
        py_file=importlib.util.find_spec("shardbeam.cli.launch").origin,
        py_interpreter=sys.executable,
        runner=os.environ.get("SHARDBEAM_RUNNER", "FnApiRunner"),
        pipeline_options=options,
        retries=2,
    )
    convert >> verify(options)


shardbeam_nightly()
