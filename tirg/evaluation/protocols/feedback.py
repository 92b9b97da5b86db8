"""A simulated user marks a page of results, for several rounds of relevance feedback."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from tirg.config.schema import FeedbackOptions
from tirg.core.errors import TirgError
from tirg.core.ranking import rank
from tirg.data.benchmark import Benchmark
from tirg.evaluation.harness import Harness
from tirg.evaluation.protocols.recall import measure
from tirg.evaluation.result import Result
from tirg.feedback.reranking import Feedback
from tirg.reporting.plots import Plot
from tirg.reporting.tables import figures
from tirg.retrievers import Retriever
from tirg.runtime import distributed
from tirg.runtime.progress import progress_bar
from tirg.types import Array, Split

CONTROL = "turn the page"
_NEXT, _NEXT_HIT = 20, 10
_BLOCK_SCORES = 2**21


def evaluate(retriever: Retriever, benchmark: Benchmark, split: Split, settings: FeedbackOptions) -> Result:
    """Recall and, by method and round, precision on all and on unseen images, and the fraction found."""
    if not split.queries[0].target:
        raise TirgError("Feedback is simulated from the targets, and this split withholds them.")
    result = measure(harness := Harness(retriever, split, benchmark.keeps_source), benchmark)
    feedback = Feedback(retriever.vectors(harness.gallery), settings)
    sums: dict[tuple[str, int, str], float] = defaultdict(float)
    blocks = np.array_split(harness.shard, 1 + len(harness.shard) * len(split.items) // _BLOCK_SCORES)
    with progress_bar("Feedback", len(harness.shard), "queries") as bar:
        for numbers in filter(len, blocks):
            initial = harness.scores(numbers)
            for method in (CONTROL, *settings.methods):
                for round_, measured in enumerate(_rounds(harness, feedback, method, numbers, initial)):
                    for metric, values in measured.items():
                        sums[method, round_, metric] += 100 * float(values.sum()) / len(split.queries)
            bar.update(len(numbers))
    shards = distributed.gather_objects(sums)
    means = {key: sum(shard[key] for shard in shards) for key in max(shards, key=len)}
    curves: dict[str, dict[str, dict[int, float]]] = defaultdict(lambda: defaultdict(dict))
    rounds: dict[int, dict[str, dict[str, float]]] = defaultdict(lambda: defaultdict(dict))
    for (method, round_, metric), value in means.items():
        curves[metric][method][round_] = rounds[round_][method][metric] = value
    tables = [
        figures(rows if n else {"": rows[CONTROL]}, f"After {n} × {settings.marks} marks")
        for n, rows in rounds.items()
    ]
    panels = {metric: curves[metric] for metric in (f"P@{settings.cutoffs[0]}", f"unseen P@{_NEXT}", "found")}
    metrics = {f"{method}, round {n}, {metric}": value for (method, n, metric), value in means.items()}
    return replace(
        result,
        protocol=f"{result.protocol}-feedback",
        metrics=result.metrics | metrics,
        tables=result.tables + tables,
        files=result.files | {"feedback.png": Plot("round", panels)},
        record=result.record | {"feedback": settings.model_dump()},
    )


def _rounds(
    harness: Harness, feedback: Feedback, method: str, numbers: Array, initial: Array
) -> Iterator[dict[str, Array]]:
    """Each query's metrics before any feedback, and after each round."""
    settings, relevant = feedback.config, np.zeros(initial.shape, bool)
    for row, number in zip(relevant, numbers, strict=True):
        row[harness.relevance.relevant(number)] = True
    harness.relevance.mask_excluded(relevant, numbers, False)
    seen, scores = np.zeros_like(relevant), initial

    def best(of: Array, depth: int, unseen: bool) -> Array:
        block = harness.relevance.mask_excluded(np.where(seen & unseen, -np.inf, of), numbers)
        return rank(lambda rows: block[rows], len(block), harness.ties, depth).positions

    def hits(positions: Array) -> Array:
        return np.asarray(np.take_along_axis(relevant, positions, 1) & (positions >= 0))

    for round_ in range(settings.rounds + 1):
        if round_:
            explores = method == "active-svm" and round_ > 1  # It shows the images nearest to its boundary.
            active = np.asarray((seen & relevant).any(1) & (seen & ~relevant).any(1) & explores)
            repeats = settings.repeats and method not in (CONTROL, "active-svm")
            page = best(np.where(active[:, None], -abs(scores), scores), settings.marks, unseen=not repeats)
            seen[np.nonzero(page >= 0)[0], page[page >= 0]] = True
        if round_ and method != CONTROL:
            marks = zip(map(np.flatnonzero, seen), relevant, initial, strict=True)
            scores = np.stack([feedback.refine(method, at, liked[at], prior) for at, liked, prior in marks])
        top, upcoming = hits(best(scores, max(settings.cutoffs), False)), hits(best(scores, _NEXT, True))
        yield {f"P@{k}": top[:, :k].sum(1) / k for k in settings.cutoffs} | {
            f"unseen P@{_NEXT}": upcoming.sum(1) / _NEXT,
            f"unseen R@{_NEXT_HIT}": upcoming[:, :_NEXT_HIT].sum(1) > 0,
            "any found": np.asarray((seen & relevant).any(1)),
            "found": (seen & relevant).sum(1) / relevant.sum(1).clip(1),
        }
