"""Generated data sets in the official layouts, and a model small enough to train in a test."""

import itertools
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from tirg.config import DataConfig
from tirg.data.css.generated import GeneratedCss
from tirg.data.css.official import ANNOTATIONS

ROOT = Path(__file__).parent.parent
COLOURS = ("red", "green", "blue", "black")
SHAPES = ("square", "disc", "bar")

TINY = (
    "data.image_size=32",
    "model.backbone=resnet18",
    "model.weights=random",
    "model.widths=[8,8,16,16]",
    "model.depths=[1,1,1,1]",
    "model.dim=32",
    "model.text_dim=16",
    "train.batch=8",
    "train.steps=3",
    "device=cpu",
    "precision=float32",
)


def photo(path, colour, shape, rng):
    image = Image.new("RGB", (40, 48), "white")
    x, y = rng.integers(4, 12, 2).tolist()
    pen = ImageDraw.Draw(image)
    box = (x, y, x + 24, y + (6 if shape == "bar" else 24))
    (pen.ellipse if shape == "disc" else pen.rectangle)(box, colour)
    pen.point((int(rng.integers(40)), int(rng.integers(40, 48))), "gray")
    path.parent.mkdir(parents=True, exist_ok=True)
    image.save(path)


def write_fashion200k(root):
    rng = np.random.default_rng(0)
    (root / "labels").mkdir(parents=True)
    for split, copies in (("train", 10), ("test", 5)):
        lines = []
        for colour, shape, n in itertools.product(COLOURS, SHAPES, range(copies)):
            path = f"women/{split}/{colour}-{shape}-{n}.jpeg"
            photo(root / path, colour, shape, rng)
            lines.append(f"{path}\t0.9\t{colour} {shape}\n")
        (root / f"labels/all_{split}_detect_all.txt").write_text("".join(lines))
    queries = [
        f"women/test/{old}-{shape}-0.jpeg women/test/{new}-{shape}-1.jpeg"
        for shape in SHAPES
        for old, new in itertools.permutations(COLOURS, 2)
    ]
    (root / "test_queries.txt").write_text("\n".join(queries))
    return root


def write_table(fashion):
    """A shop's table over the photos of `write_fashion200k`. Two photos show each product."""
    lines = ["sku,Colour,shape,product,split,title"]
    for path in sorted(fashion.glob("women/*/*.jpeg")):
        (colour, shape, n), split = path.stem.split("-"), path.parent.name
        product = f"{split}-{colour}-{shape}-{int(n) // 2}"
        lines.append(f"{split}/{path.stem},{colour.title()},{shape},{product},{split},A {colour} {shape}")
    (fashion / "table.csv").write_text("\n".join(lines) + "\n")
    return fashion / "table.csv"


def write_mitstates(root):
    """`clock` and `fan` are among the 49 test nouns."""
    rng = np.random.default_rng(0)
    nouns = {"box": "square", "ball": "disc", "stick": "bar", "clock": "disc", "fan": "bar"}
    for (noun, shape), colour, n in itertools.product(nouns.items(), COLOURS[:3], range(3)):
        photo(root / f"images/{colour} {noun}/{n}.jpg", colour, shape, rng)
    return root


def write_css(root):
    """Generated scenes, stored as the released set is."""
    (root / "images").mkdir(parents=True)
    content = {}
    for name in ("train", "test"):
        split = GeneratedCss(DataConfig(scenes=4)).read(name)
        by_id = {item.id: n for n, item in enumerate(split.items)}
        by_label = {item.label: n for n, item in enumerate(split.items)}
        mods = {}
        for query in split.queries:
            mod = mods.setdefault(query.text, {"to_str": query.text, "from": [], "to": []})
            mod["from"].append(by_id[query.source])
            mod["to"].append(np.int64(by_label[query.target]))
        scenes = []
        for item in split.items:
            item.picture().save(root / item.id)
            (things,) = item.picture.args
            scenes.append(
                [
                    {"shape": t.shape, "color": t.colour, "size": t.size, "pos": np.array(t[:2])}
                    for t in things
                ]
            )
        content[name] = {"objects_img": scenes, "mods": list(mods.values())}
    np.save(root / ANNOTATIONS, content, allow_pickle=True)
    return root


def python(*arguments, cwd=ROOT, env=None):
    """Run Python in a process of its own."""
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(
        command, cwd=cwd, env=os.environ | (env or {}), capture_output=True, text=True, timeout=300
    )
