"""The records that pass between benchmarks, retrievers and the harness."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, Protocol, runtime_checkable

from numpy.typing import NDArray
from PIL.Image import Image

from tirg.core.errors import TirgError

type Array = NDArray[Any]

type Features = Array
"""A row for each image or query. Their format is specific to the retriever that made them."""

type ImageSource = Path | bytes | Callable[[], Image]
"""An image file, its content, or a function that draws the image."""

type Box = tuple[float, float, float, float]
"""Left, top, right and bottom, as fractions of an image's width and height."""


class Item(NamedTuple):
    """One example of a benchmark: an image or, in multiple-instance data, a bag of feature vectors."""

    id: str
    image: ImageSource | None
    label: str
    group: str
    """The images of one group (a product, a scene) stay on one side of the validation split."""
    source_image: ImageSource | None = None
    """Replaces `image` when the item is a query's source: the flat drawing in CSS 2D→3D."""
    concepts: tuple[str, ...] | None = None
    """The classes that a classifier may learn from it. By default, the label's words."""
    difficult: tuple[str, ...] = ()
    """The concepts for which it is neither a positive nor a negative, as in VOC."""
    categories: tuple[str, ...] = ()
    """The galleries that it belongs to, where a split has several."""
    instances: Array | None = None
    """(instances, features), if it is a bag. It then has no image."""

    @property
    def classes(self) -> Sequence[str]:
        """Its concepts, with their default filled in."""
        return self.label.split() if self.concepts is None else self.concepts

    def require_image(self) -> ImageSource:
        if self.image is None:
            raise TirgError("A file of bags has no images. Only retriever=mil-svm can use it: see mil.yaml.")
        return self.image

    def as_source(self) -> ImageSource:
        """The image to use when this item is a query's source."""
        return self.source_image or self.require_image()


class Query(NamedTuple):
    """A query with its answer: the source's ID, the modification text, and the label that counts as a hit."""

    source: str
    text: str
    target: str
    """Empty where a test server keeps the answers."""
    category: str = ""
    """The gallery that it searches, where a split has several."""
    subset: tuple[str, ...] = ()
    """The IDs among which it is ranked a second time, for CIRR's Recall_subset."""
    name: str = ""
    """Its ID on a test server."""
    other_targets: tuple[str, ...] = ()
    """Further labels that count as hits, where a query has several right answers."""

    @property
    def targets(self) -> tuple[str, ...]:
        return (self.target, *self.other_targets) if self.target else ()

    def fields(self) -> list[Any]:
        """The first three fields, and the others that are set."""
        return [*self[:3], *filter(None, self[3:])]

    def digest(self) -> str:
        return hashlib.sha256(json.dumps(self.fields()).encode()).hexdigest()[:16]


class Request(NamedTuple):
    """A query as a retriever sees it: its source's position among the given images, and its text."""

    image: int
    text: str


class EditRule(Protocol):
    """How a captioned data set makes queries out of its labels."""

    @property
    def wordings(self) -> tuple[str, ...]:
        """The query templates, with `{old}` and `{new}` in place of the difference."""

    @property
    def may_keep_label(self) -> bool:
        """Whether a training target may have the source's own label."""

    def families(self, label: str) -> Iterable[str]:
        """Keys such that two labels are one edit apart exactly when they share a key."""

    def difference(self, source: str, target: str) -> tuple[str, str]:
        """The words that the label `source` loses, and those that it gains, to become `target`."""


@runtime_checkable
class EditFactory(Protocol):
    """A rule that draws its queries in a way of its own."""

    def edits(self, items: list[Item], popularity: float) -> Any:
        """The `Edits` among these items."""


@dataclass(frozen=True)
class Split:
    """Images with listed queries, or with a rule that makes queries from their captions."""

    items: list[Item]
    queries: list[Query] = field(default_factory=list)
    rule: EditRule | EditFactory | None = None
    grammar: str = "words"
    """How texts refer to concepts: by their `words`, or in CSS's grammar of `scenes`."""
    repeats: int = 0
    """Lines that gave no item, because their image is listed elsewhere. Published counts include them."""
    withdrawn: dict[str, str] = field(default_factory=dict)
    """The items that the annotations rule out, by ID, with the reason. They are treated as missing images."""
    triplets: Split | None = None
    """More training queries, with the images that they name, whose labels are their IDs."""

    def keep(self, wanted: Callable[[Item], bool]) -> Split:
        """The wanted images, and the queries that still have their source and a target."""
        items = [item for item in self.items if wanted(item)]
        ids, labels = {item.id for item in items}, {item.label for item in items}
        queries = []
        for query in self.queries:
            left = [label for label in query.targets if label in labels]
            if query.source in ids and (left or not query.target):
                queries.append(query._replace(target=left[0], other_targets=(*left[1:],)) if left else query)
        return replace(self, items=items, queries=queries)

    def images(self) -> list[ImageSource]:
        return [item.require_image() for item in self.items]

    def with_sources(self, sources: Iterable[str]) -> tuple[list[ImageSource], dict[str, int]]:
        """The items' images followed by the query-only images, and each source's position in that list."""
        images, shown = self.images(), {source: self.positions[source] for source in sources}
        for source, position in shown.items():
            if (drawing := self.items[position].source_image) is not None:
                shown[source] = len(images)
                images.append(drawing)
        return images, shown

    @cached_property
    def positions(self) -> dict[str, int]:
        return {item.id: position for position, item in enumerate(self.items)}

    @cached_property
    def fingerprint(self) -> str:
        """A digest of the IDs, labels and queries. It ignores the images' order and folder."""
        gallery = sorted((item.id, item.label, *item.categories) for item in self.items)
        queries = [query.fields() for query in self.queries]
        queries += [[self.triplets.fingerprint]] if self.triplets else []
        return hashlib.sha256(json.dumps([gallery, queries]).encode()).hexdigest()[:16]


class Ranking(NamedTuple):
    """Gallery positions and their scores, both (queries, depth), best first. Short rows end in -1."""

    positions: Array
    scores: Array


class DuplicatePair(NamedTuple):
    a: str
    b: str
    score: float
    box_a: tuple[int, ...]
    """Left, top, right and bottom of the region that the two share, in pixels of the upright image."""
    box_b: tuple[int, ...]
