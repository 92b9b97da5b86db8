"""Progress bars. Only the first process draws them."""

import sys
from collections.abc import Iterator, Sequence
from typing import Any

from tqdm import tqdm

from tirg.runtime import distributed

CHUNK = 512


def progress_bar(description: str, total: int, unit: str = "images") -> tqdm[Any]:
    """The bar appears only on a terminal, after a second, and is erased when it ends."""
    hidden = None if distributed.is_main() else True
    return tqdm(desc=description, total=total, unit=f" {unit}", delay=1, leave=False, disable=hidden)


def training_bar(spent: float) -> tqdm[Any]:
    """Shows the fraction of the budget that is spent. In a log file it is redrawn every 15 seconds."""
    seconds = 0.2 if sys.stderr.isatty() else 15.0
    refresh: dict[str, Any] = {"mininterval": seconds, "maxinterval": seconds, "miniters": 0}
    layout = "Training {percentage:3.0f}%|{bar}| {elapsed}<{remaining}{postfix}"
    return tqdm(total=1.0, initial=spent, bar_format=layout, disable=not distributed.is_main(), **refresh)


def in_chunks[T](description: str, items: Sequence[T], unit: str = "images") -> Iterator[Sequence[T]]:
    with progress_bar(description, len(items), unit) as bar:
        for start in range(0, len(items), CHUNK):
            yield (chunk := items[start : start + CHUNK])
            bar.update(len(chunk))
