"""The GPU back end. Its PyTorch code also runs on the CPU, so all is tested there too."""

from unittest import mock

import numpy as np
import pytest
import torch
from helpers import (
    as_shown,
    cli,
    encoded,
    failure,
    labels,
    picture,
    psnr,
    put,
    reference,
    rejected,
    render,
    summary_of,
)
from hypothesis import given
from hypothesis import strategies as st
from test_formats import ADOBE, BAD
from test_geometry import turned

import shardbeam
from shardbeam.pixels import cpu, gpu
from shardbeam.pixels.arrays import to_stored

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no NVIDIA GPU")


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=[pytest.mark.gpu, needs_gpu])])
def device(request, monkeypatch, tmp_path):
    monkeypatch.setattr(gpu, "DEVICE", request.param)
    hook = f"from shardbeam.pixels import gpu; gpu.DEVICE = {request.param!r}"
    monkeypatch.syspath_prepend(put(tmp_path, "hook/sitecustomize.py", hook.encode()).parent)


@pytest.fixture
def on_cpu(monkeypatch):
    """The files that were handed to the CPU back end."""
    files, render_all = [], cpu.render_all
    monkeypatch.setattr(cpu, "render_all", lambda f, *rest: files.extend(f) or render_all(f, *rest))
    return files


def render_all(files, **options):
    settings = shardbeam.Settings(**options)
    results = gpu.render_all(files, settings, None)
    return [r if isinstance(r, str) else to_stored(r.pixels, settings.channels) for r in results]


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"resize": 120},
        {"mode": "fit"},
        {"mode": "fit", "resize": 130},
        {"mode": "stretch"},
        {"filter": "lanczos"},
        {"filter": "bilinear"},
        {"channels": 1},
    ],
)
def test_pixels_are_the_cpus_in_every_mode_and_orientation(device, on_cpu, options):
    files = [
        turned(picture(n, (40 + 23 * n, 150 - 9 * n), 25), n, "JPEG", quality=95)
        for n in range(1, 9)
    ]
    files.append(encoded(picture(1, (190, 120)), icc_profile=ADOBE))
    for data, pixels in zip(files, render_all(files, size="70x90", **options), strict=True):
        assert psnr(pixels, render(encoded(as_shown(data), "PNG"), size="70x90", **options)) > 40
    assert on_cpu == []


def test_real_photos(device, samples, on_cpu):
    paths = [*sorted(samples.glob("photos/web/*"))[::5], *samples.glob("photos/camera/*")]
    files = [path.read_bytes() for path in paths]
    assert min(map(psnr, render_all(files), map(reference, files))) >= 40
    assert len(on_cpu) < len(files) / 4


def test_other_files_go_through_the_cpu_in_order(device, on_cpu, monkeypatch):
    monkeypatch.setattr(gpu, "BATCH_PIXELS", 64 * 48 * 2)
    image = picture()
    others = [
        *(encoded(image, "PNG"), encoded(image, progressive=True), encoded(image.convert("CMYK"))),
        *(encoded(image.convert("L")), encoded(picture(size=(90, 90)))),
    ]
    files = [data for n, other in enumerate(others) for data in (encoded(picture(n + 1)), other)]
    for data, pixels in zip(files, render_all(files, size=16), strict=True):
        assert psnr(pixels, render(data, size=16)) > 35
    assert on_cpu == others


def test_a_lenient_decoder_never_sees_a_cut_file(device, monkeypatch):
    monkeypatch.setattr(gpu, "decode_jpeg", pytest.fail)
    thumbnail = b"Exif\0\0" + encoded(picture(size=(8, 8)))
    (reason,) = render_all([encoded(picture(size=(300, 300)), exif=thumbnail)[:-500]])
    assert reason.startswith("truncated")


def test_a_lenient_decoder_never_sees_a_hole(device, monkeypatch):
    monkeypatch.setattr(gpu, "decode_jpeg", pytest.fail)
    data = encoded(picture(size=(300, 300)))
    (reason,) = render_all([data[:2000] + bytes(2048) + data[4048:]])
    assert "hole" in reason


@pytest.mark.parametrize("said", ["CUDA out of memory", "Failed to initialize nvjpeg"])
def test_a_fault_of_the_device_fails_the_job(said, monkeypatch):
    monkeypatch.setattr(gpu, "DEVICE", "cpu")
    monkeypatch.setattr(gpu, "decode_jpeg", mock.Mock(side_effect=RuntimeError(said)))
    with pytest.raises(shardbeam.ShardbeamError, match=said):
        render_all([encoded(picture())])


def test_one_refused_file_does_not_take_its_batch_along(device, on_cpu, monkeypatch):
    files, decode = [encoded(picture(n)) for n in range(3)], gpu.decode_jpeg

    def picky(batch, **options):
        if files[1] in batch:
            raise RuntimeError("nvjpegDecodeBatched failed")
        return decode(batch, **options)

    monkeypatch.setattr(gpu, "decode_jpeg", picky)
    assert np.shape(render_all(files)) == (3, 224, 224, 3)
    assert on_cpu == [files[1]]


@given(st.lists(st.tuples(st.integers(1, 100), st.integers(1, 100))))
def test_batches_are_bounded_by_pixels(sizes):
    batches = gpu.plan_batches(dict(enumerate(sizes)), 10_000)
    assert sorted(number for batch in batches for number in batch) == list(range(len(sizes)))
    for batch in batches:
        assert len(batch) * np.prod(np.max([sizes[n] for n in batch], axis=0)) <= 10_000


def test_the_job_has_the_cpus_records_order_and_rejects(device, source, out):
    for number, (data, _) in enumerate(BAD.values()):
        put(source, f"train/cat/bad{number}.jpg", data)
    shardbeam.convert(source, out, max_rejected=1, workers=1)
    expected = list(labels(out).items()), rejected(out)
    summary = summary_of(source, out, device="gpu", max_rejected=1, workers=1)
    assert (summary["device"], summary["reused"]) == ("gpu", 0)
    assert (list(labels(out).items()), rejected(out)) == expected


def test_with_no_gpu(source, out, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    assert "no usable NVIDIA GPU" in failure(
        cli("convert", source, out, "--device=gpu", "--workers=1")
    )
    assert "device cpu" in " ".join(cli("convert", source, out, "--device=auto").stdout.split())
