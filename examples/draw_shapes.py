"""Draws a small tree of images to try shardbeam on: draw_shapes.py FOLDER"""

import colorsys
import random
import sys
from pathlib import Path

from PIL import Image, ImageDraw

SIDES = {"circle": 60, "square": 4, "triangle": 3}
HUES = {"circle": 0.0, "square": 0.33, "triangle": 0.62}


def draw(shape, rng):
    width, height = rng.randint(240, 480), rng.randint(240, 480)
    image = Image.new("RGB", (width, height), tuple(rng.randint(200, 255) for _ in range(3)))
    x, y = width / 2 + rng.randint(-25, 25), height / 2 + rng.randint(-25, 25)
    colour = colorsys.hsv_to_rgb((HUES[shape] + rng.uniform(-0.1, 0.1)) % 1, 0.7, 220)
    ImageDraw.Draw(image).regular_polygon(
        (x, y, min(width, height) * rng.uniform(0.25, 0.4)),
        SIDES[shape],
        rotation=rng.uniform(0, 360),
        fill=tuple(map(int, colour)),
    )
    return image


def main(root):
    for split, count in {"train": 80, "val": 20}.items():
        for shape in SIDES:
            (root / split / shape).mkdir(parents=True, exist_ok=True)
            for number in range(count):
                name = f"{split}/{shape}/{number:03d}.jpg"
                draw(shape, random.Random(name)).save(root / name)
    (root / "train/circle/failed-download.jpg").write_text("<html>404 Not Found</html>")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
