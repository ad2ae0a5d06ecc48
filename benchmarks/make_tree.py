"""Builds a large class-per-folder tree to time, from a few files or from MNIST."""

import argparse
import gzip
import os
import shutil
from pathlib import Path

import numpy as np
from PIL import Image

RESAVED = {
    "png": ("png", {}),
    "webp": ("webp", {"quality": 85}),
    "progressive": ("jpg", {"quality": 92, "progressive": True}),
    "jpeg": ("jpg", {"quality": 92}),
}


def write_digits(mnist, seeds):
    """Writes the images of the one idx3 file in `mnist` as PNG files."""
    (images,) = mnist.glob("*idx3-ubyte.gz")
    digits = np.frombuffer(gzip.decompress(images.read_bytes()), np.uint8, offset=16)
    for number, digit in enumerate(digits.reshape(-1, 28, 28)):
        Image.fromarray(digit).save(seeds / f"{number}.png")


def make_tree(samples, tree, count, classes=10, resave=None, profile_of=None, distinct=False):
    # Copies first: hard links cannot cross file systems.
    seeds = tree / ".seeds"
    seeds.mkdir(parents=True)
    if any(samples.glob("*idx3-ubyte.gz")):
        write_digits(samples, seeds)
    elif resave:
        suffix, options = RESAVED[resave]
        profile = profile_of and Image.open(profile_of).info["icc_profile"]
        for number, sample in enumerate(sorted(samples.rglob("*.*"))):
            image = Image.open(sample).convert("RGB")
            image.save(seeds / f"{number}.{suffix}", icc_profile=profile, **options)
    else:
        for sample in samples.rglob("*.*"):
            shutil.copyfile(sample, seeds / sample.name)
    files = sorted(seeds.iterdir())
    for number in range(count):
        seed = files[number % len(files)]
        folder = tree / f"class{number * classes // count:05d}"
        folder.mkdir(exist_ok=True)
        path = folder / f"{number:08d}{seed.suffix}"
        if distinct:  # Decoders stop at a file's end marker.
            path.write_bytes(seed.read_bytes() + str(number).encode())
        else:
            os.link(seed, path)
    shutil.rmtree(seeds)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("samples", type=Path, help="a folder of images, or of MNIST's idx files")
    parser.add_argument("tree", type=Path)
    parser.add_argument("count", type=int)
    parser.add_argument("--classes", type=int, default=10)
    parser.add_argument("--resave", choices=RESAVED, help="save the samples anew in this format")
    parser.add_argument("--profile-of", metavar="IMAGE", help="with this image's colour profile")
    parser.add_argument("--distinct", action="store_true", help="copies that differ, not links")
    make_tree(**vars(parser.parse_args()))
