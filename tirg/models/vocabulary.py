"""From a text to words, and from words to numbers."""

import unicodedata
from collections.abc import Iterable
from functools import lru_cache

UNKNOWN = 0
_APOSTROPHES = "'’‘ʼ`´"


@lru_cache(maxsize=2**16)
def words(text: str) -> tuple[str, ...]:
    """The words of a text, whatever its case, punctuation and Unicode form.

    `Navy-Blue` gives `navy` and `blue`; `women’s` gives `womens`; `&` gives `and`.
    """
    kept = []
    for character in text.replace("&", " and "):
        category = unicodedata.category(character)
        if character not in _APOSTROPHES and category != "Cf":  # Cf: soft hyphens and other invisibles.
            kept.append(character if category[0] in "LMN" else " ")
    return tuple(unicodedata.normalize("NFKC", "".join(kept)).casefold().split())


class Vocabulary:
    def __init__(self, known: list[str]) -> None:
        self.known = known
        self._numbers = {word: number for number, word in enumerate(known, UNKNOWN + 1)}

    @classmethod
    def of(cls, texts: Iterable[str]) -> "Vocabulary":
        return cls(sorted({word for text in texts for word in words(text)}))

    def __len__(self) -> int:
        return len(self.known) + 1

    def encode(self, text: str) -> list[int]:
        """At least one number: a text without words reads as one unknown word."""
        return [self._numbers.get(word, UNKNOWN) for word in words(text)] or [UNKNOWN]
