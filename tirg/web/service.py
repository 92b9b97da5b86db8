"""Serves an index that may be replaced at any time, within bounded memory."""

import asyncio
import logging
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import lru_cache
from itertools import groupby
from pathlib import Path

from fastapi import HTTPException

from tirg.core.errors import TirgError
from tirg.data.images.reading import UnreadableImage, jpeg_thumbnail
from tirg.search.filters import parse_filters
from tirg.search.index import BATCH, Hits, Index, Search
from tirg.search.searcher import Prepared
from tirg.storage.cache import file_stamp
from tirg.web.about import describe
from tirg.web.batching import Batcher
from tirg.web.schema import MAX_RESULTS, Health, ModelInfo, SearchBody

log = logging.getLogger(__name__)

POLL_SECONDS = 0.5
MAX_WAITING = 512
"""Requests with a body. Each holds at most a megabyte of it in memory until its turn."""
_DECODERS = 2  # A decoded 24 MP image takes 0.2 GB, so this, and not the number of clients, sets the peak.
_THUMBNAIL, _THUMBNAILS_KEPT = (480, 480), 512


class Service:
    """A request keeps the version of the index that it began with, even once its files are gone."""

    def __init__(self, index: Index) -> None:
        self.index, self.about = index, describe(index)
        self._problem: str | None = None
        self._waiting, self._searching = 0, asyncio.Semaphore(2 * BATCH)
        self._batcher = Batcher(_answer, BATCH)
        # Two pools, so that a search never waits behind a page of thumbnails.
        self._queries = ThreadPoolExecutor(_DECODERS, "query")
        self._thumbnails = ThreadPoolExecutor(_DECODERS, "thumbnail")

    def health(self) -> Health:
        index = self.index
        model = ModelInfo(retriever=index.run.config.retriever.name, digest=index.run.digest())
        return Health(
            status="ok", model=model, version=index.version, images=len(index), problem=self._problem
        )

    async def watch(self) -> None:
        """Load each new version of the index. Until one opens whole, the last one is served."""
        while True:
            await asyncio.sleep(POLL_SECONDS)
            try:
                await asyncio.to_thread(self._reload)
                self._problem = None
            except Exception as error:
                if str(error) != self._problem:
                    log.warning(f"Still serving version {self.index.version}: {error}")
                self._problem = str(error)

    def _reload(self) -> None:
        if (index := self.index.latest()) is not self.index:
            self.index, self.about = index, describe(index)
            log.info(f"Now searching {len(index):,} images, version {index.version} of the index.")

    @contextmanager
    def admitted(self) -> Iterator[None]:
        if self._waiting >= MAX_WAITING:
            raise HTTPException(503, "The server is busy. Try again in a moment.", {"Retry-After": "1"})
        self._waiting += 1
        try:
            yield
        finally:
            self._waiting -= 1

    async def search(self, read: Callable[[], list[SearchBody]]) -> list[Hits]:
        """`read` runs in a worker, which keeps of each image only the pixels that the model needs."""
        async with self._searching:
            index = self.index
            queries = await self.decode(lambda: _prepare(index, read()))
            answers = []
            for number, future in enumerate(self._batcher.submit([(index, query) for query in queries])):
                with _naming(number, len(queries)):
                    answers.append(await asyncio.wrap_future(future))
            return answers

    async def decode[T](self, work: Callable[[], T]) -> T:
        return await asyncio.wrap_future(self._queries.submit(work))

    async def thumbnail(self, id_: str) -> bytes:
        return await asyncio.wrap_future(self._thumbnails.submit(_indexed_thumbnail, self.index, id_))


def thumbnail(image: Path | bytes) -> bytes:
    return jpeg_thumbnail(image, _THUMBNAIL, quality=88)


def _indexed_thumbnail(index: Index, id_: str) -> bytes:
    path = _indexed_file(index, id_)
    try:
        return _cached_thumbnail(path, file_stamp(path))
    except UnreadableImage:
        raise HTTPException(404, f"{id_} can no longer be read. Run `tirg index` again.") from None


@lru_cache(_THUMBNAILS_KEPT)
def _cached_thumbnail(path: Path, _stamp: int) -> bytes:
    return thumbnail(path)


def _indexed_file(index: Index, id_: str) -> Path:
    if id_ not in index:
        raise HTTPException(404, f"The index has no image {id_}.")
    if not (path := index.path(id_)).is_file():
        raise HTTPException(404, f"The file of {id_} is gone. Run `tirg index` again.")
    return path


@contextmanager
def _naming(number: int, count: int) -> Iterator[None]:
    """An error in one of several queries says which."""
    place = f"queries.{number}: " if count > 1 else ""
    try:
        yield
    except TirgError as error:
        raise TirgError(f"{place}{error}") from None
    except HTTPException as error:
        raise HTTPException(error.status_code, f"{place}{error.detail}") from None


def _prepare(index: Index, bodies: list[SearchBody]) -> list[Prepared]:
    if sum(min(body.k, len(index)) for body in bodies) > MAX_RESULTS:
        raise TirgError(f"k may be at most {MAX_RESULTS:,} in one request. Use offset, or `tirg search`.")
    prepared = []
    for number, body in enumerate(bodies):
        with _naming(number, len(bodies)):
            prepared.append(index.prepare(_search(index, body)))
    return prepared


def _search(index: Index, body: SearchBody) -> Search:
    if body.image and body.id is not None:
        raise TirgError("Send an image or an id, not both.")
    image = (body.image or None) if body.id is None else _indexed_file(index, body.id)
    where = parse_filters(body.where)
    return Search(image, body.text, body.k, where, body.one_per, body.id, body.like, body.unlike, body.offset)


def _answer(jobs: list[tuple[Index, Prepared]]) -> list[Hits]:
    """Just after a reload, a batch may hold queries for two versions of the index."""
    runs = groupby(jobs, lambda job: job[0])
    return [hits for index, run in runs for hits in index.answer([query for _, query in run])]
