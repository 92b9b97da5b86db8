"""The bar that a pass over images shows."""

from typing import Any

from tqdm import tqdm

from tirg import distributed


def progress_bar(doing: str, images: int) -> "tqdm[Any]":
    """It appears on a terminal only, after a second, and leaves nothing behind."""
    hidden = None if distributed.is_main() else True
    return tqdm(desc=doing, total=images, unit=" images", delay=1, leave=False, disable=hidden)
