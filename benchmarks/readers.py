"""Times the training readers beside their peers: readers.py SOURCE DATASET

DATASET is SOURCE converted with the default settings. Each figure is one epoch in a new process.
"""

import glob
import subprocess
import sys
import time

from peers.common import CORES

import shardbeam


def ours_tf(source, dataset):
    return shardbeam.open_dataset(dataset).tf_dataset("train")


def hand_tuned_tf(source, dataset):
    import tensorflow as tf

    spec = {
        "image_raw": tf.io.FixedLenFeature([], tf.string),
        "label": tf.io.FixedLenFeature([], tf.int64),
    }

    def prepare(record):
        example = tf.io.parse_single_example(record, spec)
        return tf.cast(tf.io.decode_jpeg(example["image_raw"], 3), tf.float32) / 255, example[
            "label"
        ]

    records = tf.data.TFRecordDataset(
        glob.glob(f"{dataset}/train/*"), "GZIP", 1 << 20, num_parallel_reads=4
    )
    return (
        records.shuffle(4096)
        .map(prepare, tf.data.AUTOTUNE, deterministic=False)
        .batch(32)
        .prefetch(tf.data.AUTOTUNE)
    )


def ours_torch(source, dataset):
    from torch.utils.data import DataLoader

    return DataLoader(shardbeam.open_dataset(dataset).torch_dataset("train"), 32, num_workers=CORES)


def image_folder(source, dataset):
    from torch.utils.data import DataLoader
    from torchvision import datasets, transforms

    steps = transforms.Compose(
        [transforms.Resize(224), transforms.CenterCrop(224), transforms.ToTensor()]
    )
    return DataLoader(datasets.ImageFolder(source, steps), 32, shuffle=True, num_workers=CORES)


def rate(batches):
    start = time.perf_counter()
    return sum(len(labels) for _, labels in batches) / (time.perf_counter() - start)


if __name__ == "__main__":
    readers = {f.__name__: f for f in (ours_tf, hand_tuned_tf, ours_torch, image_folder)}
    if len(sys.argv) == 3:
        rates = {name: [] for name in readers}
        for name in [*readers] * 3:
            command = [sys.executable, *sys.argv, name]
            rates[name].append(float(subprocess.check_output(command, stderr=subprocess.DEVNULL)))
        for name, found in rates.items():
            print(f"{name:14} images/s:", *(f"{rate:6,.0f}" for rate in sorted(found)))
    else:
        print(rate(readers[sys.argv[3]](*sys.argv[1:3])))
