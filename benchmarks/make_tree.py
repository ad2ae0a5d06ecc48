"""Builds a large class-per-folder tree to time, from a few files or from MNIST."""

import argparse
import gzip
import os
import shutil
from pathlib import Path

import numpy as np
from PIL import Image


def write_digits(mnist, seeds):
    """Writes the images of the one idx3 file in `mnist` as PNG files."""
    (images,) = mnist.glob("*idx3-ubyte.gz")
    digits = np.frombuffer(gzip.decompress(images.read_bytes()), np.uint8, offset=16)
    for number, digit in enumerate(digits.reshape(-1, 28, 28)):
        Image.fromarray(digit).save(seeds / f"{number}.png")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("samples", type=Path, help="a folder of images, or of MNIST's idx files")
    parser.add_argument("tree", type=Path)
    parser.add_argument("count", type=int)
    parser.add_argument("--classes", type=int, default=10)
    args = parser.parse_args()

    # Copies first: hard links cannot cross file systems.
    seeds = args.tree / ".seeds"
    seeds.mkdir(parents=True)
    if any(args.samples.glob("*idx3-ubyte.gz")):
        write_digits(args.samples, seeds)
    else:
        for sample in args.samples.iterdir():
            shutil.copyfile(sample, seeds / sample.name)
    files = sorted(seeds.iterdir())
    for number in range(args.count):
        seed = files[number % len(files)]
        folder = args.tree / f"class{number * args.classes // args.count:05d}"
        folder.mkdir(exist_ok=True)
        os.link(seed, folder / f"{number:08d}{seed.suffix}")
    shutil.rmtree(seeds)


if __name__ == "__main__":
    main()
