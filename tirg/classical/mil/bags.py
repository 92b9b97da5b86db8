"""Bags with any number of instances, stored in one array."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tirg.classical.arrays import ranges
from tirg.core.errors import TirgError
from tirg.types import Array


class Bags(NamedTuple):
    instances: Array
    """float32 (instances, features), concatenated over the bags."""
    sizes: Array

    @classmethod
    def of(cls, bags: Sequence[Array]) -> Bags:
        return cls(np.concatenate(bags, dtype=np.float32), np.array([len(bag) for bag in bags]))

    @property
    def starts(self) -> Array:
        return np.cumsum(self.sizes) - self.sizes

    @property
    def owners(self) -> Array:
        return np.repeat(np.arange(len(self.sizes)), self.sizes)

    def take(self, numbers: Array) -> Bags:
        return Bags(self.instances[self.rows(numbers)], self.sizes[numbers])

    def rows(self, numbers: Array) -> Array:
        """The row indices of these bags' instances."""
        return ranges(self.starts[numbers], self.sizes[numbers])

    def maxima(self, values: Array) -> Array:
        """For each bag, the largest of its instances' values, or of each column of them."""
        return np.maximum.reduceat(values, self.starts)

    def best(self, values: Array) -> Array:
        """The row of each bag's instance with the largest value, for each column if there are several."""
        rows = np.arange(len(values)).reshape(-1, *[1] * (values.ndim - 1))
        return -self.maxima(np.where(values == self.maxima(values)[self.owners], -rows, -len(values)))

    def scaled(self, scaling: Array) -> Bags:
        mean, deviation = scaling
        if (width := self.instances.shape[1]) != len(mean):
            raise TirgError(f"The run was trained on {len(mean)} features, but these bags have {width}.")
        return Bags((self.instances - mean) / deviation, self.sizes)

    def scaling(self) -> Array:
        """Each feature's mean and standard deviation, which is set to 1 for a constant feature."""
        deviations = self.instances.std(0)
        return np.stack([self.instances.mean(0), np.where(deviations > 1e-6, deviations, 1)])
