"""Confidence intervals and significance tests that cover both the choice of queries and the training seed.

A method's values are an array of (runs, queries). Queries with one source image correlate, and so do the
values of one run, so errors are clustered both ways (Cameron, Gelbach and Miller 2011).
"""

from collections.abc import Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np

from tirg.types import Array

LEVEL = 0.05
_NEGLIGIBLE = 1e-12


class Estimate(NamedTuple):
    """A mean, with its standard error and the degrees of freedom of that error."""

    mean: float
    error: float
    freedom: float

    def interval(self) -> tuple[float, float]:
        """Student's 95% interval."""
        from scipy.special import stdtrit

        half = float(stdtrit(self.freedom, 1 - LEVEL / 2)) * self.error
        return self.mean - half, self.mean + half

    def p_value(self) -> float:
        """That of a two-sided t-test against a true mean of zero."""
        from scipy.special import stdtr

        if abs(self.mean) < _NEGLIGIBLE:
            return 1.0
        return float(2 * stdtr(self.freedom, -abs(self.mean) / max(self.error, _NEGLIGIBLE)))


class ClusteredQueries:
    """Queries grouped by source image. Means use `weights`, so that each category can count equally."""

    def __init__(self, sources: Sequence[str], weights: Array) -> None:
        self._source_of, self._weights = np.unique(sources, return_inverse=True)[1], weights / weights.sum()
        self._source_weights = np.bincount(self._source_of, self._weights)

    def mean(self, values: Array) -> Array:
        """The weighted mean over the last axis of (…, queries)."""
        return np.asarray(values @ self._weights)

    def estimate(self, values: Array) -> Estimate:
        """A method's mean. With a single run, its error covers only the queries."""
        return self._estimate(values.mean(0), [values])

    def difference(self, a: Array, b: Array) -> Estimate:
        """The mean of `a` less that of `b`. Queries are paired, and runs are taken as independent."""
        return self._estimate(a.mean(0) - b.mean(0), [a, b])

    def against_better(self, methods: Sequence[Array]) -> Array:
        """The p-value at which each method is worse than some other, and NaN for the best one."""
        order = np.argsort([-self.mean(values).mean() for values in methods], kind="stable")
        p = np.full((len(methods), len(methods)), np.inf)
        for better, worse in combinations(order.tolist(), 2):
            p[better, worse] = self.difference(methods[better], methods[worse]).p_value()
        return step_down(p)

    def _estimate(self, per_query: Array, methods: list[Array]) -> Estimate:
        mean, sources = float(self.mean(per_query)), len(self._source_weights)
        if sources < 2:
            return Estimate(mean, np.inf, 1)
        of_queries, repeated = self._variance(per_query), [values for values in methods if len(values) > 1]
        of_seeds = [(self.mean(values).var(ddof=1) / len(values), len(values) - 1) for values in repeated]
        counted_twice = sum(map(self._interaction, repeated))
        variance = of_queries + max(0, sum(part for part, _ in of_seeds) - counted_twice)
        if variance < _NEGLIGIBLE**2:
            return Estimate(mean, 0, sources - 1)
        # The Welch-Satterthwaite equation.
        spread = sum(part**2 / freedom for part, freedom in [(of_queries, sources - 1), *of_seeds])
        return Estimate(mean, float(variance**0.5), max(1, float(variance**2 / spread)))

    def _variance(self, per_query: Array) -> float:
        """The variance of a mean over queries, clustered by source."""
        totals, count = np.bincount(self._source_of, per_query * self._weights), len(self._source_weights)
        return float(np.square(totals - totals.sum() * self._source_weights).sum() * count / (count - 1))

    def _interaction(self, values: Array) -> float:
        """The variance due to which queries a run gets right. The other two variances both include it."""
        return sum(map(self._variance, values - values.mean(0))) / (len(values) * (len(values) - 1))


def step_down(p: Array) -> Array:
    """Holm's procedure over all pairs, as in a model confidence set (Hansen, Lunde and Nason 2011).

    `p[a, b]` tests whether b is worse than a, and is infinite unless a leads b. Each step removes the loser
    of the clearest pair, and is corrected for the pairs that are left. So neither the methods that are
    clearly worse, nor a leader whose seeds vary widely, blunt the other tests.
    """
    p, adjusted, highest = p.copy(), np.full(len(p), np.nan), 0.0
    for left in range(len(p), 1, -1):
        worse = p.min(0).argmin()
        adjusted[worse] = highest = min(1, max(highest, p[:, worse].min() * left * (left - 1) / 2))
        p[worse] = p[:, worse] = np.inf
    return adjusted
