import numpy as np
import pytest
from helpers import as_shown, encoded, picture, psnr, reference, render
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageOps

from shardbeam.pixels.geometry import plan_geometry

sides = st.one_of(st.integers(1, 40), st.integers(1, 20_000))
sizes = st.tuples(st.integers(1, 300), st.integers(1, 300))
modes = st.sampled_from(["crop", "fit", "stretch", "keep"])


def turned(image, orientation, kind="PNG", **options):
    exif = Image.Exif()
    exif[274] = orientation
    return encoded(image, kind, exif=exif, **options)


@given(st.tuples(sides, sides), st.integers(1, 8), modes, sizes, st.integers(0, 200))
def test_the_box_is_inside_and_the_output_has_the_size(stored, orientation, mode, size, more):
    resize = (size[0] + more, size[1] + more) if mode in ("crop", "fit") else size
    geometry = plan_geometry(stored, orientation, mode, size, resize)
    axes = geometry.rows, geometry.columns
    for axis, side in zip(axes, stored, strict=True):
        assert 0 <= axis.start < axis.stop <= side
        assert abs(axis.start - (side - axis.stop)) <= (axis.stop - axis.start) / axis.length + 1e-6
    order = slice(None, None, -1 if orientation > 4 else 1)
    result = [a.length + sum(pad) for a, pad in zip(axes[order], geometry.padding, strict=True)]
    assert tuple(result) == (stored[order] if mode == "keep" else size)
    if mode == "crop":
        steps = [(axis.stop - axis.start) / axis.length for axis in axes]
        assert steps[0] == pytest.approx(steps[1])


@given(
    sizes, sizes, st.integers(1, 8), st.sampled_from(["PNG", "JPEG"]), st.sampled_from(["L", "RGB"])
)
def test_crop_is_pillows_at_any_size(source, size, orientation, kind, mode):
    data = turned(picture(1, source, 3).convert(mode), orientation, kind, quality=98, subsampling=0)
    assert psnr(render(data, size=size), reference(data, size[::-1])) > 36


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "TIFF", "WEBP", "AVIF"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_every_orientation_in_every_mode(orientation, kind):
    data = (
        turned(picture(2, (301, 200)), orientation, kind, quality=95)
        if kind != "TIFF"
        else turned(picture(2, (301, 200)), orientation, kind)
    )
    upright = as_shown(data)
    assert upright.size == ((200, 301) if orientation > 4 else (301, 200))
    for mode, resize in [
        ("crop", None),
        ("crop", "60x91"),
        ("fit", None),
        ("fit", 99),
        ("stretch", None),
        ("keep", None),
    ]:
        options = {"mode": mode, "size": "45x70", "resize": resize}
        assert psnr(render(data, **options), render(encoded(upright, "PNG"), **options)) > 40


@pytest.mark.parametrize("name", ["bicubic", "bilinear", "lanczos", "nearest"])
@pytest.mark.parametrize("size", [(100, 75), (700, 500)])
def test_filters_are_pillows(name, size):
    image = picture(3, (400, 300), 120)
    ours = render(encoded(image, "PNG"), size=size[::-1], filter=name)
    scores = {f: psnr(ours, ImageOps.fit(image, size, f)) for f in Image.Resampling}
    assert max(scores, key=scores.get).name == name.upper()
    assert max(scores.values()) > 45


def test_fine_stripes_do_not_alias():
    stripes = 127 + 100 * np.sin(np.arange(3000) * 2 * np.pi / 9)
    image = Image.fromarray(np.tile(stripes, (3000, 1)).astype(np.uint8))
    assert render(encoded(image, "BMP"), filter="nearest").std() > 60
    assert render(encoded(image, "BMP")).std() < 1
    # The worst case for a JPEG decoded at 1/8: the stripes are nearly as wide as its blocks.
    assert render(encoded(image, quality=95)).std() < 10


@pytest.mark.parametrize("size", [(1, 1), (10_000, 3), (3, 10_000)])
@pytest.mark.parametrize("kind", ["PNG", "JPEG"])
def test_extreme_shapes(size, kind):
    data = encoded(Image.new("RGB", size, (200, 100, 50)), kind)
    for mode in "crop", "stretch":
        assert psnr(render(data, mode=mode), Image.new("RGB", (224, 224), (200, 100, 50))) > 44
    lit = render(data, mode="fit").any(axis=2)
    assert (lit.shape, lit.sum()) == ((224, 224), 224 * 224 if size == (1, 1) else 224)
