"""Asks a retriever a split's queries. Labels go no further than this file."""

import numpy as np

from tirg import distributed
from tirg.data.benchmark import Benchmark
from tirg.evaluation.result import Result
from tirg.metrics import hits, recall
from tirg.ranking import rank, tie_breakers
from tirg.retrievers import Encoded, Retriever
from tirg.types import Array, Request, Split

CUTOFFS = (1, 5, 10, 50)


def evaluate(retriever: Retriever, benchmark: Benchmark, split: Split) -> Result:
    """R@K: a hit is any image with the target's label, and the source is left out of its ranking."""
    positions = _rankings(retriever, split)
    labels, targets = [item.label for item in split.items], [query.target for query in split.queries]
    metrics = recall(hits(positions, labels, targets), CUTOFFS)
    for name, part in benchmark.facets.items():
        found = hits(positions, list(map(part, labels)), list(map(part, targets)))
        metrics |= {f"{name} {metric}": value for metric, value in recall(found, CUTOFFS).items()}
    return Result(benchmark.protocol, split, positions, metrics)


def encode_split(retriever: Retriever, split: Split) -> Encoded:
    """The gallery's features and the queries', in the split's order. Each picture is encoded once."""
    pictures, shown = split.pictures(query.source for query in split.queries)
    sources = np.array([shown[query.source] for query in split.queries])
    own = distributed.share(len(pictures))
    (asked,) = np.nonzero((own.start <= sources) & (sources < own.stop))
    requests = [Request(int(sources[n]) - own.start, split.queries[n].text) for n in asked]
    images, queries = map(distributed.join, retriever.encode(pictures[own], requests))
    return Encoded(images[: len(split.items)], queries[np.argsort(distributed.join(asked))])


def _rankings(retriever: Retriever, split: Split) -> Array:
    gallery, queries = encode_split(retriever, split)
    position = {item.id: number for number, item in enumerate(split.items)}
    own = distributed.share(len(queries))
    excluded = np.array([position[query.source] for query in split.queries[own]], int)
    ranking = rank(
        lambda rows: retriever.score(queries[own][rows], gallery),
        excluded,
        tie_breakers(position),
        max(CUTOFFS),
    )
    return distributed.join(ranking.positions)
