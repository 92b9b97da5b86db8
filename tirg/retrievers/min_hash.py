"""Finds an image's near-duplicates through sketches of its visual words. It reads no text."""

from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from tirg.classical.hashing.matching import (
    Matches,
    concatenate,
    image_pairs,
    matching_blocks,
    score_collisions,
    sharded,
)
from tirg.classical.hashing.sketches import EMPTY, Collisions, Sketcher, between
from tirg.classical.hashing.vocabulary import LocalFeatures, VisualVocabulary, describe
from tirg.classical.options import MinHashOptions
from tirg.data.images.batches import map_batches
from tirg.retrievers.base import Encoded, Retriever, Session
from tirg.runtime.progress import in_chunks
from tirg.storage.files import read_arrays, reading, write_arrays
from tirg.types import Array, Features, ImageSource, Request, Split

_FILE = "dictionary.safetensors"
_THRESHOLDS = {"min-hash": 0.07, "sim-min-hash": 0.003, "psmh": 0.003}  # The best F1 on altered copies.
_SAMPLE = 300  # Images that the words are learned from.
_sketcher = lru_cache(maxsize=1)(Sketcher)  # Drawing its hash functions takes longer than a search.


class MinHashRetriever(Retriever):
    """An image's features are its sketches."""

    config: MinHashOptions
    tasks = ("recall", "pairs")
    reads_text = False

    def fit(self, split: Split, session: Session) -> dict[str, Any]:
        self.learn_words(split.images())
        return {"words": len(self._vocabulary.centres)}

    def learn_words(self, images: Sequence[ImageSource]) -> None:
        settings, seed = self.config.hashing, self.config.seed

        def descriptors(pixels: Tensor) -> Iterator[Tensor]:
            vectors, _, found = describe(pixels, settings.side, settings.features)
            return (rows[kept] for rows, kept in zip(vectors, found, strict=True))

        sample = [images[i] for i in np.random.default_rng(seed).permutation(len(images))[:_SAMPLE].tolist()]
        vectors = torch.cat(map_batches(descriptors, sample, self.frame))
        self._vocabulary = VisualVocabulary.fit(vectors, settings.words, seed)

    def save(self, folder: Path) -> None:
        write_arrays(folder / _FILE, self._vocabulary._asdict())

    def load(self, folder: Path) -> None:
        with reading(folder / _FILE):
            tensors = {name: torch.from_numpy(a) for name, a in read_arrays(folder / _FILE)[0].items()}
            self._vocabulary = VisualVocabulary(**tensors)

    def points(self, pixels: Tensor) -> list[LocalFeatures]:
        """The features of uint8 (images, height, width, 3)."""
        described = describe(pixels, self.config.hashing.side, self.config.hashing.features)
        return self._vocabulary.points(described, pixels.shape[2] / pixels.shape[1])

    def sketcher(self, method: str | None = None, sketches: int | None = None) -> Sketcher:
        settings = self.config.hashing
        side = settings.grid if (method or settings.method) == "psmh" else 1
        return _sketcher(settings.words, sketches or settings.sketches, side, self.config.seed)

    def threshold(self, method: str | None = None) -> float:
        settings = self.config.hashing
        return _THRESHOLDS[method or settings.method] if settings.threshold is None else settings.threshold

    def blocks(
        self, collisions: Iterable[Collisions], sketcher: Sketcher, method: str | None = None, shards: int = 1
    ) -> Iterator[Matches]:
        """The pairs of blocks that match, a shard at a time. Without a partition, an image is one block."""
        settings = self.config.hashing
        parts = (score_collisions(part, (method or settings.method) != "min-hash") for part in collisions)
        low, high = settings.t2 * sketcher.tables, settings.t1 * sketcher.tables
        for matches in sharded(parts, sketcher.side, shards) if shards > 1 else [concatenate(parts)]:
            yield matching_blocks(matches, sketcher.side, low, high)

    def encode(self, inputs: Sequence[ImageSource], requests: Sequence[Request] = ()) -> Encoded:
        sketcher = self.sketcher()

        def sketch(pixels: Tensor) -> Iterable[Array]:
            return map(sketcher, self.points(pixels))

        chunks = (map_batches(sketch, chunk, self.frame) for chunk in in_chunks("Encoding", inputs))
        images = np.fromiter(chain.from_iterable(chunks), sketcher.dtype, len(inputs))
        return Encoded(images, images[[request.image for request in requests]])

    def score(self, queries: Features, gallery: Features) -> Array:
        """The fraction of the sketches that collide, each weighted as the method says."""
        number = {query.tobytes(): n for n, query in enumerate(queries)}  # A source may have many texts.
        distinct, rows = np.unique([number[query.tobytes()] for query in queries], return_inverse=True)
        sketcher, scores = self.sketcher(), np.zeros((len(distinct), len(gallery)), np.float32)
        for collisions in between(queries[distinct], gallery):
            (blocks,) = self.blocks([collisions], sketcher)
            first, second, values = image_pairs(blocks, sketcher.side)
            scores[first, second] = values / gallery[0, ..., 0].size
        return scores[rows]

    def vectors(self, features: Features) -> Array:
        """Unit vectors that mark the visual words in an image's sketches."""
        words, keys = self.config.hashing.words, features[..., 0].reshape(len(features), -1)
        chosen = np.zeros((len(features), words), np.float32)
        for vector, row in zip(chosen, keys, strict=True):
            vector[row[row != EMPTY] % words] = vector[row[row != EMPTY] // words % words] = 1
        return chosen / np.sqrt(chosen.sum(1, keepdims=True).clip(1))
