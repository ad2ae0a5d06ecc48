"""A module for `shardbeam transform`, for a JPEG or PNG dataset with the default schema."""

import tensorflow as tf
import tensorflow_transform as tft

from shardbeam import StatsType

SIDE = 32


def decode(data):
    image = tf.io.decode_image(data, channels=3, expand_animations=False)
    return tf.image.resize(image, (SIDE, SIDE), "area")


def preprocessing_fn(inputs):
    shape = tf.TensorSpec((SIDE, SIDE, 3), tf.float32)
    images = tf.map_fn(decode, inputs["image_raw"], fn_output_signature=shape)

    # With a row for each pixel, the analyzers give a figure for each channel.
    pixels = tf.reshape(images, (-1, 3))
    mean = tft.mean(pixels, reduce_instance_dims=False)
    deviation = tf.sqrt(tft.var(pixels, reduce_instance_dims=False))

    brightness = tf.reduce_mean(images, axis=(1, 2, 3))
    return {
        "image": tf.math.divide_no_nan(images - mean, deviation),
        "label": tft.compute_and_apply_vocabulary(inputs["label_name"], vocab_filename="labels"),
        "brightness": tft.bucketize(brightness, num_buckets=4),
        "path": inputs["path"],
    }


def stats_options_updater_fn(stats_type, stats_options):
    """Optional: adjusts TensorFlow Data Validation's `StatsOptions`."""
    stats_options.num_top_values = 5 if stats_type == StatsType.PRE_TRANSFORM else 3
    return stats_options
