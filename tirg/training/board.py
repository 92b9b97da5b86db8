"""TensorBoard events, written by the first process only."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
from PIL import Image

from tirg import distributed


class Board:
    def __init__(self, folder: Path) -> None:
        from torch.utils.tensorboard import SummaryWriter  # Only training should wait for it.

        self._writer = SummaryWriter(folder, flush_secs=10) if distributed.is_main() else None

    def scalars(self, group: str, values: Mapping[str, float], step: int) -> None:
        if self._writer:
            for name, value in values.items():
                self._writer.add_scalar(f"{group}/{name}", value, step)

    def picture(self, name: str, image: Image.Image, step: int) -> None:
        if self._writer:
            self._writer.add_image(name, np.asarray(image), step, dataformats="HWC")

    def close(self) -> None:
        if self._writer:
            self._writer.close()
