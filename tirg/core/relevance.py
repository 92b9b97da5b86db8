"""Which gallery images are candidates for each query, and which of those are right answers."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property

import numpy as np

from tirg.types import Array, Split

Rows = Array | slice | int
"""Indices of queries."""


class Relevance:
    """An image is relevant if it has one of the query's target labels. Images are gallery positions.

    Args:
        keeps_source: whether a query's source image is one of its candidates.
        facet: the part of a label that has to match. By default the whole label does.
    """

    def __init__(self, split: Split, keeps_source: bool, facet: Callable[[str], str] = str) -> None:
        items, queries, self._split, self._facet = split.items, split.queries, split, facet
        self._keeps_source, self._has_categories = keeps_source, any(query.category for query in queries)
        self._sources = np.array([-1 if keeps_source else split.positions[q.source] for q in queries], int)
        categories = [query.category for query in queries]
        names, self._category, sizes = np.unique(categories, return_inverse=True, return_counts=True)
        self._galleries = np.array([[not n or n in i.categories for i in items] for n in names.tolist()])
        self.weights: Array = 1 / sizes[self._category]
        """Each query's weight in a mean, such that every category counts equally."""

        labelled = defaultdict(list)
        for position, item in enumerate(items):
            labelled[facet(item.label)].append(position)
        # Queries with the same targets share one list, since a class may hold thousands of images.
        numbers: dict[tuple[int, frozenset[str]], int] = {}
        asked = zip(self._category.tolist(), (frozenset(map(facet, q.targets)) for q in queries), strict=True)
        self._list_of = np.array([numbers.setdefault(key, len(numbers)) for key in asked])
        lists = (np.array(sorted(p for t in targets for p in labelled[t]), int) for _, targets in numbers)
        self._lists = [own[self._galleries[c, own]] for own, (c, _) in zip(lists, numbers, strict=True)]
        self._pairs = np.concatenate([*(n * len(items) + own for n, own in enumerate(self._lists)), [-1]])

    @cached_property
    def of_first_targets(self) -> Relevance:
        """The same without each query's `other_targets`."""
        queries = [query._replace(other_targets=()) for query in self._split.queries]
        return Relevance(replace(self._split, queries=queries), self._keeps_source, self._facet)

    def answers(self, query: int) -> Array:
        """The relevant images that may be ranked for this query."""
        relevant = self.relevant(query)
        return np.asarray(relevant[relevant != self._sources[query]])

    def relevant(self, query: int) -> Array:
        """The images with one of this query's target labels."""
        return self._lists[self._list_of[query]]

    def hits(self, positions: Array, queries: Rows = slice(None)) -> Array:
        """Whether each of the ranked images, (queries, depth), is relevant."""
        pairs = self._list_of[queries, None] * self._galleries.shape[1] + positions
        return np.asarray((self._pairs[np.searchsorted(self._pairs[:-1], pairs)] == pairs) & (positions >= 0))

    def counts(self) -> Array:
        """The number of relevant candidates of each query."""
        sizes = np.array([len(own) for own in self._lists])
        return np.asarray(sizes[self._list_of] - self.hits(self._sources[:, None])[:, 0])

    def candidates(self, query: int) -> Array:
        """Whether each image may be ranked for this query."""
        return self.mask_excluded(np.ones(self._galleries.shape[1], bool), query, False)

    def mask_excluded(self, scores: Array, queries: Rows, fill: float = -np.inf) -> Array:
        """Fill in, in place, the scores of the source and of the images outside the query's category."""
        if self._has_categories:
            scores[~self._galleries[self._category[queries]]] = fill
        if not self._keeps_source:
            np.put_along_axis(scores, self._sources[queries, None], fill, -1)
        return scores
