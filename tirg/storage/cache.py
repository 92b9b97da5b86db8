"""An on-disk cache: features in SQLite, and converted models in folders.

It is safe to delete, and its errors count as misses. diskcache is no faster (benchmarks/libraries.py), and
by default it unpickles what it reads.
"""

import atexit
import os
import shutil
import sqlite3
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from hashlib import blake2b
from pathlib import Path
from tempfile import mkdtemp

import numpy as np

from tirg.core.errors import TirgError
from tirg.runtime.progress import in_chunks
from tirg.types import Array

_MAX_BYTES = 4 * 10**9
_EVICT = "DELETE FROM features WHERE rowid <= (SELECT max(rowid) FROM features) - ?"  # Oldest first.


def cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "tirg")


def file_stamp(path: Path) -> int:
    """A hash of the file's inode, size and change times. Links to one file have the same hash."""
    try:
        stat = os.stat(path)
    except OSError, ValueError:
        return 0
    state = f"{stat.st_dev} {stat.st_ino or path} {stat.st_size} {stat.st_mtime_ns} {stat.st_ctime_ns}"
    return int.from_bytes(blake2b(os.fsencode(state), digest_size=8).digest())


def cached_features(
    encoder: str, names: Sequence[str | None], width: int, compute: Callable[[list[int]], Array]
) -> Array:
    """A float32 row for each name, computed only if it is not cached for this encoder.

    `compute` takes indices into `names`. A row whose name is None is never cached.
    """
    keys = [name and blake2b(ascii((encoder, name)).encode(), digest_size=16).digest() for name in names]
    rows, missing = np.empty((len(keys), width), "<f4"), np.ones(len(keys), bool)
    with suppress(OSError, sqlite3.Error), closing(_open()) as store:
        store.execute("BEGIN")  # Take the read lock once instead of for every key.
        for number, key in enumerate(keys):
            for (row,) in store.execute("SELECT row FROM features WHERE key = ?", [key]):
                rows[number], missing[number] = np.frombuffer(row, "<f4"), False
    for chunk in map(list, in_chunks("Caching", np.flatnonzero(missing).tolist(), "features")):
        rows[chunk] = compute(chunk)
        named = [(keys[number], rows[number].tobytes()) for number in chunk if keys[number]]
        with suppress(OSError, sqlite3.Error), closing(_open()) as store, store:
            store.executemany("INSERT OR IGNORE INTO features VALUES (?, ?)", named)
            store.execute(_EVICT, [_MAX_BYTES // rows[0].nbytes])
    return rows


def cached_bytes(name: str, compute: Callable[[], bytes]) -> bytes:
    with suppress(OSError, sqlite3.Error), closing(_open()) as store:
        for (content,) in store.execute("SELECT row FROM features WHERE key = ?", [name]):
            return bytes(content)
    content = compute()
    with suppress(OSError, sqlite3.Error), closing(_open()) as store, store:
        store.execute("INSERT OR IGNORE INTO features VALUES (?, ?)", [name, content])
    return content


def cached_folder(name: str, write: Callable[[Path], None], verify: Callable[[Path], None]) -> Path:
    """A folder that `write` has filled, now or earlier. If `verify` raises, it is written again."""
    folder = cache_folder() / "models" / blake2b(ascii(name).encode(), digest_size=16).hexdigest()
    with suppress(OSError, TirgError):
        os.utime(folder)
        try:
            verify(folder)
            return folder
        except TirgError:
            shutil.rmtree(folder)
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        _evict_folders(folder.parent)
        new = Path(mkdtemp(dir=folder.parent))
    except OSError:
        new = Path(mkdtemp())
    atexit.register(shutil.rmtree, new, ignore_errors=True)
    write(new)
    with suppress(OSError):  # Another process may have been faster.
        return new.rename(folder)
    return new


def _evict_folders(parent: Path) -> None:
    """Keep the most recently used folders, up to the first that passes the limit."""
    total = 0
    with suppress(FileNotFoundError):  # Another process is changing them.
        for folder in sorted(parent.iterdir(), key=os.path.getmtime, reverse=True):
            if total > _MAX_BYTES:
                shutil.rmtree(folder, ignore_errors=True)
            total += sum(file.stat().st_size for file in folder.rglob("*"))


def _open() -> sqlite3.Connection:
    cache_folder().mkdir(parents=True, exist_ok=True)
    store = sqlite3.connect(cache_folder() / "features.sqlite")
    store.execute("CREATE TABLE IF NOT EXISTS features (key BLOB UNIQUE, row BLOB)")
    return store
