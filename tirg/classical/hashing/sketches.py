"""min-Hash sketches, and their collisions in hash tables."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from tirg.classical.arrays import ranges
from tirg.classical.hashing.vocabulary import LocalFeatures
from tirg.types import Array

EMPTY = 2**63 - 1
"""The key of a block without features. It never collides."""
_NEIGHBOURS = 12
_CHUNK_COLLISIONS = 2**21
_BLOOM_MASK = 2**20 - 1


class MinHash:
    """Each hash function is a random permutation of the visual words, and returns a set's first word."""

    def __init__(self, words: int, functions: int, seed: int) -> None:
        orders = np.random.default_rng(seed).permuted(np.tile(np.arange(words), (functions, 1)), axis=1)
        self._orders, self._starts = orders.astype(np.int16).ravel(), words * np.arange(functions)
        self._ranks = np.ascontiguousarray(orders.argsort(1).T, np.int16)  # int16 fits in the CPU cache.

    def __call__(self, words: Array, starts: Array | None = None) -> Array:
        """The min-hash under each function. With `starts`, a row for each segment of `words`."""
        ranks = self._ranks.take(words, 0)
        first = ranks.min(0) if starts is None else np.minimum.reduceat(ranks, starts)
        return self._orders.take(self._starts + first)


class Sketcher:
    """A sketch is a pair of min-hashes. An image's sketches are divided among its side × side blocks."""

    def __init__(self, words: int, sketches: int, side: int, seed: int) -> None:
        self.words, self.side, self.tables = words, side, max(1, sketches // side**2)
        self.dtype = np.dtype((np.int64, (side**2, self.tables, 3)))
        self._hash = MinHash(words, 2 * self.tables, seed)

    def __call__(self, points: LocalFeatures) -> Array:
        """int64 (blocks, tables, 3): the key, and half of each of the two chosen features' signatures."""
        sketches = np.full(self.dtype.shape, EMPTY)
        if not len(points.words):
            return sketches
        if self.side == 1:
            blocks = filled = np.zeros(1, int)
            words = self._hash(points.words)[None]
        else:
            fractions = points.places[:, :2] / [points.aspect, 1]
            x, y = (fractions * self.side).astype(int).clip(0, self.side - 1).T
            order = np.argsort(blocks := y * self.side + x)
            filled, starts = np.unique(blocks[order], return_index=True)
            words = self._hash(points.words[order], starts)
        # If several features of a block have the same word, use the strongest.
        features = np.full(self.side**2 * self.words, len(points.words))
        np.minimum.at(features, blocks * self.words + points.words, np.arange(len(points.words)))
        chosen = features.take(filled[:, None] * self.words + words)
        first, second, signatures = words[:, ::2], words[:, 1::2], points.signatures.view(np.int64)
        keys = (np.arange(self.tables) * self.words + first) * self.words + second
        # Otherwise one chance match of a block with a single feature would collide in every table.
        keys = keys if self.side == 1 else np.where(first == second, EMPTY, keys)
        halves = signatures[:, 0].take(chosen[:, ::2]), signatures[:, 1].take(chosen[:, 1::2])
        sketches[filled] = np.stack([keys, *halves], 2)
        return sketches


class Collisions(NamedTuple):
    """Pairs of equal sketches."""

    first: Array
    """Block indices, counted over all images."""
    second: Array
    distances: Array
    """The larger of the two Hamming distances between the hashed features, out of 64."""


def within(tables: Iterable[Array]) -> Iterator[Collisions]:
    """The collisions in each hash table, which is (images, blocks, 3), a bounded number at a time.

    A bucket is sorted by signature, and a sketch is paired only with the next few. This keeps the work
    linear when thousands of images look alike, and a large group of copies stays connected.
    """
    for table in tables:
        entries, blocks = table.reshape(-1, 3), table.shape[1]
        (filled,) = np.nonzero(entries[:, 0] != EMPTY)
        order = filled[np.lexsort(entries[filled, :2].T[::-1])]
        keys = entries[order, 0]
        for at in np.array_split(np.arange(len(order)), 1 + len(order) * _NEIGHBOURS // _CHUNK_COLLISIONS):
            counts = np.minimum(np.searchsorted(keys, keys[at], "right") - at - 1, _NEIGHBOURS)
            first, second = np.sort([np.repeat(order[at], counts), order[ranges(at + 1, counts)]], 0)
            across_images = first // blocks != second // blocks
            first, second = first[across_images], second[across_images]
            yield Collisions(first, second, _distances(entries[first], entries[second]))


def between(queries: Array, gallery: Array) -> Iterator[Collisions]:
    """All collisions of query and gallery sketches, in chunks that never split a gallery image."""
    query_entries, tables = queries.reshape(-1, 3), queries.shape[2]
    order = np.argsort(query_entries[:, 0], kind="stable")
    keys, starts, sizes = np.unique(query_entries[order, 0], return_index=True, return_counts=True)
    sizes[keys == EMPTY] = 0
    bloom = np.zeros(_BLOOM_MASK + 1, bool)  # A Bloom filter avoids most binary searches.
    bloom[keys[sizes > 0] & _BLOOM_MASK] = True
    per_image, done, step = gallery[0, ..., 0].size, 0, 16
    while done < len(gallery):
        entries = gallery[done : done + step].reshape(-1, 3)
        (candidates,) = np.nonzero(bloom.take(entries[:, 0] & _BLOOM_MASK))
        buckets = np.searchsorted(keys, entries[candidates, 0]).clip(max=len(keys) - 1)
        counts = sizes[buckets] * (keys[buckets] == entries[candidates, 0])
        first, second = order[ranges(starts[buckets], counts)], np.repeat(candidates, counts)
        distances = _distances(query_entries[first], entries[second])
        yield Collisions(first // tables, (second + done * per_image) // tables, distances)
        done, step = done + step, int(np.clip(step * _CHUNK_COLLISIONS // (len(first) + 1), 1, 1024))


def _distances(a: Array, b: Array) -> Array:
    return np.asarray(np.bitwise_count((a[:, 1:] ^ b[:, 1:]).view(np.uint64)).max(1, initial=0))
