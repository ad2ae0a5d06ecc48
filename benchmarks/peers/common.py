"""The job that every peer does: 224 x 224 centre crops as JPEG, with a label."""

import os

SIZE = 224
QUALITY = 90
CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()


def labelled_files(source):
    """Every file under `source`, with a number for the folder that holds it."""
    return [
        (os.path.join(folder, name), label)
        for label, (folder, _, names) in enumerate(os.walk(os.path.abspath(source)))
        for name in names
    ]


def example(jpeg, label):
    import tensorflow as tf

    message = tf.train.Example()
    message.features.feature["image_raw"].bytes_list.value.append(jpeg)
    message.features.feature["label"].int64_list.value.append(label)
    return message.SerializeToString()
