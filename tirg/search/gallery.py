"""What an index stores. A new version is written beside the old one, and the manifest then points to it."""

import os
import shutil
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from tirg.core.errors import TirgError
from tirg.search.columns import Columns
from tirg.storage.files import read_arrays, read_json, reading, write_arrays, write_json, writing
from tirg.storage.folders import Manifest
from tirg.types import Array, Features

RUN, _STATISTICS = "run", "statistics/"
_FEATURES, _ARRAYS, _NAMES = "features.bin", "arrays.safetensors", "names.json"


class IndexManifest(Manifest):
    KIND, FORMAT = "index", 2

    version: int
    """The version of the current gallery. It is 0 until the first one is complete."""
    images: list[str]
    """The images' folder, as an absolute path and as one relative to the index."""
    table: tuple[str, str | None] | None = None
    """The file that the columns came from, and its column of images."""
    table_from_index: str | None = None
    """That file's path relative to the index."""
    exclude: list[str] = []
    """Glob patterns for what is left out of the folder."""
    approximate: dict[str, int | float] | None = None
    """How its faiss index was tuned, if it has one."""

    @classmethod
    def read_finished(cls, index: Path) -> IndexManifest:
        if not (manifest := cls.read(index)).version:
            raise TirgError(f"{index} was never finished. Run `tirg index` again.")
        return manifest

    def gallery_folder(self, index: Path) -> Path:
        return index / f"gallery-{self.version}"

    def image_folder(self, index: Path, id_: str) -> Path:
        """The first of the two paths that holds this image."""
        # The relative path comes first, so that a copied shop uses its own images. Once it is resolved,
        # it stays valid even if the index is deleted while a server has it open.
        roots = [(index / path).resolve() for path in reversed(self.images)]
        return next((root for root in roots if (root / id_).exists()), roots[-1])

    def gallery(self, index: Path) -> Gallery:
        self.verify_checksums(index)
        folder = self.gallery_folder(index)
        (arrays, (dtype, shape)), names = read_arrays(folder / _ARRAYS), read_json(folder / _NAMES)
        columns = Columns(names["columns"], arrays["codes"])
        features = FeatureFile(folder / _FEATURES, dtype, tuple(shape))
        statistics = {k.removeprefix(_STATISTICS): v for k, v in arrays.items() if k.startswith(_STATISTICS)}
        digests = arrays.get("digests", np.zeros(len(names["ids"]), np.uint64))
        return Gallery(names["ids"], arrays["stamps"], digests, arrays["ties"], columns, features, statistics)

    def prune(self, index: Path) -> None:
        """Remove the other versions: the one before, or one that was never finished."""
        for folder in index.glob("gallery-*"):
            if folder.name.removeprefix("gallery-").isdigit() and folder != self.gallery_folder(index):
                shutil.rmtree(folder, ignore_errors=True)  # Windows keeps what a server has open.


def paths_to(path: Path, index: Path) -> list[str]:
    """The path as an absolute one and as one relative to the index, which may move with or without it."""
    path, index = path.resolve(), index.resolve()
    return [
        str(path),
        *([Path(os.path.relpath(path, index)).as_posix()] if path.drive == index.drive else []),
    ]


@dataclass(frozen=True)
class FeatureFile:
    """Rows of features on disk, so that a gallery need not fit in memory."""

    path: Path
    dtype: str
    shape: tuple[int, ...]

    @classmethod
    def write(cls, folder: Path, chunks: Iterable[Features]) -> FeatureFile:
        count, last = 0, np.empty(0)
        with writing(folder / _FEATURES) as file:
            for last in chunks:
                file.write(np.ascontiguousarray(last).data)
                count += len(last)
        return cls(folder / _FEATURES, last.dtype.str, (count, *last.shape[1:]))

    def map(self) -> Features:
        """A new memory map. The pages that were read count as resident memory until it is dropped."""
        with reading(self.path):
            if np.dtype(self.dtype).hasobject:
                raise ValueError("it claims to hold objects")
            return np.asarray(np.memmap(self.path, self.dtype, "c", shape=self.shape))


@dataclass(frozen=True)
class Gallery:
    ids: list[str]
    stamps: Array
    """Each file's size and modification time when it was encoded."""
    digests: Array
    """A digest of each file's content, or 0 if that is not known."""
    ties: Array
    columns: Columns
    features: FeatureFile
    statistics: dict[str, Array]
    """The gallery statistics that the retriever's `prepare` computed."""

    def save(self) -> None:
        folder, layout = self.features.path.parent, [self.features.dtype, self.features.shape]
        arrays = {
            "stamps": self.stamps,
            "digests": self.digests,
            "ties": self.ties,
            "codes": self.columns.codes,
        }
        statistics = {_STATISTICS + name: array for name, array in self.statistics.items()}
        write_arrays(folder / _ARRAYS, arrays | statistics, layout)
        write_json(folder / _NAMES, {"ids": self.ids, "columns": self.columns.values})
