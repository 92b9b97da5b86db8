"""Precision and recall of the pairs that each hashing method finds. A true pair shares a folder."""

import time
from collections import Counter
from itertools import product
from typing import get_args

import numpy as np

from tirg.classical.hashing.matching import image_pairs
from tirg.classical.hashing.sketches import within
from tirg.classical.options import HashingMethod
from tirg.core.errors import TirgError
from tirg.core.metrics import average_precision
from tirg.core.ranking import tie_breakers
from tirg.data.benchmark import Benchmark
from tirg.data.images.batches import map_batches
from tirg.evaluation.result import Result
from tirg.reporting.tables import figures
from tirg.retrievers.min_hash import MinHashRetriever
from tirg.types import Split


def evaluate(retriever: MinHashRetriever, benchmark: Benchmark, split: Split) -> Result:
    """No pair is verified: this compares the sketches alone."""
    settings, labels = retriever.config.hashing, np.array([item.label for item in split.items])
    true = sum(count * (count - 1) // 2 for count in Counter(labels).values())
    if not true:
        raise TirgError(f"No folder of {benchmark.root} holds two images, so there is no pair to find.")
    points = map_batches(retriever.points, split.images(), retriever.frame)
    ties, rows, seconds = tie_breakers(item.id for item in split.items), {}, {}
    for count, method in product(settings.compared, get_args(HashingMethod)):
        name, started = f"{method}, {count} sketches", time.perf_counter()
        sketcher = retriever.sketcher(method, count)
        sketches = np.stack([sketcher(image) for image in points])
        (blocks,) = retriever.blocks(within(np.moveaxis(sketches, 2, 0)), sketcher, method)
        pairs = image_pairs(blocks, sketcher.side)
        seconds[name] = time.perf_counter() - started
        pairs = pairs.keep(np.lexsort((ties[pairs.first] ^ ties[pairs.second], -pairs.scores)))
        correct = labels[pairs.first] == labels[pairs.second]
        accepted = correct[pairs.scores >= retriever.threshold(method) * sketches[0, ..., 0].size]
        rows[name] = {
            "precision": 100 * float(accepted.sum()) / max(1, len(accepted)),
            "recall": 100 * float(accepted.sum()) / true,
            "break-even": 100 * float(correct[:true].sum()) / true,
            "AP": 100 * float(average_precision(correct[None], np.array([true]))[0]),
        }
    metrics = {f"{name}, {metric}": value for name, row in rows.items() for metric, value in row.items()}
    timed = {name: row | {"ms": 1000 * seconds[name]} for name, row in rows.items()}
    table = figures(timed, f"{true:,} true pairs. At break-even, as many pairs are taken as are true.")
    return Result(benchmark.protocol, split, metrics, [table], record={"seconds": seconds})
