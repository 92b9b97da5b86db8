"""How a network answers queries, whether it runs in torch or in ONNX Runtime. This file loads neither."""

from abc import abstractmethod
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from tirg.core.errors import TirgError
from tirg.language.reading import Reading
from tirg.models.interface import Tokenizer, Traits
from tirg.models.options import NeuralOptions
from tirg.retrievers.base import Encoded, Retriever
from tirg.types import Array, Features, ImageSource, Request


class ImageBatch(NamedTuple):
    vectors: Array
    compose: Callable[[Array, Sequence[str]], Array]
    """From each query's row in this batch, and its text, to the queries' unit vectors."""


class EmbeddingRetriever(Retriever):
    config: NeuralOptions
    tasks = ("recall", "concepts")
    has_vectors = True
    query_batch = 256
    _traits: Traits
    _tokenizer: Tokenizer

    @abstractmethod
    def _batches(self, images: Sequence[ImageSource], searching: bool) -> Iterator[ImageBatch]:
        """The encoded images, in order. `searching` means that they are few, and that someone waits."""

    @abstractmethod
    def _compose_alone(self, texts: Sequence[str]) -> Array:
        """Unit vectors for queries whose image is all zeros."""

    def encode(self, images: Sequence[ImageSource], requests: Sequence[Request] = ()) -> Encoded:
        return self._encode(images, requests, searching=len(images) == 1)

    def encode_searches(self, images: Sequence[ImageSource], texts: Sequence[str]) -> Encoded:
        return self._encode(images, self._requests(texts), searching=True)

    def _encode(self, images: Sequence[ImageSource], requests: Sequence[Request], searching: bool) -> Encoded:
        width = self._traits.width
        shapes = (len(images), width), (len(requests), self._traits.query_width)
        encoded = Encoded(*(np.zeros(shape, np.float32) for shape in shapes))
        requests_of, look_alikes, done = defaultdict[int, list[int]](list), list[int](), 0
        for number, (image, text) in enumerate(requests):
            (requests_of[image] if self._uses(text) else look_alikes).append(number)
        for vectors, compose in self._batches(images, searching):
            encoded.images[done : done + len(vectors)] = vectors
            numbers = [number for image in range(done, done + len(vectors)) for number in requests_of[image]]
            for chunk in self._chunks(numbers):
                rows = np.array([requests[n].image - done for n in chunk])
                encoded.queries[chunk] = compose(rows, [requests[n].text for n in chunk])
            done += len(vectors)
        encoded.queries[look_alikes, :width] = encoded.images[[requests[n].image for n in look_alikes]]
        return encoded

    def _uses(self, text: str) -> bool:
        """An empty text, or one with no known word, searches by the image alone."""
        return bool(text) and (not self._traits.modifies_image or self._tokenizer.can_read(text))

    def _chunks[T](self, items: Sequence[T]) -> Iterator[Sequence[T]]:
        size = self.config.batch or self.query_batch
        return (items[start : start + size] for start in range(0, len(items), size))

    def encode_query(self, image: ImageSource | None, text: str) -> Features:
        if image is not None or self.needs_image:
            return super().encode_query(image, text)
        return self.encode_texts_alone([text])

    def encode_texts_alone(self, texts: Sequence[str]) -> Features:
        if not all(understood := [self.read(text).text for text in texts]):
            raise TirgError("The text asks for nothing that the model knows. Reword it, or add an image.")
        return self.text_features(understood)

    def text_features(self, texts: Sequence[str]) -> Array:
        """The unit vector of each text as a query without an image."""
        return np.concatenate([self._compose_alone(chunk) for chunk in self._chunks(texts)])

    def score(self, queries: Features, gallery: Features) -> Array:
        if len(queries) == 1 and self.has_vectors:  # A matrix product takes twice as long on AMD processors.
            return np.asarray(np.vecdot(gallery, queries))[None]
        return self._score_batch(queries, gallery)

    def _score_batch(self, queries: Features, gallery: Features) -> Array:
        return queries @ gallery.T

    def vectors(self, features: Features) -> Array:
        return features

    @property
    def reads_text(self) -> bool:  # type: ignore[override]
        return self._traits.reads_text

    @property
    def needs_image(self) -> bool:  # type: ignore[override]
        return self._traits.needs_image

    def read(self, text: str) -> Reading:
        return self._tokenizer.read(text) if self.reads_text else super().read(text)
