"""What each native library saves against its plain alternative, in CPU ms an image.

Usage: libraries.py SAMPLES [MINIO]

Each step is timed alone on real files, and the best of several rounds counts. A saving is given
as a share of a whole conversion that has the step, as measured by `compare.py` and `sweep.py`.
With MINIO, the server's program, the S3 clients are compared too.
"""

import gzip
import hashlib
import io
import os
import sys
import tempfile
import time
import zlib
from pathlib import Path

import google_crc32c
import numpy as np
import simplejpeg
import xxhash
from isal import isal_zlib
from PIL import Image

from shardbeam import Settings
from shardbeam.pixels import cpu, decode, simd_resize
from shardbeam.pixels.arrays import stored_as_image, to_image, to_pixels, to_stored
from shardbeam.pixels.encode import channel_sums, encode_pixels
from shardbeam.pixels.resample import resize_with_pillow

WHOLE_MS = {"web": 2.4, "web as PNG": 3.1, "web to PNG": 3.4, "web on S3": 3.8, "digit": 0.25}
JPEG, PNG = Settings(), Settings(encoding="png")


def cpu_ms(step, inputs):
    rounds = []
    for _ in range(5):
        start = time.process_time()
        for value in inputs:
            step(value)
        rounds.append(time.process_time() - start)
    return 1000 * min(rounds) / len(inputs)


def compare(name, work, inputs, ours, plain):
    fast, slow = cpu_ms(ours, inputs), cpu_ms(plain, inputs)
    share = (slow - fast) / WHOLE_MS[work]
    print(f"| {name} | {work} | {fast:.3f} | {slow:.3f} | {share:.0%} |", flush=True)


def pillow_decode(data):
    image = Image.open(io.BytesIO(data))
    image.load()
    return image


def pillow_encode(image, kind, **options):
    image.save(file := io.BytesIO(), kind, **options)
    return file.getvalue()


def compare_all(work, files, settings):
    """The steps that every conversion has."""
    opened = [cpu.open_file(data, settings) for data in files]
    resizes = [
        (to_pixels(o.source.decode(1)), o.geometry.rows, o.geometry.columns, "bicubic")
        for o in opened
    ]
    pictures = [cpu.render(cpu.open_file(data, settings), settings).pixels for data in files]
    records = [encode_pixels(pixels, settings) for pixels in pictures]
    if work == "web":
        compare(
            "cykooz.resizer",
            work,
            resizes,
            lambda job: simd_resize.resize(*job),
            lambda job: resize_with_pillow(*job),
        )
    compare(
        "simplejpeg, encoding",
        work,
        pictures,
        lambda pixels: encode_pixels(pixels, settings),
        lambda pixels: pillow_encode(to_image(pixels, "RGB"), "JPEG", quality=90),
    )
    compare(
        "isal",
        work,
        records,
        lambda record: isal_zlib.crc32(record) and isal_zlib.compress(record, 1),
        lambda record: zlib.crc32(record) and zlib.compress(record, 1),
    )
    hashed = [data + record for data, record in zip(files, records, strict=True)]
    compare("xxhash", work, hashed, xxhash.xxh3_128_digest, hashlib.sha256)
    compare("google-crc32c", work, records[:5], google_crc32c.value, python_crc32c)
    compare("numkong", work, pictures, lambda pixels: channel_sums(pixels, 3), numpy_sums)
    return pictures


def numpy_sums(pixels):
    """The quickest exact way found, for up to 256 rows."""
    rows = pixels.reshape(len(pixels), -1).astype(np.uint16)
    columns = np.stack([rows.sum(0, np.uint16), np.square(rows, out=rows).sum(0, np.uint32)])
    return columns.reshape(2, *pixels.shape[1:]).sum(1, np.int64).tolist()


def python_crc32c(data):
    from google_crc32c import python

    return python.value(data)


def compare_s3_clients(minio, photos):
    import boto3
    import obstore
    from s3 import KEYS, free_port, serve

    port = free_port()
    url = f"http://127.0.0.1:{port}"
    os.environ.update(KEYS, AWS_EC2_METADATA_DISABLED="true")
    env = {
        "MINIO_ROOT_USER": KEYS["AWS_ACCESS_KEY_ID"],
        "MINIO_ROOT_PASSWORD": KEYS["AWS_SECRET_ACCESS_KEY"],
        "MINIO_UPDATE": "off",
        "MINIO_BROWSER": "off",
    }
    command = [minio, "server", "--quiet", f"--address=127.0.0.1:{port}"]
    with tempfile.TemporaryDirectory() as folder, serve([*command, folder], port, env):
        client = boto3.client("s3", endpoint_url=url)
        client.create_bucket(Bucket="bench")
        keys = [str(number) for number in range(len(photos))]
        for key, data in zip(keys, photos, strict=True):
            client.put_object(Bucket="bench", Key=key, Body=data)
        store = obstore.store.S3Store("bench", endpoint=url, client_options={"allow_http": True})
        compare(
            "obstore",
            "web on S3",
            keys,
            lambda key: bytes(obstore.get(store, key).bytes()),
            lambda key: client.get_object(Bucket="bench", Key=key)["Body"].read(),
        )


def main(samples, minio=None):
    photos = [path.read_bytes() for path in sorted(samples.glob("photos/web/*"))[::2]]
    (mnist,) = samples.glob("mnist/*idx3-ubyte.gz")
    digits = np.frombuffer(gzip.decompress(mnist.read_bytes()), np.uint8, offset=16)
    digits = [pillow_encode(Image.fromarray(d), "PNG") for d in digits.reshape(-1, 28, 28)[:1000]]
    pngs = [pillow_encode(pillow_decode(data), "PNG") for data in photos[:20]]

    print("| library | work | with it | without | saved |\n|---|---|---|---|---|")
    compare(
        "simplejpeg, decoding",
        "web",
        photos,
        lambda data: Image.open(io.BytesIO(data)) and simplejpeg.decode_jpeg(data, "RGBX"),
        pillow_decode,
    )
    pictures = compare_all("web", photos, JPEG)
    compare_all("digit", digits, Settings(size=28))
    for work, files in ("web as PNG", pngs), ("digit", digits):
        compare(
            "kornia-rs, decoding",
            work,
            files,
            lambda data: decode.open_image(data).decode(1),
            lambda data: decode.open_image(data).image.load(),
        )
    compare(
        "kornia-rs, encoding",
        "web to PNG",
        pictures[:20],
        lambda pixels: encode_pixels(pixels, PNG),
        lambda pixels: pillow_encode(
            stored_as_image(to_stored(pixels, 3)), "PNG", compress_level=1
        ),
    )
    if minio:
        compare_s3_clients(minio, photos)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
