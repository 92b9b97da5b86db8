"""From a text to words, and from words to numbers."""

import unicodedata
from collections.abc import Iterable
from functools import lru_cache

PADDING = 0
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
        self._numbers = {word: number for number, word in enumerate(known, PADDING + 1)}

    @classmethod
    def of(cls, texts: Iterable[str]) -> "Vocabulary":
        return cls(sorted({word for text in texts for word in words(text)}))

    def __len__(self) -> int:
        return len(self.known) + 1

    def encode(self, text: str) -> list[int]:
        """At least one number. Unknown words are left out: training never met one."""
        return [self._numbers[word] for word in words(text) if word in self._numbers] or [PADDING]

    def unknown(self, text: str) -> list[str]:
        return [word for word in dict.fromkeys(words(text)) if word not in self._numbers]
