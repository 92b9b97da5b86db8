"""Sketches, and the hash tables in which equal ones meet."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from tirg.classical.arrays import ranges
from tirg.classical.hashing.words import Points
from tirg.types import Array

EMPTY = 2**63 - 1
"""The key of a block without features. It meets nothing."""
MOST_FEATURES = 2**12
_NEIGHBOURS = 12
_MEETINGS_AT_ONCE = 2**21


class MinHash:
    """Each hash function orders the words at random, and picks the feature whose word comes first."""

    def __init__(self, words: int, functions: int, seed: int) -> None:
        ranks = np.random.default_rng(seed).permuted(
            np.tile(np.arange(words, dtype=np.int32), (functions, 1)), axis=1
        )
        self._ranks = np.ascontiguousarray(ranks.T) * MOST_FEATURES

    def __call__(self, words: Array, starts: Array | None = None) -> Array:
        """The chosen feature for each function. With `starts`, a row for each run of the words."""
        ranked = self._ranks[words]
        ranked += np.arange(len(words), dtype=np.int32)[:, None]  # So one minimum also tells whose it is.
        return (
            np.asarray(ranked.min(0) if starts is None else np.minimum.reduceat(ranked, starts))
            % MOST_FEATURES
        )


class Sketcher:
    """A sketch joins two min-hashes. An image's sketches are shared among its side × side blocks."""

    def __init__(self, words: int, sketches: int, side: int, seed: int) -> None:
        self.words, self.side, self.tables = words, side, max(1, sketches // side**2)
        self.dtype = np.dtype((np.int64, (side**2, self.tables, 3)))
        self._hash = MinHash(words, 2 * self.tables, seed)

    def __call__(self, points: Points) -> Array:
        """int64 (blocks, tables, 3): the key, and half of each of the two chosen features' signatures."""
        sketches = np.full(self.dtype.shape, EMPTY)
        if not len(points.words):
            return sketches
        x, y = (points.places[:, :2] / [points.aspect, 1] * self.side).astype(int).clip(0, self.side - 1).T
        order = np.argsort(blocks := y * self.side + x, kind="stable")
        filled, starts = np.unique(blocks[order], return_index=True)
        picked = self._hash(points.words[order], starts if self.side > 1 else None)
        chosen = order[picked].reshape(len(filled), -1, 2)
        words = points.words[chosen]
        sketches[filled, :, 0] = (np.arange(self.tables) * self.words + words[..., 0]) * self.words + words[
            ..., 1
        ]
        sketches[filled, :, 1:] = points.signatures[chosen, [0, 1]].view(np.int64)
        if self.side > 1:  # A block with one feature would otherwise match in all its tables by one chance.
            rows, tables = np.nonzero(chosen[..., 0] == chosen[..., 1])
            sketches[filled[rows], tables, 0] = EMPTY
        return sketches


class Meetings(NamedTuple):
    """Pairs of equal sketches."""

    first: Array
    """A block, numbered over all images."""
    second: Array
    distances: Array
    """Between the chosen features: the larger of the two Hamming distances, out of 64."""


def within(sketches: Array) -> Iterator[Meetings]:
    """Among (images, blocks, tables, 3), a table at a time.

    A bucket is ordered by signature, and a sketch meets only the next few in it. That keeps the work
    linear when thousands of photos look alike, and still joins a crowd of copies through neighbours.
    """
    for table in range(sketches.shape[2]):
        entries = sketches[:, :, table].reshape(-1, 3)
        (filled,) = np.nonzero(entries[:, 0] != EMPTY)
        order = filled[np.lexsort(entries[filled, :2].T[::-1])]
        keys, after = entries[order, 0], np.arange(1, len(order) + 1)
        counts = np.minimum(np.searchsorted(keys, keys, "right") - after, _NEIGHBOURS)
        first, second = np.sort([np.repeat(order, counts), order[ranges(after, counts)]], 0)
        apart = first // sketches.shape[1] != second // sketches.shape[1]
        yield Meetings(first[apart], second[apart], _distances(entries[first[apart]], entries[second[apart]]))


def between(queries: Array, gallery: Array) -> Iterator[Meetings]:
    """Every meeting of a query's sketch with a gallery image's. One item holds all of an image's."""
    asked, tables = queries.reshape(-1, 3), queries.shape[2]
    order = np.argsort(asked[:, 0], kind="stable")
    keys, starts, sizes = np.unique(asked[order, 0], return_index=True, return_counts=True)
    each, done, step = gallery[0, ..., 0].size, 0, 16
    while done < len(gallery):
        entries = gallery[done : done + step].reshape(-1, 3)
        buckets = np.searchsorted(keys, entries[:, 0]).clip(max=len(keys) - 1)
        counts = sizes[buckets] * ((keys[buckets] == entries[:, 0]) & (entries[:, 0] != EMPTY))
        first, second = order[ranges(starts[buckets], counts)], np.repeat(np.arange(len(entries)), counts)
        yield Meetings(
            first // tables, (second + done * each) // tables, _distances(asked[first], entries[second])
        )
        done, step = done + step, int(np.clip(step * _MEETINGS_AT_ONCE // (len(first) + 1), 1, 1024))


def _distances(a: Array, b: Array) -> Array:
    return np.asarray(np.bitwise_count((a[:, 1:] ^ b[:, 1:]).view(np.uint64)).max(1, initial=0))
