"""How far figures can be trusted. Queries of one source image are correlated, so the source is the unit."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np

from tirg.types import Array

_RESAMPLES, _AT_ONCE = 2000, 100


class Sources:
    """A mean over queries is a weighted one: `weights` lets each category count the same."""

    def __init__(self, sources: Sequence[str], weights: Array) -> None:
        self._numbers, self._weights = np.unique(sources, return_inverse=True)[1], weights / weights.sum()
        self._shares = np.bincount(self._numbers, self._weights)

    def mean(self, values: Array) -> Array:
        """Of (…, queries)."""
        return np.asarray(values @ self._weights)

    def intervals(self, values: Array) -> Array:
        """The 95% percentile bootstrap interval of each mean: (…, 2)."""
        totals, rng, count = self._totals(values), np.random.default_rng(0), len(self._shares)
        means = []
        for _ in range(_RESAMPLES // _AT_ONCE):
            draws = rng.integers(count, size=(_AT_ONCE, count)) + count * np.arange(_AT_ONCE)[:, None]
            times = np.bincount(draws.ravel(), minlength=draws.size).reshape(draws.shape).T.astype(float)
            means.append(totals @ times / (self._shares @ times))
        return np.moveaxis(np.percentile(np.concatenate(means, -1), [2.5, 97.5], -1), 0, -1)

    def paired(self, a: Array, b: Array) -> float:
        """The p-value of a two-sided t-test of two means, with errors clustered by source."""
        from scipy.special import stdtr

        totals, count = self._totals(a - b), len(self._shares)
        if count < 2 or abs(totals.sum()) < 1e-12:
            return 1.0
        error = np.sqrt(np.square(totals - totals.sum() * self._shares).sum() * count / (count - 1))
        return float(2 * stdtr(count - 1, -abs(totals.sum()) / max(error, 1e-12)))

    def against_best(self, values: Array) -> Array:
        """For (methods, queries), each method's p-value against the best one, and NaN for that one.

        The data chose the best, so any pair might have been tested: Holm's correction counts them all.
        """
        pairs, best = list(combinations(range(len(values)), 2)), self.mean(values).argmax()
        adjusted = np.full(len(values), np.nan)
        tests = holm(np.array([self.paired(values[a], values[b]) for a, b in pairs]))
        for pair, p in zip(pairs, tests, strict=True):
            if best in pair:
                adjusted[sum(pair) - best] = p
        return adjusted

    def _totals(self, values: Array) -> Array:
        return np.apply_along_axis(lambda row: np.bincount(self._numbers, row * self._weights), -1, values)


def holm(p: Array) -> Array:
    order = np.argsort(p)
    return np.asarray(
        np.maximum.accumulate(p[order] * np.arange(len(p), 0, -1)).clip(max=1)[np.argsort(order)]
    )
