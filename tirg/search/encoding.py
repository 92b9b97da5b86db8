"""Encodes an index's images. Under torchrun, each process decodes and encodes a shard of every chunk."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

from PIL import Image

from tirg.data.images.reading import Frame, UnreadableImage
from tirg.retrievers.base import Retriever, load_retriever
from tirg.runtime import distributed
from tirg.runtime.coordination import coordinated
from tirg.runtime.progress import progress_bar
from tirg.runtime.threads import in_threads
from tirg.search.changes import is_storable
from tirg.storage.runs import Run
from tirg.types import Features, ImageSource

_DECODED_AT_ONCE = 1024 * 224**2  # Pixels.


class _Chunk(NamedTuple):
    run: Run
    ids: list[str]


class _Shard(NamedTuple):
    ids: list[str]
    features: Features | None
    unreadable: dict[str, str]


class FolderEncoder:
    """Encodes the images below a root with one run, which each process loads when it first needs it."""

    _on_all: Callable[[_Chunk], list[_Shard]]

    def __init__(self, root: Path) -> None:
        self.root, self._loaded = root, list[Retriever]()

    def serving[T](self, lead: Callable[[], T]) -> T:
        """The first process runs `lead`, which may call `encode`. Every process gets its value."""

        def start(on_all: Callable[[_Chunk], list[_Shard]]) -> T:
            self._on_all = on_all
            return lead()

        return coordinated(start, self._encode_shard)

    def retriever(self, run: Run) -> Retriever:
        self._loaded = self._loaded or [load_retriever(run)]
        return self._loaded[0]

    def encode(
        self, run: Run, ids: list[str], unreadable: dict[str, str]
    ) -> Iterator[tuple[list[str], Features]]:
        """Yield IDs with their features. An image that cannot be decoded goes into `unreadable` instead."""
        height, width = self.retriever(run).frame.size
        step = min(4096, _DECODED_AT_ONCE // (height * width)) * distributed.world_size()
        with progress_bar("Indexing", len(ids)) as bar:
            for start in range(0, len(ids), step):
                for shard in self._on_all(chunk := _Chunk(run, ids[start : start + step])):
                    unreadable |= shard.unreadable
                    if shard.features is not None:
                        yield shard.ids, shard.features
                bar.update(len(chunk.ids))

    def _encode_shard(self, chunk: _Chunk) -> _Shard:
        retriever, unreadable = self.retriever(chunk.run), dict[str, str]()
        ids = chunk.ids[distributed.shard(len(chunk.ids))]
        decoded = in_threads(lambda n: decode(retriever.frame, self.root, ids[n], unreadable), len(ids))
        images = list(filter(None, decoded))
        features = retriever.encode(images).images if images else None
        return _Shard([id_ for id_ in ids if id_ not in unreadable], features, unreadable)


def decode(frame: Frame, root: Path, id_: str, unreadable: dict[str, str]) -> ImageSource | None:
    """The image in its frame. If it cannot be indexed, the reason goes into `unreadable`."""
    try:
        if is_storable(id_):
            return partial(Image.fromarray, frame.pixels(root / id_))
        unreadable[id_] = f"{str(root / id_)!a}: its name is not UTF-8"
    except UnreadableImage as error:
        unreadable[id_] = str(error)
    return None
