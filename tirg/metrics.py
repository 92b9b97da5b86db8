"""Figures of merit, from rankings and labels alone."""

from collections.abc import Iterable, Sequence

import numpy as np

from tirg.types import Array


def hits(positions: Array, labels: Sequence[str], targets: Sequence[str]) -> Array:
    """Whether each ranked image has its query's target label: bool, (queries, depth)."""
    code = {label: number for number, label in enumerate(labels)}
    found = np.array([code[label] for label in labels])[positions]
    wanted = np.array([code.get(target, -1) for target in targets])
    return np.asarray((found == wanted[:, None]) & (positions >= 0))


def recall(hits: Array, cutoffs: Iterable[int]) -> dict[str, float]:
    """R@K in percent: the share of queries with a hit among the first K."""
    return {f"R@{k}": 100 * float(hits[:, :k].any(axis=1).mean()) for k in cutoffs}
