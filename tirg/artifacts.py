"""The one place that writes files. A reader sees the old file or the new one, never a part."""

import json
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import safetensors.torch
from filelock import FileLock, Timeout
from torch import Tensor

from tirg.errors import TirgError

LOCK = ".lock"
PARTIAL = ".partial"


def write_bytes(path: Path, content: bytes) -> None:
    partial = path.with_name(f".{path.name}.{os.getpid()}{PARTIAL}")
    try:
        if path.is_char_device() or path.is_fifo():  # /dev/stdout and the like must not be replaced.
            path.write_bytes(content)
            return
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with partial.open("wb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise TirgError(f"Cannot write {path}: {error.strerror}.") from error


def write_json(path: Path, value: Any) -> None:
    write_bytes(path, f"{json.dumps(value, indent=2)}\n".encode())


def write_json_lines(path: Path, rows: Iterable[Any]) -> None:
    write_bytes(path, "".join(f"{json.dumps(row)}\n" for row in rows).encode())


def write_tensors(path: Path, tensors: dict[str, Tensor], notes: Any = None) -> None:
    """Store tensors, with anything that JSON can hold beside them."""
    # Copies, since safetensors refuses channels-last strides and the buffer a CUDA LSTM shares.
    plain = {name: t.detach().to("cpu", copy=True).contiguous() for name, t in tensors.items()}
    write_bytes(path, safetensors.torch.save(plain, {"notes": json.dumps(notes)}))


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError, safetensors.SafetensorError) as error:
        raise TirgError(f"{path} is missing or damaged ({error}). Restore it from a copy.") from error


def read_json(path: Path) -> Any:
    with _reading(path):
        return json.loads(path.read_bytes())


def read_tensors(path: Path) -> tuple[dict[str, Tensor], Any]:
    """The tensors and the notes that `write_tensors` stored."""
    with _reading(path), safetensors.safe_open(path, "pt") as file:
        tensors = {name: file.get_tensor(name).clone() for name in file.keys()}  # noqa: SIM118
        return tensors, json.loads((file.metadata() or {}).get("notes", ""))


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Be the only writer of a folder. The lock dies with the process."""
    lock = FileLock(folder / LOCK, timeout=0)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock.acquire()
    except Timeout:
        raise TirgError(f"Another command is writing {folder}. Wait for it, or choose another.") from None
    except OSError as error:
        raise TirgError(f"Cannot write {folder}: {error.strerror}.") from error
    try:
        for leftover in folder.glob(f".*{PARTIAL}"):  # From a writer that was killed.
            leftover.unlink()
        yield
    finally:
        lock.release()
