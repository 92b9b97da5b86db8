"""The pyramid match kernel (Grauman and Darrell 2007), as an inner product of sparse rows.

Histograms are unary-coded: a bag with n instances in a bin fills that bin's first n slots. Histogram
intersection is then an inner product, so a Gram matrix is a matrix product and is positive semi-definite.
"""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from tirg.classical.arrays import ranges
from tirg.classical.mil.bags import Bags
from tirg.types import Array

LEVELS = 4
_DENSE_SHARE = 0.06  # Of the bags.
_SLOT, _OWNER = np.int64(0x1E3779B97F4A7C15), np.int64(0x2545F4914F6CDD1D)


class Grids(NamedTuple):
    """Several pyramids over standardised features. The kernel is their mean."""

    axes: Array
    """(pyramids, dimensions): the features that each one bins."""
    shifts: Array
    """(pyramids, dimensions), in units of the finest bin, so that neighbours across a bin edge can match."""
    hashes: Array
    """(pyramids, levels, dimensions): odd multipliers that hash a bin's coordinates to one key."""

    @classmethod
    def draw(cls, features: int, pyramids: int, dimensions: int | None, rng: np.random.Generator) -> Grids:
        axes = np.array([rng.permutation(features)[:dimensions] for _ in range(pyramids)])
        hashes = rng.integers(2**62, size=(pyramids, LEVELS, axes.shape[1])) * 2 + 1
        return cls(axes, rng.uniform(0, 2**LEVELS, axes.shape), hashes)

    def bins(self, instances: Array, pyramid: int) -> Array:
        """The finest bins' coordinates. Their side grows with the dimensions, as distances do."""
        side = self.axes.shape[1] / 8
        return np.floor(instances[:, self.axes[pyramid]] / side + self.shifts[pyramid]).astype(np.int64)


class Pyramids:
    """The bags' unary-coded histograms. If `known` is given, slots with other keys are dropped."""

    def __init__(self, bags: Bags, grids: Grids, known: Array | None = None) -> None:
        self._sizes, owners = bags.sizes, bags.owners
        slots = np.empty((2, len(owners), grids.hashes[..., 0].size), np.int64)
        for column, (pyramid, level) in enumerate(np.ndindex(grids.hashes.shape[:2])):
            hashes = grids.hashes[pyramid, level]
            keys = (grids.bins(bags.instances, pyramid) >> level) @ hashes + hashes[:1] * hashes[:1]
            order = np.argsort(in_bag := keys + owners * _OWNER)
            (firsts,) = np.nonzero(np.diff(in_bag[order], prepend=in_bag[order[0]] - 1))
            counts = np.diff(firsts, append=len(order))
            slots[0, order, column] = keys[order] + ranges(np.zeros_like(counts), counts) * _SLOT
            slots[1, order, column] = keys[order] + np.repeat(counts - 1, counts) * _SLOT
        self.known = np.unique(slots[0]) if known is None else known
        # These weights sum to 1/2^level for a match that first appears at that level.
        by_level = 0.5 ** np.arange(1, LEVELS + 1).clip(max=LEVELS - 1)
        weights = np.tile(by_level, len(grids.axes)) / len(grids.axes)
        self._whole = self._matrix(slots[0], weights, bags.sizes)
        self._last = self._matrix(slots[1], weights, np.ones_like(owners))
        """For each instance, the slots that are emptied when it is removed from its bag."""

    def rows(self, bags: Array, without: Array | None = None) -> csr_array:
        """Unit rows whose inner products are the kernel. `without` leaves out an instance of each bag."""
        rows = self._whole[bags] if without is None else self._whole[bags] - self._last[without]
        norms = np.sqrt(np.maximum(self._sizes[bags] - (without is not None), 1))
        rows.data = rows.data / norms.repeat(np.diff(rows.indptr))
        return rows

    def project(self, weights: csr_array, without: Array) -> Array:
        """`rows(every bag, without[:, c]) @ weights[:, c]` for every column c at once."""
        chosen, where = np.unique(without, return_inverse=True)
        lost = np.take_along_axis((self._last[chosen] @ weights).toarray(), where.reshape(without.shape), 0)
        return ((self._whole @ weights).toarray() - lost) / np.sqrt(np.maximum(self._sizes - 1, 1))[:, None]

    def _matrix(self, slots: Array, weights: Array, sizes: Array) -> csr_array:
        columns = np.searchsorted(self.known, slots).clip(max=len(self.known) - 1).astype(np.int32)
        values = (self.known[columns] == slots) * np.sqrt(weights, dtype=np.float32)
        pointers = np.r_[0, np.cumsum(sizes) * slots.shape[1]].astype(np.int32)
        matrix = csr_array((values.ravel(), columns.ravel(), pointers), (len(sizes), len(self.known)))
        matrix.eliminate_zeros()
        matrix.sort_indices()  # Subtraction is several times faster then.
        return matrix


def gram(rows: csr_array) -> Array:
    """The rows' inner products. A slot costs the square of its bags in a sparse product, so common slots
    go through a dense one."""
    counts = np.bincount(rows.indices, minlength=rows.shape[1])
    common = counts > _DENSE_SHARE * rows.shape[0]
    dense, sparse = rows[:, np.flatnonzero(common)].toarray(), rows[:, np.flatnonzero(~common & (counts > 0))]
    return np.asarray(dense @ dense.T + (sparse @ sparse.T).toarray())
