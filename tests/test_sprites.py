import functools
import gzip
import hashlib
import json
import threading
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest
from helpers import cli, encoded, failure, picture, put
from PIL import Image

import shardbeam

READ_THROUGH_A_CANVAS = """async () => {
  const sprite = await (await fetch("sprite.json")).json();
  const [height, width, channels] = sprite.shape, chunk = 5000, pixels = [];
  const image = new Image();
  image.src = sprite.images;
  await image.decode();
  const canvas = document.createElement("canvas");
  Object.assign(canvas, {width: height * width, height: chunk});
  const context = canvas.getContext("2d");
  for (let top = 0; top < sprite.count; top += chunk) {
    context.drawImage(image, 0, -top);
    const rgba = context.getImageData(0, 0, canvas.width, Math.min(chunk, sprite.count - top)).data;
    pixels.push(rgba.filter((_, at) => at % 4 < channels));
  }
  const labels = await (await fetch(sprite.labels)).blob();
  const hash = async (blob) =>
    [...new Uint8Array(await crypto.subtle.digest("SHA-256", await blob.arrayBuffer()))];
  return [await hash(new Blob(pixels)), await hash(labels)];
}"""


def write_sprite(folder, rows, labels):
    return put(folder, "s.png", encoded(Image.fromarray(rows), "PNG")), put(
        folder, "l", labels.tobytes()
    )


@pytest.fixture(params=["drawn", "mnist"])
def data(request):
    """Rows, one-hot labels, and the shape."""
    if request.param == "drawn":
        rng = np.random.default_rng(0)
        return (
            rng.integers(0, 256, (60, 12, 3), np.uint8),
            np.eye(12, dtype=np.uint8)[rng.integers(0, 11, 60)],
            (3, 4),
        )
    images, labels = (
        gzip.decompress(p.read_bytes())
        for p in sorted(request.getfixturevalue("samples").glob("mnist/*"))
    )
    return (
        np.frombuffer(images[16:], np.uint8).reshape(-1, 784),
        np.eye(10, dtype=np.uint8)[list(labels[8:])],
        (28, 28),
    )


def test_round_trip_and_a_browser(data, tmp_path, out, browser):

    rows, labels, shape = data
    options = ["--shape={}x{}".format(*shape), f"--split=train={len(rows) - 20},test=20"]
    assert (
        cli("sprite", "import", *write_sprite(tmp_path, rows, labels), out, *options).returncode
        == 0
    )
    dataset = shardbeam.open_dataset(out)
    assert dataset.classes == list(map(str, range(labels.shape[1])))
    records = sorted(dataset.records("test"), key=lambda record: record.path)
    assert np.array_equal([r.image for r in records], rows[-20:].reshape(20, *shape, -1))
    assert [r.label for r in records] == labels[-20:].argmax(1).tolist()

    assert cli("sprite", "export", out, tmp_path / "web").returncode == 0
    assert np.array_equal(Image.open(tmp_path / "web/images.png"), rows)
    assert json.loads((tmp_path / "web/sprite.json").read_text())["splits"]["test"] == {
        "start": len(rows) - 20,
        "count": 20,
    }
    handler = functools.partial(SimpleHTTPRequestHandler, directory=tmp_path / "web")
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        page = browser.new_page()
        page.goto(f"http://127.0.0.1:{server.server_port}/")
        hashes = page.evaluate(READ_THROUGH_A_CANVAS)
        server.shutdown()
    assert hashes == [list(hashlib.sha256(array.tobytes()).digest()) for array in (rows, labels)]


@pytest.mark.parametrize(
    ("labels", "options", "message"),
    [
        ([1, 0] * 5, "--shape=2x2", "6 pixels wide, but --shape 2x2 needs 4"),
        ([1, 0] * 4, "--shape=2x3", "8 bytes, which is no multiple of the sprite's 5 rows"),
        ([1, 0] * 5, "--shape=2x3 --split=train=3,test=1", "adds up to 4, but the sprite has 5"),
        ([1, 1, 7, 1, 1], "--shape=2x3", "Row 2 of"),
    ],
)
def test_sizes_that_do_not_agree_are_named(tmp_path, out, labels, options, message):
    files = write_sprite(tmp_path, np.zeros((5, 6), np.uint8), np.array(labels, np.uint8))
    assert message in failure(cli("sprite", "import", *files, out, *options.split()))


def test_export_refuses_what_cannot_be_a_sprite(source, out, tmp_path):
    put(source, "val/cat/odd.jpg", encoded(picture(size=(9, 9))))
    for options, message in ({"size": 256}, "browsers load at most"), ({"mode": "keep"}, "odd.jpg"):
        shardbeam.convert(source, out, overwrite=True, **options)
        assert message in failure(cli("sprite", "export", out, tmp_path / "web"))
    assert not (tmp_path / "web").exists()
