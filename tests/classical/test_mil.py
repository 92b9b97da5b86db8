from collections import Counter

import numpy as np
import pytest
from scipy.sparse import csr_array

from tirg.classical.mil.bags import Bags
from tirg.classical.mil.methods import METHODS, Collection, spectral_clusters
from tirg.classical.mil.pyramid import LEVELS, Grids, Pyramids, gram
from tirg.classical.options import MilOptions


def slow_match(a, b, grids):
    total = 0
    for pyramid in range(len(grids.axes)):
        before = 0
        for level in range(LEVELS):
            ours, theirs = (Counter(map(tuple, grids.bins(bag, pyramid) // 2**level)) for bag in (a, b))
            matches = (ours & theirs).total()
            total, before = total + (matches - before) / 2**level, matches
    return total / len(grids.axes) / np.sqrt(max(1, len(a)) * max(1, len(b)))


def test_the_gram_matrix_counts_rare_and_common_slots_once():
    rng = np.random.default_rng(0)
    rows = rng.random((100, 60)) * (rng.random((100, 60)) < np.linspace(0, 0.3, 60))
    np.testing.assert_allclose(gram(csr_array(rows)), rows @ rows.T)


@pytest.mark.parametrize("binned", [None, 2])
def test_the_pyramid_match_kernel_matches_the_oracle_and_is_positive_semi_definite(binned):
    rng = np.random.default_rng(0)
    listed = [rng.normal(size=(size, 3)).astype(np.float32) for size in (1, 2, 5, 9, 9, 20, 20, 30)]
    bags, grids, everything = Bags.of(listed), Grids.draw(3, 3, binned, rng), np.arange(len(listed))
    pyramids = Pyramids(bags, grids)
    for without, sets in ((None, listed), (bags.starts, [bag[1:] for bag in listed])):
        rows = pyramids.rows(everything, without)
        kernel = gram(rows)
        np.testing.assert_allclose(kernel, [[slow_match(a, b, grids) for b in sets] for a in sets], atol=1e-5)
        assert np.linalg.eigvalsh(kernel).min() > -1e-6
        assert 0.05 < kernel[5, 6] < 0.95

    others = Bags.of([rng.normal(size=(7, 3)) for _ in range(4)])
    weights = csr_array(rows[[3, 7]].T)
    left_out = np.stack([others.starts, others.starts + 6], 1)
    projected = Pyramids(others, grids, pyramids.known).project(weights, left_out)
    for bag, row in zip(others.instances.reshape(4, 7, 3), projected, strict=True):
        expected = [slow_match(bag[1:], listed[3][1:], grids), slow_match(bag[:-1], listed[7][1:], grids)]
        np.testing.assert_allclose(row, expected, atol=1e-5)


def test_spectral_clusters_are_the_blobs():
    rng, truth = np.random.default_rng(0), np.repeat([0, 1, 2], [40, 20, 10])
    points = (8 * np.eye(3)[truth] + rng.normal(size=(70, 3))).astype(np.float32)
    assert len(set(zip(spectral_clusters(points, 3, rng), truth, strict=True))) == 3


@pytest.mark.parametrize("method", METHODS)
def test_each_method_finds_the_one_instance_that_makes_a_bag_positive(method):
    rng, signs = np.random.default_rng(0), np.tile([1, -1], 40)
    instances = rng.normal(size=(80, 5, 4))
    instances[signs > 0, 2] = 3 + instances[signs > 0, 2] / 3
    collection = Collection(Bags.of(list(instances)), Grids.draw(4, 4, None, rng))
    model = METHODS[method](collection, np.arange(40), signs[:40], MilOptions(), rng)
    assert (np.sign(model.decide(np.arange(40, 80))) == signs[40:]).mean() >= 0.9
    if method == "scpmk":
        np.testing.assert_allclose(model.centre, 3, atol=0.5)
