"""Runs shardbeam and its peers on one folder, in turns, and prints their ratios.

Set IMG2DATASET_PYTHON if img2dataset is installed elsewhere.
"""

import argparse
import json
import os
import statistics
import sys
import tempfile
from pathlib import Path

from measure import SHARDBEAM, measure

PEERS = Path(__file__).parent / "peers"
IMG2DATASET = [os.environ.get("IMG2DATASET_PYTHON", sys.executable), PEERS / "img2dataset_files.py"]
COMMANDS = {
    "tf.data": ([sys.executable, PEERS / "tf_data.py"], []),
    "tf.data+dct": ([sys.executable, PEERS / "tf_data.py"], ["--dct-scaling"]),
    "beam": ([sys.executable, PEERS / "textbook_beam.py"], []),
    "img2dataset": (IMG2DATASET, []),
}


def count_records(output):
    """So that a converter which skips its work cannot win."""
    from shardbeam.dataset.tfrecord import read_records

    count = 0
    for path in Path(output).rglob("*.tfrecord*"):
        with path.open("rb") as file:
            count += sum(1 for _ in read_records(file, "gzip" if path.suffix == ".gz" else "none"))
    return count


def compare(source, peers, rounds=1, **job):
    """For shardbeam and each peer, its runs and the number of records that it wrote."""
    options = [f"--{name}={value}" for name, value in job.items()]
    commands = {"shardbeam": ([*SHARDBEAM, "convert"], [*options, "--json"])}
    commands.update({name: COMMANDS[name] for name in peers})
    runs, records = {name: [] for name in commands}, {}
    for _ in range(rounds):
        for name, (program, flags) in commands.items():
            with tempfile.TemporaryDirectory() as output:
                env = {"PEER_JOB": json.dumps(job)}
                runs[name].append(measure(*program, source, output, *flags, env=env))
                records[name] = count_records(output)
    return runs, records


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument(
        "--only", nargs="+", choices=COMMANDS, default=COMMANDS, help="of the peers"
    )
    args = parser.parse_args()
    runs, records = compare(args.source, args.only, args.rounds)

    medians = {name: statistics.median(run.seconds for run in runs[name]) for name in runs}
    print(f"{'':12} {'records':>8} {'seconds':>8} {'range':>12} {'ratio':>6} {'largest MB':>11}")
    for name, seconds in medians.items():
        times = sorted(run.seconds for run in runs[name])
        spread, ratio = f"{times[0]:.1f}-{times[-1]:.1f}", seconds / medians["shardbeam"]
        memory = max(run.largest_mb for run in runs[name])
        print(
            f"{name:12} {records[name]:8} {seconds:8.1f} {spread:>12} {ratio:6.2f} {memory:11.0f}"
        )
    stages = json.loads(runs["shardbeam"][-1].output)["stage_seconds"]
    print("shardbeam's seconds by stage:", stages)


if __name__ == "__main__":
    main()
