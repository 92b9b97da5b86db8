"""Facts about image files that take a full read to learn, cached until a file changes."""

import hashlib
import io
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
from filelock import FileLock

from tirg.core.errors import TirgError
from tirg.data.images.reading import UnreadableImage, read_image
from tirg.runtime.progress import progress_bar
from tirg.runtime.threads import in_threads
from tirg.storage.cache import cache_folder, file_stamp
from tirg.storage.files import write_bytes
from tirg.types import Array, Item

_MAX_CACHED = 2_000_000  # Files, at 16 bytes each. The oldest are evicted first.
_CHUNK = 2048
_LOCK_SECONDS = 10


def bad_images(items: list[Item]) -> dict[str, str]:
    """What is wrong with each bad image, by ID. A file found good is decoded again only if it changes."""
    files, problems = {item.id: item.image for item in items if isinstance(item.image, Path)}, {}

    def is_readable(path: Path) -> int:
        try:
            read_image(path, at_least=(1, 1))
        except UnreadableImage as error:
            problems[path] = str(error)
        return path not in problems

    readable = _cached("decodable", "Checking", list(files.values()), is_readable)
    return {
        id_: problems[path] for (id_, path), good in zip(files.items(), readable, strict=True) if not good
    }


def content_digests(paths: Sequence[Path]) -> Array:
    """uint64, (files,): a digest of each file's bytes, or 0 for a file that cannot be read."""
    return _cached("digests", "Hashing", paths, _digest)


def images_digest(items: Iterable[Item]) -> str:
    """A digest of what the items' files hold, which their IDs and labels do not show."""
    files = sorted((item.id, item.image) for item in items if isinstance(item.image, Path))
    digests = content_digests([path for _, path in files])
    return hashlib.sha256(digests.astype("<u8").tobytes()).hexdigest()[:16]


def _digest(path: Path) -> int:
    try:
        with open(path, "rb", buffering=0) as file:
            return int.from_bytes(hashlib.file_digest(file, "sha256").digest()[:8])
    except OSError, ValueError:
        return 0


def _cached(name: str, doing: str, paths: Sequence[Path], compute: Callable[[Path], int]) -> Array:
    """`compute` of each file, as uint64. A result of 0 is a failure, and is not cached."""
    file, stamps = cache_folder() / f"{name}.npy", np.array([file_stamp(path) for path in paths], np.uint64)
    known, values = _load(file), np.zeros(len(paths), np.uint64)
    if known.size:
        order = known[0].argsort()
        nearest = known[:, order[np.searchsorted(known[0], stamps, sorter=order) % len(order)]]
        values = np.where(nearest[0] == stamps, nearest[1], values)
    missing = np.flatnonzero(values == 0)
    with progress_bar(doing, len(missing)) as bar:
        for chunk in np.split(missing, range(_CHUNK, len(missing), _CHUNK)):
            values[chunk] = _compute_all(compute, [paths[i] for i in chunk.tolist()])
            bar.update(len(chunk))
    if len(new := missing[values[missing] != 0]):
        _append(file, np.array([stamps[new], values[new]]))
    return values


def _compute_all(compute: Callable[[Path], int], paths: list[Path]) -> Array:
    return np.array(in_threads(lambda i: compute(paths[i]), len(paths)), np.uint64)


def _load(file: Path) -> Array:
    """(2, files): stamps and values."""
    try:
        return np.asarray(np.load(file), np.uint64).reshape(2, -1)
    except OSError, ValueError, EOFError:
        return np.empty((2, 0), np.uint64)


def _append(file: Path, entries: Array) -> None:
    """Under a lock, since torchrun's processes finish their shards at the same time."""
    # With a read-only cache, the next run only reads the files again.
    with suppress(TirgError, OSError), FileLock(file.with_suffix(".lock"), timeout=_LOCK_SECONDS):
        np.save(buffer := io.BytesIO(), np.hstack([_load(file), entries])[:, -_MAX_CACHED:])
        write_bytes(file, buffer.getvalue())
