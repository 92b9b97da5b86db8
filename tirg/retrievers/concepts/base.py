"""The base class of concept retrievers. A subclass adds only the classifiers."""

import logging
from abc import abstractmethod
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor

from tirg.classical.fusion import RULES
from tirg.classical.options import ConceptRetrieverOptions
from tirg.core.errors import TirgError
from tirg.core.text import words
from tirg.data.splits.edits import edits_of
from tirg.language.reading import Reading
from tirg.retrievers.base import Encoded, Retriever, Session
from tirg.retrievers.concepts.expressions import Expression, parse
from tirg.retrievers.concepts.grammars import FUNCTION_WORDS, GRAMMARS, Grammar
from tirg.retrievers.concepts.lexicon import Lexicon
from tirg.storage.files import read_arrays, read_json, reading, write_arrays, write_json
from tirg.types import Array, Features, ImageSource, Item, Request, Split

log = logging.getLogger(__name__)

_CONCEPTS, _ARRAYS = "concepts.json", "arrays.safetensors"
_HELD_OUT_FRACTION = 0.2
_MIN_IMAGES = 2  # For each concept.

Learned = tuple[dict[str, Tensor], dict[str, Any]]


class ConceptRetriever(Retriever):
    """An image's features are its probabilities of the concepts."""

    config: ConceptRetrieverOptions
    tasks: ClassVar[tuple[str, ...]] = ("recall", "concepts")
    calibrated = True
    needs_image = False
    _grammar_name: str
    _grammar: Grammar

    @abstractmethod
    def learn(self, items: list[Item], labels: Array, held: Array) -> Learned:
        """The classifiers as arrays, and a report. Labels are (items, concepts): 1, -1, or 0 to ignore.

        The `held` items are held out to choose hyperparameters and to calibrate.
        """

    @abstractmethod
    def load_state(self, arrays: dict[str, Tensor]) -> None:
        """Restore the classifiers from the arrays that `learn` returned."""

    @abstractmethod
    def logits(self, images: Sequence[ImageSource]) -> Tensor:
        """(images, concepts)."""

    def fit(self, split: Split, session: Session) -> dict[str, Any]:
        settings, rng = self.config.concepts, np.random.default_rng(self.config.seed)
        items = [split.items[i] for i in np.sort(rng.permutation(len(split.items))[: settings.images])]
        names, skipped = _frequent_concepts(items, settings.most)
        if not names:
            raise TirgError(
                f"retriever={self.config.name} learns concepts from captions, attributes or classes, "
                "and this data set has none that some training images have and others lack."
            )
        column = {words(name): n for n, name in enumerate(names)}
        labels = np.full((len(items), len(names)), -1, np.float32)
        for row, item in zip(labels, items, strict=True):
            row[_columns(item.difficult, column)], row[_columns(item.classes, column)] = 0, 1
        held = _hold_out(np.array([item.group for item in items]), labels, rng)
        # Where queries show their source in another style, the classifiers must learn that one too.
        sources = {query.source for query in split.queries}
        restyled = [n for n, item in enumerate(items) if item.id in sources and item.source_image]
        examples = items + [items[n]._replace(image=items[n].source_image) for n in restyled]
        rows = [*range(len(items)), *restyled]
        log.info("Learning %d concepts from %s of the images.", len(names), f"{len(items):,}")
        self._grammar_name = split.grammar
        self._grammar = GRAMMARS[split.grammar](Lexicon(names), _rivals(split, column, rng))
        torch.manual_seed(self.config.seed)
        arrays, report = self.learn(examples, labels[rows], held[rows])
        # Use the stored memory layout now: it changes the rounding, which can reorder near ties.
        self._arrays = {name: array.contiguous() for name, array in arrays.items()}
        self.load_state(self._arrays)
        return {"concepts": len(names), "rarer_concepts": skipped, "sampled_images": len(items), **report}

    def save(self, folder: Path) -> None:
        names, rivals = self._grammar.lexicon.names, self._grammar.rivals
        write_json(folder / _CONCEPTS, {"names": names, "grammar": self._grammar_name, "rivals": rivals})
        write_arrays(folder / _ARRAYS, self._arrays)

    def load(self, folder: Path) -> None:
        with reading(folder / _CONCEPTS):
            stored = read_json(folder / _CONCEPTS)
            self._grammar = GRAMMARS[stored["grammar"]](Lexicon(stored["names"]), stored["rivals"])
        with reading(folder / _ARRAYS):
            self.load_state(read_arrays(folder / _ARRAYS, "pt")[0])

    def encode(self, images: Sequence[ImageSource], requests: Sequence[Request] = ()) -> Encoded:
        concepts = len(self._grammar.lexicon.names)
        table = self.logits(images).sigmoid().numpy() if images else np.empty((0, concepts), np.float32)
        queries = [self._grammar.weights(table[image], text) for image, text in requests]
        return Encoded(table, np.array(queries, np.float32).reshape(len(requests), concepts))

    def encode_query(self, image: ImageSource | None, text: str) -> Features:
        """A text alone is an expression. A plain AND of concepts is fused by the rule, like any query."""
        if image is not None:
            return super().encode_query(image, text)
        expression = parse(text, self._grammar.lexicon)
        plain = [part for part in expression.parts if isinstance(part, int)]
        if expression.operator == "AND" and len(expression.parts) == len(plain) > 1:
            return np.isin(np.arange(len(self._grammar.lexicon.names)), plain)[None].astype(np.float32)
        return np.array([expression], object)

    def score(self, queries: Features, gallery: Features) -> Array:
        table = torch.from_numpy(gallery)
        if isinstance(queries[0], Expression):
            return torch.stack([expression.probability(table) for expression in queries]).numpy()
        return RULES[self.config.concepts.rule](torch.from_numpy(queries), table).numpy()

    def vectors(self, features: Features) -> Array:
        return np.sqrt(features)  # The Hellinger distance weights small and large probabilities alike.

    def read(self, text: str) -> Reading:
        return Reading(text, ignored=self._grammar.unknown(text))


def _columns(names: Sequence[str], column: dict[tuple[str, ...], int]) -> list[int]:
    return [column[key] for key in map(words, names) if key in column]


def _frequent_concepts(items: list[Item], most: int) -> tuple[list[str], int]:
    """The most frequent concepts, each in one of its spellings, and how many others there are."""
    spelling = {words(name): name for item in items for name in item.classes}
    counts = Counter(key for item in items for key in dict.fromkeys(map(words, item.classes)))
    varying = (key for key, count in counts.most_common() if count < len(items))
    usable = [key for key in varying if key and " ".join(key) not in FUNCTION_WORDS]
    names = sorted(spelling[key] for key in usable[:most] if counts[key] >= _MIN_IMAGES)
    return names, len(usable) - len(names)


def _hold_out(groups: Array, labels: Array, rng: np.random.Generator) -> Array:
    """Hold out whole groups, unless many concepts occur in one group only, as MIT-States' nouns do."""
    numbers = np.unique(groups, return_inverse=True)[1]
    if np.mean([np.ptp(numbers[column > 0]) == 0 for column in labels.T]) > 0.25:
        numbers = np.arange(len(groups))
    return np.asarray(rng.permutation(numbers.max() + 1)[numbers] < _HELD_OUT_FRACTION * (numbers.max() + 1))


def _rivals(split: Split, column: dict[tuple[str, ...], int], rng: np.random.Generator) -> list[list[int]]:
    """For each concept, those that it excludes: adding `ripe` removes `unripe`, even if the text omits it."""
    rivals: list[set[int]] = [set() for _ in column]
    if split.rule is not None:
        example = {item.label: item for item in split.items}
        edits = edits_of(Split(list(example.values()), rule=split.rule))
        for source in (edits.sources[i] for i in rng.permutation(len(edits.sources))[:5000]):
            had = set(_columns(source.classes, column))
            for query in edits.draw(source, 20, rng):
                has = set(_columns(example[query.target].classes, column))
                for new in has - had:
                    rivals[new] |= had - has
        for item in example.values():  # Concepts that an image can have together do not exclude each other.
            together = set(_columns(item.classes, column))
            for number in together:
                rivals[number] -= together
    return [sorted(numbers) for numbers in rivals]
