"""The output, as TensorFlow's own reader and parser see it."""

import zlib

import numpy as np
import pytest
from helpers import contents, encoded, make_tree, picture, psnr, put, reference
from PIL import Image, ImageOps

import shardbeam


def examples(tf, output, split="train", compression="GZIP"):
    files = sorted(map(str, (output / split).iterdir()))
    records = tf.data.TFRecordDataset(files, compression).as_numpy_iterator()
    return [
        {
            name: getattr(feature, feature.WhichOneof("kind")).value[0]
            for name, feature in tf.train.Example.FromString(record).features.feature.items()
        }
        for record in records
    ]


@pytest.mark.parametrize("compression", ["gzip", "none"])
@pytest.mark.parametrize("encoding", ["jpeg", "png", "raw"])
@pytest.mark.parametrize("channels", [1, 3])
def test_every_record_parses(tf, source, out, encoding, compression, channels):
    put(source, "train/cat/grey.jpg", encoded(picture().convert("L")))
    options = {"encoding": encoding, "compression": compression, "channels": channels}
    shardbeam.convert(source, out, size="40x56", num_shards=3, **options)
    found = examples(tf, out, compression="GZIP" if compression == "gzip" else "")
    assert len(found) == 25
    for example in found:
        data, path = example.pop("image_raw"), example.pop("path").decode()
        name = path.split("/")[1]
        label = {"label": ["cat", "dog"].index(name), "label_name": name.encode()}
        assert example == {**label, "height": 40, "width": 56, "depth": channels}
        if encoding == "raw":
            image = tf.reshape(tf.io.decode_raw(data, tf.uint8), (40, 56, channels))
        else:
            image = tf.io.decode_image(data)
        expected = reference((source / path).read_bytes(), (56, 40))
        expected = expected.convert("L") if channels == 1 else expected
        assert psnr(image, expected) > (28 if encoding == "jpeg" else 48)


def test_imagenet_schema(tf, tmp_path, out):
    shardbeam.convert(make_tree(tmp_path / "s", {"n01": 1}), out, schema="imagenet")
    (example,) = examples(tf, out, compression="")
    assert tf.io.decode_jpeg(example.pop("image/encoded")).shape == (224, 224, 3)
    assert example == {
        "image/class/label": 1,
        "image/class/text": b"n01",
        "image/format": b"JPEG",
        "image/height": 224,
        "image/width": 224,
        "image/channels": 3,
        "image/colorspace": b"RGB",
        "image/filename": b"n01/0.jpg",
    }


def test_empty_shards_are_valid_and_each_is_one_gzip_member(tf, tmp_path, out):
    shardbeam.convert(make_tree(tmp_path / "s", {"a": 3}), out, num_shards=7)
    shards = contents(out / "train")
    assert sorted(shards) == [f"train-0000{n}-of-00007.tfrecord.gz" for n in range(7)]
    assert len(examples(tf, out)) == 3
    for data in shards.values():
        inflate = zlib.decompressobj(31)
        inflate.decompress(data)
        assert inflate.eof and not inflate.unused_data


@pytest.fixture
def shapes(tmp_path):
    sizes = [(500, 375), (333, 500), (901, 203), (97, 640), (60, 45), (256, 256), (801, 500)]
    for number, size in enumerate(sizes):
        put(tmp_path / "s", f"a/{number}.png", encoded(picture(number, size, 40), "PNG"))
    return tmp_path / "s"


def test_imagenet_evaluation_recipe(tf, shapes, out):
    shardbeam.convert(shapes, out, resize=256, size=224, encoding="png")
    found = examples(tf, out)
    assert len(found) == 7
    for example in found:
        covered = ImageOps.fit(Image.open(shapes / example["path"].decode()), (256, 256))
        assert psnr(tf.io.decode_png(example["image_raw"]), covered.crop((16, 16, 240, 240))) > 48


def test_fit_recipe_has_tensorflows_geometry(tf, shapes, out):
    shardbeam.convert(shapes, out, mode="fit", resize=400, size=244, encoding="png")
    found = examples(tf, out)
    assert len(found) == 7
    for example in found:
        original = Image.open(shapes / example["path"].decode())
        fitted = tf.image.resize(np.asarray(original), (400, 400), preserve_aspect_ratio=True)
        scaled = np.asarray(original.resize((fitted.shape[1], fitted.shape[0])))
        expected = tf.image.resize_with_crop_or_pad(scaled, 244, 244)
        assert psnr(tf.io.decode_png(example["image_raw"]), expected) > 48


def test_raw_stretch_recipe(tf, shapes, out):
    shardbeam.convert(shapes, out, mode="stretch", encoding="raw", image_key="img_raw")
    spec = {name: tf.io.FixedLenFeature([], tf.string) for name in ("img_raw", "path")}
    records = list(tf.data.TFRecordDataset(tf.io.gfile.glob(f"{out}/train/*"), "GZIP"))
    assert len(records) == 7
    for record in records:
        example = tf.io.parse_single_example(record, spec)
        image = tf.reshape(tf.io.decode_raw(example["img_raw"], tf.uint8), (224, 224, 3))
        original = Image.open(shapes / example["path"].numpy().decode())
        assert psnr(image, original.resize((224, 224))) > 48


def test_ants_and_bees(tf, samples, out):
    manifest = shardbeam.convert(samples / "folders/ants_and_bees", out)
    assert (manifest["classes"], manifest["rejected"]) == (["ants", "bees"], 0)
    for split, count in {"train": 51, "val": 31}.items():
        images = [tf.io.decode_jpeg(e["image_raw"]) for e in examples(tf, out, split)]
        assert tf.stack(images).shape == (count, 224, 224, 3)
