"""R@K: the share of queries with an image of the target's label among the first K."""

import time
from dataclasses import replace

import numpy as np

from tirg.data.benchmark import Benchmark
from tirg.evaluation.harness import Harness, examples
from tirg.evaluation.protocols.feedback import with_feedback
from tirg.evaluation.result import Result
from tirg.metrics import hits, recall
from tirg.retrievers import Retriever
from tirg.tables import Table, figures
from tirg.types import Array, Split

CUTOFFS, _SUBSET_CUTOFFS = (1, 5, 10, 50), (1, 2, 3)


def evaluate(retriever: Retriever, benchmark: Benchmark, split: Split) -> Result:
    harness, result = _first_round(retriever, benchmark, split)
    return with_feedback(result, harness) if retriever.config.feedback.rounds else result


def validate(retriever: Retriever, benchmark: Benchmark, split: Split) -> Result:
    return _first_round(retriever, benchmark, split)[1]


def query_weights(split: Split) -> Array:
    """Each category counts the same in a mean over the queries, however many it has."""
    _, category, counts = np.unique(
        [q.category for q in split.queries], return_inverse=True, return_counts=True
    )
    return np.asarray(1 / counts[category])


def split_hits(split: Split, positions: Array) -> Array:
    return hits(positions, [item.label for item in split.items], [query.target for query in split.queries])


def _first_round(retriever: Retriever, benchmark: Benchmark, split: Split) -> tuple[Harness, Result]:
    started = time.perf_counter()
    harness = Harness(retriever, split, benchmark.keeps_source)
    positions = harness.rankings()
    record = {"seconds": time.perf_counter() - started}
    in_subsets = harness.rankings(within_subsets=True) if split.queries[0].subset else None
    result = Result(
        benchmark.protocol,
        split,
        {},
        [Table(["The targets are withheld. Send the files to the test server."], [])],
        positions,
        [harness.row(number, positions[number]) for number in examples(len(positions))],
        dict(benchmark.submission(split, positions, in_subsets)),
        record,
    )
    if not split.queries[0].target:
        return harness, result
    found = split_hits(split, positions)
    rows = {"": recall(found, CUTOFFS, query_weights(split))}
    for category in dict.fromkeys(query.category for query in split.queries if query.category):
        rows[category] = recall(found[[query.category == category for query in split.queries]], CUTOFFS)
    for name, part in benchmark.facets.items():
        labels, targets = [part(item.label) for item in split.items], [part(q.target) for q in split.queries]
        rows[name] = recall(hits(positions, labels, targets), CUTOFFS)
    metrics = {
        f"{name} {metric}".strip(): value for name, row in rows.items() for metric, value in row.items()
    }
    names = {"": "recall"} | {name: f"{name} only" for name in benchmark.facets}
    tables = [figures("", {names.get(name, name): row for name, row in rows.items()})]
    if in_subsets is not None:
        row = recall(split_hits(split, in_subsets), _SUBSET_CUTOFFS)
        metrics |= {metric.replace("R", "Recall_subset"): value for metric, value in row.items()}
        tables.append(figures("", {"Recall_subset": row}))
    return harness, replace(result, metrics=metrics, tables=tables)
