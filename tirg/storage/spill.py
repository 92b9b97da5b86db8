"""Keeps a job's intermediate results in a temporary file, so that its memory does not grow with them."""

import os
import pickle
from collections import defaultdict
from contextlib import suppress
from pathlib import Path
from tempfile import SpooledTemporaryFile, gettempdir
from typing import Self

from tirg.core.errors import reporting_os_errors

_IN_MEMORY = 2**26  # Bytes. A small job never touches the disk.


class Spill[T]:
    """A list of values for each key. The file has no name, so only this process can write its pickles."""

    def __init__(self) -> None:
        self._file = SpooledTemporaryFile(_IN_MEMORY)  # noqa: SIM115
        self._offsets: dict[int, list[int]] = defaultdict(list)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with suppress(OSError):  # After a failed write it would flush again, and hide that error.
            self._file.close()

    def append(self, key: int, value: T) -> None:
        self._offsets[key].append(self._file.seek(0, os.SEEK_END))
        with reporting_os_errors("write temporary data (TMPDIR) to", Path(gettempdir())):
            pickle.dump(value, self._file, pickle.HIGHEST_PROTOCOL)
            self._file.flush()

    def __getitem__(self, key: int) -> list[T]:
        return [self._load(offset) for offset in self._offsets[key]]

    def _load(self, offset: int) -> T:
        self._file.seek(offset)
        value: T = pickle.load(self._file)
        return value
