"""What a table's labels say: values in named columns, or the words of a caption."""

import re
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Hashable, Sequence
from itertools import accumulate
from typing import NamedTuple

from tirg.core.text import words
from tirg.data.files.rows import fold, split_values

SEPARATOR = "\t"  # No attribute contains a tab, since white space is collapsed when a cell is read.
_YES, _NO = frozenset(["yes", "y", "true", "1", "1.0"]), frozenset(["no", "n", "false", "0", "0.0"])


class Value(NamedTuple):
    column: str
    """Empty for a caption's word."""
    text: str


class Slot(NamedTuple):
    """The part of a label that one change replaces."""

    family: Hashable
    """Stands for the rest of the label. Two labels are one change apart if they have a family in common."""
    values: tuple[Value, ...]


class Schema(ABC):
    names: dict[str, list[str]] = {}
    """What a customer may call each column, the whole name first."""
    ambiguous: frozenset[str] = frozenset()
    """The values that several columns have."""

    @abstractmethod
    def label(self, cells: Sequence[str]) -> str: ...

    @abstractmethod
    def slots(self, label: str) -> list[Slot]: ...

    def caption(self, label: str) -> str:
        """The label as words that say nothing but what it means."""
        return label

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and vars(other) == vars(self)

    def flag(self, value: Value) -> bool | None:
        """What a cell of a yes/no column says. None for any other value."""
        return None

    def term(self, value: Value) -> str:
        """The phrase that stands for it: for a yes or a no, the column's name."""
        return value.text if self.flag(value) is None else self.names[value.column][0]


class Attributes(Schema):
    """A label has a cell for each column, and a cell such as `Red|Blue` has several values."""

    def __init__(self, columns: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
        seen = {
            column: {value for cell in {row[i] for row in rows} for value in _values(cell)}
            for i, column in enumerate(columns)
        }
        self._columns, self._flags = columns, {column for column in seen if seen[column] <= _YES | _NO}
        uses = Counter(value for column in seen.keys() - self._flags for value in seen[column])
        self.ambiguous = frozenset(value for value, count in uses.items() if count > 1)
        self.names = _column_names(columns)

    def label(self, cells: Sequence[str]) -> str:
        return SEPARATOR.join(map(self._cell, self._columns, cells, strict=True))

    def slots(self, label: str) -> list[Slot]:
        cells = label.split(SEPARATOR)
        return [
            Slot((i, *cells[:i], *cells[i + 1 :]), tuple(Value(column, text) for text in split_values(cell)))
            for i, (column, cell) in enumerate(zip(self._columns, cells, strict=True))
            if cell
        ]

    def caption(self, label: str) -> str:
        """A word for each value and for each of its words, in hexadecimal after its column's number."""
        values = ((i, v) for i, cell in enumerate(label.split(SEPARATOR)) for v in split_values(cell))
        parts = ((i, part) for i, value in values for part in dict.fromkeys([value, *words(value)]))
        return " ".join(f"{i}x{part.encode().hex()}" for i, part in parts)

    def flag(self, value: Value) -> bool | None:
        return value.text == "yes" if value.column in self._flags else None

    def _cell(self, column: str, cell: str) -> str:
        values = _values(cell)
        if column in self._flags:
            values = ["yes" if value in _YES else "no" for value in values]
        return "|".join(sorted(set(values)))


class Caption(Schema):
    """A change replaces one word. In Chinese and Japanese, each character is a word."""

    def label(self, cells: Sequence[str]) -> str:
        return " ".join(words(cells[0]))

    def slots(self, label: str) -> list[Slot]:
        parts = words(label)
        # Hashes of what comes before and after each word keep this linear in the caption's length.
        before, after = (list(accumulate(order, _chain, initial=0)) for order in (parts, parts[::-1]))
        return [Slot((before[i], after[-i - 2]), (Value("", word),)) for i, word in enumerate(parts)]


def _values(cell: str) -> list[str]:
    """A full stop at its end does not make another value."""
    return [value.removesuffix(".") or value for value in split_values(fold(cell))]


def _chain(digest: int, word: str) -> int:
    return hash((digest, word))


def _column_names(columns: Sequence[str]) -> dict[str, list[str]]:
    """`isWaterproof` gives `waterproof`. Beside `top_colour`, `sole_colour` gives `sole colour`, `sole`."""
    spaced = {column: words(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", column)) or (column,) for column in columns}
    parts = {c: [w for w in own if w not in ("is", "has", "name")] or own for c, own in spaced.items()}
    uses = Counter(word for own in parts.values() for word in set(own))
    return {c: [" ".join(own), *(word for word in own if uses[word] == 1)] for c, own in parts.items()}
