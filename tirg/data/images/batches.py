"""Maps a function over small batches of images, in threads."""

from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import groupby

import numpy as np
import torch
from torch import Tensor

from tirg.data.images.reading import Frame
from tirg.runtime.threads import in_threads
from tirg.types import ImageSource

_BATCH_PIXELS = 2**17


def map_batches[T](
    work: Callable[[Tensor], Iterable[T]], inputs: Sequence[ImageSource], frame: Frame, threaded: bool = True
) -> list[T]:
    """Map `work` over the images. It takes uint8 (images, height, width, 3), of one shape at a time.

    A batch is small enough for the processor's cache, and each core works on one of its own. Work that
    uses a GPU must not be `threaded`, since MPS aborts if several threads call it.
    """
    size, threads = max(8, _BATCH_PIXELS // (frame.size[0] * frame.size[1])), torch.get_num_threads()

    def run(start: int) -> list[T]:
        batch = inputs[start : start + size]
        decoded = (
            map(frame.pixels, batch) if threaded else in_threads(lambda n: frame.pixels(batch[n]), len(batch))
        )
        stacks = (torch.from_numpy(np.stack(list(images))) for _, images in groupby(decoded, np.shape))
        batches = (b for stack in stacks for b in stack.split(max(1, 3 * _BATCH_PIXELS // stack[0].numel())))
        return [result for batch in batches for result in work(batch)]

    if len(inputs) <= size or not threaded:
        return [result for start in range(0, len(inputs), size) for result in run(start)]
    try:
        with ThreadPoolExecutor(threads, initializer=torch.set_num_threads, initargs=(1,)) as pool:
            return [result for batch in pool.map(run, range(0, len(inputs), size)) for result in batch]
    finally:
        torch.set_num_threads(threads)
