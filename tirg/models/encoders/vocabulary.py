"""From texts to the LSTM's token IDs. It loads no torch."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np

from tirg.core.text import words
from tirg.language.phrases import Phrases
from tirg.language.reader import Lexicon, Reader
from tirg.language.reading import Reading
from tirg.storage.files import read_json, write_json
from tirg.types import Array

PADDING = 0
_FILE = "vocabulary.json"


class Vocabulary:
    """A token for each word. Unknown words are left out, since training has no token for them."""

    describes_images = False
    """Whether training has queries without an image."""

    def __init__(self, known: list[str]) -> None:
        self.known = known
        self._numbers = {word: number for number, word in enumerate(known, PADDING + 1)}

    @staticmethod
    def of(texts: Iterable[str] | Lexicon) -> Vocabulary:
        if isinstance(texts, Lexicon):
            return PhraseVocabulary(texts)
        return Vocabulary(sorted({word for text in texts for word in words(text)}))

    @staticmethod
    def load(folder: Path) -> Vocabulary:
        stored = read_json(folder / _FILE)
        return PhraseVocabulary(Lexicon(**stored)) if isinstance(stored, dict) else Vocabulary(stored)

    def save(self, folder: Path) -> None:
        write_json(folder / _FILE, self.known)

    def export(self, folder: Path) -> None:
        self.save(folder)
        write_json(folder / "tokens.json", self._numbers)  # For those who use the graphs without tirg.

    @property
    def example(self) -> str:
        return next(iter(self.known), "")

    def extended(self, texts: Iterable[str] | Lexicon) -> Iterable[str] | Lexicon:
        """What `of` takes to know this vocabulary's words beside those of the texts."""
        if isinstance(texts, Lexicon):
            return texts.after(Lexicon.of_words(self.known))
        return [*texts, *self.known]

    def __len__(self) -> int:
        return len(self.known) + 1

    def __call__(self, texts: Sequence[str]) -> dict[str, Array]:
        """`input_ids`, (texts, tokens), padded at the end."""
        rows = [self.encode(text) for text in texts]
        longest = max(map(len, rows))
        return {"input_ids": np.array([row + [PADDING] * (longest - len(row)) for row in rows], np.int64)}

    def __deepcopy__(self, memo: object) -> Self:
        return self  # It never changes.

    def encode(self, text: str) -> list[int]:
        """At least one token."""
        return [self._numbers[word] for word in words(text) if word in self._numbers] or [PADDING]

    def can_read(self, text: str) -> bool:
        return self.encode(text) != [PADDING]

    def read(self, text: str) -> Reading:
        """What a person typed, in known words."""
        return self._reader.read(text)

    @cached_property
    def _reader(self) -> Reader:
        return Reader(Lexicon.of_words(self.known))


class PhraseVocabulary(Vocabulary):
    """A token for each of a table's values, however many words it has, and one for all unknown words."""

    describes_images = True

    def __init__(self, lexicon: Lexicon) -> None:
        super().__init__([*lexicon.terms, *lexicon.grammar, ""])
        self._lexicon, self._phrases = lexicon, Phrases(self.known)

    def save(self, folder: Path) -> None:
        write_json(folder / _FILE, self._lexicon._asdict())

    def extended(self, texts: Iterable[str] | Lexicon) -> Iterable[str] | Lexicon:
        return texts.after(self._lexicon) if isinstance(texts, Lexicon) else super().extended(texts)

    def encode(self, text: str) -> list[int]:
        return [self._numbers[phrase or ""] for phrase in self._phrases.split(text)] or [PADDING]

    @cached_property
    def _reader(self) -> Reader:
        return Reader(self._lexicon)
