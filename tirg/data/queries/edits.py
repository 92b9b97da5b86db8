"""The edits of a table: what training asks for, how often, and in which words."""

from collections import Counter
from collections.abc import Mapping
from functools import cached_property
from random import Random
from typing import NamedTuple

import numpy as np

from tirg.core.errors import TirgError, suggest
from tirg.core.text import require_short
from tirg.data.queries.attributes import Schema
from tirg.data.queries.changes import Change, Changes
from tirg.data.queries.identity import IdentityWeights
from tirg.data.queries.phrasing import Phrasing
from tirg.data.queries.wordings import TRAINING
from tirg.data.splits.edits import Edits, Example
from tirg.language.reader import Lexicon, Reader
from tirg.types import Item, Query

_KINDS = {"one": 50, "two": 20, "refusal": 15, "either": 3, "text alone": 12}  # Percent.
_IN_SENTENCE, _BARE_IN_SENTENCE, _NOISY = 0.4, 0.6, 0.3
_DESCRIBED = (1, 2, 2, 3, 3, 4)  # The number of values in a text alone.
_NAMES_COLUMN = 0.06


class TableRule(NamedTuple):
    schema: Schema
    wordings: tuple[str, ...]
    """For the queries with one change that validate and test a model."""
    own_wordings: tuple[str, ...] = ()
    """What a shop adds to training's."""
    synonyms: Mapping[str, str] = {}

    def edits(self, items: list[Item], popularity: float) -> TableEdits:
        return TableEdits(items, self, popularity)


class TableEdits(Edits):
    has_several_answers = True

    def __init__(self, items: list[Item], rule: TableRule, popularity: float) -> None:
        for item in items:  # A table samples its test queries before `check` has seen its captions.
            require_short(item.label, f"The caption of {item.id}")
        counts = Counter(item.label for item in items)
        self._items, self._rule = items, rule
        self.changes = Changes(counts, rule.schema, popularity)
        values = self.changes.values
        uses = Counter(value for item in items for value in values[item.label])
        self.values = [value for value, _ in uses.most_common()]
        self._plain = Phrasing(self.values, rule.schema, TRAINING._replace(change=rule.wordings))
        # An image with no other label one change away can still be described.
        has_changes = any(map(self.changes.can_change, counts))
        self.sources = [item for item in items if has_changes and values[item.label]]

    def draw(self, source: Item, count: int, rng: np.random.Generator) -> list[Query]:
        """Queries for one change each."""
        random, label = _random(rng), source.label
        drawn = [self.changes.one(label, random) for _ in range(count * self.changes.can_change(label))]
        return [c.query(source.id, self._plain.request(c, random)) for c in dict.fromkeys(drawn)]

    def examples(self, source: Item, count: int, rng: np.random.Generator) -> list[Example]:
        random = _random(rng)
        kinds = random.choices(list(_KINDS), list(_KINDS.values()), k=count)
        return [self._example(source, kind, random) for kind in kinds]

    def texts(self) -> Lexicon:
        lexicon = self._varied.lexicon
        reader, synonyms = Reader(lexicon), {}
        for phrase, meaning in self._rule.synonyms.items():
            if not (reading := reader.read(meaning)).text or reading.ignored:
                raise TirgError(
                    f"data.synonyms reads {phrase} as {meaning}, which no training image has. "
                    f"Write the customer's word first, as in gray=grey. {suggest(meaning, lexicon.terms)}"
                )
            synonyms[phrase] = reading.text
        return lexicon._replace(synonyms=synonyms)

    def terms(self, label: str) -> dict[str, str]:
        """A value that several columns have is named with its column. A "no" has no phrase."""
        schema, terms = self._rule.schema, dict[str, str]()
        for value in self.changes.values[label]:
            if schema.flag(value) is None and value.text in schema.ambiguous:
                for name in schema.names[value.column]:
                    terms |= dict.fromkeys([f"{value.text} {name}", f"{name} {value.text}"], value.column)
            elif schema.flag(value) is not False:
                terms[schema.term(value)] = value.column
        return terms

    def caption(self, label: str) -> str:
        return self._rule.schema.caption(label)

    def _example(self, source: Item, kind: str, rng: Random) -> Example:
        label, phrasing = source.label, self._varied
        text_alone = kind == "text alone" or not self.changes.can_change(label)
        if text_alone:
            change = self.changes.description(label, rng, rng.choice(_DESCRIBED))
            text = phrasing.description(change, rng)
        else:
            change = self._change(label, kind, rng) or self.changes.one(label, rng)
            text = self._worded(change, label, rng)
        text = phrasing.with_noise(text, rng) if rng.random() < _NOISY else text
        query = change.query(source.id, text, rng.randrange(len(change.targets)))
        return Example(query, self.changes.refused(change), text_alone, self._identity.of(change))

    def _change(self, label: str, kind: str, rng: Random) -> Change | None:
        if kind == "refusal":
            draw = rng.random()
            return self.changes.refusal(label, rng, own=draw < 0.85, another=draw > 0.7)
        draws = {"one": self.changes.one, "two": self.changes.two, "either": self.changes.either}
        return draws[kind](label, rng)

    def _worded(self, change: Change, label: str, rng: Random) -> str:
        if rng.random() >= _IN_SENTENCE:
            return self._varied.request(change, rng)
        word = self._varied.bare if rng.random() < _BARE_IN_SENTENCE else self._varied.request
        return self._varied.sentence(word(change, rng), change, self.changes.values[label], rng)

    @cached_property
    def _varied(self) -> Phrasing:
        wordings = TRAINING.with_own(self._rule.own_wordings)
        return Phrasing(self.values, self._rule.schema, wordings, _NAMES_COLUMN)

    @cached_property
    def _identity(self) -> IdentityWeights:
        return IdentityWeights(self._items, self.changes.values)


def _random(rng: np.random.Generator) -> Random:
    """Python's generator is ten times as fast as NumPy's for one draw at a time."""
    return Random(rng.random())
