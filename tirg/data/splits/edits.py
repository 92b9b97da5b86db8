"""Draws the edits of a source image, from a split's rule or from its listed queries."""

from abc import ABC, abstractmethod
from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from tirg.core.text import require_short
from tirg.language.reader import Lexicon
from tirg.types import Array, EditFactory, EditRule, Item, Query, Split

_SAMPLED_TEXTS = 200
_CACHED_LABELS, _CACHED_CHOICES = 8192, 256  # At most 32 MB.


class ReplaceWord(NamedTuple):
    """Captions are one edit apart if they are equal once a whole word is dropped from each."""

    wordings: tuple[str, ...] = ("replace {old} with {new}",)
    may_keep_label: bool = False

    def families(self, label: str) -> list[str]:
        words = label.split()
        return list(dict.fromkeys(" ".join(words[:i] + words[i + 1 :]) for i in range(len(words))))

    def difference(self, source: str, target: str) -> tuple[str, str]:
        old, new = source.split(), target.split()
        dropped = next((word for word in old if word not in new), old[-1])
        added = next((word for word in new if word not in old), new[-1])
        return dropped, added


class Example(NamedTuple):
    """A training query, with what else a loss may know of it."""

    query: Query
    refused: tuple[str, ...] = ()
    """The labels that its text rules out by name."""
    text_alone: bool = False
    """Whether the composer gets zeros in place of the source."""
    identity: float = 0.2
    """The weight that the source's identity should have in the query."""


class Edits(ABC):
    sources: list[Item]
    """The images that have an edit."""
    has_several_answers = False
    """Whether all targets of an example are right answers for the loss, and not only the first."""

    @abstractmethod
    def draw(self, source: Item, count: int, rng: np.random.Generator) -> list[Query]:
        """`count` different edits of the source, or all that it has if those are fewer."""

    @abstractmethod
    def texts(self) -> Iterable[str] | Lexicon:
        """Every word that an edit can use, or texts that together contain them."""

    def examples(self, source: Item, count: int, rng: np.random.Generator) -> list[Example]:
        """What training asks of the source: from one to `count` examples."""
        return [Example(query) for query in self.draw(source, count, rng)]

    def terms(self, label: str) -> dict[str, str]:
        """The phrases that name the label's values, each with its column. Only a table has any."""
        return {}

    def caption(self, label: str) -> str:
        """The words that a loss may take the label to consist of."""
        return label


def edits_of(split: Split, popularity: float = 0.0, keep_labels: bool = True) -> Edits:
    """Without `keep_labels`, no target has its source's label, even if the rule allows that in training."""
    if split.rule is None:
        return ListedEdits(split, popularity)
    if isinstance(split.rule, EditFactory):
        edits: Edits = split.rule.edits(split.items, popularity)
        return edits
    return CaptionEdits(split.items, split.rule, popularity, keep_labels and split.rule.may_keep_label)


def sample_texts(split: Split) -> list[str]:
    edits, rng = edits_of(split), np.random.default_rng(0)
    sources = [edits.sources[i] for i in rng.permutation(len(edits.sources))[:_SAMPLED_TEXTS]]
    return [query.text for source in sources for query in edits.draw(source, 1, rng)]


class ListedEdits(Edits):
    """At popularity 0 each text is as likely as any other, however many queries use it."""

    def __init__(self, split: Split, popularity: float) -> None:
        self._uses = Counter(query.text for query in split.queries)
        self._power = popularity - 1
        self._queries: dict[str, list[Query]] = defaultdict(list)
        for query in split.queries:
            self._queries[query.source] += [query._replace(target=label) for label in query.targets]
        self.sources = [item for item in split.items if item.id in self._queries]

    def draw(self, source: Item, count: int, rng: np.random.Generator) -> list[Query]:
        queries = self._queries[source.id]
        uses = np.array([self._uses[query.text] for query in queries], float)
        return [queries[i] for i in _choose(uses**self._power, count, rng)]

    def texts(self) -> Iterable[str]:
        return self._uses.keys()


class CaptionEdits(Edits):
    """Samples a family (captions one edit apart), then a caption in it, by a power of its frequency."""

    def __init__(self, items: list[Item], rule: EditRule, popularity: float, may_keep_label: bool) -> None:
        counts = Counter(item.label for item in items)
        for item in items:  # A table samples its test queries before `check` has seen its captions.
            require_short(item.label, f"The caption of {item.id}")
        self._rule, self._may_keep_label = rule, may_keep_label
        self._labels = list(counts)
        self._number = {label: i for i, label in enumerate(counts)}
        self._weights = np.array(list(counts.values()), float) ** popularity
        members = defaultdict(list)
        for label, number in self._number.items():
            for key in rule.families(label):
                members[key].append(number)
        self._families: dict[str, list[Array]] = defaultdict(list)
        for family in (np.array(numbers) for numbers in members.values() if len(numbers) > 1):
            for number in family.tolist():
                self._families[self._labels[number]].append(family)
        self.sources = [item for item in items if item.label in self._families]
        self._choices: dict[str, tuple[Array, Array]] = {}

    def draw(self, source: Item, count: int, rng: np.random.Generator) -> list[Query]:
        candidates, weights = self._choices_of(source.label)
        chosen = candidates[_choose(weights, count, rng)].tolist()
        targets = dict.fromkeys(self._labels[number] for number in chosen)
        return [Query(source.id, edit_text(self._rule, source.label, t, rng), t) for t in targets]

    def texts(self) -> Iterable[str]:
        yield from self._families
        yield from (wording.format(old="", new="") for wording in self._rule.wordings)

    def _choices_of(self, label: str) -> tuple[Array, Array]:
        """The captions that are one edit away, and their weights."""
        if label in self._choices:
            return self._choices[label]
        families = self._families[label]
        if not self._may_keep_label:
            families = [family[family != self._number[label]] for family in families]
        weights = np.concatenate([self._weights[f] / self._weights[f].sum() for f in families])
        choices = np.concatenate(families), weights
        if len(self._choices) < _CACHED_LABELS and len(weights) < _CACHED_CHOICES:
            self._choices[label] = choices
        return choices


def edit_text(rule: EditRule, source: str, target: str, rng: np.random.Generator | None = None) -> str:
    """The modification text from the label `source` to `target`. `rng` picks among several templates."""
    old, new = rule.difference(source, target)
    number = int(rng.random() * len(rule.wordings)) if rng and len(rule.wordings) > 1 else 0
    return rule.wordings[number].format(old=old, new=new)


def _choose(weights: Array, count: int, rng: np.random.Generator) -> Array:
    """Weighted sampling without replacement, by the exponential form of the Gumbel top-k trick."""
    return np.argsort(rng.exponential(size=len(weights)) / weights)[:count]
