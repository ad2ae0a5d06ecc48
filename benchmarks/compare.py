"""Runs shardbeam and its peers on one folder, in turns, and prints their ratios."""

import argparse
import json
import statistics
import sys
import tempfile
from pathlib import Path

from measure import SHARDBEAM, measure

PEERS = Path(__file__).parent / "peers"


def count_records(output):
    """So that a converter which skips its work cannot win."""
    from shardbeam.io.tfrecord import read_records

    count = 0
    for path in Path(output).rglob("*.tfrecord*"):
        with path.open("rb") as file:
            count += sum(1 for _ in read_records(file, "gzip" if path.suffix == ".gz" else "none"))
    return count


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--only", nargs="+", metavar="PEER", help="run just these peers")
    parser.add_argument(
        "--img2dataset-python", default=sys.executable, help="where it is installed"
    )
    args = parser.parse_args()

    peers = {
        "tf.data": lambda *paths: [sys.executable, PEERS / "tf_data.py", *paths],
        "tf.data+dct": lambda *paths: [
            sys.executable,
            PEERS / "tf_data.py",
            *paths,
            "--dct-scaling",
        ],
        "beam": lambda *paths: [sys.executable, PEERS / "textbook_beam.py", *paths],
        "img2dataset": lambda *paths: [
            args.img2dataset_python,
            PEERS / "img2dataset_files.py",
            *paths,
        ],
    }
    commands = {"shardbeam": lambda *paths: [*SHARDBEAM, "convert", *paths, "--json"]}
    commands.update({name: peers[name] for name in args.only or peers})
    runs, records = {name: [] for name in commands}, {}
    for _ in range(args.rounds):
        for name, command in commands.items():
            with tempfile.TemporaryDirectory() as output:
                runs[name].append(measure(*command(args.source, output)))
                records[name] = count_records(output)

    medians = {name: statistics.median(run.seconds for run in runs[name]) for name in runs}
    print(f"{'':12} {'records':>8} {'seconds':>8} {'range':>12} {'ratio':>6} {'largest MB':>11}")
    for name, seconds in medians.items():
        times = sorted(run.seconds for run in runs[name])
        spread, ratio = f"{times[0]:.1f}-{times[-1]:.1f}", seconds / medians["shardbeam"]
        memory = max(run.largest_mb for run in runs[name])
        print(
            f"{name:12} {records[name]:8} {seconds:8.1f} {spread:>12} {ratio:6.2f} {memory:11.0f}"
        )
    print(
        "shardbeam's seconds by stage:", json.loads(runs["shardbeam"][-1].output)["stage_seconds"]
    )


if __name__ == "__main__":
    main()
