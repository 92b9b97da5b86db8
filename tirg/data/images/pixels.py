"""Batches of uint8 pixels, decoded by worker processes and cached up to a limit."""

from collections.abc import Sequence

import numpy as np

from tirg.data.images.reading import Frame
from tirg.runtime.threads import in_threads
from tirg.runtime.workers import Workers
from tirg.types import Array, ImageSource

type Decoders = Workers[tuple[Frame, list[ImageSource]], Array]
_TASK = 32  # Images. A larger batch is shared among the workers.


def decoders(count: int) -> Decoders:
    """Workers that hold no images of their own, so that training and every validation can share them."""
    return Workers(_decode, count)


def read_ahead(workers: int, batch_size: int) -> int:
    """How many batches must be read at once to keep the workers busy."""
    return workers * _TASK // max(batch_size, _TASK) + 2 if workers else 0


def _decode(task: tuple[Frame, list[ImageSource]]) -> Array:
    frame, images = task
    return np.stack([frame.pixels(image) for image in images])


class Pixels:
    """Serves images by position, to any thread. The first ones, up to `cache_gb`, are decoded only once."""

    def __init__(
        self, images: Sequence[ImageSource], frame: Frame, workers: Decoders | None, cache_gb: float = 0
    ) -> None:
        self._images, self._frame = images, frame
        self._workers = workers if workers and workers.count else None
        capacity = min(len(images), int(cache_gb * 2**30) // (3 * frame.size[0] * frame.size[1]))
        self._cache = np.empty((capacity, *frame.size, 3), np.uint8)
        self._cached = np.zeros(len(images), bool)
        if self._workers:
            self._workers.start()

    def read(self, positions: Sequence[int] | Array) -> Array:
        """(images, height, width, 3)."""
        positions = np.asarray(positions)
        cached = self._cached[positions]
        if cached.all():
            return self._cache[positions]
        new = positions[~cached]
        decoded = self._decode([self._images[position] for position in new.tolist()])
        fits = new < len(self._cache)
        self._cache[new[fits]] = decoded[fits]
        self._cached[new[fits]] = True
        if not cached.any():
            return decoded
        batch = self._cache[np.where(cached, positions, 0)]
        batch[~cached] = decoded
        return batch

    def _decode(self, images: list[ImageSource]) -> Array:
        if not self._workers:
            return np.stack(in_threads(lambda number: self._frame.pixels(images[number]), len(images)))
        tasks = [
            self._workers.submit((self._frame, images[i : i + _TASK])) for i in range(0, len(images), _TASK)
        ]
        return tasks[0].result() if len(tasks) == 1 else np.concatenate([task.result() for task in tasks])
