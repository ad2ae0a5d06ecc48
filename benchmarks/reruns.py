"""Times a first run, a rerun with no change, and one with 1% of the files changed.

Other arguments go to `shardbeam convert`. The source is not modified, but must be on the
file system of the temporary folder, since it is copied by hard links.
"""

import json
import os
import shutil
import sys
import tempfile
from pathlib import Path

from measure import SHARDBEAM, measure


def main(source, *options):
    with tempfile.TemporaryDirectory() as scratch:
        tree = shutil.copytree(source, Path(scratch, "source"), copy_function=os.link)
        command = [*SHARDBEAM, "convert", tree, Path(scratch, "output"), "--json", *options]
        runs = {"first run": measure(*command), "no change": measure(*command)}
        for path in sorted(path for path in tree.rglob("*") if path.is_file())[::100]:
            data = path.read_bytes()
            path.unlink()
            path.write_bytes(data + b"\0")
        runs["1% changed"] = measure(*command)
        verified = measure(*SHARDBEAM, "verify", Path(scratch, "output"))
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
