"""TensorBoard events, written by the first process only.

`SummaryWriter` is not used, because on a full disk its thread crashes and may leave training blocked.
"""

import io
import logging
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from PIL import Image

from tirg.core.errors import reporting_os_errors
from tirg.runtime import distributed

log = logging.getLogger(__name__)

type Callback = Callable[[dict[str, float], int], object]
"""A user's function of the scalars, by their TensorBoard tags, and the step."""


class EventWriter:
    def __init__(self, folder: Path, callback: Callback | None = None) -> None:
        self._callback, self._has_warned = callback, False
        self._file = folder / f"events.out.tfevents.{time.time_ns()}"
        self._append(file_version="brain.Event:2")

    def purge_after(self, step: int) -> None:
        """Discard what an earlier process logged after its last checkpoint, as those steps are repeated."""
        self._append(step=step + 1, session_log={"status": "START"})

    def scalars(self, group: str, values: Mapping[str, float], step: int) -> None:
        scalars = {f"{group}/{name}": float(value) for name, value in values.items()}
        self._append(
            step=step, summary={"value": [{"tag": t, "simple_value": v} for t, v in scalars.items()]}
        )
        if self._callback and distributed.is_main():
            try:
                self._callback(scalars, step)
            except Exception as error:  # A tracker that is unreachable must not end a long training.
                if not self._has_warned:
                    log.warning("The callback failed at step %d, and training goes on: %r", step, error)
                self._has_warned = True

    def image(self, name: str, image: Image.Image, step: int) -> None:
        image.save(png := io.BytesIO(), "PNG")
        encoded = {"width": image.width, "height": image.height, "encoded_image_string": png.getvalue()}
        self._append(step=step, summary={"value": [{"tag": name, "image": encoded}]})

    def _append(self, **fields: Any) -> None:
        # Imported here, so that only training waits for TensorBoard.
        from tensorboard.compat.proto.event_pb2 import Event
        from tensorboard.summary.writer.record_writer import RecordWriter

        if distributed.is_main():
            with reporting_os_errors("write", self._file):
                self._file.parent.mkdir(exist_ok=True)
                with self._file.open("ab") as file:
                    RecordWriter(file).write(Event(wall_time=time.time(), **fields).SerializeToString())
