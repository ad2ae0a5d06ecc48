"""Checks the GPU back end against Pillow and the CPU back end, and times both.

Usage: devices.py SOURCE. Give it enough photos for a minute's work, so that start-up is small.
"""

import itertools
import json
import sys
import tempfile
from pathlib import Path

from measure import SHARDBEAM, measure
from peers.common import CORES

import shardbeam

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from helpers import psnr, reference, rejected


def check_parity(source, scratch):
    for device in "cpu", "gpu":
        measure(
            *SHARDBEAM, "convert", source, scratch / device, "--device", device, "--encoding=png"
        )
    cpu, gpu = (shardbeam.open_dataset(scratch / device) for device in ("cpu", "gpu"))
    same = rejected(scratch / "cpu") == rejected(scratch / "gpu") and all(
        a[1:] == b[1:]
        for split in cpu.splits
        for a, b in zip(cpu.records(split), gpu.records(split), strict=True)
    )
    sample = itertools.islice(gpu.records(min(gpu.splits)), 500)
    worst = min(psnr(r.image, reference(Path(source, r.path).read_bytes())) for r in sample)
    print(f"same records, order and rejects: {same}")
    print(f"worst of up to 500 against Pillow: {worst:.1f} dB")
    return same and worst >= 40


def main(source):
    with tempfile.TemporaryDirectory() as scratch:
        right = check_parity(source, Path(scratch))
    for option in "--device=gpu", *(f"--workers={n}" for n in (1, 4, 16) if n <= CORES):
        with tempfile.TemporaryDirectory() as output:
            run = measure(*SHARDBEAM, "convert", source, output, option, "--json")
        print(f"{option:13} {json.loads(run.output)['found'] / run.seconds:8,.0f} images/s")
    sys.exit(0 if right else 1)


if __name__ == "__main__":
    main(*sys.argv[1:])
