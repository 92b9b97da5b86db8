"""The one place that writes files. A reader sees the old file or the new one, never a part."""

import json
import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import safetensors.torch
from filelock import FileLock, Timeout
from torch import Tensor

from tirg.errors import TirgError

LOCK = ".lock"
PARTIAL = ".partial"


@contextmanager
def _naming_failures(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise TirgError(f"Cannot write {path}: {error.strerror}.") from error


def _beside(path: Path, role: str) -> Path:
    return path.with_name(f".{path.name}.{os.getpid()}{role}")


@contextmanager
def writing(path: Path) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` once it is whole."""
    with _naming_failures(path):
        if path.is_char_device() or path.is_fifo():  # /dev/stdout and the like must not be replaced.
            with path.open("wb") as stream:
                yield stream
            return
        path = path.resolve()
        path.parent.mkdir(parents=True, exist_ok=True)
        partial = _beside(path, PARTIAL)
        try:
            with partial.open("wb") as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)


@contextmanager
def replacing_folder(path: Path) -> Iterator[Path]:
    """A folder to fill, which takes the place of `path` once it is whole."""
    path = path.resolve()
    partial, previous = _beside(path, PARTIAL), _beside(path, ".previous")
    with _naming_failures(path):
        try:
            yield partial
            if path.exists():
                path.rename(previous)
            partial.rename(path)
            shutil.rmtree(previous, ignore_errors=True)
        finally:
            shutil.rmtree(partial, ignore_errors=True)


def write_bytes(path: Path, content: bytes) -> None:
    with writing(path) as file:
        file.write(content)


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
def reading(path: Path) -> Iterator[None]:
    """Turns the errors of reading one of our own files into a message that names it."""
    try:
        yield
    except (OSError, ValueError, KeyError, TypeError, RuntimeError, safetensors.SafetensorError) as error:
        raise TirgError(f"{path} is missing or damaged ({error}). Restore it from a copy.") from error


def read_json(path: Path) -> Any:
    with reading(path):
        return json.loads(path.read_bytes())


def read_manifest(path: Path, kind: str, newest: int, keys: set[str]) -> dict[str, Any]:
    """The file that says what a folder is, and in which format."""
    if not path.is_file():
        raise TirgError(f"{path.parent} is no {kind}: it has no {path.name}.")
    manifest = read_json(path)
    version = manifest.get("format") if isinstance(manifest, dict) else None
    if isinstance(version, int) and version > newest:
        raise TirgError(f"{path.parent} is from a newer release (format {version}). Upgrade tirg.")
    if not isinstance(version, int) or not keys <= manifest.keys():
        raise TirgError(f"{path} is damaged. Restore it from a copy.")
    return manifest


def read_tensors(path: Path, mapped: bool = False) -> tuple[dict[str, Tensor], Any]:
    """The tensors and the notes that `write_tensors` stored. `mapped` ones are read only as they are used."""
    with reading(path), safetensors.safe_open(path, "pt") as file:
        tensors = {name: file.get_tensor(name).to(copy=not mapped) for name in file.keys()}  # noqa: SIM118
        return tensors, json.loads((file.metadata() or {}).get("notes", ""))


def holds_files(folder: Path) -> bool:
    """Hidden ones, such as the lock, do not count."""
    return any(not path.name.startswith(".") for path in folder.iterdir())


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Be the only writer of a folder. The lock dies with the process."""
    lock = FileLock(folder / LOCK, timeout=0)
    with _naming_failures(folder):
        folder.mkdir(parents=True, exist_ok=True)
        try:
            lock.acquire()
        except Timeout:
            raise TirgError(f"Another command is writing {folder}. Wait for it, or choose another.") from None
    try:
        for leftover in folder.glob(f".*{PARTIAL}"):  # From a writer that was killed.
            leftover.unlink()
        yield
    finally:
        lock.release()
