"""Parses Boolean queries such as `(bus OR car) AND NOT person`, and scores them from probabilities."""

import re
from dataclasses import dataclass
from itertools import takewhile
from typing import NoReturn

import torch
from torch import Tensor

from tirg.core.errors import TirgError, suggest
from tirg.core.text import words
from tirg.retrievers.concepts.lexicon import Lexicon

MAX_DEPTH = 50
_TOKEN = re.compile(r'[()!]|-(?=\S)|["“”][^"“”]*["“”]|[^\s()]+')
_ALIASES = {"&": "AND", "&&": "AND", "|": "OR", "||": "OR", "!": "NOT", "-": "NOT"}
_SYNTAX = ("AND", "OR", "NOT", "(", ")", "")


@dataclass(frozen=True)
class Expression:
    operator: str
    parts: tuple[Expression | int, ...]
    """Concept indices and subexpressions."""

    def probability(self, table: Tensor) -> Tensor:
        """Each image's probability, assuming independent concepts: AND is a product, and OR a noisy-or."""
        p = torch.stack([table[:, x] if isinstance(x, int) else x.probability(table) for x in self.parts])
        if self.operator == "OR":
            return -torch.log1p(-p).sum(0).expm1()
        return p.prod(0) if self.operator == "AND" else 1 - p[0]

    def wanted(self, negated: bool = False) -> list[int]:
        """The concepts whose presence raises the probability."""
        negated ^= self.operator == "NOT"
        found = ([x] * (not negated) if isinstance(x, int) else x.wanted(negated) for x in self.parts)
        return [concept for concepts in found for concept in concepts]


def parse(text: str, lexicon: Lexicon) -> Expression:
    """Precedence is NOT, then AND, then OR. Operators ignore case, and adjacent terms imply AND."""
    parser = _Parser(text, lexicon)
    expression = parser.disjunction(0, until="", expected="AND, OR or the end")
    return expression if isinstance(expression, Expression) else Expression("AND", (expression,))


class _Parser:
    def __init__(self, text: str, lexicon: Lexicon) -> None:
        self._lexicon = lexicon
        tokens = [(m.start(), _ALIASES.get(m[0], m[0])) for m in _TOKEN.finditer(text)]
        self._stack = [(len(text), ""), *reversed(tokens)]

    def disjunction(self, depth: int, until: str, expected: str) -> Expression | int:
        parts = [self._conjunction(depth)]
        while self._accept("OR"):
            parts.append(self._conjunction(depth))
        if not self._accept(until):
            self._fail(expected)
        return _combine("OR", parts)

    def _conjunction(self, depth: int) -> Expression | int:
        parts = [self._term(depth)]
        while self._accept("AND") or self._peek() not in ("OR", ")", ""):
            parts.append(self._term(depth))
        return _combine("AND", parts)

    def _term(self, depth: int) -> Expression | int:
        if depth > MAX_DEPTH:
            raise TirgError(f"The expression is nested more than {MAX_DEPTH} deep. Simplify it.")
        if self._accept("NOT"):
            return Expression("NOT", (self._term(depth + 1),))
        if self._accept("("):
            return self.disjunction(depth + 1, until=")", expected="a closing bracket")
        return self._concept()

    def _concept(self) -> int:
        """Consume the longest name that matches: `navy blue` rather than `navy`."""
        ahead = (() if token.upper() in _SYNTAX else words(token) for _, token in reversed(self._stack))
        if not (text := [word for token in takewhile(bool, ahead) for word in token]):
            self._fail("a concept")
        first = next(self._lexicon.read(text))
        needed = len(words(self._lexicon.names[first])) if isinstance(first, int) else 0
        position, token = self._stack[-1]
        while needed > 0:
            needed -= len(words(self._stack.pop()[1]))
        if isinstance(first, str) or needed:
            hint = suggest(token, self._lexicon.names, most=3)
            raise TirgError(f"{token} (character {position + 1}) matches no concept of this model. {hint}")
        return first

    def _peek(self) -> str:
        return self._stack[-1][1].upper()

    def _accept(self, token: str) -> bool:
        return self._peek() == token and bool(self._stack.pop())

    def _fail(self, expected: str) -> NoReturn:
        position, token = self._stack[-1]
        raise TirgError(f"Expected {expected} at character {position + 1}, but found {token or 'the end'}.")


def _combine(operator: str, parts: list[Expression | int]) -> Expression | int:
    return Expression(operator, tuple(parts)) if len(parts) > 1 else parts[0]
