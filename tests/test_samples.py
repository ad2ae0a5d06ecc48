"""Real files from cameras and other programs, against independent readings."""

import io
import statistics

import numpy as np
import png
import pytest
import tifffile
from helpers import as_shown, psnr, reference, render
from PIL import Image

import shardbeam
from shardbeam.errors import BadImageError

pytestmark = pytest.mark.filterwarnings("ignore")


def test_photos_are_as_good_as_pillows(samples, out):
    shardbeam.convert(samples / "photos", out, encoding="png")
    scores = {
        record.path: psnr(record.image, reference((samples / "photos" / record.path).read_bytes()))
        for record in shardbeam.open_dataset(out).records()
    }
    worst, median = min(scores, key=scores.get), statistics.median(scores.values())
    print(f"median {median:.1f} dB; worst {scores[worst]:.1f} dB, {worst}")
    assert len(scores) == 209
    assert scores[worst] >= 40 and median >= 48


def inks_on_white(samples):
    inks, black, alpha = np.split(samples / 255, [3, 4], axis=2)
    return 255 * ((1 - inks) * (1 - black) * alpha + 1 - alpha)


def test_other_programs_files(samples):
    unreadable = {
        "mozjpeg_testorig12.jpg",  # 12 bits
        "pillow_ultrahdr.jpg",  # headers only
        "rgb32bf.bmp",  # unusual bit fields
    }
    beyond_pillow = {
        "imagers_rgb32f_bw.tiff": lambda rgb: 255 * rgb,
        "imagers_hpredict_cmyk.tiff": inks_on_white,
    }
    folders = "avif bmpsuite-good exif-orientation gif heic icc jpeg mpo tiff webp".split()
    scores, refused = {}, set()
    for path in (path for folder in folders for path in (samples / "formats" / folder).iterdir()):
        data = path.read_bytes()
        try:
            ours = render(data)
        except BadImageError:
            refused.add(path.name)
            continue
        if path.name in beyond_pillow:
            shown = beyond_pillow[path.name](tifffile.imread(path))
            scores[path.name] = psnr(render(data, mode="keep"), shown)
        elif (image := Image.open(io.BytesIO(data))).mode.startswith("I;16"):
            scores[path.name] = psnr(render(data, mode="keep", channels=1), np.asarray(image) / 257)
        else:
            scores[path.name] = psnr(ours, reference(data))
    assert refused == unreadable
    assert len(scores) > 90
    assert {name: score for name, score in scores.items() if score < 40} == {}


def test_orientations_all_come_out_upright(samples):
    paths = sorted((samples / "formats/exif-orientation").iterdir())
    upright = render(paths[1].read_bytes(), size="100x160")
    assert min(psnr(render(path.read_bytes(), size="100x160"), upright) for path in paths) > 24


def test_a_profile_that_swaps_channels_is_heeded(samples):
    data = (samples / "formats/icc/widegamut_rgb-to-gbr-test.jpg").read_bytes()
    assert psnr(render(data, mode="keep"), as_shown(data)) > 50
    assert psnr(render(data, mode="keep", color_profile="ignore"), as_shown(data)) < 25


def test_pngsuite(samples):
    valid = list((samples / "formats/pngsuite-valid").glob("*.png"))
    assert len(valid) > 100
    for path in valid:
        reader = png.Reader(bytes=path.read_bytes())
        reader.preamble()
        reader.sbit = None
        width, height, rows, info = reader.asRGBA()
        rgba = np.array(list(rows), float).reshape(height, width, 4) / (2 ** info["bitdepth"] - 1)
        shown = 255 * (rgba[..., :3] * rgba[..., 3:] + 1 - rgba[..., 3:])
        shown = as_shown(path.read_bytes()) if path.name.startswith("exif") else shown
        assert psnr(render(path.read_bytes(), mode="keep"), shown) > 48, path.name
    for path in (samples / "formats/pngsuite-invalid").iterdir():
        with pytest.raises(BadImageError):
            render(path.read_bytes())


def test_no_hole_in_a_photo_goes_unseen(samples):
    random = np.random.default_rng(0)
    for path in [*sorted(samples.glob("photos/web/*"))[::4], *samples.glob("photos/camera/*")]:
        data = path.read_bytes()
        end = data.rindex(b"\xff\xd9")
        start = data.rindex(b"\xff\xda", 0, end)
        at = start + 20 + random.integers((end - start) // 2)
        if data.startswith(b"\xff\xd8") and end - at > 8192:
            with pytest.raises(BadImageError):
                render(data[:at] + bytes(4096) + data[at + 4096 :], size=8)
