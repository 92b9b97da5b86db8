import itertools
from collections import Counter

import numpy as np
import pytest

from tirg.classical.hashing.matching import Matches, matching_blocks, shared_boxes
from tirg.classical.hashing.sketches import EMPTY, MinHash, Sketcher, between, within
from tirg.classical.hashing.vocabulary import LocalFeatures


def points(words, rng):
    signatures = rng.integers(2**64, size=(len(words), 2), dtype=np.uint64)
    return LocalFeatures(np.array(words, int), signatures, rng.random((len(words), 3)), 1.0)


@pytest.mark.parametrize("shared", [0, 20, 60, 100])
def test_min_hashes_collide_at_the_jaccard_similarity_and_sketches_at_its_square(shared):
    rng = np.random.default_rng(shared)
    a, b = np.r_[:100, :30], np.r_[100 - shared : 200 - shared]
    jaccard, hashes = shared / (200 - shared), MinHash(1000, 4000, 0)
    assert (hashes(a) == hashes(b)).mean() == pytest.approx(jaccard, abs=0.025)
    keys = [Sketcher(1000, 4000, 1, 0)(points(words, rng))[0, :, 0] for words in (a, b)]
    assert (keys[0] == keys[1]).mean() == pytest.approx(jaccard**2, abs=0.02)


def test_hash_tables_give_the_collisions_that_all_pairs_would():
    rng, sketcher = np.random.default_rng(0), Sketcher(12, 40, 2, 0)
    sketches = np.stack(
        [sketcher(points(rng.integers(12, size=size), rng)) for size in (0, 1, 9, 14, 20, 20)]
    )
    blocks, expected = sketches.reshape(24, -1, 3), Counter()
    for a, b, table in itertools.product(range(24), range(24), range(sketcher.tables)):
        if blocks[a, table, 0] == blocks[b, table, 0] != EMPTY:
            bits = (
                int(x ^ y) % 2**64 for x, y in zip(blocks[a, table, 1:], blocks[b, table, 1:], strict=True)
            )
            expected[a, b, max(map(int.bit_count, bits))] += 1

    def counted(collisions):
        return Counter(
            row for part in collisions for row in zip(*(column.tolist() for column in part), strict=True)
        )

    assert counted(between(sketches, sketches)) == expected
    assert (
        counted(within(np.moveaxis(sketches, 2, 0)))
        == {key: n for key, n in expected.items() if key[0] // 4 < key[1] // 4}
        != {}
    )


def test_collisions_grow_linearly_when_every_image_is_alike():
    sketches = np.zeros((3000, 1, 2, 3), np.int64)
    assert 2 * 2999 <= sum(len(part.first) for part in within(np.moveaxis(sketches, 2, 0))) <= 2 * 12 * 3000


def test_neighbours_that_match_one_block_are_merged():
    # In a 3 × 3 grid, 0 and 1 are neighbours; 2 and 3 are not; 7 is a neighbour of 8, but below T2.
    weak = Matches(
        np.array([0, 1, 2, 3, 7, 8]), np.array([9, 9, 13, 13, 17, 17]), np.array([2, 2, 2, 2, 0.9, 2.5])
    )
    assert matching_blocks(weak, 3, low=1, high=3).first.tolist() == [0, 1]


def test_the_blocks_that_match_most_often_locate_the_object():
    pairs = [(9 * a + 4 + n, 9 * b + 4 + n) for a, b in itertools.combinations(range(4), 2) for n in (0, 1)]
    first, second = np.array([*pairs, (0, 9)]).T
    boxes = shared_boxes(Matches(first, second, np.ones(len(first))), 3, 4)
    np.testing.assert_allclose(boxes, [[1 / 3, 1 / 3, 1, 2 / 3]] * 4)
