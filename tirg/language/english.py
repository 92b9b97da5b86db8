"""What the text reader knows of English. The word lists are model-written."""

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from importlib.resources import files
from typing import TYPE_CHECKING

from PIL import ImageColor

from tirg.core.text import words

if TYPE_CHECKING:
    from spellchecker import SpellChecker


def _listed(text: str) -> frozenset[str]:
    return frozenset(text.split())


FUNCTION_WORDS = _listed(
    """
    a also an and another any anything are as at be but by can change could do does doesnt dont except find
    for from get give got has have i id if im in instead into is isnt it its just less like looking make me
    more my need neither no non nor not of on one ones only or other please prefer rather replace same show
    similar so some something swap switch than thanks that the them these they this those to too turn version
    very want was what which with without would you your
    """
)
"""They shape a request, and ask for nothing by themselves."""

DESCRIPTIVE_WORDS = _listed(
    """
    back band body bold bottom bow bright button buttons chest collar color colour cover cut dark darker
    design fit flag flat front graphic heart high hood image lace lettering light lighter line lines logo
    long longer look low neck neckline pale pattern picture pocket pockets print revealing set shade sheer
    shiny shirred short shorter shoulder side sleeve sleeved sleeves soft star strap straps style text thick
    thin tight tighter trim waist wear wide words wrap zip
    """
)
"""They describe a detail, so none is taken for a product that it resembles: `short` is not `shorts`."""

_ENDINGS = (
    (r"ies$", "y"),
    (r"ves$", "f"),
    (r"ves$", "fe"),
    (r"(s|x|z|ch|sh)es$", r"\1"),
    (r"(?<!s)s$", ""),
    (r"(?<!s)$", "s"),
    (r"(s|x|z|ch|sh)$", r"\1es"),
    (r"y$", "ies"),
    (r"fe?$", "ves"),
)
_INFLECTIONS = [(re.compile(ending), other) for ending, other in _ENDINGS]
_SHORTEST_NOUN = 3
_RARE = 200  # Uses in the dictionary's corpus. A rarer word, such as "blu", is more often a typo.


def forms(word: str) -> list[str]:
    """The word, and what its singular or plural could be."""
    others = (ending.sub(other, word, 1) for ending, other in _INFLECTIONS if ending.search(word))
    return [word, *(form for form in others if min(len(form), len(word)) >= _SHORTEST_NOUN)]


def is_english(word: str) -> bool:
    return _dictionary()[word] > _RARE


def names_a_colour(text: str) -> bool:
    return not ImageColor.colormap.keys().isdisjoint(words(text))


def synonyms(key: str) -> list[str]:
    """The names of the thing that `key` names. A key is a phrase without its spaces."""
    return [name for names, _ in _entries(key) for name in names]


def near_things(key: str) -> list[str]:
    """What to offer in its place, best first."""
    return [name for _, names in _entries(key) for name in names]


@cache
def thesaurus() -> dict[str, list[tuple[list[str], list[str]]]]:
    """For each key, the lines that list it: their names, and their near things."""
    entries = defaultdict(list)
    for line in files(__package__).joinpath("thesaurus.txt").read_text("utf-8").splitlines():
        if line and not line.startswith("#"):
            names, _, near = line.partition(" > ")
            entry = names.split(", "), near.split(", ") if near else []
            for name in entry[0]:
                entries[name.replace(" ", "")].append(entry)
    return dict(entries)


def _entries(key: str) -> Iterator[tuple[list[str], list[str]]]:
    return (entry for form in forms(key) for entry in thesaurus().get(form, ()))


@cache
def _dictionary() -> SpellChecker:
    """It takes 0.15 s to load, so it waits for the first word that may be a typo."""
    from spellchecker import SpellChecker

    return SpellChecker()
