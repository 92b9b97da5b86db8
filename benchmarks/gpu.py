"""Settles a GPU: runs the device tests on it, and times training and evaluation beside the baseline.

    python benchmarks/gpu.py [ROOT]

ROOT is in Fashion200k's layout. By default JPEG files are generated, and nothing is downloaded. The weights
are random, and no decoded image is cached. The target on an H100 is 5 times the baseline's images/s.
Without a GPU, the tests use their stand-in and the times are the CPU's.
"""

import argparse
import json
import os
import subprocess
import sys
from itertools import cycle, product
from pathlib import Path
from statistics import harmonic_mean
from tempfile import TemporaryDirectory

import torch
from jpegs import write_jpegs
from processes import HERE, baseline, tirg
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

COLOURS = "black white red blue green grey pink brown".split()  # noqa: SIM905
BASELINE_IMAGES = 64  # In a step.


def write_data(root: Path, images: int) -> Path:
    """So many images in each split, as links to a few files, and a query for each test image."""
    (root / "labels").mkdir(parents=True)
    files = cycle(write_jpegs(root, min(images, 256), (500, 400)))
    captions = [f"{colour} style{n} dress" for n, colour in product(range(images // 32 + 1), COLOURS)]
    for split in ("train", "test"):
        names = [f"{split}-{n}.jpeg" for n in range(images)]
        for name in names:
            os.link(next(files), root / name)
        lines = (f"{name}\t0\t{caption}\n" for name, caption in zip(names, cycle(captions)))
        (root / f"labels/all_{split}_detect_all.txt").write_text("".join(lines))
    (root / "test_queries.txt").write_text("".join(f"{names[n - 1]} {names[n]}\n" for n in range(images)))
    return root


def training_speed(config: str, run: Path, steps: int, *keys: str) -> float:
    keys += f"train.steps={steps}", "model.weights=random", "data.cache_gb=0", "data.validation=0"
    tirg("train", "--config", config, f"output={run}", "eval.after_training=false", *keys)
    speeds = EventAccumulator(str(run / "events")).Reload().Scalars("train/images_per_second")
    return harmonic_mean([event.value for event in speeds if event.step > steps // 4])


def report(job: str, ours: float, theirs: float) -> None:
    print(f"{job}: tirg {ours:,.0f} images/s, baseline {theirs:,.0f}: {ours / theirs:.1f}×", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("root", type=Path, nargs="?")
    parser.add_argument("--images", type=int, default=10_000, help="generated for each split")
    parser.add_argument("--steps", type=int, default=1000, help="the baseline takes a quarter of them")
    parser.add_argument("--size", type=int, default=224)
    args = parser.parse_args()
    device = {"TIRG_TEST_DEVICE": "cuda"} if torch.cuda.is_available() else {}
    command = [sys.executable, "-m", "pytest", "-q", "tests/device/scenarios.py"]
    failed = subprocess.run(command, cwd=HERE.parent, env=os.environ | device).returncode
    with TemporaryDirectory() as folder:
        work = Path(folder)
        root = args.root or write_data(work / "data", args.images)
        (theirs,) = baseline(root, [args.size] * 2, "--steps", args.steps // 4, "--eval", "--random-weights")
        keys = f"data.root={root}", f"data.image_size={args.size}"
        # The first steps of our recipe differ from the rest, so they are left out.
        recipes = {
            "fashion200k-paper": (),
            "fashion200k": ("train.frozen_steps=0", "train.half_size_steps=0", "train.head_updates=0"),
        }
        for name, own in recipes.items():
            speed = training_speed(f"{name}.yaml", work / name, args.steps, *keys, *own)
            report(f"Training {name}.yaml", speed, BASELINE_IMAGES / theirs["step_s"])
        process = tirg("eval", work / "fashion200k", "--json", work / "result.json")
        result = json.loads((work / "result.json").read_text())
    for job, seconds in (("Evaluation", result["seconds"]), ("Evaluation with start-up", process.seconds)):
        report(job, result["gallery"] / seconds, result["gallery"] / theirs["eval_s"])
    print(f"On {result['hardware']}, with torch {torch.__version__}.")
    print(f"The device tests {'FAILED' if failed else 'passed'} on {'CUDA' if device else 'the stand-in'}.")
    sys.exit(failed)


if __name__ == "__main__":
    main()
