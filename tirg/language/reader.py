"""Rewrites a text in the words that a model knows: plurals, hyphens, synonyms and spelling."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property, lru_cache, partial
from typing import NamedTuple

from rapidfuzz import process
from rapidfuzz.distance import OSA

from tirg.core.text import words
from tirg.language import english
from tirg.language.phrases import Phrases, is_sign, pieces
from tirg.language.reading import Reading

_LONGEST_SYNONYM = 4  # Pieces.
_MAX_ALTERNATIVES = 3
_SHORTEST_TYPO, _SHORTEST_REAL_TYPO, _SHORTEST_SYNONYM_TYPO, _SHORTEST_DOUBLE_TYPO = 3, 4, 6, 7  # Letters.


class Lexicon(NamedTuple):
    """The words that a model knows."""

    terms: list[str]
    """The words and phrases that carry meaning, the commonest first."""
    grammar: list[str]
    """The other words."""
    synonyms: dict[str, str]
    """A shop's own words, each with the known text that it stands for."""

    @classmethod
    def of_words(cls, known: Sequence[str]) -> Lexicon:
        """For a model that was trained on free text, where any but a function word may carry meaning."""
        grammar = [word for word in known if word in english.FUNCTION_WORDS]
        return cls([word for word in known if word not in english.FUNCTION_WORDS], grammar, {})

    def after(self, earlier: Lexicon) -> Lexicon:
        """With the words that only an earlier model knows."""
        terms = dict.fromkeys([*self.terms, *earlier.terms])
        grammar = sorted({*self.grammar, *earlier.grammar} - terms.keys())
        return Lexicon(list(terms), grammar, earlier.synonyms | self.synonyms)


class _Span(NamedTuple):
    typed: str
    known: str | None
    rewritten: bool = False


class Reader:
    def __init__(self, lexicon: Lexicon, open_vocabulary: bool = False) -> None:
        """With an `open_vocabulary` the model knows other words too, so a real word is never a typo."""
        self._open_vocabulary = open_vocabulary
        self._lexicon = terms, grammar, synonyms = lexicon
        self._terms, self._grammar, self._own = dict.fromkeys(terms), dict.fromkeys(grammar), synonyms
        self._known, self._own_phrases = Phrases([*terms, *self._grammar]), Phrases(synonyms)
        self._by_key = {_key(term): term for term in reversed(terms)}
        self._own_by_key = {_key(phrase): meaning for phrase, meaning in synonyms.items()}
        self._keys_by_length: dict[int, list[str]] = defaultdict(list)
        for term in terms:
            self._keys_by_length[len(words(term))].append(_key(term))
        self._has_phrases = max(self._keys_by_length, default=0) > 1
        self._meaning = lru_cache(2**12)(self._find_meaning)
        self._nearest = lru_cache(2**12)(self._find_nearest)

    def __reduce__(self) -> tuple[type, tuple[Lexicon, bool]]:
        return Reader, (self._lexicon, self._open_vocabulary)  # Its caches cannot be pickled.

    def read(self, text: str) -> Reading:
        typed = pieces(text)
        spans = list(self._spans(typed, typed))
        unknown = {span.typed for span in spans if span.known is None}
        if corrections := self._corrections(unknown, self._open_vocabulary or self._means_something(spans)):
            spans = list(self._spans(typed, [corrections.get(piece, piece) for piece in typed]))
        ignored = list(dict.fromkeys(span.typed for span in spans if span.known is None))
        if not self._means_something(spans):
            return Reading("", ignored=ignored, nothing_left=bool(text.strip()))
        read_as = {span.typed: span.known for span in spans if span.known and span.rewritten}
        return Reading(" ".join(span.known or span.typed for span in spans), read_as, ignored)

    def _means_something(self, spans: list[_Span]) -> bool:
        return any(p in self._terms for span in spans for p in self._known.split(span.known or ""))

    def _spans(self, typed: Sequence[str], parts: Sequence[str]) -> Iterator[_Span]:
        """`parts` are the typed pieces after spelling correction."""
        start = 0
        while start < len(parts):
            known, end, rewritten = self._match(parts, start)
            if known is not None or not is_sign(parts[start]):
                shown = " ".join(typed[start:end]).replace(" - ", "-")
                yield _Span(shown, known, rewritten or list(typed[start:end]) != list(parts[start:end]))
            start = end

    def _match(self, parts: Sequence[str], start: int) -> tuple[str | None, int, bool]:
        """The longest match at `start`, where it ends, and whether it differs from what stands there."""
        exact, exact_end = self._known.match(parts, start)
        own, own_end = self._own_phrases.match(parts, start)
        if own is not None and own_end >= exact_end:
            return self._own[own], own_end, True
        for end in range(min(len(parts), start + _LONGEST_SYNONYM), exact_end, -1):
            if is_sign(parts[start]) or is_sign(parts[end - 1]):
                continue
            if meaning := self._meaning(tuple(part for part in parts[start:end] if not is_sign(part))):
                return meaning, end, True
        return exact, max(exact_end, start + 1), False

    def _find_meaning(self, phrase: tuple[str, ...]) -> str | None:
        key = "".join(phrase)
        if key in english.FUNCTION_WORDS or key in english.DESCRIPTIVE_WORDS:
            return None
        if not self._has_phrases and all(word in self._terms or word in self._grammar for word in phrase):
            return None  # The model was trained on such words as they stand.
        if {phrase[0], phrase[-1]} & english.FUNCTION_WORDS and key not in english.thesaurus():
            return None  # Or "for mal" would be read as "formal".
        return next(filter(None, self._candidates(key, len(phrase))), None)

    def _candidates(self, key: str, length: int) -> Iterator[str | None]:
        """What a phrase of `length` words may mean, from the surest guess to the loosest."""
        names = english.synonyms(key)
        yield from map(self._own_by_key.get, english.forms(key))
        yield from map(self._term, [key, *names])
        yield from map(self._kinds, [key, *names[:1]])
        for name in english.near_things(key):
            yield from map(self._term, [name, *english.synonyms(_key(name))])
            yield self._kinds(name)
        if length > 1 and len(key) >= _SHORTEST_DOUBLE_TYPO:  # A slip that makes a real word: "dark bed".
            keys = self._keys_by_length.get(length, [])
            if found := process.extractOne(key, keys, scorer=OSA.distance, score_cutoff=1):
                yield self._by_key[found[0]]

    def _term(self, name: str) -> str | None:
        """The term that is this name, apart from spaces, hyphens and number."""
        if not self._has_phrases and all(word in self._terms for word in name.split()):
            return name
        return next(filter(None, map(self._by_key.get, english.forms(_key(name)))), None)

    def _kinds(self, name: str) -> str | None:
        """The terms that are kinds of it: `shoes` gives `casual shoes or sports shoes`."""
        kinds = [term for form in english.forms(_key(name)) for term in self._by_head.get(form, ())]
        if len(kinds) == 1 and not english.synonyms(_key(name)):
            return None  # One term is too little to show that the word names a product: "night suits".
        return " or ".join(list(dict.fromkeys(kinds))[:_MAX_ALTERNATIVES])

    @cached_property
    def _by_head(self) -> dict[str, list[str]]:
        """Terms by the last word of each alternative in them, as in `leggings/tights`."""
        terms = defaultdict(list)
        for term in self._terms:
            for alternative in term.replace(" and ", "/").replace("&", "/").split("/"):
                for head in words(alternative)[-1:]:
                    if english.DESCRIPTIVE_WORDS.isdisjoint(english.forms(head)):
                        terms[head].append(term)
        return terms

    def _corrections(self, unknown: set[str], has_meaning: bool) -> dict[str, str]:
        """A real word is taken for a typo only if the text would otherwise ask for nothing."""
        last_resort = not has_meaning and len(unknown - english.FUNCTION_WORDS) == 1
        return {
            word: nearest
            for word in unknown
            if (nearest := self._nearest(word))
            if not english.is_english(word) or (last_resort and self._could_be_slip(word, nearest))
        }

    def _could_be_slip(self, word: str, nearest: str) -> bool:
        is_near = len(word) >= _SHORTEST_REAL_TYPO and OSA.distance(word, nearest) == 1
        return is_near and nearest in self._terms

    def _find_nearest(self, word: str) -> str | None:
        listed = word in english.FUNCTION_WORDS or word in english.DESCRIPTIVE_WORDS or english.synonyms(word)
        if listed or len(word) < _SHORTEST_TYPO or not word.isalpha() or word in self._spellings:
            return None
        searches = [(self._spellings, 1)]
        if len(word) >= _SHORTEST_SYNONYM_TYPO:
            searches.append((list(english.thesaurus()), 1))
        if len(word) >= _SHORTEST_DOUBLE_TYPO:
            searches.append(([known for known in self._spellings if known[:1] == word[0]], 2))
        for choices, most in searches:
            if found := process.extract(word, choices, scorer=OSA.distance, score_cutoff=most):
                return min((known for known, _, _ in found), key=partial(_slip_rank, word))
        return None

    @cached_property
    def _spellings(self) -> list[str]:
        """What a typo may be corrected to, the likeliest first."""
        own = [word for phrase in (*self._terms, *self._own) for word in words(phrase)]
        singulars = [form for word in own for form in english.forms(word) if len(form) < len(word)]
        others = [*self._grammar, *sorted(english.DESCRIPTIVE_WORDS)]
        return list(dict.fromkeys([*own, *self._by_key, *singulars, *others]))


def _slip_rank(typed: str, known: str) -> tuple[bool, bool]:
    """Swapped letters are the likeliest slip, then a missing or extra letter, then a wrong one."""
    return sorted(known) != sorted(typed), len(known) == len(typed)


def _key(phrase: str) -> str:
    return "".join(words(phrase))
