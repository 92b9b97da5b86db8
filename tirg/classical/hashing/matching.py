"""Scores pairs of images from their sketch collisions, and localises their common region."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from tirg.classical.hashing.sketches import Collisions
from tirg.storage.spill import Spill
from tirg.types import Array

_MAX_HAMMING, _SIGMA = 20, 12.0  # Of 64 bits. Unrelated features of one visual word differ in about 24.
_VOTING_ROUNDS = 2


class Matches(NamedTuple):
    """Scored pairs of blocks, or of images."""

    first: Array
    second: Array
    scores: Array

    def keep(self, wanted: Array) -> Matches:
        return Matches(*(column[wanted] for column in self))


def _sum_by_pair(first: Array, second: Array, scores: Array) -> Matches:
    order = np.argsort(pairs := _pair_keys(first, second), kind="stable")
    pairs.sort()
    (starts,) = np.nonzero(np.r_[True, pairs[1:] != pairs[:-1]][: len(pairs)])
    return Matches(first[order[starts]], second[order[starts]], np.add.reduceat(scores[order], starts))


def _pair_keys(first: Array, second: Array) -> Array:
    return first.astype(np.int64) << 32 | second


def score_collisions(collisions: Collisions, by_similarity: bool) -> Matches:
    """min-Hash scores a collision as 1, and sim-min-Hash by the similarity of the hashed features."""
    first, second, distances = collisions  # There may be tens of millions, so use 32-bit types.
    matches = Matches(first.astype(np.int32), second.astype(np.int32), distances.astype(np.float32))
    if not by_similarity:
        return matches._replace(scores=np.ones_like(matches.scores))
    matches = matches.keep(distances <= _MAX_HAMMING)
    return matches._replace(scores=np.exp(-((matches.scores / _SIGMA) ** 2)))


def matching_blocks(matches: Matches, side: int, low: float, high: float) -> Matches:
    """Merge neighbours whose scores with one block reach `low` (T2); keep sums that reach `high` (T1)."""
    blocks = _sum_by_pair(*matches)
    return blocks if side == 1 else _merge_neighbours(blocks.keep(blocks.scores >= low), side, high)


def sharded(parts: Iterable[Matches], side: int, shards: int) -> Iterator[Matches]:
    """The same matches, regrouped on disk so that all those of a pair of images are in one shard."""
    with Spill[Matches]() as spill:
        for part in parts:
            numbers = part.first // side**2 % shards
            ends = np.bincount(numbers, minlength=shards).cumsum()
            for shard, rows in enumerate(np.split(np.argsort(numbers, kind="stable"), ends[:-1])):
                spill.append(shard, part.keep(rows))
        yield from (concatenate(spill[shard]) for shard in range(shards))


def concatenate(parts: Iterable[Matches]) -> Matches:
    return Matches(*map(np.concatenate, zip(*parts, strict=True)))


def _merge_neighbours(blocks: Matches, side: int, high: float) -> Matches:
    pairs, merged = _pair_keys(blocks.first, blocks.second), blocks.scores.copy()
    for numbers, unit in ((blocks.first, 2**32), (blocks.second, 1)):
        row, column = np.divmod(numbers % side**2, side)
        for down, right in ((0, 1), (0, -1), (1, 0), (-1, 0)):
            inside = (row + down >= 0) & (row + down < side) & (column + right >= 0) & (column + right < side)
            wanted = pairs + (down * side + right) * unit
            at = np.searchsorted(pairs, wanted).clip(max=len(pairs) - 1)
            merged += blocks.scores[at] * (inside & (pairs[at] == wanted))
    return blocks.keep(merged >= high)


def image_pairs(blocks: Matches, side: int) -> Matches:
    return _sum_by_pair(blocks.first // side**2, blocks.second // side**2, blocks.scores)


def shared_boxes(blocks: Matches, side: int, images: int) -> Array:
    """(images, 4): the bounding box of each image's most often matched blocks.

    A second round of voting, among those blocks only, suppresses the background.
    """
    for _ in range(_VOTING_ROUNDS):
        matched = np.r_[blocks.first, blocks.second]
        votes = np.bincount(matched, minlength=images * side**2).reshape(images, -1)
        frequent = 2 * votes >= votes.max(1, keepdims=True)
        blocks = blocks.keep(frequent.ravel()[blocks.first] & frequent.ravel()[blocks.second])
    columns, rows = (frequent.reshape(-1, side, side).any(axis) for axis in (1, 2))
    left, top = columns.argmax(1), rows.argmax(1)
    right, bottom = side - columns[:, ::-1].argmax(1), side - rows[:, ::-1].argmax(1)
    return np.stack([left, top, right, bottom], 1) / side
