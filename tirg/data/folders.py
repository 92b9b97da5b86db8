"""The images below a folder, and which of them a table's cell means."""

import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

from tirg.data.images import is_image_name
from tirg.errors import TirgError

IMAGE_COLUMNS = ("image", "image_path", "path", "file", "filename", "photo", "id")


def walk_images(root: Path) -> list[str]:
    """The IDs of all images, sorted. Hidden files and folders are passed over, and links are followed."""
    return sorted(_walk(root, "", frozenset()))


def _walk(folder: Path, prefix: str, above: frozenset[Path]) -> Iterator[str]:
    if (real := folder.resolve()) in above:
        return  # A link back to a folder that is being walked.
    try:
        entries = list(os.scandir(folder))
    except OSError as error:
        raise TirgError(f"Cannot list {folder}: {error.strerror}.") from error
    for entry in entries:
        if not entry.name.startswith(".") and entry.is_dir():
            yield from _walk(folder / entry.name, f"{prefix}{entry.name}/", above | {real})
        elif is_image_name(entry.name):
            yield prefix + entry.name


class ImageFinder:
    """A cell may give a path, or only its end, with or without the extension."""

    def __init__(self, root: Path, ids: Iterable[str]) -> None:
        self._root, self._by_stem = root, defaultdict(list)
        for id_ in ids:
            self._by_stem[_stem(_fold(id_))].append(id_)

    def find(self, cell: str, where: str) -> str | None:
        """The ID that the cell means, or None. `where` names the cell in an error."""
        path = (
            _fold(cell.replace("\\", "/")).removeprefix(f"{_fold(self._root.as_posix())}/").removeprefix("./")
        )
        if re.fullmatch(r"\d+\.0", path) and path not in self._by_stem:
            path = path.removesuffix(".0")  # A column of numbers, as pandas saves it.
        found = {}
        for id_ in self._by_stem.get(_stem(path), ()):
            spelt = _fold(id_) if is_image_name(path) else _fold(id_).rpartition(".")[0]
            if spelt == path or spelt.endswith(f"/{path}") or path == f"{_fold(self._root.name)}/{spelt}":
                found[id_] = (id_ == cell, spelt == path)
        best = [id_ for id_, closeness in found.items() if closeness == max(found.values())]
        if len(best) > 1:
            raise TirgError(f"{where}: {cell} fits both {best[0]} and {best[1]}. Give its whole path.")
        return best[0] if best else None


def _fold(name: str) -> str:
    """Windows and macOS ignore case, and macOS stores accents apart from their letters."""
    return unicodedata.normalize("NFC", name).casefold()


def _stem(path: str) -> str:
    name = path.rpartition("/")[2]
    return name.rpartition(".")[0] if is_image_name(name) else name
