"""Kills a training again and again, and checks that it ends as one that was left alone.

    python benchmarks/kills.py [--kills 50]

It trains a small network on generated CSS. Every other kill comes while a checkpoint is being
written, and the rest at a random moment after the process has saved once.
"""

import argparse
import random
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from processes import tirg

RECIPE = (
    "data.scenes=20",
    "data.validation=0.3",
    "train.edits=4",
    "train.save_every=2",
    "train.validate_every=7",
)
STEPS_PER_KILL = 8  # More than a process gets done.


def kill(command: list[str], run: Path, rng: random.Random, while_saving: bool) -> bool:
    """Returns whether it left a file half written."""
    events = set(run.glob("events/*"))
    with subprocess.Popen([sys.executable, "-m", "tirg", *command], stderr=subprocess.DEVNULL) as process:

        def wait_until(ready) -> None:
            while not ready():
                if process.poll() is not None:
                    sys.exit(f"It ended by itself, with status {process.returncode}.")
                time.sleep(0.001)

        wait_until(lambda: set(run.glob("events/*")) - events)
        checkpoint = run / "checkpoint.safetensors"
        saved = checkpoint.exists() and checkpoint.stat().st_mtime_ns
        wait_until(lambda: checkpoint.exists() and checkpoint.stat().st_mtime_ns != saved)
        time.sleep(rng.uniform(0, 0.3))
        wait_until(lambda: not while_saving or any(run.glob(".*.partial")))
        process.kill()
    return any(run.glob(".*.partial"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--kills", type=int, default=50)
    kills, rng = parser.parse_args().kills, random.Random(0)
    train = ["train", *RECIPE, f"train.steps={STEPS_PER_KILL * kills}", "device=cpu", "--resume"]
    with TemporaryDirectory() as work:
        alone, killed = Path(work, "alone"), Path(work, "killed")
        halves = sum(kill([*train, f"output={killed}"], killed, rng, n % 2 == 1) for n in range(kills))
        for run in (killed, alone):
            tirg(*train, f"output={run}")
        print(f"{kills} kills, {halves} of them in the middle of a file.")
        for pattern in ("model/weights.safetensors", "results/*/rankings.jsonl"):
            if next(alone.glob(pattern)).read_bytes() != next(killed.glob(pattern)).read_bytes():
                sys.exit(f"{pattern} differs.")
        print("The weights and the rankings are the same, byte for byte.")


if __name__ == "__main__":
    main()
