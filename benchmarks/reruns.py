"""Times a first run, and reruns after each kind of change: reruns.py TREE [OPTIONS OF CONVERT]

TREE holds class folders, and is not modified: the runs use copies in the temporary folder.
"""

import json
import shutil
import sys
import tempfile
from pathlib import Path

from measure import SHARDBEAM, measure


def main(source, *options):
    with tempfile.TemporaryDirectory() as scratch:
        output, runs = Path(scratch, "output"), {}

        def convert(name, tree):
            runs[name] = measure(*SHARDBEAM, "convert", tree, output, "--json", *options)

        convert("first run", source)
        convert("no change", source)
        tree = shutil.copytree(source, Path(scratch, "copy"), copy_function=shutil.copyfile)
        convert("copied", tree)
        for folder in list(tree.iterdir()):
            folder.rename(folder.with_name(f"renamed {folder.name}"))
        convert("renamed", tree)
        for path in sorted(path for path in tree.rglob("*") if path.is_file())[::100]:
            path.write_bytes(path.read_bytes() + b"\0")
        convert("1% changed", tree)
        verified = measure(*SHARDBEAM, "verify", output)
    for name, run in runs.items():
        summary = json.loads(run.output)
        print(
            f"{name:11} {run.seconds:6.1f} s {runs['first run'].seconds / run.seconds:5.1f}x"
            f" {summary['decoded']:8} decoded {summary['shards_written']:3} shards written"
            f" {run.largest_mb:5.0f} MB largest {run.total_mb:5.0f} MB in all"
        )
    print(f"{'verify':11} {verified.seconds:6.1f} s")


if __name__ == "__main__":
    main(*sys.argv[1:])
