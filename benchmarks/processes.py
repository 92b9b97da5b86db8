"""Runs what is timed in a process of its own, as a user would."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path
from typing import Any, NamedTuple

HERE = Path(__file__).parent


class Finished(NamedTuple):
    output: str
    seconds: float
    peak_gb: float


def python(*arguments: object) -> Finished:
    start = time.perf_counter()
    process = subprocess.Popen([sys.executable, *map(str, arguments)], stdout=subprocess.PIPE, text=True)
    output = process.stdout.read()
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"This failed: {process.args}")
    unit = 1 if sys.platform == "darwin" else 1024
    return Finished(output, time.perf_counter() - start, usage.ru_maxrss * unit / 2**30)


def tirg(*arguments: object) -> Finished:
    return python("-m", "tirg", *arguments)


def baseline(root: Path, size: list[int], *arguments: object) -> list[dict[str, float]]:
    lines = python(HERE / "baseline.py", root, "--size", *size, *arguments).output.splitlines()
    return [json.loads(line) for line in lines]


def training_record(run: Path) -> dict[str, Any]:
    return json.loads((run / "run.json").read_text())["training"]
