"""What every retriever provides."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

import numpy as np

from tirg.config.schema import RetrieverOptions
from tirg.core.errors import TirgError
from tirg.core.text import require_short
from tirg.data.images.reading import Frame
from tirg.language.reading import Reading, Unread
from tirg.runtime.environment import describe_machine
from tirg.storage.events import EventWriter
from tirg.storage.runs import Run
from tirg.types import Array, Box, Features, ImageSource, Request, Split

Statistics = dict[str, Array]
INT8_NEEDS_IMAGES = (
    "precision=int8 is calibrated on a gallery, so give it to `index`, `search`, `serve` or `eval`. "
    "`tirg export INDEX --onnx` writes the encoders of an int8 index."
)


class Session(NamedTuple):
    """What a retriever may use while it is fitted."""

    folder: Path
    """The run folder, for checkpoints."""
    events: EventWriter
    validate: Callable[[Retriever, int], float] | None = None
    """Scores a retriever on the split that `config.holdout` asked for, and logs that under a step."""
    validation_images: int = 0
    earlier: Run | None = None
    """The run to start from, if `config.starts_from` names one."""


class Encoded(NamedTuple):
    images: Features
    queries: Features


class Retriever(ABC):
    """After `fit`, a retriever is shown images and texts only: never an ID, a label or a target."""

    config: RetrieverOptions
    tasks: ClassVar[tuple[str, ...]] = ("recall",)
    """The evaluation protocols that it supports."""
    has_vectors: bool = False
    """Whether features are float32 unit vectors whose inner product is the score, as faiss needs."""
    calibrated: ClassVar[bool] = False
    """Whether the score for a concept's name is the probability that the image shows it."""
    reads_text: bool = True
    """False makes it an image-only baseline, and its results say so."""
    needs_image: bool = True
    """If False, a search may give a text alone."""

    def __init__(self, config: RetrieverOptions) -> None:
        self.config = config
        self.frame = Frame(config.image_size, config.resize, config.srgb)

    @property
    def learns(self) -> bool:
        """If not, `fit` gets an empty split, and the run needs no training data."""
        return True

    @abstractmethod
    def fit(self, split: Split, session: Session) -> dict[str, Any]:
        """Learn from the training split. What it returns is kept in the run, and in every result."""

    @abstractmethod
    def save(self, folder: Path) -> None:
        """Write all that `load` needs into an empty folder, as data that cannot run code."""

    @abstractmethod
    def load(self, folder: Path) -> None:
        """Read what `save` wrote, with no data set and no network access."""

    def save_onnx(self, folder: Path) -> None:
        """Like `save`, with its network as ONNX graphs. `load` then reads the folder without torch."""
        raise TirgError(f"retriever={self.config.name} has no network, which --onnx and precision=int8 need.")

    @abstractmethod
    def encode(self, images: Sequence[ImageSource], requests: Sequence[Request] = ()) -> Encoded:
        """Features for the images and for the queries on them.

        One call makes both, so that each image is read once and its feature map need not be kept.
        """

    def prepare(self, gallery: Features) -> Statistics:
        """Statistics of an encoded gallery, such as its mean. An index stores them."""
        return {}

    def adapt_queries(self, queries: Features, statistics: Statistics) -> Features:
        """Encoded queries as `score` takes them, given the statistics of the gallery that they search.

        Without a gallery, `statistics` is empty.
        """
        return queries

    @abstractmethod
    def score(self, queries: Features, gallery: Features) -> Array:
        """A new float32 array, (queries, gallery), in which higher is better."""

    def encode_queries(self, sources: Sequence[ImageSource], texts: Sequence[str]) -> Features:
        """Features for each source with its text, as `read` reads it. Each image is encoded once."""
        for number, text in enumerate(texts, 1):
            require_short(text, f"Text {number}")
        distinct = {image: number for number, image in enumerate(dict.fromkeys(sources))}
        pairs = zip(sources, texts, strict=True)
        requests = [Request(distinct[image], self.read(text).text) for image, text in pairs]
        return self.encode(list(distinct), requests).queries

    def encode_searches(self, images: Sequence[ImageSource], texts: Sequence[str]) -> Encoded:
        """Features for the images of a few searches that someone waits for, and for each with its text."""
        return self.encode(images, self._requests(texts))

    def _requests(self, texts: Sequence[str]) -> list[Request]:
        return [Request(number, self.read(text).text) for number, text in enumerate(texts)]

    def encode_query(self, image: ImageSource | None, text: str) -> Features:
        """The features of one search. Without a text, it searches by the image alone."""
        if image is None:
            raise TirgError("This model needs an image to modify: a text alone is not enough. Add an image.")
        return self.encode_queries([image], [text])

    def encode_texts_alone(self, texts: Sequence[str]) -> Features:
        """The features of searches that have no image."""
        return np.concatenate([self.encode_query(None, text) for text in texts])

    def vectors(self, features: Features) -> Array:
        """Image features as float32 vectors with meaningful distances, for relevance feedback."""
        if not self.has_vectors:
            raise TirgError(f"retriever={self.config.name} has no image vectors, which feedback needs.")
        return features

    def locate(self, query: Features, images: Sequence[ImageSource]) -> list[Box]:
        """The region of each image that matches one query. It is empty if the method finds no regions."""
        return []

    def read(self, text: str) -> Reading:
        """How a search reads what a person typed. A benchmark's texts reach `encode` as they stand."""
        if self.reads_text:
            return Reading(text)
        return Unread("", ignored=text.split(), nothing_left=bool(text.strip()))

    def describe_hardware(self) -> dict[str, Any]:
        return describe_machine()


def load_retriever(run: Run) -> Retriever:
    if run.awaits_calibration:
        raise TirgError(INT8_NEEDS_IMAGES)
    run.manifest.verify_checksums(run.folder)
    options = run.config.retriever.model_copy(update={"onnx": run.manifest.onnx is not None})
    retriever: Retriever = options.create()
    retriever.load(run.model_folder)
    return retriever


def require_vectors(retriever: Retriever) -> None:
    if not retriever.has_vectors:
        raise TirgError(
            f"retriever={retriever.config.name} has no embeddings as this run sets it up: its score is not "
            "an inner product. `tirg index` and `tirg search` work with it."
        )
