"""Applies a text to a source's predicted concepts, giving the concepts that the target should have."""

import re
from abc import ABC, abstractmethod

import numpy as np

from tirg.core.text import words
from tirg.data.benchmarks.css.scenes import COLOURS, POSITIONS, SHAPES, SIZES, concept
from tirg.retrievers.concepts.lexicon import Lexicon
from tirg.types import Array

_NEGATIONS = {"replace", "change", "swap", "turn", "remove", "not", "no", "without", "less", "of", "than"}
_STOP_WORDS = {"a", "an", "the", "and", "or"}
FUNCTION_WORDS = _NEGATIONS | _STOP_WORDS | {"with", "to", "for", "in", "into", "instead", "rather", "but"}
"""These words say what is added or removed, so they cannot be concepts."""
_MIN_PROBABILITY = 0.02  # Lower probabilities barely affect a ranking, and each costs a table column.


class Grammar(ABC):
    _TERMS: Lexicon | None = None  # What a text can name, if that differs from the concepts.
    _KEYWORDS = FUNCTION_WORDS

    def __init__(self, lexicon: Lexicon, rivals: list[list[int]]) -> None:
        """`rivals` holds, for each concept, the concepts that it replaced in a training edit."""
        self.lexicon, self.rivals = lexicon, rivals

    @abstractmethod
    def weights(self, source: Array, text: str) -> Array:
        """A fusion rule's weight for each concept, from 1 (wanted) to -1 (unwanted)."""

    def unknown(self, text: str) -> list[str]:
        """The words of the text that the grammar ignores."""
        terms = dict.fromkeys((self._TERMS or self.lexicon).read(words(text)))
        return [term for term in terms if isinstance(term, str) and term not in self._KEYWORDS]


class Words(Grammar):
    """A concept is removed after `replace`, `not`, `instead of` and the like, and added anywhere else."""

    def weights(self, source: Array, text: str) -> Array:
        added, removed = list[int](), list[int]()
        for clause in re.split(r"[,;](?!\d)|\. ", text):
            negated = False
            for term in self.lexicon.read(words(clause)):
                if isinstance(term, int):
                    (removed if negated else added).append(term)
                elif term not in _STOP_WORDS:
                    negated = term in _NEGATIONS
        weights = np.where(source < _MIN_PROBABILITY, 0, source)
        weights[[rival for new in added for rival in self.rivals[new]]] = 0
        weights[removed], weights[added] = -1, 1
        return weights


class Scenes(Grammar):
    """CSS's `make`, `add` and `remove`, applied to the predicted attributes of each grid cell."""

    _ATTRIBUTES = (*SIZES, *COLOURS, *SHAPES)
    _TERMS: Lexicon = Lexicon([*_ATTRIBUTES, *POSITIONS])
    _KEYWORDS = FUNCTION_WORDS | {"make", "add", "remove", "object"}
    _KINDS = np.repeat([0, 1, 2], [len(SIZES), len(COLOURS), len(SHAPES)])

    def __init__(self, lexicon: Lexicon, rivals: list[list[int]]) -> None:
        super().__init__(lexicon, rivals)
        number = {name: n for n, name in enumerate(lexicon.names)}
        columns = [[number.get(concept(p, a), -1) for a in self._ATTRIBUTES] for p in POSITIONS]
        self._columns = np.array(columns)

    def weights(self, source: Array, text: str) -> Array:
        before, tokens = np.pad(source, (0, 1))[self._columns], words(text)
        terms = [term for term in self._TERMS.read(tokens) if isinstance(term, int)]
        named = [term for term in terms if term < len(self._ATTRIBUTES)]
        cells = [term - len(self._ATTRIBUTES) for term in terms if term >= len(self._ATTRIBUTES)]
        allowed = np.isin(np.arange(len(POSITIONS)), cells) if cells else np.ones(len(POSITIONS))
        occupied, after = before[:, self._KINDS == 0].sum(1).clip(0, 1), before.copy()
        if "add" in tokens:
            # Attributes and positions that the text does not name get 0.5, which becomes a weight of 0.
            selected, after[:] = allowed * (1 if cells else 1 - occupied), 0.5
            after[:, np.isin(self._KINDS, self._KINDS[named])] = 0
            after[:, named] = 1 if cells else 0.6
        else:
            new = named.pop() if named and "make" in tokens else None
            selected = allowed * before[:, named].min(1, initial=1) * occupied
            selected /= max(selected.max(), _MIN_PROBABILITY)  # Assume that the referenced object exists.
            if new is not None:
                after[:, self._KINDS[new] == self._KINDS] = 0
                after[:, new] = 1
            elif "remove" in tokens:
                after[:] = 0
        weights = np.zeros(len(source) + 1, np.float32)
        weights[self._columns] = 2 * (before + selected[:, None] * (after - before)) - 1
        return weights[:-1]


GRAMMARS: dict[str, type[Grammar]] = {"words": Words, "scenes": Scenes}
