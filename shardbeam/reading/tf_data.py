"""A split as a `tf.data.Dataset`."""

import functools
import itertools
import math
import random
from collections.abc import Callable, Collection, Iterator
from typing import Any

import numpy as np
import tensorflow as tf

from shardbeam.cores import usable_cores
from shardbeam.dataset.manifest import training_split
from shardbeam.errors import UsageError
from shardbeam.reading.epochs import find_runs, read_runs
from shardbeam.reading.shards import ShardReader
from shardbeam.reading.tf_feed import feed

_ALIGNMENT = 64  # TensorFlow takes over an array so aligned, and copies any other.
_HANDOVER_RECORDS = 128
_SCALED_PIXELS = 2**21
_BLOCK = tf.TensorSpec([None], tf.string), tf.TensorSpec([None, None, 2], tf.int64)
"""Records, and a seed for each augmentation of each."""
_AUGMENTATIONS: dict[str, Callable[[Any, Any], Any]] = {
    "flip": lambda image, seed: tf.image.stateless_random_flip_left_right(image, seed),
    "flip_vertical": lambda image, seed: tf.image.stateless_random_flip_up_down(image, seed),
    "brightness": lambda image, seed: tf.image.stateless_random_brightness(image, 0.15, seed),
    "hue": lambda image, seed: tf.image.stateless_random_hue(image, 0.05, seed),
}
_DECODERS = {
    "jpeg": functools.partial(tf.io.decode_jpeg, dct_method="INTEGER_ACCURATE"),
    "png": tf.io.decode_png,
}
"""TensorFlow's operations for the encodings that are image files."""


def _scaling(dataset: ShardReader, scale: str | None) -> tuple[Any, Any] | None:
    """The factor and the offset for each channel."""
    if scale == "standard":  # By the training data's figures, whichever split is read.
        largest = max(dataset.splits, key=lambda name: dataset.splits[name]["records"])
        figures = dataset.splits[training_split(dataset.splits) or largest]
        std = np.where(np.array(figures["std"]) > 0, figures["std"], 1)
        return 1 / (255 * std), -np.array(figures["mean"]) / std
    if scale not in ("unit", "centered", None):
        raise UsageError(f"scale cannot be {scale!r}: expected unit, centered, standard or None.")
    return None if scale is None else (1 / 255, 0 if scale == "unit" else -0.5)


def _scaled(images: Any, factor: Any, offset: Any) -> Any:
    """In NumPy, which asks for huge pages: TensorFlow takes longer to fault a batch in."""

    def scale(pixels: Any) -> Any:
        memory = np.empty(pixels.size * 4 + _ALIGNMENT, np.uint8)
        start = -memory.ctypes.data % _ALIGNMENT
        result = memory[start : start + pixels.size * 4].view(np.float32).reshape(pixels.shape)
        row = np.ones(pixels.shape[-2:], np.float32)  # Broadcasting a mere pixel is slow.
        np.multiply(pixels, row * np.float32(factor), out=result)
        return np.add(result, row * np.float32(offset), out=result) if np.any(offset) else result

    result = tf.numpy_function(scale, [images], tf.float32, stateful=False)
    return tf.ensure_shape(result, images.shape)


def _decode(dataset: ShardReader, example: dict[str, Any]) -> Any:
    settings, data = dataset.settings, example[dataset.features["image"]]
    size: Any = (None, None) if settings.mode == "keep" else settings.size
    if settings.encoding in _DECODERS:
        image = _DECODERS[settings.encoding](data, settings.channels)
    else:
        sides = [example[dataset.features[side]] for side in ("height", "width")]
        image = tf.reshape(tf.io.decode_raw(data, tf.uint8), [*sides, settings.channels])
    return tf.ensure_shape(image, (*size, settings.channels))


def make_tf_dataset(
    dataset: ShardReader,
    split: str,
    batch_size: int | None,
    shuffle: bool,
    seed: int | None,
    scale: str | None,
    one_hot: bool,
    augment: Collection[str],
    drop_remainder: bool,
) -> Any:
    shards, scaling = dataset.shards(split), _scaling(dataset, scale)
    augment = [augment] if isinstance(augment, str) else augment
    if unknown := set(augment) - set(_AUGMENTATIONS):
        raise UsageError(
            f"augment cannot hold {min(unknown)!r}: expected {', '.join(_AUGMENTATIONS)}."
        )
    if "hue" in augment and dataset.settings.channels == 1:
        raise UsageError("A grey dataset has no hue to augment.")
    if dataset.settings.mode == "keep" and batch_size not in (None, 1):
        raise UsageError("Images kept at their own sizes cannot be batched; pass batch_size=None.")
    count = dataset.splits[split]["records"]

    def epoch(epoch_seed: int) -> Iterator[tuple[Any, Any]]:
        rng = random.Random(epoch_seed)
        payloads = read_runs(dataset, find_runs(shards, range(count)), rng if shuffle else None)
        seeds = np.random.default_rng(rng.getrandbits(64))
        while block := list(itertools.islice(payloads, _HANDOVER_RECORDS)):
            yield (
                np.array(block, object),
                seeds.integers(2**31, size=(len(block), len(_AUGMENTATIONS), 2)),
            )

    kinds = {"image": tf.string, "label": tf.int64}
    if dataset.settings.encoding not in _DECODERS:
        kinds.update(height=tf.int64, width=tf.int64)
    features = {
        dataset.features[fact]: tf.io.FixedLenFeature([], kind) for fact, kind in kinds.items()
    }

    if dataset.multi_label:  # Padded with -1, which is no class.
        features[dataset.features["label"]] = tf.io.FixedLenSequenceFeature(
            [], tf.int64, allow_missing=True, default_value=-1
        )

    def prepare(example: dict[str, Any], seeds: Any) -> tuple[Any, Any]:
        image = _decode(dataset, example)
        for number, (name, change) in enumerate(_AUGMENTATIONS.items()):
            image = change(image, seeds[number]) if name in augment else image
        label = example[dataset.features["label"]]
        if dataset.multi_label:
            return image, tf.reduce_sum(tf.one_hot(label, len(dataset.classes)), axis=0)
        return image, tf.one_hot(label, len(dataset.classes)) if one_hot else label

    cores = usable_cores()
    data = (
        feed(epoch, math.ceil(count / _HANDOVER_RECORDS), _BLOCK, seed)
        .map(lambda block, seeds: (tf.io.parse_example(block, features), seeds))
        .prefetch(2)
        .unbatch()
        .map(prepare, num_parallel_calls=2 * cores)
    )
    # Unbatched images are scaled in batches too, if they are of one size.
    fitting = min(_HANDOVER_RECORDS, _SCALED_PIXELS // math.prod(dataset.settings.size))
    together = 1 if dataset.settings.mode == "keep" else max(1, fitting)
    data = data.batch(batch_size, drop_remainder) if batch_size else data.batch(together)
    if scaling:
        data = data.map(lambda images, labels: (_scaled(images, *scaling), labels), min(cores, 4))
    length = (math.floor if drop_remainder else math.ceil)(count / (batch_size or 1))
    data = data if batch_size else data.unbatch()
    data = data.apply(tf.data.experimental.assert_cardinality(length))
    # The tuner may settle on one core, and an epoch's end may wait many seconds for it to wake.
    options = tf.data.Options()
    options.autotune.enabled = False
    return data.prefetch(2).with_options(options)
